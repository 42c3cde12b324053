/* Seeded snapshots with awkward values in every stored field. */
#ifndef RANDOM_SNAPSHOT_H
#define RANDOM_SNAPSHOT_H

#include <stdio.h>

#include "model/snapshot.h"

static uint64_t random_state;

static inline uint64_t random_bits(void)
{
    random_state += UINT64_C(0x9e3779b97f4a7c15);
    return hash_integer(hash_integer(0, random_state), 0);
}

static inline uint32_t random_below(size_t limit)
{
    return (uint32_t)(random_bits() % limit);
}

/* Of any magnitude. */
static inline uint64_t random_number(void)
{
    const unsigned shift = random_below(64);
    return random_bits() >> shift;
}

static inline char *random_text(void)
{
    static const char *const pieces[] = {" ",  "\n",   "%", "=us= end",
                                         "+ ", "\xff", "é", "\033[2J",
                                         "a",  "0",    "=", "/usr/lib/a-long-name-of-a-library.so"};
    struct buffer text = {0};
    for (unsigned left = random_below(12); left; left--)
        buffer_add_text(&text, pieces[random_below(COUNT_OF(pieces))]);
    return buffer_take_text(&text);
}

static inline char *random_text_or_null(void)
{
    return random_below(3) ? random_text() : NULL;
}

static inline void random_label(char *label, size_t size)
{
    AUTO_FREE char *text = random_text_or_null();
    snprintf(label, size, "%s", text ? text : "");
}

/* A raw report keeps only a keyword's letters and digits. */
static inline void random_keyword(char keyword[LABEL_SIZE])
{
    static const char keywords[][LABEL_SIZE] = {"", "python", "v8", "fifteenletters0"};
    memcpy(keyword, keywords[random_below(COUNT_OF(keywords))], LABEL_SIZE);
}

static inline struct lock_kind random_lock_kind(void)
{
    struct lock_kind kind = {.use = random_below(LOCK_USE_COUNT),
                             .records_holder = random_below(2),
                             .is_global = random_below(2),
                             .is_internal = random_below(2),
                             .spans_words = random_below(2)};
    random_label(kind.keyword, sizeof kind.keyword);
    random_label(kind.name, sizeof kind.name);
    return kind;
}

static inline void random_name(char name[NAME_SIZE])
{
    AUTO_FREE char *text = random_text();
    name_set(name, text, strlen(text));
}

static inline void random_fill(struct buffer *buffer, size_t size)
{
    while (size--)
        buffer_add_integer(buffer, random_bits(), 1);
}

static inline struct channel random_channel(void)
{
    return (struct channel){random_below(CHANNEL_KIND_COUNT),
                            random_number(),
                            random_number(),
                            random_below(2),
                            random_number(),
                            random_number(),
                            (int32_t)random_below(3),
                            random_below(2),
                            random_below(2),
                            0};
}

static inline struct endpoint random_endpoint(void)
{
    return (struct endpoint){.descriptor = (int32_t)random_below(100),
                             .channel = random_channel(),
                             .object = random_text_or_null(),
                             .peer_inode = random_number(),
                             .unread = random_below(70000),
                             .received = random_below(70000),
                             .unsent = random_below(70000),
                             .queued = random_below(70000),
                             .backlog = random_below(70000),
                             .quiet_ms = random_below(70000),
                             .last_sender = random_below(SENDER_COUNT),
                             .reads = random_below(2),
                             .listens = random_below(2),
                             .unaccepted = random_below(2),
                             .has_unsent = random_below(2),
                             .is_tcp = random_below(2),
                             .is_client = random_below(2),
                             .connecting = random_below(2),
                             .closed_by_peer = random_below(2),
                             .is_dns = random_below(2),
                             .is_rough = random_below(2)};
}

