/* A program with Python inside it. Its second thread runs Python code that Python did not start. */
#include <pthread.h>
#include <unistd.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *source);
int PyGILState_Ensure(void);
void *PyEval_SaveThread(void);

static __attribute__((noinline)) void *run_plugin(void *unused)
{
    PyGILState_Ensure();
    PyRun_SimpleString("import os, time\n"
                       "def plugin():\n"
                       "    os.write(1, b'ready\\n'); time.sleep(1e6)\n"
                       "plugin()\n");
    return unused;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1)
        return write(1, "ready\n", 6) + pause() < 0;
    Py_Initialize();
    PyEval_SaveThread();
    pthread_t thread;
    pthread_create(&thread, NULL, run_plugin, NULL);
    return pthread_join(thread, NULL);
}
