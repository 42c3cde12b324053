/* The snapshot: the plain value that live capture and the file readers produce, and that every
 * later stage works on. */
#ifndef USTACK_MODEL_SNAPSHOT_H
#define USTACK_MODEL_SNAPSHOT_H

#include "model/address_space.h"
#include "model/capture_method.h"
#include "model/file.h"
#include "model/finding.h"
#include "model/heap_plan.h"
#include "model/stack.h"
#include "model/tasks.h"
#include "model/wait.h"

/* Snapshots store these values, so new ones go at the end. */

enum process_status {
    PROCESS_OK,
    PROCESS_PARTIAL,
    PROCESS_DENIED,
    PROCESS_EXITED,
    PROCESS_ZOMBIE,
    PROCESS_KERNEL,
    PROCESS_STATUS_COUNT,
};

/* Why a thread was not stopped though its stack needed that. */
enum spared {
    SPARED_NOT,
    SPARED_SANDBOXED,
    SPARED_IN_CALLS,
    SPARED_STARVED,
    SPARED_PTRACE_REFUSED,
    SPARED_COUNT,
};

enum { NAME_SIZE = 64, OWN_PACKAGES = 4 };

/* The most CPU time that a sleeping thread uses for being stopped and resumed by us. */
#define COST_OF_A_STOP_NS UINT64_C(200000)

/* A run of consecutive samples in which a thread had one stack and used no CPU after the first. */
struct sighting {
    uint32_t first_sample, count;
    uint32_t stopped_us;
    uint64_t cpu_ns; /* used since the thread began, less its capture's overcharged_ns */
};

/* The sum of an entry's sightings between its first and its last, where the report needs no more of
 * them. It is never stored, since a file has every sighting. */
struct sighting_tally {
    uint32_t samples, stops, longest_stop_us;
    uint64_t stopped_us;
    bool ran; /* by itself, at some time between the entry's first sighting and its last */
};

/* What a language runtime says of one of its threads. Every text is untrusted. */
struct runtime_thread {
    char keyword[LABEL_SIZE],
        title[LABEL_SIZE];        /* of the runtime; empty if none knows the thread */
    char *name;                   /* NULL if the program gave it none */
    bool holds_global_lock;       /* which all of the interpreter's threads need */
    char global_lock[LABEL_SIZE]; /* its name, if this thread holds it */
    bool is_internal;             /* it works for the runtime, not for the program */
    bool is_idle;                 /* it waits for work */
    uint64_t pool;                /* the id of a `struct lock_pool` that it belongs to, or 0 */
};

/* Why capturing has got no registers of a thread so far. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RUNNING,
    OBSTACLE_UNCONFIRMED, /* it ran while it was peeked */
    OBSTACLE_NO_ACCESS,
    OBSTACLE_EXITED,
    OBSTACLE_KERNEL_ONLY,
    OBSTACLE_COUNT,
};

/* A thread's registers and the bytes of the same moment, and what getting them has cost it. */
struct thread_capture {
    enum capture_method method;
    enum obstacle obstacle;
    enum spared spared;
    uint32_t stopped_us;
    bool call_disturbed; /* by our stop */
    bool missed_running; /* in a profile: it was running, but was not sampled where it was */
    /* In a profile: the CPU time that our stops so far have cost it beyond COST_OF_A_STOP_NS. */
    uint64_t overcharged_ns;
    struct registers registers;
    uint64_t thread_pointer; /* 0 if unknown */
    struct memory stack_copy;
    uint64_t stack_top; /* of the stack that sp is in; 0 if unknown */
    /* Pages of a runtime's heap, by a heap_plan. They last only until the runtimes have been read.
     */
    struct memory heap_copy;
};

/* What a walk needs from another capture of its thread. */
struct capture_request {
    unsigned gives;   /* capture_gives bits; 0 if nothing is asked for */
    uint64_t address; /* with GIVES_DEEP_STACK, where the copy ended too soon */
};

/* With several samples, a thread has one entry for each distinct stack. Each part is written by one
 * stage, which is named above it, or else read back from a file. Other stages only drop a part that
 * no longer holds. */
struct thread {
    /* The source: capture/ for a live process, and core/ for a core. */
    int32_t tid, inner_tid;
    char name[NAME_SIZE];
    char state;
    bool hidden; /* not selected; kept because it may own a lock */
    bool frozen;
    int32_t tracer;
    int32_t fatal_signal;
    uint64_t cpu_ns;
    uint8_t cpu_percent; /* of one CPU, over the tenth of a second up to its last run; or 0 */
    char *kernel_stack;  /* one function a line */
    struct thread_capture capture;
    struct wait wait; /* wait.h names the parts that later stages add */

