/* An interpreter of a language that does not exist, which tests/toy/runtime.c reads. Two of its
 * threads deadlock, one is the interpreter's own, and two tasks are parked.
 * Usage: toy [VERSION | damaged | busy]. Link it with -rdynamic. */
#include "target.h"

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Every member is one word wide. */

struct frame {
    struct frame *caller;
    const char *function, *source;
    uintptr_t line;
};

struct thread {
    struct thread *next;
    pthread_t pthread;
    const char *name;
    struct frame *frame;
    struct latch *awaited;
    uintptr_t is_collector;
};

struct latch {
    uintptr_t futex;
    struct thread *holder;
};

struct task {
    struct task *next;
    uintptr_t id;
    struct frame *frame;
};

static struct frame receiving = {NULL, "receive", "mail.toy", 7};
static struct task tasks[] = {{&tasks[1], 41, &receiving}, {NULL, 42, &receiving}};
static struct thread threads[] = {{.next = &threads[1], .name = "collector", .is_collector = 1},
                                  {.next = &threads[2], .name = "debit"},
                                  {.name = "credit"}};
static struct latch latches[] = {{1, &threads[1]}, {1, &threads[2]}};

struct {
    uintptr_t version;
    struct thread *threads;
    struct task *tasks;
} toy_machine = {1, threads, tasks};

static const struct frame scripts[][3] = {
    {{NULL, "collect", "lib/gc.toy", 1}},
    {{NULL, "debit", "bank.toy", 12}, {NULL, "Latch.take", "lib/latch.toy", 3}},
    {{NULL, "credit", "bank.toy", 25}, {NULL, "Latch.take", "lib/latch.toy", 3}}};
static volatile int is_busy;

static FRAME void block(struct thread *self)
{
    while (is_busy && self == &threads[1])
        continue;
    if (self->is_collector)
        PARK();
    self->awaited = &latches[self == &threads[1]];
    for (;;)
        syscall(SYS_futex, &self->awaited->futex, FUTEX_WAIT_PRIVATE, 1, NULL);
}

static FRAME void evaluate(struct thread *self, const struct frame *script)
{
    struct frame frame = *script;
    frame.caller = self->frame;
    self->frame = &frame;
    if (script[1].function)
        evaluate(self, script + 1);
    else
        block(self);
    self->frame = frame.caller;
}

static void *run(void *argument)
{
    struct thread *self = argument;
    evaluate(self, scripts[self - threads]);
    return NULL;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "1";
    is_busy = strcmp(mode, "busy") == 0;
    if (strcmp(mode, "damaged") == 0)
        threads[2].frame = &receiving, receiving.caller = &receiving;
    else if (!is_busy)
        toy_machine.version = strtoul(mode, NULL, 10);
    threads[0].pthread = pthread_self();
    for (int i = 1; i < 3; i++)
        threads[i].pthread = start_thread_with(run, &threads[i]);
    run(threads);
}
