/* Calls a sub in each of two interpreters, from two threads. It declares Perl's functions itself,
 * so that it needs no headers. */
#include <pthread.h>
#include <stddef.h>

enum { DISCARD = 4, CATCH_ERRORS = 8 };

struct interpreter;
void Perl_sys_init3(int *count, char ***arguments, char ***environment);
void Perl_set_context(void *interpreter);
struct interpreter *perl_alloc(void);
void perl_construct(struct interpreter *perl);
int perl_parse(struct interpreter *perl, void *setup, int count, char **arguments,
               char **environment);
int perl_run(struct interpreter *perl);
int Perl_call_argv(struct interpreter *perl, const char *name, int flags, char **arguments);

static struct interpreter *make_interpreter(void)
{
    static char *arguments[] = {"", "-e",
                                "sub bare { syswrite STDOUT, qq(ready\\n); sleep }"
                                "sub guarded { syswrite STDOUT, qq(ready\\n); sleep }",
                                NULL};
    struct interpreter *perl = perl_alloc();
    Perl_set_context(perl);
    perl_construct(perl);
    perl_parse(perl, NULL, 3, arguments, NULL);
    perl_run(perl);
    return perl;
}

static void *call_guarded(void *perl)
{
    Perl_set_context(perl);
    Perl_call_argv(perl, "guarded", DISCARD | CATCH_ERRORS, (char *[]){NULL});
    return NULL;
}

int main(int count, char **arguments, char **environment)
{
    Perl_sys_init3(&count, &arguments, &environment);
    struct interpreter *first = make_interpreter();
    pthread_t thread;
    pthread_create(&thread, NULL, call_guarded, make_interpreter());
    Perl_set_context(first);
    return Perl_call_argv(first, "bare", DISCARD, (char *[]){NULL}) < 0;
}
