/* Files of every release are read through these tables, so a row never moves or changes its kind.
 * That is why some parts of a stack or a wait stand at the end of the thread's table. */
#include "formats/encoding.h"

#include "formats/old_labels.h"
#include "formats/old_layouts.h"

static void encode_sample_times(struct buffer *out, const struct host *host)
{
    buffer_add_varint(out, host->sample_count);
    for (size_t i = 0; i < host->sample_count; i++)
        encode_difference(out, (uint64_t)host->sample_times[i],
                          (uint64_t)(i ? host->sample_times[i - 1] : host->time));
}

static void decode_sample_times(const struct decoder *from, struct host *host)
{
    struct reader *in = from->in;
    uint64_t time = (uint64_t)host->time;
    for (uint64_t left = decode_at_most(in, LIMIT_SAMPLES); left && !in->failed; left--) {
        time = decode_difference(in, time);
        decode_require(in, time <= INT64_MAX);
        *PUSH(host->sample_times, host->sample_count) = (int64_t)time;
    }
}

static void encode_registers(struct buffer *out, const struct registers *registers)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (register_known(registers, number))
            buffer_add_varint(out, registers->value[number]);
}

static void decode_registers(const struct decoder *from, struct registers *registers)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (register_known(registers, number))
            registers->value[number] = reader_varint(from->in);
}

/* The call's name is stored because the number does not identify a socketcall's real call. */
static void encode_call(struct buffer *out, const struct wait *wait)
{
    const char *name = wait->call ? wait->call->name : "";
    encode_bytes(out, (struct span){(const uint8_t *)name, strlen(name)});
}

static void decode_call(const struct decoder *from, struct wait *wait)
{
    const struct span bytes = decode_bytes(from->in, LIMIT_TEXT);
    char name[NAME_SIZE];
    name_set(name, (const char *)bytes.data, bytes.size);
    wait->call = name[0] ? syscall_by_name(name) : NULL;
}

/* The bits of a signature are stored, since most processes have none. */
static void encode_pointer_mask(struct buffer *out, const uint64_t *mask)
{
    buffer_add_varint(out, ~*mask);
}

static void decode_pointer_mask(const struct decoder *from, uint64_t *mask)
{
    *mask = ~reader_varint(from->in);
}

static void encode_places(struct buffer *out, const struct stack *stack)
{
    buffer_add_varint(out, stack->place_count);
    for (size_t i = 0; i < stack->place_count; i++) {
        const struct runtime_place *place = &stack->places[i];
        buffer_add_varint(out, place->frame - (i ? place[-1].frame : 0));
        buffer_add_varint(out, stack->frames[place->frame].named_by_runtime);
        encode_place(out, &place->place);
    }
}

static void decode_places(const struct decoder *from, struct stack *stack)
{
    struct reader *in = from->in;
    uint64_t frame = 0;
    for (uint64_t left = decode_at_most(in, LIMIT_FRAMES); left; left--) {
        frame += decode_at_most(in, UINT32_MAX);
        decode_require(in, frame < stack->count);
        if (in->failed)
            return;
        stack->frames[frame].named_by_runtime = reader_varint(in);
        struct runtime_place *place = PUSH(stack->places, stack->place_count);
        place->frame = (uint32_t)frame;
        DECODE(from, place_fields, &place->place);
    }
}

static DECLARE_TABLE(whole_wait_fields, struct wait);
static DECLARE_TABLE(task_group_fields, struct task_group);

static void encode_task_wait(struct buffer *out, const struct task_member *task)
{
    buffer_add_varint(out, task->wait != NULL);
    if (task->wait)
        ENCODE(out, whole_wait_fields, task->wait);
}

static void decode_task_wait(const struct decoder *from, struct task_member *task)
{
    if (!decode_at_most(from->in, 1))
        return;
    task->wait = ALLOCATE(struct wait, 1);
    DECODE(from, whole_wait_fields, task->wait);
}

static void encode_tasks(struct buffer *out, const struct tasks *tasks)
{
    buffer_add_varint(out, tasks->count);
    for (size_t i = 0; i < tasks->count; i++)
        ENCODE(out, task_group_fields, &tasks->groups[i]);
}

