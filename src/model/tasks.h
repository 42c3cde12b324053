/* Tasks are what a language runtime schedules by itself, such as goroutines and asyncio tasks.
 * Thousands of them are usually alike, so those that are share one stack.
 *
 * `struct tasks` owns its groups, and a group its texts, stacks and members. Every text is
 * untrusted. Nothing here fails, but tasks past LIMIT_TASKS are dropped. */
#ifndef USTACK_MODEL_TASKS_H
#define USTACK_MODEL_TASKS_H

#include "base/table.h"
#include "model/diagnosis.h"
#include "model/stack.h"
#include "model/wait.h"

/* What is most likely to explain a hang comes first. Snapshots store these values. */
enum task_urgency {
    TASK_WAITS_FOR_LOCK,
    TASK_WAITS_FOR_TASK, /* in a channel, a condition or a join */
    TASK_ACTIVE,
    TASK_IDLE,     /* waiting for time to pass, or for input */
    TASK_INTERNAL, /* the runtime's own */
    TASK_URGENCY_COUNT,
};

/* A number that is not known is 0. */
struct task_member {
    uint64_t id, parent;
    char *name;
    int32_t tid;        /* of the thread that runs it */
    uint64_t waited_ms; /* as the runtime estimates it */
    /* With samples, a task has one member for each run of samples that saw it in this group. */
    uint32_t first_sample, sample_count;
    /* What its runtime says that it waits for, or NULL. The member owns it. Set `confirmed` only if
     * the task provably did not run while the others were read, since a deadlock rests on that. */
    struct wait *wait;
    struct diagnosis *diagnosis; /* NULL unless the analysis found it waiting or waited for */
};

struct task_group {
    char runtime[LABEL_SIZE]; /* its keyword */
    char noun[LABEL_SIZE];    /* what the runtime calls one of them; empty for "task" */
    /* The file whose copy of the runtime has them, or NULL if a process can have only one copy.
     * Each copy numbers its tasks by itself. */
    char *module;
    enum task_urgency urgency;
    char *state;          /* in the runtime's own words */
    struct stack stack;   /* with every frame named by the runtime */
    struct stack creator; /* the frame that started these tasks, or none */
    struct task_member *members;
    size_t member_count;
};

struct tasks {
    struct task_group *groups;
    size_t count;
    struct table index;
};

void task_group_deinit(struct task_group *group);
void tasks_deinit(struct tasks *tasks);
void tasks_clear_diagnoses(struct tasks *tasks);
/* Takes over `group`, and adds its members to an equal group if there is one. Returns the index of
 * the group that has them, which holds until the tasks are sorted. */
size_t tasks_add(struct tasks *tasks, struct task_group *group);
/* Puts the most urgent group first, then the largest, and each group's members in order of id. */
void tasks_sort(struct tasks *tasks);
/* Takes the whole stack from each task that ran while it was read, since any frame may be false. */
void tasks_drop_guesses(struct tasks *tasks);
/* Moves the tasks of one sample into `all`, which has those of the samples before it. */
void tasks_add_sample(struct tasks *all, struct tasks *seen, uint32_t sample);
/* Sums up the runs that ended before `sample`: those of each task, or without `keeps_ids` those of
 * a whole group. Such a member still has the right `sample_count`, but does not tell when. */
void tasks_sum_past_runs(struct tasks *all, uint32_t sample, bool keeps_ids);

/* Orders groups by the copy of a runtime that they belong to, and then by noun. Ids are unique
 * where this gives 0. */
int task_group_compare_runtimes(const struct task_group *a, const struct task_group *b);

/* Gives a task that has no wait one for a descriptor to be readable, or else writable. That is all
 * that a runtime need say: in a live process the descriptor is then described as a thread's is. */
void task_await_descriptor(struct task_member *task, int32_t descriptor, bool writes);

/* Start it zeroed. */
struct task_cursor {
    size_t group, member;
};

/* Steps through the tasks' waits on descriptors, and returns NULL after the last. */
struct wait *tasks_next_descriptor_wait(const struct tasks *tasks, struct task_cursor *cursor);

/* Returns the group's noun, or "task" if it has none that is safe at the start of a line. */
const char *task_group_noun(const struct task_group *group);
/* Tells whether the member is the same task as the one before it, in another run of samples. */
bool task_group_repeats(const struct task_group *group, size_t member);
/* How often its tasks were seen, over all samples. */
uint64_t task_group_weight(const struct task_group *group);

#endif
