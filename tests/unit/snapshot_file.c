/* Snapshot files: round trips, damage at every kind of place, and hostile contents. */
#include "random_snapshot.h"
#include "same_snapshot.h"

#include "formats/encoding.h"
#include "formats/snapshot_file.h"
#include "formats/snapshot_file_records.h"

#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_deinit)))

static void same_lock_kind(const struct lock_kind *a, const struct lock_kind *b)
{
    SAME(use);
    SAME(records_holder);
    SAME(is_global);
    SAME(is_internal);
    SAME(spans_words);
    SAME_TEXT(keyword);
    SAME_TEXT(name);
}

static void same_channel(const struct channel *a, const struct channel *b)
{
    SAME(kind);
    SAME(device);
    SAME(inode);
    SAME(writes);
    SAME(first);
    SAME(of_opening);
    SAME(upgrades);
    SAME(last);
}

static void same_endpoint(const struct endpoint *a, const struct endpoint *b)
{
    SAME(descriptor);
    SAME(peer_inode);
    SAME(unread);
    SAME(received);
    SAME(unsent);
    SAME(queued);
    SAME(backlog);
    SAME(quiet_ms);
    SAME(last_sender);
    SAME(reads);
    SAME(listens);
    SAME(unaccepted);
    SAME(has_unsent);
    SAME(is_tcp);
    SAME(is_client);
    SAME(connecting);
    SAME(closed_by_peer);
    SAME(is_dns);
    SAME(is_rough);
    SAME_TEXT(object);
    same_channel(&a->channel, &b->channel);
}

static void same_descriptors(const struct descriptors *a, const struct descriptors *b)
{
    SAME(count);
    SAME(limit);
    SAME(accepted);
    SAME(closed_by_peer);
    SAME(socket_count);
    for (size_t i = 0; i < a->socket_count; i++)
        same_endpoint(&a->sockets[i], &b->sockets[i]);
    SAME(file_count);
    for (size_t i = 0; i < a->file_count; i++) {
        SAME(files[i].descriptor);
        SAME(files[i].rival);
        SAME_TEXT(files[i].path);
        same_channel(&a->files[i].lock, &b->files[i].lock);
    }
}

static void same_wait(const struct wait *a, const struct wait *b)
{
    same_lock_kind(&a->lock.kind, &b->lock.kind);
    same_lock_kind(&a->lock.otherwise, &b->lock.otherwise);
    SAME(lock.address);
    SAME(lock.holder);
    SAME(lock.owner);
    SAME(lock.owner_task);
    SAME(lock.pool.id);
    SAME(lock.pool.size);
    SAME(lock.pool.may_grow);
    SAME_TEXT(lock.subject);
    SAME(lock.guessed);
    SAME(lock.shared);
    SAME(lock.claimed);
    SAME(lock.owner_is_ahead);
    SAME(lock.is_for_session);
    SAME(lock.overstates_times);
    SAME(lock.other_holders);
    SAME(lock.shared_key);
    SAME(lock.wakes_often);
    SAME(lock.timed);
    SAME(lock.waiting.address);
    SAME(lock.waiting.value);
    SAME(lock.waiting.size);
    SAME(lock.evidence.address);
    SAME(lock.evidence.value);
    SAME(lock.evidence.size);
    SAME(in_call);
    SAME(number);
    SAME(call);
    SAME_BYTES(arguments, sizeof a->arguments);
    SAME_TEXT(object);
    same_channel(&a->channel, &b->channel);
    SAME(endpoint_count);
    SAME(reason);
    SAME(child);
    for (size_t i = 0; i < a->endpoint_count; i++)
        same_endpoint(&a->endpoints[i], &b->endpoints[i]);
    SAME(polled_count);
    SAME(timed);
    SAME(timeout_ms);
    SAME(doubts);
    SAME(timeout_is_rest);
    SAME(awaits_signals);
    SAME(examined);
    SAME(has_futex_words);
    SAME_BYTES(futex_words, sizeof a->futex_words);
    SAME(confirmed);
    SAME(progress);
}