static void decode_tasks(const struct decoder *from, struct tasks *tasks)
{
    tasks_deinit(tasks);
    for (uint64_t left = decode_at_most(from->in, LIMIT_TASKS); left && !from->in->failed; left--) {
        struct task_group group = {0};
        if (DECODE(from, task_group_fields, &group) && group.member_count)
            tasks_add(tasks, &group);
        task_group_deinit(&group);
    }
    tasks_sort(tasks);
}

bool sightings_fit(const struct thread *thread, size_t sample_count)
{
    uint64_t next = 0;
    for (size_t i = 0; i < thread->sighting_count; i++) {
        const struct sighting *sighting = &thread->sightings[i];
        if (sighting->first_sample < next || !sighting->count)
            return false;
        next = (uint64_t)sighting->first_sample + sighting->count;
    }
    return next <= sample_count;
}

static CUSTOM_TABLE(sample_times, struct host, encode_sample_times, decode_sample_times);
static CUSTOM_TABLE(known_registers, struct registers, encode_registers, decode_registers);
static CUSTOM_TABLE(call_name, struct wait, encode_call, decode_call);
static CUSTOM_TABLE(signature_bits, uint64_t, encode_pointer_mask, decode_pointer_mask);
static CUSTOM_TABLE(runtime_places, struct stack, encode_places, decode_places);
static CUSTOM_TABLE(task_wait, struct task_member, encode_task_wait, decode_task_wait);
static CUSTOM_TABLE(task_groups, struct tasks, encode_tasks, decode_tasks);

