/* The snapshot: the plain value that live capture and the file readers produce, and that every
 * later stage works on. */
#ifndef USTACK_MODEL_SNAPSHOT_H
#define USTACK_MODEL_SNAPSHOT_H

#include <stdatomic.h>

#include "model/file.h"
#include "model/memory.h"
#include "model/stack.h"
#include "model/wait.h"

/* These enums are stored in snapshots: append only. */
enum thread_source {
    SOURCE_NONE,
    SOURCE_PEEK,
    SOURCE_STOP,
    SOURCE_IN_PLACE,
    SOURCE_CORE,
    SOURCE_COUNT
};

enum process_status {
    PROCESS_OK,
    PROCESS_PARTIAL,
    PROCESS_DENIED,
    PROCESS_EXITED,
    PROCESS_ZOMBIE,
    PROCESS_KERNEL,
    PROCESS_STATUS_COUNT,
};

enum { NAME_SIZE = 64 };

/* The most CPU time that a sleeping thread is charged for being stopped and resumed by us. */
#define COST_OF_A_STOP_NS UINT64_C(200000)

/* A run of consecutive samples in which a thread had one stack and used no CPU after the first. */
struct sighting {
    uint32_t first_sample, count;
    uint32_t stopped_us;
    uint64_t cpu_ns; /* used since the thread began */
};

struct thread_ref {
    uint32_t process, thread;
};

/* Memory outside a stack that an argument points to. */
enum { MEMORY_WANT_SIZE = 256 };

struct memory_want {
    struct thread_ref thread;
    uint64_t address;
};

struct memory_wants {
    struct memory_want *items;
    size_t count;
};

/* What the analysis makes of a wait. */
struct diagnosis {
    enum futex_lock lock;
    char *lock_symbol;
    int32_t owner_tid; /* as recorded, even if it has exited */
    bool owner_exited;
    struct thread_ref *holders; /* any one of them could end the wait */
    size_t holder_count;
    int32_t *peer_pids;
    size_t peer_count;
    bool deadlocked, behind_deadlock;
    char *summary;
};

/* With several samples, a thread has one entry for each distinct stack. */
struct thread {
    int32_t tid, inner_tid;
    char name[NAME_SIZE];
    char state;
    bool hidden; /* not selected; kept because it may own a lock */
    bool frozen;
    int32_t tracer;
    int32_t fatal_signal;
    uint64_t cpu_ns;

    enum thread_source source;
    uint32_t stopped_us;
    bool call_disturbed; /* by our stop */
    struct registers registers;
    struct memory memory;
    uint64_t stack_top; /* of the stack that sp is in; 0 if unknown */
    struct wait wait;
    char *kernel_stack; /* one function a line */

    struct stack stack;
    char **arguments; /* for each frame as printed, inlined ones included */
    size_t argument_count;
    struct diagnosis diagnosis;
    struct sighting *sightings;
    size_t sighting_count;

    struct {
        bool looked_at;
        bool needs_stop, stop_failed, walked_in_place;
        bool needs_unwinding;
        bool mostly_in_kernel;
        bool seen_writing; /* asleep in a write, if only by a peek that was not confirmed */
        int32_t cpu;
        uint64_t run_count;   /* when it was peeked */
        uint64_t fingerprint; /* of what was peeked */
    } live;
};

struct module {
    uint64_t base, end; /* the base is where the file's first byte is, or would be, mapped */
    uint32_t file;
};

struct range {
    uint64_t start, end;
};

/* Executable memory. */
struct code_mapping {
    struct range range;
    char *path; /* only outside modules, and only if it has one */
};

struct jit_symbol {
    uint64_t address; /* as looked up */
    struct place place;
};

struct process {
    uint32_t host;
    int32_t pid, parent, inner_pid;
    uint32_t uid;
    uint64_t start_time; /* in clock ticks since boot: it tells a reused pid from the old one */
    int64_t time;        /* of capture, since the epoch */
    char name[NAME_SIZE];
    struct buffer command_line; /* each argument ends with a zero byte */
    enum process_status status;
    char *problem;
    const struct arch *arch;
    uint64_t pointer_mask; /* the bits of a return address that are not a signature */
    bool named;            /* by the user, so that failing to dump it is an error */
    bool hidden;

    struct thread *threads;
    size_t thread_count;
    struct module *modules; /* sorted, like the next two */
    size_t module_count;
    struct code_mapping *code;
    size_t code_count;
    struct jit_symbol *jit_symbols;
    size_t jit_symbol_count;
    struct channel *channels;
    size_t channel_count;

    struct {
        int32_t only_tid;
        int32_t reader_tid; /* a thread that has not exited */
        uint64_t start_code, start_stack;
        struct range *readable, *devices, *shared;
        size_t readable_count, device_count, shared_count;
        bool use_proc_mem, cannot_peek, replaced;
        atomic_bool memory_stuck, proc_stuck;
    } live;
};

/* The machine that a snapshot, a report or a core came from. */
struct host {
    char *name, *kernel, *load;
    int64_t time;
    bool is_survey; /* processes were selected in bulk, so the report has an opening and counts */
    int64_t *sample_times;
    size_t sample_count;
};

struct deadlock {
    struct thread_ref *cycle;
    size_t length;
    struct thread_ref *behind;
    size_t behind_count;
};

struct snapshot {
    struct host *hosts;
    size_t host_count;
    struct process *processes;
    size_t process_count;
    struct file **files;
    size_t file_count;
    struct table file_index;
    struct deadlock *deadlocks;
    size_t deadlock_count;
    bool cut_short; /* by the deadline, or by damage to a file */
};

void snapshot_deinit(struct snapshot *snapshot);
void process_deinit(struct process *process);
void process_clear_mappings(struct process *process);
void process_clear_threads(struct process *process);
void thread_deinit(struct thread *thread);
void thread_clear_arguments(struct thread *thread);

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
bool process_has_stacks(const struct process *process);
const char *process_status_name(enum process_status status);
/* How many samples this entry stands for. */
uint64_t thread_weight(const struct thread *thread);

static inline struct thread *snapshot_thread(const struct snapshot *snapshot, struct thread_ref ref)
{
    return &snapshot->processes[ref.process].threads[ref.thread];
}

/* Steps `*ref` through every thread that is not hidden. Start from THREAD_REF_START. */
#define THREAD_REF_START ((struct thread_ref){0, UINT32_MAX})
struct thread *snapshot_next_thread(const struct snapshot *snapshot, struct thread_ref *ref);

struct thread_filter {
    const char **patterns; /* ids or globs */
    size_t pattern_count;
    const char *states;
};

bool thread_filter_accepts(const struct thread_filter *filter, const struct thread *thread);
/* Hides the threads that it does not accept. */
void snapshot_filter_threads(struct snapshot *snapshot, const struct thread_filter *filter);

#endif