static inline struct descriptors random_descriptors(void)
{
    struct descriptors all = {.count = random_below(100),
                              .limit = random_below(100),
                              .accepted = random_below(100),
                              .closed_by_peer = random_below(100)};
    for (unsigned left = random_below(3); left > 0; left--) {
        *PUSH(all.sockets, all.socket_count) = random_endpoint();
        *PUSH(all.files, all.file_count) =
            (struct locked_file){(int32_t)random_below(100), random_text_or_null(),
                                 random_channel(), (int32_t)random_below(3)};
    }
    return all;
}

static inline void add_random_file(struct snapshot *snapshot)
{
    struct file file = {.path = random_text(),
                        .deleted = random_below(2),
                        .arch = arch_by_id(random_below(ARCH_COUNT)),
                        .link_address = random_number(),
                        .offset = random_number(),
                        .size = random_bits(),
                        .checksum = (uint32_t)random_bits(),
                        .head_size = random_below(4096),
                        .head_checksum = (uint32_t)random_bits()};
    AUTO_BUFFER struct buffer id = {0};
    random_fill(&id, random_below(LIMIT_BUILD_ID + 1));
    build_id_set(&file.build_id, buffer_span(&id));
    random_fill(&file.image, random_below(3) ? 0 : 100);
    snapshot_add_file(snapshot, &file);
}

static inline void random_wait(struct wait *wait)
{
    *wait = (struct wait){.in_call = random_below(2),
                          .number = (int64_t)random_below(400) - 1,
                          .call = syscall_by_number(&arch_i386, random_below(10)),
                          .object = random_text_or_null(),
                          .channel = random_channel(),
                          .polled_count = 3 + random_below(100),
                          .timed = random_below(2),
                          .timeout_ms = random_below(100000),
                          .doubts = random_below(64),
                          .progress = random_below(PROGRESS_COUNT),
                          .has_futex_words = random_below(2),
                          .timeout_is_rest = random_below(2),
                          .awaits_signals = random_below(2),
                          .examined = random_below(2),
                          .confirmed = random_below(2)};
    for (unsigned left = random_below(4); left > 0; left--)
        *PUSH(wait->endpoints, wait->endpoint_count) = random_endpoint();
    wait->reason = random_below(REASON_COUNT);
    wait->child = (int32_t)random_below(100);
    wait->lock =
        (struct lock){.kind = random_lock_kind(),
                      .otherwise = random_lock_kind(),
                      .address = random_number(),
                      .holder = random_below(HOLDER_COUNT),
                      .guessed = random_below(2),
                      .shared = random_below(2),
                      .wakes_often = random_below(2),
                      .timed = random_below(2),
                      .waiting = {random_number(), random_number(), (uint8_t)random_below(9)},
                      .evidence = {random_number(), random_number(), (uint8_t)random_below(9)}};
    wait->lock.owner = wait->lock.holder == HOLDER_THREAD ? 1 + (int32_t)random_below(100) : 0;
    wait->lock.pool = (struct lock_pool){random_number(), random_below(100), random_below(2)};
    random_label(wait->lock.subject, sizeof wait->lock.subject);
    wait->lock.owner_task = wait->lock.holder == HOLDER_TASK ? 1 | random_number() : 0;
    wait->lock.claimed = random_below(2);
    wait->lock.owner_is_ahead = random_below(2);
    wait->lock.is_for_session = random_below(2);
    wait->lock.overstates_times = random_below(2);
    wait->lock.other_holders = random_below(100);
    wait->lock.shared_key = random_number();
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = random_number();
    for (size_t i = 0; wait->has_futex_words && i < FUTEX_WORDS; i++)
        wait->futex_words[i] = (uint32_t)random_number();
}

static inline void add_random_places(struct stack *stack)
{
    for (uint32_t frame = random_below(20); frame < stack->count; frame += random_below(4)) {
        stack->frames[frame].named_by_runtime = random_below(2);
        *PUSH(stack->places, stack->place_count) =
            (struct runtime_place){frame,
                                   {.function = random_text_or_null(),
                                    .source = random_text_or_null(),
                                    .line = (uint32_t)random_number(),
                                    .origin = (uint8_t)random_below(ORIGIN_COUNT),
                                    .guessed = random_below(2)}};
        random_keyword(stack->places[stack->place_count - 1].place.runtime);
    }
}