    /* The walk, which commands/complete.c drives. The runtimes and moved_code.c are its last steps.
     */
    struct stack stack;
    struct capture_request request;
    enum heap_offer heap_offer;
    struct heap_plan *heap_plan; /* a runtime's answer to that offer, or NULL */
    struct runtime_thread runtime;

    /* relations/ */
    bool sleep_known;
    uint64_t asleep_ms;

    /* Naming. There is a text for each native frame as printed, inlined ones included. */
    char **arguments;
    size_t argument_count;

    /* analysis/ */
    struct diagnosis diagnosis;
    struct sighting *sightings;
    size_t sighting_count;
    struct sighting_tally tally;
    uint64_t fingerprint; /* of its whole stack when it was last sampled, or 0 */
};

struct module {
    uint64_t base, end; /* the base is where the file's first byte is, or would be, mapped */
    uint32_t file;
    /* If this is not 0, the module is only a second mapping of some of another one's code, which
     * lies that far from the other's base. It has no headers and no data. */
    uint64_t copied_from;
};

/* Returns how far the address is from the base of the module or, for a copy, of its original. */
static inline uint64_t module_offset(const struct module *module, uint64_t address)
{
    return address - module->base + module->copied_from;
}

/* Executable memory. */
struct code_mapping {
    struct range range;
    char *path; /* only outside modules, and only if it has one */
};

/* How many nanoseconds a process's clocks are ahead of ours, as a time namespace can put them. They
 * are unknown for a core or a file. */
struct clock_offsets {
    bool known;
    int64_t monotonic, boot;
};

struct jit_symbol {
    uint64_t address; /* as looked up */
    struct place place;
};

struct process {
    uint32_t host;
    int32_t pid, parent, inner_pid;
    uint32_t pid_namespace; /* its inode; 0 if it is that of the dump, or was not recorded */
    uint32_t uid;
    uint64_t start_time; /* in clock ticks since boot: it tells a reused pid from the old one */
    int64_t time;        /* of capture, since the epoch */
    char name[NAME_SIZE];
    struct buffer command_line; /* each argument ends with a zero byte */
    enum process_status status;
    char *problem;
    char *runtime_note; /* why frames of its language runtime are missing */
    char *cgroup;       /* its path, or NULL; model/cgroup.h reads it */
    /* Packages that are installed as dependencies are, but are the program itself. They are never
     * stored: runtime_label_origins() finds them. */
    char own_packages[OWN_PACKAGES][PACKAGE_SIZE];
    const struct arch *arch;
    uint64_t pointer_mask; /* the bits of a return address that are not a signature */
    bool named;            /* by the user, so that failing to dump it is an error */
    int32_t named_tid;     /* if the user gave a thread's id, that thread */
    uint32_t child_count;  /* of its main thread; 0 where all children are dumped anyway */
    bool hidden;
    bool awaits_inspection; /* by its runtimes */
    bool left_unnamed;      /* a summary only counts it, so its native frames were not looked up */
    struct clock_offsets clocks;

    struct address_space space;

    struct thread *threads;
    size_t thread_count;
    struct tasks tasks;
    struct shared_claim *claims;
    size_t claim_count;
    struct module *modules; /* sorted, like the next two */
    size_t module_count;
    struct code_mapping *code;
    size_t code_count;
    struct jit_symbol *jit_symbols;
    size_t jit_symbol_count;
    struct channel *channels;
    size_t channel_count;
    bool channels_cut; /* it may hold more */
    struct descriptors descriptors;
};

/* The machine that a snapshot, a report or a core came from. */
struct host {
    char *name, *kernel, *load;
    int64_t time;
    bool is_survey; /* processes were selected in bulk, so the report has an opening and counts */
    bool has_all_awaited; /* --follow would add no process */
    int64_t *sample_times;
    size_t sample_count;
};

struct snapshot {
    struct host *hosts;
    size_t host_count;
    struct process *processes;
    size_t process_count;
    struct file **files;
    size_t file_count;
    struct table file_index;
    struct finding *findings;
    size_t finding_count;
    bool cut_short; /* by the deadline, or by damage to a file */
};

/* Returns the name that its program gave the thread. A language runtime may not tell the kernel. */
static inline const char *thread_given_name(const struct thread *thread)
{
    return thread->runtime.name ? thread->runtime.name : thread->name;
}

void snapshot_deinit(struct snapshot *snapshot);
void snapshot_clear_analysis(struct snapshot *snapshot);
void process_deinit(struct process *process);
void process_clear_mappings(struct process *process);
void process_clear_threads(struct process *process);
void thread_deinit(struct thread *thread);
void thread_clear_arguments(struct thread *thread);
/* Gives the thread new registers, and drops the stack and the bytes that went with the old ones. */
void thread_set_captured(struct thread *thread, enum capture_method method,
                         const struct registers *registers);

