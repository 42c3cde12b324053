/* A program with Python inside it. Its second thread runs Python code that Python did not start. */
#include <pthread.h>
#include <unistd.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *source);
int PyGILState_Ensure(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
void *PyThreadState_Get(void);
void *PyThreadState_Swap(void *state);
void *Py_NewInterpreter(void);

static __attribute__((noinline)) void *run_plugin(void *unused)
{
    PyGILState_Ensure();
    PyRun_SimpleString("import os, time\n"
                       "def plugin():\n"
                       "    os.write(1, b'ready\\n'); time.sleep(1e6)\n"
                       "plugin()\n");
    return unused;
}

static void *run_tenant(void *state)
{
    PyEval_RestoreThread(state);
    PyRun_SimpleString("import os, time\n"
                       "def serve():\n"
                       "    os.write(1, b'ready\\n'); time.sleep(1e6)\n"
                       "serve()\n");
    return NULL;
}

/* As application servers do, the main thread makes a state that another thread then runs. */
static int hand_over_interpreter(void)
{
    Py_Initialize();
    void *own = PyThreadState_Get(), *other = Py_NewInterpreter();
    PyThreadState_Swap(own);
    pthread_t thread;
    pthread_create(&thread, NULL, run_tenant, other);
    return PyRun_SimpleString("import time\n"
                              "def supervise(): time.sleep(1e6)\n"
                              "supervise()\n");
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 2)
        return hand_over_interpreter();
    if (count > 1)
        return write(1, "ready\n", 6) + pause() < 0;
    Py_Initialize();
    PyEval_SaveThread();
    pthread_t thread;
    pthread_create(&thread, NULL, run_plugin, NULL);
    return pthread_join(thread, NULL);
}
