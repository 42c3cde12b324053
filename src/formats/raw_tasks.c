#include "formats/raw_tasks.h"

#include <inttypes.h>

#include "formats/raw_lines.h"

static void append_stack(struct stack *to, const struct stack *from, size_t most_frames)
{
    for (size_t i = 0; i < from->place_count && from->places[i].frame < most_frames; i++)
        *PUSH(to->places, to->place_count) = (struct runtime_place){
            (uint32_t)to->count + from->places[i].frame, from->places[i].place};
    for (size_t i = 0; i < min_size(from->count, most_frames); i++)
        *PUSH(to->frames, to->count) = from->frames[i];
}

struct stack raw_join_creator(const struct task_group *group)
{
    struct stack joined = {.end = group->stack.end, .end_address = group->stack.end_address};
    append_stack(&joined, &group->stack, LIMIT_FRAMES - 1);
    append_stack(&joined, &group->creator, 1);
    return joined;
}

void raw_split_creator(struct task_group *group)
{
    struct stack *stack = &group->stack, *creator = &group->creator;
    if (!stack->count)
        return;
    *PUSH(creator->frames, creator->count) = stack->frames[--stack->count];
    for (size_t i = 0; i < stack->place_count; i++)
        if (stack->places[i].frame == stack->count)
            PUSH(creator->places, creator->place_count)->place = stack->places[i].place;
    stack->place_count -= creator->place_count;
}

void raw_add_task(struct buffer *record, const struct task_member *task)
{
    buffer_format(record,
                  " task=%" PRIu64 ",%" PRIu64 ",%" PRIu32 ",%" PRIu64 ",%" PRIu32 ",%" PRIu32,
                  task->id, task->parent, (uint32_t)task->tid, task->waited_ms, task->first_sample,
                  task->sample_count);
    if (task->name) {
        buffer_add_text(record, ",");
        raw_escape(record, task->name, strnlen(task->name, LIMIT_TEXT / 2));
    }
}

static uint64_t take_number(struct raw_record *record, char **rest, uint64_t most)
{
    const char *digits = strsep(rest, ",");
    return raw_parse_number(record, digits ? digits : "", 10, most);
}

static void read_task(struct raw_record *record, const char *word, struct task_member *task)
{
    AUTO_FREE char *copy = text_copy(word);
    char *rest = copy;
    task->id = take_number(record, &rest, UINT64_MAX);
    task->parent = take_number(record, &rest, UINT64_MAX);
    task->tid = (int32_t)take_number(record, &rest, UINT32_MAX);
    task->waited_ms = take_number(record, &rest, UINT64_MAX);
    task->first_sample = (uint32_t)take_number(record, &rest, LIMIT_SAMPLES);
    task->sample_count = (uint32_t)take_number(record, &rest, LIMIT_SAMPLES);
    task->name = text_copy(rest);
}

void raw_read_tasks(struct raw_record *record, struct task_group *group)
{
    for (size_t i = 0; i < record->count && !record->failed; i++)
        if (text_equal(record->fields[i].key, "task"))
            read_task(record, record->fields[i].value, PUSH(group->members, group->member_count));
    if (!group->member_count || raw_subject(record, 10, LIMIT_TASKS) != group->member_count)
        raw_reject(record, "another number of tasks than was promised in", record->keyword);
}
