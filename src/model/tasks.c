#include "model/tasks.h"

#include "model/limits.h"

static void drop_diagnosis(struct task_member *task)
{
    if (task->diagnosis)
        diagnosis_clear(task->diagnosis);
    free(task->diagnosis);
    task->diagnosis = NULL;
}

static void member_deinit(struct task_member *task)
{
    if (task->wait)
        wait_clear(task->wait);
    free(task->wait);
    free(task->name);
    drop_diagnosis(task);
}

void tasks_clear_diagnoses(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        for (size_t m = 0; m < tasks->groups[i].member_count; m++)
            drop_diagnosis(&tasks->groups[i].members[m]);
}

void task_group_deinit(struct task_group *group)
{
    for (size_t i = 0; i < group->member_count; i++)
        member_deinit(&group->members[i]);
    free(group->members);
    free(group->module);
    free(group->state);
    stack_deinit(&group->stack);
    stack_deinit(&group->creator);
    *group = (struct task_group){0};
}

void tasks_deinit(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        task_group_deinit(&tasks->groups[i]);
    free(tasks->groups);
    table_deinit(&tasks->index);
    *tasks = (struct tasks){0};
}

static uint64_t hash_stack(uint64_t hash, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        hash = hash_integer(hash, stack->frames[i].pc);
    for (size_t i = 0; i < stack->place_count; i++) {
        const struct place *place = &stack->places[i].place;
        hash = hash_text(hash_integer(hash, place->line), place->function);
    }
    return hash;
}

static uint64_t hash_group(const struct task_group *group)
{
    const uint64_t hash = hash_text(group->urgency, group->state);
    return hash_stack(hash_stack(hash, &group->stack), &group->creator);
}

int task_group_compare_runtimes(const struct task_group *a, const struct task_group *b)
{
    int order = strcmp(a->runtime, b->runtime);
    order = order ? order : strcmp(a->noun, b->noun);
    return order ? order : strcmp(a->module ? a->module : "", b->module ? b->module : "");
}

static bool are_alike(const struct task_group *a, const struct task_group *b)
{
    return !task_group_compare_runtimes(a, b) && a->urgency == b->urgency &&
           text_equal(a->state, b->state) && stack_equal(&a->stack, &b->stack) &&
           stack_equal(&a->creator, &b->creator);
}

static void move_members(struct task_group *to, struct task_group *from)
{
    for (size_t i = 0; i < from->member_count && to->member_count < LIMIT_TASKS; i++) {
        *PUSH(to->members, to->member_count) = from->members[i];
        from->members[i] = (struct task_member){0};
    }
    task_group_deinit(from);
}

size_t tasks_add(struct tasks *tasks, struct task_group *group)
{
    const uint64_t key = hash_group(group);
    size_t cursor = 0, index;
    while ((index = table_next(&tasks->index, key, &cursor)) < tasks->count) {
        if (are_alike(&tasks->groups[index], group)) {
            move_members(&tasks->groups[index], group);
            return index;
        }
    }
    table_add(&tasks->index, key, tasks->count);
    *PUSH(tasks->groups, tasks->count) = *group;
    *group = (struct task_group){0};
    return tasks->count - 1;
}

static int compare_members(const void *a, const void *b)
{
    const struct task_member *left = a, *right = b;
    return left->id != right->id ? compare_u64(left->id, right->id)
                                 : compare_u64(left->first_sample, right->first_sample);
}

static int compare_groups(const void *a, const void *b)
{
    const struct task_group *left = a, *right = b;
    const int order = task_group_compare_runtimes(left, right);
    if (order)
        return order;
    if (left->urgency != right->urgency)
        return compare_u64(left->urgency, right->urgency);
    if (left->member_count != right->member_count || !left->member_count)
        return compare_u64(right->member_count, left->member_count);
    return compare_members(left->members, right->members);
}

static bool continues_run(const struct task_member *run, const struct task_member *next)
{
    return run->id && run->id == next->id && run->tid == next->tid && run->sample_count &&
           run->first_sample + run->sample_count == next->first_sample;
}

static void sort_members(struct task_group *group)
{
    SORT(group->members, group->member_count, compare_members);
    size_t kept = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        struct task_member member = group->members[i];
        if (kept && continues_run(&group->members[kept - 1], &member)) {
            group->members[kept - 1].sample_count += member.sample_count;
            /* A run keeps the wait of its last sample. */
            SWAP(group->members[kept - 1].wait, member.wait);
            member_deinit(&member);
        } else {
            group->members[kept++] = member;
        }
    }
    group->member_count = kept;
}