static void same_task_waits(const struct task_group *a, const struct task_group *b)
{
    for (size_t i = 0; i < a->member_count; i++) {
        REQUIRE(!a->members[i].wait == !b->members[i].wait);
        if (a->members[i].wait)
            same_wait(a->members[i].wait, b->members[i].wait);
    }
}

static void same_thread(const struct thread *a, const struct thread *b)
{
    same_thread_outline(a, b);
    same_wait(&a->wait, &b->wait);
    SAME(hidden);
    SAME(cpu_ns);
    SAME(capture.method);
    SAME(capture.obstacle);
    SAME(capture.thread_pointer);
    for (size_t i = 0; i < a->stack.count; i++)
        SAME(stack.frames[i].sp);
    SAME(capture.registers.pc);
    SAME(capture.registers.known);
    SAME_BYTES(capture.registers.value, sizeof a->capture.registers.value);
    SAME(capture.stack_top);
    SAME(capture.stack_copy.count);
    for (size_t i = 0; i < a->capture.stack_copy.count; i++) {
        SAME(capture.stack_copy.segments[i].address);
        SAME(capture.stack_copy.segments[i].size);
        SAME_BYTES(capture.stack_copy.segments[i].data, a->capture.stack_copy.segments[i].size);
    }
    SAME(asleep_ms);
    SAME(sleep_known);
}

static void same_file(const struct file *a, const struct file *b)
{
    same_identity(a, b);
    SAME(image.size);
    SAME_BYTES(image.data, a->image.size);
}

static void same_process(const struct snapshot *written, const struct process *a,
                         const struct snapshot *loaded, const struct process *b)
{
    same_process_outline(a, b);
    same_host(&written->hosts[a->host], &loaded->hosts[b->host]);
    SAME(hidden);
    REQUIRE(written->hosts[a->host].has_all_awaited == loaded->hosts[b->host].has_all_awaited);
    SAME(pointer_mask);
    SAME(channels_cut);
    same_descriptors(&a->descriptors, &b->descriptors);
    SAME(command_line.size);
    SAME_BYTES(command_line.data, a->command_line.size);
    SAME(module_count);
    SAME(code_count);
    SAME(jit_symbol_count);
    /* The generator makes as many of each. */
    for (size_t i = 0; i < a->module_count; i++) {
        SAME(modules[i].base);
        SAME(modules[i].end);
        same_file(written->files[a->modules[i].file], loaded->files[b->modules[i].file]);
        SAME(code[i].range.start);
        SAME(code[i].range.end);
        SAME_TEXT(code[i].path);
        SAME(jit_symbols[i].address);
        SAME_TEXT(jit_symbols[i].place.function);
    }
    for (size_t i = 0; i < a->tasks.count; i++)
        same_task_waits(&a->tasks.groups[i], &b->tasks.groups[i]);
    SAME(channel_count);
    for (size_t i = 0; i < a->channel_count; i++) {
        same_channel(&a->channels[i], &b->channels[i]);
        SAME(channels[i].inherited_from);
    }
    for (size_t i = 0; i < b->thread_count; i++)
        same_thread(thread_with_tid(a, b->threads[i].tid), &b->threads[i]);
    if (a->thread_count == b->thread_count) {
        SAME(status);
        SAME_TEXT(problem);
    } else {
        REQUIRE(b->status != PROCESS_OK);
    }
}

/* Whatever was loaded must be true. Returns how many processes are whole. */
static size_t count_whole(const struct snapshot *written, const struct snapshot *loaded,
                          size_t first)
{
    size_t whole = 0;
    for (size_t i = first; i < loaded->process_count; i++) {
        const struct process *process = &loaded->processes[i];
        const struct process *original = process_with_pid(written, process->pid);
        same_process(written, original, loaded, process);
        whole += original->thread_count == process->thread_count;
    }
    return whole;
}

/* Into a snapshot that already has hosts and files of its own. */
static void test_round_trip(const struct snapshot *written, struct span bytes)
{
    AUTO_SNAPSHOT struct snapshot loaded = random_snapshot(~seed);
    const size_t before = loaded.process_count;
    loaded.cut_short = false;
    struct error error;
    REQUIRE(snapshot_file_recognise(bytes) && snapshot_file_read(bytes, &loaded, &error));
    REQUIRE(count_whole(written, &loaded, before) == written->process_count);
    REQUIRE(loaded.cut_short == written->cut_short);
}

