/* A perf event that samples one thread by the CPU time that it uses. The kernel takes each sample
 * in a timer interrupt, so the thread gets no signal and no system call is disturbed. */
#ifndef USTACK_CAPTURE_PERF_EVENT_H
#define USTACK_CAPTURE_PERF_EVENT_H

#include "arch/arch.h"

struct perf_event {
    uint8_t *ring; /* NULL if the event is not open */
    size_t ring_size;
    int fd;
    bool user_only; /* the kernel allows us no sample while the thread is in a system call */
};

struct perf_sample {
    bool in_kernel;
    struct registers registers; /* of the thread's user code; none are known for a kernel thread */
    struct span stack;          /* from sp upwards */
};

/* Opens an event that is off. Returns false with errno set if that is refused. */
bool perf_event_open_for(struct perf_event *event, int32_t tid, const struct arch *arch,
                         int64_t period, bool with_stack);
/* Returns the descriptor of an event on our own main thread that stays off, or -1. */
int perf_event_open_unused(void);
/* Returns the descriptor of an event that is off, takes no samples, and fires only while the thread
 * runs its own code, or -1. */
int perf_event_open_user_timer(int32_t tid, int64_t period);
void perf_event_close(struct perf_event *event);
/* Shortens the long period of an event that is `user_only`, for a thread that was just seen in its
 * own code. */
void perf_event_hurry(const struct perf_event *event);
/* Drops old samples, and turns the event on until it has taken that many. */
bool perf_event_arm(const struct perf_event *event, int samples);
/* Takes the next sample, if there is one. Its stack lies in the pool's scratch buffer. */
bool perf_event_next(const struct perf_event *event, const struct arch *arch,
                     struct perf_sample *sample);
/* Uses an event of its own. The registers are all zeros unless the thread runs within moments. */
struct registers perf_event_sample_once(int32_t tid, const struct arch *arch);

#endif
