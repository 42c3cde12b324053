/* The native methods of Still.java. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_Still_throughC(JNIEnv *env, jclass class);
JNIEXPORT void JNICALL Java_Still_sleepInC(JNIEnv *env, jclass class);

struct vm_field {
    const char *owner, *name, *type;
    int32_t is_static;
    uint64_t offset;
    int *address;
};

/* The VM claims to be of the version in $PRETENDED_VERSION. */
jint JNI_OnLoad(JavaVM *vm, void *reserved)
{
    (void)vm;
    (void)reserved;
    const char *version = getenv("PRETENDED_VERSION");
    const struct vm_field *const *fields = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    for (const struct vm_field *field = *fields; version && field->owner; field++)
        if (strcmp(field->name, "_vm_major_version") == 0)
            *field->address = (int)strtol(version, NULL, 10);
    return JNI_VERSION_1_8;
}

void Java_Still_throughC(JNIEnv *env, jclass class)
{
    (*env)->CallStaticVoidMethod(env, class,
                                 (*env)->GetStaticMethodID(env, class, "calledBack", "()V"));
    (*env)->ExceptionDescribe(env);
}

void Java_Still_sleepInC(JNIEnv *env, jclass class)
{
    (void)env;
    (void)class;
    for (;;)
        pause();
}