static void test_one_bad_byte_costs_one_process(const struct snapshot *written, struct span bytes)
{
    AUTO_BUFFER struct buffer damaged = {0};
    buffer_add(&damaged, bytes.data, bytes.size);
    damaged.data[random_below(random_below(8) ? bytes.size : 40)] ^=
        (uint8_t)(1 + random_below(255));
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    REQUIRE(snapshot_file_recognise(buffer_span(&damaged)));
    REQUIRE(!snapshot_file_read(buffer_span(&damaged), &loaded, &error) && loaded.cut_short);
    REQUIRE(strstr(error.text, "damaged") != NULL);
    REQUIRE(count_whole(written, &loaded, 0) + 1 >= written->process_count);
}

static void test_truncation(const struct snapshot *written, struct span bytes)
{
    size_t most = 0;
    for (size_t size = 1; size < bytes.size; size += 1 + random_below(bytes.size / 16)) {
        AUTO_SNAPSHOT struct snapshot loaded = {0};
        struct error error;
        REQUIRE(!snapshot_file_read(span_part(bytes, 0, size), &loaded, &error));
        REQUIRE(strstr(error.text, "truncated") != NULL);
        const size_t whole = count_whole(written, &loaded, 0);
        REQUIRE(whole >= most);
        most = whole;
    }
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    REQUIRE(!snapshot_file_read(span_part(bytes, 0, bytes.size - 1), &loaded, &error));
    REQUIRE(count_whole(written, &loaded, 0) == written->process_count);
}

/* Frames the records of `bytes` anew, with correct checksums, after `edit` has had each payload. */
static struct buffer reframed(struct span bytes, void (*edit)(struct buffer *, size_t start))
{
    AUTO_CLOSE const int fd = memfd_create("reframed", 0);
    struct record_writer writer;
    record_writer_init(&writer, fd, FORMAT_VERSION);
    record_begin(&writer);
    record_end(&writer, (enum record_kind)(RECORD_END + 1));
    struct record_scanner scanner = {.file = bytes};
    for (struct record record; record_next(&scanner, &record);) {
        struct buffer *out = record_begin(&writer);
        const size_t start = out->size;
        buffer_add(out, record.payload.data, record.payload.size);
        edit(out, start);
        record_end(&writer, (enum record_kind)record.kind);
    }
    struct buffer result = {0};
    REQUIRE(record_writer_finish(&writer) && lseek(fd, 0, SEEK_SET) == 0 &&
            read_to_end(fd, &result, LIMIT_STREAM, NO_DEADLINE));
    return result;
}

static void add_later_fields(struct buffer *out, size_t start)
{
    (void)start;
    random_fill(out, 5);
}

static void mutate(struct buffer *out, size_t start)
{
    if (!random_below(3))
        out->data[start + random_below(out->size - start)] = (uint8_t)random_bits();
}

static void test_later_additions_are_skipped(const struct snapshot *written, struct span bytes)
{
    AUTO_BUFFER struct buffer later = reframed(bytes, add_later_fields);
    test_round_trip(written, buffer_span(&later));
}

static void test_hostile_payloads_keep_the_invariants(struct span bytes)
{
    AUTO_BUFFER struct buffer hostile = reframed(bytes, mutate);
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    snapshot_file_read(buffer_span(&hostile), &loaded, &error);
    for (size_t p = 0; p < loaded.process_count; p++) {
        const struct process *process = &loaded.processes[p];
        REQUIRE(process->host < loaded.host_count && process->status < PROCESS_STATUS_COUNT);
        for (size_t i = 0; i < process->module_count; i++) {
            const struct module *module = &process->modules[i];
            REQUIRE(module->file < loaded.file_count && module->base <= module->end);
            REQUIRE(i == 0 || module[-1].end <= module->base);
        }
        for (size_t i = 0; i < process->thread_count; i++)
            REQUIRE(sightings_fit(&process->threads[i], loaded.hosts[process->host].sample_count));
    }
}

