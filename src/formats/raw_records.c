#include "formats/raw_records.h"

#include <inttypes.h>

#include "formats/old_labels.h"
#include "formats/raw_stack.h"

#define SPELLING(name, type, function)                                                             \
    static const char *name(uint64_t value)                                                        \
    {                                                                                              \
        return function((type)value);                                                              \
    }

SPELLING(spell_status, enum process_status, process_status_name)
SPELLING(spell_end, enum stack_end, stack_end_name)
SPELLING(spell_spared, enum spared, spared_name)

// clang-format off
TABLE(raw_host_keys, struct host,
    {TEXT(name), .key = "name"},
    {NUMBER(time), .key = "time"},
    {NUMBER(is_survey), .key = "survey"},
    {TEXT(kernel), .key = "kernel"},
    {TEXT(load), .key = "load"});

TABLE(raw_process_keys, struct process,
    {NAME(name), .key = "name"},
    {ARCH(arch), .key = "arch"},
    {NUMBER(parent), .key = "parent"},
    {NUMBER(inner_pid), .key = "inner"},
    {NUMBER(uid), .key = "uid"},
    {NUMBER(start_time), .key = "start"},
    {NUMBER(time), .key = "time"},
    {NUMBER(named), .key = "named"},
    {CHOICE(status, PROCESS_STATUS_COUNT), .key = "status", .keyword = spell_status,
     .unknown = PROCESS_PARTIAL},
    {TEXT(problem), .key = "problem"},
    {TEXT(cgroup), .key = "cgroup"},
    {TEXT(runtime_note), .key = "note"});

/* The identity comes first and the path last, so that a lost line cannot leave a path that would
 * be trusted unchecked. */
TABLE(raw_module_keys, struct raw_module,
    {BUILD_ID(file.build_id), .key = "id"},
    {NUMBER(file.size), .key = "size"},
    {NUMBER(file.checksum), .key = "crc", .hex = true},
    {NUMBER(file.head_size), .key = "head"},
    {NUMBER(file.head_checksum), .key = "headcrc", .hex = true},
    {NUMBER(file.offset), .key = "offset", .hex = true},
    {NUMBER(end), .key = "end", .hex = true},
    {NUMBER(copied_from), .key = "copy", .hex = true},
    {NUMBER(file.link_address), .key = "link", .hex = true},
    {NUMBER(file.deleted), .key = "deleted"},
    {ARCH(file.arch), .key = "arch"},
    {TEXT(file.path), .key = "path"});

TABLE(raw_code_keys, struct code_mapping,
    {NUMBER(range.end), .key = "end", .hex = true},
    {TEXT(path), .key = "path"});

TABLE(raw_symbol_keys, struct jit_symbol,
    {TEXT(place.function), .key = "name"});

static TABLE(stack_keys, struct stack,
    {CHOICE(end, END_COUNT), .key = "end", .keyword = spell_end, .unknown = END_UNRECORDED},
    {NUMBER(end_address), .key = "at", .hex = true});

static TABLE(thread_keys, struct thread,
    {NAME(name), .key = "name"},
    {NAME(runtime.keyword), .key = "runtime"},
    {NAME(runtime.title), .key = "title"},
    {TEXT(runtime.name), .key = "alias"},
    {NUMBER(runtime.holds_global_lock), .key = "gil"},
    {NAME(runtime.global_lock), .key = "lock"},
    {NUMBER(runtime.is_internal), .key = "internal"},
    {NUMBER(runtime.is_idle), .key = "idle"},
    {LETTER(state), .key = "state"},
    {RECORD(stack, stack_keys)},
    {NUMBER(inner_tid), .key = "inner"},
    {NUMBER(tracer), .key = "tracer"},
    {NUMBER(fatal_signal), .key = "signal"},
    {NUMBER(frozen), .key = "frozen"},
    {NUMBER(capture.stopped_us), .key = "stopped"},
    {NUMBER(capture.call_disturbed), .key = "disturbed"},
    {NUMBER(capture.missed_running), .key = "missed"},
    {NUMBER(stack.code_moved), .key = "moved"},
    {CHOICE(capture.spared, SPARED_COUNT), .key = "spared", .keyword = spell_spared});

static TABLE(sighting_parts, struct sighting,
    {NUMBER(first_sample)},
    {NUMBER(count)},
    {NUMBER(stopped_us)},
    {NUMBER(cpu_ns)});

static TABLE(thread_keys_after_frames, struct thread,
    {TEXT(kernel_stack), .key = "kernel"},
    {LIST(sightings, sighting_count, sighting_parts, LIMIT_SAMPLES), .key = "seen"});