static inline void add_random_thread(struct process *process, size_t sample_count)
{
    struct thread *thread = PUSH(process->threads, process->thread_count);
    *thread = (struct thread){.tid = process->pid + (int32_t)process->thread_count,
                              .inner_tid = (int32_t)random_below(INT32_MAX),
                              .state = "RSDt"[random_below(4)],
                              .hidden = !random_below(5),
                              .frozen = random_below(2),
                              .tracer = (int32_t)random_below(3),
                              .fatal_signal = (int32_t)random_below(3),
                              .cpu_ns = random_number(),
                              .capture.method = random_below(CAPTURE_METHOD_COUNT),
                              .capture.obstacle = random_below(OBSTACLE_COUNT),
                              .capture.thread_pointer = random_number(),
                              .capture.stopped_us = (uint32_t)random_number(),
                              .capture.call_disturbed = random_below(2),
                              .capture.missed_running = random_below(2),
                              .capture.spared = random_below(SPARED_COUNT),
                              .sleep_known = random_below(2),
                              .asleep_ms = random_number() >> 1,
                              .stack.code_moved = random_below(2),
                              .capture.registers.pc = random_number(),
                              .capture.stack_top = random_number(),
                              .kernel_stack = random_text_or_null(),
                              .stack.end = random_below(END_COUNT),
                              .stack.end_address = random_number()};
    random_name(thread->name);
    random_wait(&thread->wait);
    for (unsigned left = random_below(40); left; left--)
        register_set(&thread->capture.registers, random_below(REGISTER_COUNT), random_number());
    for (unsigned left = random_below(4); left; left--) {
        AUTO_BUFFER struct buffer bytes = {0};
        random_fill(&bytes, random_below(60));
        memory_add(&thread->capture.stack_copy, random_number(), buffer_span(&bytes));
    }
    for (unsigned left = random_below(12); left; left--) {
        const uint64_t pc =
            process->module_count && random_below(4)
                ? process->modules[random_below(process->module_count)].base + random_below(9)
                : random_number();
        *PUSH(thread->stack.frames, thread->stack.count) =
            (struct frame){pc,
                           random_number(),
                           (uint8_t)random_below(METHOD_COUNT),
                           random_below(2),
                           random_below(2),
                           random_below(2),
                           false};
    }
    add_random_places(&thread->stack);
    thread->runtime = (struct runtime_thread){
        .name = random_text_or_null(), .is_internal = random_below(2), .is_idle = random_below(2)};
    random_label(thread->runtime.keyword, LABEL_SIZE);
    random_label(thread->runtime.title, LABEL_SIZE);
    random_label(thread->runtime.global_lock, LABEL_SIZE);
    thread->runtime.holds_global_lock = *thread->runtime.global_lock && random_below(2);
    for (uint32_t first = random_below(3); first + 2 <= sample_count; first += 2 + random_below(3))
        *PUSH(thread->sightings, thread->sighting_count) =
            (struct sighting){first, 1 + random_below(2), random_below(100), random_number()};
}

static inline void add_random_task_frames(struct stack *stack, unsigned count)
{
    while (stack->count < count) {
        *PUSH(stack->places, stack->place_count) = (struct runtime_place){
            (uint32_t)stack->count,
            {.function = random_text(), .source = random_text_or_null(), .line = random_below(99)}};
        *PUSH(stack->frames, stack->count) = (struct frame){.pc = random_below(2) * random_number(),
                                                            .method = METHOD_RUNTIME,
                                                            .named_by_runtime = true};
    }
}