static void test_a_snapshot_on_a_stack_is_not_believed(struct span inner)
{
    AUTO_SNAPSHOT struct snapshot outer = {0};
    *PUSH(outer.hosts, outer.host_count) = (struct host){0};
    struct process *process = PUSH(outer.processes, outer.process_count);
    memory_add(&PUSH(process->threads, process->thread_count)->capture.stack_copy, 0x1000, inner);
    AUTO_BUFFER struct buffer bytes = written_by(snapshot_file_write, &outer);
    struct record_scanner scanner = {.file = buffer_span(&bytes)};
    for (struct record record; record_next(&scanner, &record);)
        if (record.kind == RECORD_THREAD)
            bytes.data[record.payload.data - bytes.data - RECORD_HEADER_SIZE] = 0;
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    REQUIRE(!snapshot_file_read(buffer_span(&bytes), &loaded, &error));
    REQUIRE(loaded.process_count == 1 && loaded.processes[0].thread_count == 0);
}

static void test_counts_are_refused_before_allocation(void)
{
    static const uint64_t counts[] = {LIMIT_FRAMES, LIMIT_FRAMES + 1, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        buffer_add_zeros(&bytes, 2);
        buffer_add_varint(&bytes, counts[i]);
        /* The first promises more than is there; the others have it, but exceed the limit. */
        buffer_add_zeros(&bytes, i ? 2 * LIMIT_FRAMES + 2 : 100);
        struct stack stack = {0};
        REQUIRE(!decode_stack(&(struct reader){.rest = buffer_span(&bytes)}, &stack));
        REQUIRE(!stack.frames && !stack.count);
    }
}

/* Values index tables of names, so one that no enum has must never get through. */
static void test_unknown_values_are_refused(void)
{
    static const struct {
        uint8_t end, method;
        bool is_valid;
    } cases[] = {
        {END_COUNT - 1, METHOD_COUNT - 1, true}, {END_COUNT, 0, false}, {0, METHOD_COUNT, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame frame = {.method = cases[i].method};
        AUTO_BUFFER struct buffer bytes = {0};
        encode_stack(&bytes, &(struct stack){.frames = &frame, .count = 1, .end = cases[i].end});
        struct stack stack = {0};
        REQUIRE(decode_stack(&(struct reader){.rest = buffer_span(&bytes)}, &stack) ==
                cases[i].is_valid);
        REQUIRE(stack.end < END_COUNT && (!stack.count || stack.frames->method < METHOD_COUNT));
        stack_deinit(&stack);
    }
}

static void test_newer_records_are_refused_without_their_header(void)
{
    AUTO_CLOSE const int fd = memfd_create("newer", 0);
    struct record_writer writer;
    record_writer_init(&writer, fd, FORMAT_VERSION + 1);
    ENCODE(record_begin(&writer), host_fields, &(struct host){0});
    buffer_add_zeros(&writer.out, 1);
    record_end(&writer, RECORD_HOST);
    writer.out.data[0] = 0;
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    REQUIRE(!snapshot_file_read(buffer_span(&writer.out), &loaded, &error) && !loaded.host_count);
    REQUIRE(record_writer_finish(&writer));
}

int main(void)
{
    for (seed = 1; seed <= 200; seed++) {
        AUTO_SNAPSHOT struct snapshot written = random_snapshot(seed);
        AUTO_BUFFER struct buffer file = written_by(snapshot_file_write, &written);
        const struct span bytes = buffer_span(&file);
        test_round_trip(&written, bytes);
        test_later_additions_are_skipped(&written, bytes);
        test_truncation(&written, bytes);
        test_a_snapshot_on_a_stack_is_not_believed(bytes);
        for (int round = 0; round < 20; round++) {
            test_one_bad_byte_costs_one_process(&written, bytes);
            test_hostile_payloads_keep_the_invariants(bytes);
        }
    }
    test_counts_are_refused_before_allocation();
    test_unknown_values_are_refused();
    test_newer_records_are_refused_without_their_header();
    return 0;
}