/* A table that stores nothing, and fails the reader unless the condition holds for `it`. */
#define CHECK(name, type, condition)                                                               \
    static void name##_apply(const struct decoder *from, const type *it)                           \
    {                                                                                              \
        decode_require(from->in, condition);                                                       \
    }                                                                                              \
    static READING_STEP(name, type, name##_apply)

CHECK(file_check, struct file, it->path != NULL);
CHECK(lock_check, struct lock,
      (it->holder == HOLDER_THREAD) == (it->owner != 0) &&
          (it->holder == HOLDER_TASK) == (it->owner_task != 0));
CHECK(endpoints_check, struct wait, it->endpoint_count <= max_u64(it->polled_count, 1));
CHECK(thread_check, struct thread, sightings_fit(it, LIMIT_SAMPLES));
CHECK(command_line_check, struct buffer, !it->size || !it->data[it->size - 1]);

/* Release 1.0 ended a record where this row stands. Release 1.1 went on, in the same format. */
#define END_IN_RELEASE_1_0 OPTIONAL_REST, .until = 1

// clang-format off
static TABLE(host_flags, struct host,
    {BIT(is_survey)},
    {BIT(has_all_awaited)});

TABLE(host_fields, struct host,
    {TEXT(name)},
    {TEXT(kernel)},
    {TEXT(load)},
    {NUMBER(time)},
    {FLAGS(host_flags)},
    {INCLUDE(sample_times)});

TABLE(file_fields, struct file,
    {TEXT(path)},
    {INCLUDE(file_check)},
    {NUMBER(deleted)},
    {ARCH(arch)},
    {NUMBER(link_address)},
    {BUILD_ID(build_id)},
    {NUMBER(size)},
    {NUMBER(checksum)},
    {NUMBER(head_size)},
    {NUMBER(head_checksum)},
    {BYTES(image, LIMIT_IMAGE)},
    {END_IN_RELEASE_1_0},
    {NUMBER(offset)});

TABLE(place_fields, struct place,
    {TEXT(function)},
    {TEXT(source)},
    {NUMBER(line)},
    {INCLUDE(old_place_runtime), .until = 1},
    {NAME(runtime), .since = 2},
    {CHOICE(origin, ORIGIN_COUNT), .since = 2},
    {NUMBER(guessed)});

static TABLE(frame_flags, struct frame,
    {BIT(guessed)},
    {BIT(exact)},
    {BIT(is_signal)},
    {BITS(method, METHOD_COUNT, 4)});

static TABLE(frame_fields, struct frame,
    {FLAGS(frame_flags)},
    {DIFFERENCE(pc)});

static TABLE(frame_sp, struct frame,
    {DIFFERENCE(sp)});

static TABLE(chain_fields, struct stack,
    {CHOICE(end, END_COUNT)},
    {NUMBER(end_address)},
    {LIST(frames, count, frame_fields, LIMIT_FRAMES)});

TABLE(stack_fields, struct stack,
    {INCLUDE(chain_fields)},
    {COLUMN(frames, count, frame_sp)},
    {INCLUDE(runtime_places)});

static TABLE(evidence_fields, struct lock_evidence,
    {NUMBER_UP_TO(size, LONGEST_EVIDENCE)},
    {NUMBER(address)},
    {NUMBER(value)});

static TABLE(lock_pool_fields, struct lock_pool,
    {NUMBER(id)},
    {NUMBER(size)},
    {NUMBER(may_grow)});

static TABLE(lock_flags, struct lock,
    {BIT(guessed)},
    {BIT(shared)},
    {BIT(wakes_often)},
    {BIT(timed)},
    {BIT(claimed)},
    {BIT(owner_is_ahead)},
    {BIT(is_for_session)},
    {BIT(overstates_times)});

static TABLE(lock_kind_flags, struct lock_kind,
    {BITS(use, LOCK_USE_COUNT, 3)},
    {BIT(records_holder)},
    {BIT(is_global)},
    {BIT(is_internal)},
    {BIT(spans_words)});

static TABLE(lock_kind_fields, struct lock_kind,
    {INCLUDE(old_lock_kind), .until = 1},
    {FLAGS(lock_kind_flags), .since = 2},
    {NAME(keyword), .since = 2},
    {NAME(name), .since = 2});

TABLE(lock_fields, struct lock,
    {RECORD(kind, lock_kind_fields)},
    {RECORD(otherwise, lock_kind_fields)},
    {NUMBER(address)},
    {CHOICE(holder, HOLDER_COUNT)},
    {NUMBER(owner)},
    {NUMBER(owner_task), .since = 2},
    {RECORD(pool, lock_pool_fields), .since = 2},
    {NAME(subject), .since = 2},
    {FLAGS(lock_flags)},
    {RECORD(evidence, evidence_fields)},
    {RECORD(waiting, evidence_fields)},
    {NUMBER(other_holders), .since = 2},
    {NUMBER(shared_key), .since = 2},
    {INCLUDE(lock_check)});

static TABLE(channel_fields, struct channel,
    {CHOICE(kind, CHANNEL_KIND_COUNT)},
    {NUMBER(writes)},
    {NUMBER(device)},
    {NUMBER(inode)},
    {NUMBER(first)},
    {NUMBER(last)},
    {NUMBER(of_opening), .since = 2},
    {NUMBER(upgrades), .since = 2});

static TABLE(channel_origin, struct channel,
    {NUMBER(inherited_from)});

static TABLE(endpoint_flags, struct endpoint,
    {BIT(reads)},
    {BIT(listens)},
    {BIT(is_tcp)},
    {BIT(unaccepted)},
    {BIT(has_unsent)},
    {BIT(is_client)},
    {BIT(connecting)},
    {BIT(closed_by_peer)},
    {BIT(is_dns)},
    {BIT(is_rough)},
    {BITS(last_sender, SENDER_COUNT, 2)});

static TABLE(endpoint_fields, struct endpoint,
    {FLAGS(endpoint_flags)},
    {NUMBER(descriptor)},
    {RECORD(channel, channel_fields)},
    {TEXT(object)},
    {NUMBER(peer_inode)},
    {NUMBER(unread)},
    {NUMBER(received), .since = 2},
    {NUMBER(unsent), .since = 2},
    {NUMBER(queued), .since = 2},
    {NUMBER(backlog), .since = 2},
    {NUMBER(quiet_ms), .since = 2});

static TABLE(locked_file_fields, struct locked_file,
    {NUMBER(descriptor)},
    {TEXT(path)},
    {RECORD(lock, channel_fields)},
    {NUMBER(rival)});

static TABLE(descriptors_fields, struct descriptors,
    {NUMBER(count)},
    {NUMBER(limit)},
    {NUMBER(accepted)},
    {NUMBER(closed_by_peer)},
    {LIST(sockets, socket_count, endpoint_fields, LIMIT_DESCRIPTORS)},
    {LIST(files, file_count, locked_file_fields, LIMIT_DESCRIPTORS)});

static TABLE(wait_flags, struct wait,
    {BIT(in_call)},
    {BIT(has_futex_words)},
    {BIT(confirmed)},
    {BIT(timed)},
    {BIT(timeout_is_rest)},
    {BIT(awaits_signals)},
    {BIT(examined)});

static TABLE(call_fields, struct wait,
    {FLAGS(wait_flags)},
    {DIFFERENCE(number)},
    {INCLUDE(call_name)},
    {NUMBERS(arguments)},
    {TEXT(object)},
    {RECORD(channel, channel_fields)},
    {INCLUDE(old_peer_and_futex_words), .until = 1},
    {NUMBERS(futex_words), .since = 2});

static TABLE(wait_details, struct wait,
    {INCLUDE(old_endpoint_replaced), .until = 1},
    {NUMBER_UP_TO(timeout_ms, INT64_MAX)},
    {NUMBER(doubts)},
    {CHOICE(progress, PROGRESS_COUNT), .since = 2},
    {NUMBER(polled_count)},
    {NUMBER(child), .since = 2},
    {CHOICE(reason, REASON_COUNT), .since = 2},
    {LIST(endpoints, endpoint_count, endpoint_fields, LIMIT_ENDPOINTS)},
    {INCLUDE(endpoints_check)});

static TABLE(sighting_fields, struct sighting,
    {NUMBER(first_sample)},
    {NUMBER(count)},
    {NUMBER(stopped_us)},
    {NUMBER(cpu_ns)});

TABLE(runtime_thread_fields, struct runtime_thread,
    {INCLUDE(old_runtime_thread), .until = 1},
    {NAME(keyword), .since = 2},
    {NAME(title), .since = 2},
    {TEXT(name), .since = 2},
    {NUMBER(holds_global_lock), .since = 2},
    {NAME(global_lock), .since = 2},
    {NUMBER(is_internal), .since = 2},
    {NUMBER(is_idle), .since = 2},
    {NUMBER(pool), .since = 2});

static TABLE(thread_flags, struct thread,
    {BIT(hidden)},
    {BIT(frozen)},
    {BIT(capture.call_disturbed)},
    {BIT(capture.missed_running)},
    {BIT(stack.code_moved)},
    {BITS(capture.spared, SPARED_COUNT, 3)});

TABLE(thread_fields, struct thread,
    {NUMBER(tid)},
    {NUMBER(inner_tid)},
    {NAME(name)},
    {LETTER(state)},
    {FLAGS(thread_flags)},
    {NUMBER(tracer)},
    {NUMBER(fatal_signal)},
    {NUMBER(cpu_ns)},
    {CHOICE(capture.method, CAPTURE_METHOD_COUNT)},
    {CHOICE(capture.obstacle, OBSTACLE_COUNT), .since = 2},
    {NUMBER(capture.stopped_us)},
    {NUMBER(capture.registers.pc)},
    {NUMBER(capture.registers.known)},
    {RECORD(capture.registers, known_registers)},
    {NUMBER(capture.stack_top)},
    {MEMORY(capture.stack_copy, LIMIT_SEGMENTS)},
    {RECORD(wait, call_fields)},
    {TEXT(kernel_stack)},
    {RECORD(stack, chain_fields)},
    {LIST(sightings, sighting_count, sighting_fields, LIMIT_SAMPLES)},
    {END_IN_RELEASE_1_0},
    {NUMBER(capture.thread_pointer)},
    {COLUMN(stack.frames, stack.count, frame_sp)},
    {RECORD(wait.lock, lock_fields)},
    {RECORD(stack, runtime_places)},
    {RECORD(runtime, runtime_thread_fields)},
    {INCLUDE(old_time_asleep), .until = 1},
    {NUMBER(sleep_known), .since = 2},
    {NUMBER_UP_TO(asleep_ms, INT64_MAX), .since = 2},
    {RECORD(wait, wait_details)},
    {NUMBER_UP_TO(cpu_percent, 100), .since = 2},
    {INCLUDE(thread_check)});

static TABLE(whole_wait_fields, struct wait,
    {INCLUDE(call_fields)},
    {RECORD(lock, lock_fields)},
    {INCLUDE(wait_details)});

static TABLE(task_member_fields, struct task_member,
    {DIFFERENCE(id)},
    {NUMBER(parent)},
    {TEXT(name)},
    {NUMBER(tid)},
    {NUMBER(waited_ms)},
    {NUMBER_UP_TO(first_sample, LIMIT_SAMPLES)},
    {NUMBER_UP_TO(sample_count, LIMIT_SAMPLES)},
    {INCLUDE(task_wait), .since = 2});

static TABLE(task_group_fields, struct task_group,
    {INCLUDE(old_task_runtime), .until = 1},
    {NAME(runtime), .since = 2},
    {NAME(noun), .since = 2},
    {TEXT(module), .since = 2},
    {CHOICE(urgency, TASK_URGENCY_COUNT)},
    {TEXT(state)},
    {RECORD(stack, chain_fields)},
    {RECORD(stack, runtime_places)},
    {RECORD(creator, chain_fields)},
    {RECORD(creator, runtime_places)},
    {LIST(members, member_count, task_member_fields, LIMIT_TASKS)});

static TABLE(shared_claim_fields, struct shared_claim,
    {NUMBER(key)},
    {NUMBER(tid)});

TABLE(process_runtime_fields, struct process,
    {TEXT(runtime_note)},
    {LIST(claims, claim_count, shared_claim_fields, LIMIT_MAPPINGS), .since = 2},
    {RECORD(tasks, task_groups)});

static TABLE(module_fields, struct module,
    {RISING(base)},
    {RISING(end)},
    {NUMBER_UP_TO(file, LIMIT_FILES - 1)},
    {NUMBER(copied_from), .since = 2});

static TABLE(code_fields, struct code_mapping,
    {RISING(range.start)},
    {RISING(range.end)},
    {TEXT(path)});

static TABLE(jit_symbol_fields, struct jit_symbol,
    {RISING(address)},
    {TEXT(place.function)});

TABLE(process_fields, struct process,
    {NUMBER(pid)},
    {NUMBER(parent)},
    {NUMBER(inner_pid)},
    {NUMBER(uid)},
    {NUMBER(start_time)},
    {NUMBER(time)},
    {NAME(name)},
    {BYTES(command_line, LIMIT_TEXT)},
    {RECORD(command_line, command_line_check)},
    {CHOICE(status, PROCESS_STATUS_COUNT)},
    {TEXT(problem)},
    {ARCH(arch)},
    {RECORD(pointer_mask, signature_bits)},
    {LIST(modules, module_count, module_fields, LIMIT_MAPPINGS)},
    {LIST(code, code_count, code_fields, LIMIT_MAPPINGS)},
    {LIST(jit_symbols, jit_symbol_count, jit_symbol_fields, LIMIT_RECORD)},
    {LIST(channels, channel_count, channel_fields, LIMIT_MAPPINGS)},
    {END_IN_RELEASE_1_0},
    {MEMORY(space.saved, LIMIT_SAVED_PIECES)},
    {INCLUDE(process_runtime_fields)},
    {NUMBER(channels_cut)},
    {TEXT(cgroup), .since = 2},
    {RECORD(descriptors, descriptors_fields), .since = 2},
    {NUMBER(child_count), .since = 2},
    {NUMBER(pid_namespace), .since = 2},
    {COLUMN(channels, channel_count, channel_origin)});
// clang-format on