void tasks_sort(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        sort_members(&tasks->groups[i]);
    SORT(tasks->groups, tasks->count, compare_groups);
    table_deinit(&tasks->index);
    for (size_t i = 0; i < tasks->count; i++)
        table_add(&tasks->index, hash_group(&tasks->groups[i]), i);
}

void tasks_drop_guesses(struct tasks *tasks)
{
    struct tasks sure = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        struct stack *stack = &tasks->groups[i].stack;
        if (stack->place_count && stack->places->place.guessed) {
            stack_deinit(stack);
            stack->end = END_UNCONFIRMED;
        }
        stack_drop_guesses(stack);
        tasks_add(&sure, &tasks->groups[i]);
    }
    tasks_deinit(tasks);
    *tasks = sure;
    tasks_sort(tasks);
}

void tasks_add_sample(struct tasks *all, struct tasks *seen, uint32_t sample)
{
    for (size_t i = 0; i < seen->count && all->count < LIMIT_TASKS; i++) {
        struct task_group *group = &seen->groups[i];
        for (size_t m = 0; m < group->member_count; m++) {
            group->members[m].first_sample = sample;
            group->members[m].sample_count = 1;
        }
        tasks_add(all, group);
    }
    tasks_deinit(seen);
    tasks_sort(all);
}

/* Runs on a thread are summed apart from the others, since a profile counts those as the thread. */
static void sum_past_runs(struct task_group *group, uint32_t sample, bool keeps_ids)
{
    struct task_member *sums[2] = {NULL, NULL};
    size_t kept = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        struct task_member run = group->members[i];
        const bool is_past = run.first_sample + run.sample_count != sample + 1;
        if (is_past && !keeps_ids) {
            /* However large the sum gets, it must not seem to end at the latest sample. */
            run.first_sample = LIMIT_SAMPLES;
            run.id = 0;
        }
        struct task_member **sum = &sums[run.tid != 0];
        if (is_past && *sum && (*sum)->id == run.id && (run.id || !keeps_ids) &&
            (uint64_t)(*sum)->sample_count + run.sample_count < INT32_MAX) {
            (*sum)->sample_count += run.sample_count;
            member_deinit(&run);
            continue;
        }
        *sum = is_past ? &group->members[kept] : *sum;
        group->members[kept++] = run;
    }
    group->member_count = kept;
}

void tasks_sum_past_runs(struct tasks *all, uint32_t sample, bool keeps_ids)
{
    for (size_t i = 0; i < all->count; i++)
        sum_past_runs(&all->groups[i], sample, keeps_ids);
}

void task_await_descriptor(struct task_member *task, int32_t descriptor, bool writes)
{
    struct wait *wait = task->wait = ALLOCATE(struct wait, 1);
    wait->polled_count = 1;
    *PUSH(wait->endpoints, wait->endpoint_count) =
        (struct endpoint){.descriptor = descriptor, .reads = !writes, .channel.writes = writes};
}

struct wait *tasks_next_descriptor_wait(const struct tasks *tasks, struct task_cursor *cursor)
{
    for (; cursor->group < tasks->count; cursor->group++, cursor->member = 0) {
        const struct task_group *group = &tasks->groups[cursor->group];
        while (cursor->member < group->member_count) {
            struct wait *wait = group->members[cursor->member++].wait;
            if (wait && wait->endpoint_count)
                return wait;
        }
    }
    return NULL;
}

/* Scripts take a line that starts with "Thread" for the header of a stack. */
const char *task_group_noun(const struct task_group *group)
{
    const char *noun = group->noun;
    const bool is_plain = *noun >= 'a' && !noun[strspn(noun, "abcdefghijklmnopqrstuvwxyz ")];
    return is_plain && !text_starts_with(noun, "thread") ? noun : "task";
}

bool task_group_repeats(const struct task_group *group, size_t member)
{
    const uint64_t id = group->members[member].id;
    return member && id && group->members[member - 1].id == id;
}

uint64_t task_group_weight(const struct task_group *group)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < group->member_count; i++)
        weight += max_u64(group->members[i].sample_count, 1);
    return weight;
}
