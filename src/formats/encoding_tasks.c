#include "formats/encoding.h"
#include "formats/encoding_fields.h"

static void encode_members(struct buffer *out, const struct task_group *group)
{
    buffer_add_varint(out, group->member_count);
    for (size_t i = 0; i < group->member_count; i++) {
        const struct task_member *member = &group->members[i];
        encode_difference(out, member->id, i ? member[-1].id : 0);
        buffer_add_varint(out, member->parent);
        encode_text(out, member->name);
        encode_id(out, member->tid);
        buffer_add_varint(out, member->waited_ms);
        buffer_add_varint(out, member->first_sample);
        buffer_add_varint(out, member->sample_count);
    }
}

static void decode_members(struct reader *in, struct task_group *group)
{
    DECODE_LIST(in, group->members, group->member_count, LIMIT_TASKS, 7);
    for (size_t i = 0; i < group->member_count; i++) {
        struct task_member *member = &group->members[i];
        member->id = decode_difference(in, i ? member[-1].id : 0);
        member->parent = reader_varint(in);
        member->name = decode_text(in);
        member->tid = decode_id(in);
        member->waited_ms = reader_varint(in);
        member->first_sample = (uint32_t)decode_at_most(in, LIMIT_SAMPLES);
        member->sample_count = (uint32_t)decode_at_most(in, LIMIT_SAMPLES);
    }
}

static void encode_named_stack(struct buffer *out, const struct stack *stack)
{
    encode_stack(out, stack);
    encode_runtime_places(out, stack);
}

static void decode_named_stack(struct reader *in, struct stack *stack)
{
    decode_stack(in, stack);
    decode_runtime_places(in, stack);
}

void encode_tasks(struct buffer *out, const struct tasks *tasks)
{
    buffer_add_varint(out, tasks->count);
    for (size_t i = 0; i < tasks->count; i++) {
        const struct task_group *group = &tasks->groups[i];
        buffer_add_varint(out, group->runtime);
        buffer_add_varint(out, group->urgency);
        encode_text(out, group->state);
        encode_named_stack(out, &group->stack);
        encode_named_stack(out, &group->creator);
        encode_members(out, group);
    }
}

void decode_tasks(struct reader *in, struct tasks *tasks)
{
    tasks_deinit(tasks);
    for (uint64_t left = decode_at_most(in, LIMIT_TASKS); left && !in->failed; left--) {
        struct task_group group = {0};
        group.runtime = (enum runtime_id)decode_choice(in, RUNTIME_COUNT, RUNTIME_NONE);
        group.urgency = (enum task_urgency)decode_choice(in, TASK_URGENCY_COUNT, TASK_IDLE);
        group.state = decode_text(in);
        decode_named_stack(in, &group.stack);
        decode_named_stack(in, &group.creator);
        decode_members(in, &group);
        if (!in->failed && group.member_count)
            tasks_add(tasks, &group);
        task_group_deinit(&group);
    }
    tasks_sort(tasks);
}
