/* A library through which another language starts a JVM, and sleeps in it. */
#include <jni.h>
#include <unistd.h>

void sleep_in_java(void);

void sleep_in_java(void)
{
    JavaVMOption options[] = {{"-XX:-UsePerfData", NULL}, {"-Xmx32m", NULL}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 2, options, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (JNI_CreateJavaVM(&vm, (void **)&env, &arguments) != JNI_OK || write(1, "ready\n", 6) != 6)
        _exit(1);
    jclass thread = (*env)->FindClass(env, "java/lang/Thread");
    (*env)->CallStaticVoidMethod(
        env, thread, (*env)->GetStaticMethodID(env, thread, "sleep", "(J)V"), (jlong)1e9);
    _exit(1);
}
