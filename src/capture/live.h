/* What capturing has to remember about a live process and its threads. None of it is part of the
 * snapshot. It lasts from one sample to the next. */
#ifndef USTACK_CAPTURE_LIVE_H
#define USTACK_CAPTURE_LIVE_H

#include <stdatomic.h>

#include "capture/perf_event.h"
#include "proc/scheduler.h"
#include "target/modules.h"

enum stop_mode { STOP_AUTO, STOP_EACH, STOP_ALL, STOP_NEVER };

struct capture_options {
    enum stop_mode stop;
    struct thread_filter filter;
    bool kernel_stacks;
    bool all_registers; /* get every register wherever that is harmless */
    bool sampling;
    int64_t sample_due;   /* when this sample should have been taken; 0 for the first */
    bool hasty;           /* a sample that leaves out what only findings need */
    bool following;       /* the other ends of connections are looked for on the whole machine */
    bool counts_children; /* since they may not be among the processes dumped */
    bool peek_first;      /* the first pass only peeks, because the caller will stop the threads */
    int32_t our_command;  /* the child that --after started, or 0 */
};

/* A time in which a thread has only computed, with its counts at the start. */
struct busy_spell {
    int64_t since;   /* 0 before the first look */
    uint64_t sleeps; /* each of our stops is added, since the kernel counts it as a sleep */
    uint64_t user_ticks, system_ticks;
};

/* A sleeper is switched in once to stop, and once to resume its call. */
enum { RUNS_FOR_A_STOP = 2 };

/* What earlier samples showed of a thread. */
struct past_samples {
    uint64_t cpu_ns, overcharged_ns;
    uint64_t run_count_at_stop; /* 0 unless the last sample stopped it in its sleep */
    bool napped_safely, napped_in_fragile_call;
    struct busy_spell busy_spell;
    struct perf_event event;
    struct heap_plan *heap_plan; /* what each peek and stop copies too, or NULL */
};

struct live_thread {
    int32_t tid;
    bool looked_at;
    bool was_running;     /* at the first look */
    bool kept_us_waiting; /* it ran on our CPU when the sample was due, and is asleep now */
    bool stop_failed;
    bool must_not_be_held; /* for a runtime's sake */
    bool was_trapped;      /* which shows nothing about the harm of a plain stop */
    bool perf_tried;       /* an event was armed for it */
    bool perf_was_blind;   /* to its time in the kernel */
    bool is_young;         /* it has used too little CPU to tell where */
    bool often_in_kernel;
    bool seen_in_calls; /* perf samples could not show that it only computes */
    bool seen_writing;  /* it was asleep in a write, if only during a peek that was not confirmed */
    bool sleeps_safely; /* it cannot be peeked, but its wchan names a call that is not fragile */
    int32_t first_cpu;
    struct last_run last_run;
    int64_t peeked_at;
    uint64_t run_count;           /* when it was last peeked */
    bool sleep_unmeasured;        /* the kernel's clocks do not tell how long it has slept */
    const struct code_view *view; /* of the code on its stack; NULL if that is unproven */
    struct past_samples past;
};

/* The modules and code of a process at one moment. code_views.h explains views and stamps. */
struct code_view {
    struct code_view *older;
    uint64_t stamp;        /* 0 if it has none */
    struct process layout; /* has nothing else, and is empty while the view is shown */
};

struct code_views {
    struct module_finder *finder;
    bool knows_linker;
    struct range linker_data;
    _Atomic(struct code_view *) newest;
    struct code_view *first;
    struct code_view *shown; /* its modules and code are the process's own */
    size_t mapping_count;    /* in the first view */
    atomic_size_t mappings_viewed;
};

struct live_process {
    struct source source;
    const struct capture_options *options;
    uint64_t start_code;
    struct range *devices, *shared;
    size_t device_count, shared_count;
    struct code_views views;
    uint64_t faults;       /* of all its threads, before the mappings were read; 0 if unknown */
    uint64_t folder_inode; /* of /proc/PID/task when the process was identified */
    bool cannot_peek;
    bool lacks_syscall_files; /* as under gVisor */
    bool perf_refused;
    bool loading;           /* it is inside an exec, and has no program yet */
    bool replaced;          /* it has called exec since its mappings were read */
    bool may_have_no_waker; /* all its threads wait for a futex, and perhaps have for long */
    atomic_bool memory_stuck, proc_stuck;
    struct live_thread *threads;
    size_t thread_count;
    struct table thread_by_tid;
};

static inline struct live_process *live_process(const struct process *process)
{
    return CONTAINER_OF(process->space.source, struct live_process, source);
}

static inline const struct process *code_view_layout(const struct process *process,
                                                     const struct code_view *view)
{
    return view == live_process(process)->views.shown ? process : &view->layout;
}

/* Returns NULL for a thread that capturing has not added to the process. */
struct live_thread *live_thread_of(const struct process *process, int32_t tid);
/* The thread must be one that capturing added to the process. */
struct live_thread *live_thread(const struct process *process, const struct thread *thread);
/* Adds a thread to the process, and returns it. */
struct thread *live_add_thread(struct process *process, int32_t tid);
/* Replaces the process's threads by these, which keep only what earlier samples showed of them. */
void live_set_threads(struct process *process, const int32_t *tids, size_t count);
void live_clear_mappings(struct process *process);
void live_process_deinit(struct live_process *live);

#endif