static TABLE(task_group_keys, struct task_group,
    {NAME(runtime), .key = "runtime"},
    {NAME(noun), .key = "noun"},
    {TEXT(module), .key = "module"},
    {NUMBER_UP_TO(urgency, UINT8_MAX), .key = "urgency"},
    {TEXT(state), .key = "state"},
    {RECORD(stack, stack_keys)});

static TABLE(task_parts, struct task_member,
    {NUMBER(id)},
    {NUMBER(parent)},
    {NUMBER(tid)},
    {NUMBER(waited_ms)},
    {NUMBER_UP_TO(first_sample, LIMIT_SAMPLES)},
    {NUMBER_UP_TO(sample_count, LIMIT_SAMPLES)},
    {TEXT(name)});

static TABLE(task_group_members, struct task_group,
    {LIST(members, member_count, task_parts, LIMIT_TASKS), .key = "task"});
// clang-format on

void raw_write_thread(struct buffer *out, const struct thread *thread)
{
    buffer_format(out, "thread %" PRIu32 " frames=%zu", (uint32_t)thread->tid, thread->stack.count);
    if (thread->stack.place_count)
        buffer_format(out, " places=%zu", thread->stack.place_count);
    struct thread written = *thread;
    old_labels_omit_from_thread(&written.runtime);
    RAW_WRITE(out, thread_keys, &written);
    raw_write_frames(out, &thread->stack);
    RAW_WRITE(out, thread_keys_after_frames, thread);
    /* These come last, so that a lost line can join a name only to another place, which the count
     * shows. */
    raw_write_places(out, &thread->stack);
}

void raw_read_thread(struct raw_record *record, struct thread *thread)
{
    *thread = (struct thread){.tid = (int32_t)raw_subject(record, 10, UINT32_MAX),
                              .stack.end = END_UNRECORDED};
    RAW_READ(record, thread_keys, thread);
    old_labels_add_to_thread(&thread->runtime);
    raw_read_stack(record, &thread->stack);
    RAW_READ(record, thread_keys_after_frames, thread);
    for (size_t i = 1; i < record->count; i++)
        if (text_equal(record->words[i].key, "task"))
            raw_reject(record, "the rest of another record in a", record->keyword);
}

static void append_stack(struct stack *to, const struct stack *from, size_t most_frames)
{
    for (size_t i = 0; i < from->place_count && from->places[i].frame < most_frames; i++)
        *PUSH(to->places, to->place_count) = (struct runtime_place){
            (uint32_t)to->count + from->places[i].frame, from->places[i].place};
    for (size_t i = 0; i < min_size(from->count, most_frames); i++)
        *PUSH(to->frames, to->count) = from->frames[i];
}

/* A record lists the creator as one more frame. The result borrows its texts from the group, so
 * only its two arrays are to be freed. */
static struct stack join_creator(const struct task_group *group)
{
    struct stack joined = {0};
    append_stack(&joined, &group->stack, LIMIT_FRAMES - 1);
    append_stack(&joined, &group->creator, 1);
    return joined;
}

static void split_creator(struct task_group *group)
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

void raw_write_tasks(struct buffer *out, const struct task_group *group)
{
    const struct stack stack = join_creator(group);
    buffer_format(out, "tasks %zu frames=%zu places=%zu%s", group->member_count, stack.count,
                  stack.place_count, group->creator.count ? " creator=1" : "");
    struct task_group written = *group;
    old_labels_omit_from_tasks(&written);
    RAW_WRITE(out, task_group_keys, &written);
    raw_write_frames(out, &stack);
    raw_write_places(out, &stack);
    /* These come last, so that they give the record away if it runs into the one before it. */
    RAW_WRITE(out, task_group_members, group);
    free(stack.frames);
    free(stack.places);
}

void raw_read_tasks(struct raw_record *record, struct task_group *group)
{
    *group = (struct task_group){.stack.end = END_UNRECORDED};
    RAW_READ(record, task_group_keys, group);
    old_labels_add_to_tasks(group);
    group->urgency = (enum task_urgency)min_u64(group->urgency, TASK_URGENCY_COUNT - 1);
    RAW_READ(record, task_group_members, group);
    if (!group->member_count || raw_subject(record, 10, LIMIT_TASKS) != group->member_count)
        raw_reject(record, "another number of tasks than was promised in", record->keyword);
    raw_read_stack(record, &group->stack);
    if (raw_number(record, "creator", 1, 0))
        split_creator(group);
}