static inline void add_random_tasks(struct process *process)
{
    struct task_group group = {.urgency = random_below(TASK_URGENCY_COUNT),
                               .state = random_text_or_null(),
                               .stack.end = random_below(END_COUNT)};
    random_keyword(group.runtime);
    random_label(group.noun, LABEL_SIZE);
    group.module = random_text_or_null();
    add_random_task_frames(&group.stack, random_below(4));
    add_random_task_frames(&group.creator, random_below(2));
    for (unsigned left = 1 + random_below(3); left; left--) {
        struct task_member *task = PUSH(group.members, group.member_count);
        *task = (struct task_member){.id = random_bits(),
                                     .parent = random_number(),
                                     .name = random_text_or_null(),
                                     .tid = (int32_t)random_below(3),
                                     .waited_ms = random_number(),
                                     .first_sample = random_below(3),
                                     .sample_count = random_below(3)};
        if (random_below(2)) {
            task->wait = ALLOCATE(struct wait, 1);
            random_wait(task->wait);
        }
    }
    tasks_add(&process->tasks, &group);
    tasks_sort(&process->tasks);
}

static inline void add_random_mappings(struct process *process, size_t file_count)
{
    uint64_t address = random_number() >> 1;
    for (unsigned left = random_below(5); left; left--) {
        const uint64_t size = 1 + random_below(1 << 20);
        *PUSH(process->modules, process->module_count) =
            (struct module){address, address + size, random_below(file_count), 0};
        *PUSH(process->code, process->code_count) =
            (struct code_mapping){{address + size, address + 2 * size}, random_text_or_null()};
        *PUSH(process->jit_symbols, process->jit_symbol_count) =
            (struct jit_symbol){address + size, {.function = random_text()}};
        address += 2 * size + random_below(2);
    }
}

static inline void add_random_process(struct snapshot *snapshot, uint32_t host)
{
    struct process *process = PUSH(snapshot->processes, snapshot->process_count);
    *process = (struct process){.host = host,
                                .pid = 100 * (int32_t)snapshot->process_count,
                                .parent = (int32_t)random_below(INT32_MAX),
                                .inner_pid = (int32_t)random_below(3),
                                .uid = (uint32_t)random_number(),
                                .start_time = random_number(),
                                .time = (int64_t)(random_number() >> 1),
                                .status = random_below(2) ? 0 : random_below(PROCESS_STATUS_COUNT),
                                .problem = random_text_or_null(),
                                .runtime_note = random_text_or_null(),
                                .cgroup = random_text_or_null(),
                                .arch = arch_by_id(random_below(ARCH_COUNT)),
                                .pointer_mask = random_number(),
                                .channels_cut = random_below(2),
                                .descriptors = random_descriptors(),
                                .named = random_below(2),
                                .hidden = !random_below(5)};
    random_name(process->name);
    random_fill(&process->command_line, random_below(30));
    buffer_add_zeros(&process->command_line, 1);
    add_random_mappings(process, snapshot->file_count);
    for (unsigned left = random_below(3); left; left--)
        *PUSH(process->channels, process->channel_count) = random_channel();
    for (unsigned left = random_below(4); left; left--)
        add_random_thread(process, snapshot->hosts[host].sample_count);
    for (unsigned left = random_below(2) * random_below(4); left; left--)
        add_random_tasks(process);
}

static inline struct snapshot random_snapshot(uint64_t seed)
{
    random_state = seed;
    struct snapshot snapshot = {.cut_short = !random_below(4)};
    for (unsigned left = 1 + random_below(5); left; left--)
        add_random_file(&snapshot);
    for (uint32_t index = 0, hosts = 1 + random_below(3); index < hosts; index++) {
        struct host *host = PUSH(snapshot.hosts, snapshot.host_count);
        *host = (struct host){.name = random_text_or_null(),
                              .kernel = random_text_or_null(),
                              .load = random_text_or_null(),
                              .time = (int64_t)(random_number() >> 1),
                              .has_all_awaited = random_below(2),
                              .is_survey = random_below(2)};
        for (unsigned left = random_below(2) * random_below(9); left; left--)
            *PUSH(host->sample_times, host->sample_count) = (int64_t)(random_number() >> 1);
        for (unsigned left = 1 + random_below(3); left; left--)
            add_random_process(&snapshot, index);
    }
    return snapshot;
}

#endif