/* Tells whether it lacks a stack only because it would not keep still. */
static inline bool thread_kept_running(const struct thread *thread)
{
    return thread->capture.obstacle == OBSTACLE_RUNNING ||
           thread->capture.obstacle == OBSTACLE_UNCONFIRMED;
}

/* Tells whether the thread's capture gave any of these capture_gives bits. */
static inline bool thread_has(const struct thread *thread, unsigned gives)
{
    return capture_method_gives(thread->capture.method) & gives;
}

/* Takes over `file`, or drops it for an equal one. Returns the index. */
uint32_t snapshot_add_file(struct snapshot *snapshot, struct file *file);
/* Frees the processes and keeps the rest. */
void snapshot_clear_processes(struct snapshot *snapshot);

/* Copies as much as fits. */
void name_set(char name[NAME_SIZE], const char *text, size_t length);
/* By address, for SORT and bsearch. */
int compare_jit_symbols(const void *a, const void *b);
void process_sort_modules(struct process *process);
const struct module *process_module_at(const struct process *process, uint64_t address);
const struct code_mapping *process_code_at(const struct process *process, uint64_t address);
const struct range *range_find(const struct range *ranges, size_t count, uint64_t address);
/* Notes the first thing that went wrong, and makes a whole process a partial one. */
void process_mark_partial(struct process *process, const char *problem);
bool process_owns_package(const struct process *process, const char *package);
bool process_has_heap_plan(const struct process *process);
bool process_has_stacks(const struct process *process);
const char *process_status_name(enum process_status status);
/* The keyword of JSON and raw reports, or NULL for SPARED_NOT. */
const char *spared_name(enum spared spared);
/* How many samples this entry stands for. */
uint64_t thread_weight(const struct thread *thread);

static inline struct thread *snapshot_thread(const struct snapshot *snapshot, struct thread_ref ref)
{
    return &snapshot->processes[ref.process].threads[ref.thread];
}

static inline struct actor snapshot_actor(const struct snapshot *snapshot, struct thread_ref ref)
{
    struct thread *thread = snapshot_thread(snapshot, ref);
    return (struct actor){.ref = ref,
                          .process = &snapshot->processes[ref.process],
                          .thread = thread,
                          .wait = &thread->wait,
                          .diagnosis = &thread->diagnosis};
}

/* Tells whether that process could end the actor's wait, but is not what it waits for. */
static inline bool peer_is_bystander(const struct snapshot *snapshot, const struct actor *actor,
                                     uint32_t peer)
{
    return actor->diagnosis->parent_is_bystander && peer != NO_PROCESS &&
           snapshot->processes[peer].pid == actor->process->parent;
}

/* The task must have a wait and a diagnosis. */
static inline struct actor snapshot_task_actor(const struct snapshot *snapshot,
                                               const struct process *process,
                                               const struct task_group *group,
                                               const struct task_member *task)
{
    return (struct actor){.ref = {(uint32_t)(process - snapshot->processes), NO_THREAD},
                          .process = process,
                          .group = group,
                          .task = task,
                          .wait = task->wait,
                          .diagnosis = task->diagnosis};
}

/* Returns 0 for a task that is on no thread. */
static inline int32_t actor_tid(const struct actor *actor)
{
    return actor->thread ? actor->thread->tid : actor->task->tid;
}

/* Tells whether the kernel or a runtime has said how long it has waited. */
static inline bool actor_knows_its_time(const struct actor *actor)
{
    return actor->thread ? actor->thread->sleep_known : actor->task->waited_ms != 0;
}

/* Tells whether no record says how long it has waited for its lock, though watching that can: it is
 * a thread that its runtime keeps waking, or a task whose runtime keeps no sure time. */
static inline bool actor_needs_watching(const struct actor *actor)
{
    const struct lock *lock = &actor->wait->lock;
    return actor->thread
               ? lock->wakes_often
               : (!actor->task->waited_ms || lock->overstates_times) && lock->waiting.size;
}

/* For SORT: by process, then threads in the snapshot's order, then tasks by runtime and id. */
int compare_actors(const void *a, const void *b);

/* Steps `*ref` through every thread that is not hidden. Start from THREAD_REF_START. */
#define THREAD_REF_START ((struct thread_ref){0, UINT32_MAX})
struct thread *snapshot_next_thread(const struct snapshot *snapshot, struct thread_ref *ref);

struct thread_filter {
    const char **patterns; /* ids or globs */
    size_t pattern_count;
    const char *states;
};

bool thread_filter_accepts(const struct thread_filter *filter, const struct thread *thread);
/* Leaves only what native unwinding found. */
void process_drop_runtimes(struct process *process);
/* Tasks are left out of a report that is narrowed to some threads. */
void snapshot_filter_tasks(struct snapshot *snapshot, const struct thread_filter *filter);
/* Hides the threads that it does not accept. */
void snapshot_filter_threads(struct snapshot *snapshot, const struct thread_filter *filter);

#endif
