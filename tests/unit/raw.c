/* Raw reports: round trips, lost lines, truncation and mutation. */
#include "random_snapshot.h"
#include "same_snapshot.h"

#include "analysis/backtrace.h"
#include "formats/raw.h"

#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_deinit)))

static void same_named_frame(const struct named_frame *a, const struct named_frame *b)
{
    SAME_TEXT(path);
    SAME_TEXT(place->function);
    if (a->module && b->module) {
        SAME(module->base);
        SAME(module->end);
        same_identity(a->file, b->file);
    }
}

static void same_threads(const struct snapshot *written, const struct process *a,
                         const struct snapshot *loaded, const struct process *b)
{
    struct backtrace expected = {0}, got = {0};
    size_t shown = 0;
    for (size_t i = 0; i < a->thread_count; i++) {
        if (a->threads[i].hidden)
            continue;
        REQUIRE(shown < b->thread_count);
        const struct thread *thread = &b->threads[shown++];
        same_thread_outline(&a->threads[i], thread);
        REQUIRE(!thread->capture.stack_copy.count && !thread->capture.registers.known &&
                !thread->wait.object);
        backtrace_fill(&expected, written, a, &a->threads[i], LIMIT_FRAMES);
        backtrace_fill(&got, loaded, b, thread, LIMIT_FRAMES);
        for (size_t f = 0; f < expected.count; f++)
            same_named_frame(&expected.frames[f], &got.frames[f]);
    }
    REQUIRE(shown == b->thread_count);
    backtrace_deinit(&expected);
    backtrace_deinit(&got);
}

static void test_round_trip(const struct snapshot *written, struct span bytes)
{
    AUTO_SNAPSHOT struct snapshot loaded = random_snapshot(~seed);
    size_t next = loaded.process_count;
    loaded.cut_short = false;
    struct error error;
    REQUIRE(raw_recognise(bytes) && raw_read(bytes, &loaded, &error));
    REQUIRE(loaded.cut_short == written->cut_short);
    for (size_t i = 0; i < written->process_count; i++) {
        const struct process *a = &written->processes[i];
        if (a->hidden)
            continue;
        REQUIRE(next < loaded.process_count);
        const struct process *b = &loaded.processes[next++];
        same_process_outline(a, b);
        same_host(&written->hosts[a->host], &loaded.hosts[b->host]);
        SAME(status);
        SAME_TEXT(problem);
        REQUIRE(b->command_line.size == 0);
        same_threads(written, a, &loaded, b);
    }
    REQUIRE(next == loaded.process_count);
}

/* Every stack that is shown is a true one, in its own process. */
static void check_no_false_stack(const struct snapshot *written, const struct snapshot *loaded)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(loaded, &ref));) {
        const struct thread *original = thread_with_tid(
            process_with_pid(written, loaded->processes[ref.process].pid), thread->tid);
        REQUIRE(original != NULL);
        same_frames(&original->stack, &thread->stack);
    }
}

static size_t count_threads(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (struct thread_ref ref = THREAD_REF_START; snapshot_next_thread(snapshot, &ref);)
        count++;
    return count;
}

static void test_each_line_lost(const struct snapshot *written, struct span bytes)
{
    for (size_t start = 0, end = 0; end < bytes.size; start = end) {
        while (bytes.data[end++] != '\n')
            REQUIRE(bytes.data[end - 1] >= ' ' && bytes.data[end - 1] <= '~');
        REQUIRE(end - start < 80);
        AUTO_BUFFER struct buffer rest = {0};
        buffer_add(&rest, bytes.data, start);
        buffer_add(&rest, bytes.data + end, bytes.size - end);
        AUTO_SNAPSHOT struct snapshot loaded = {0};
        struct error error;
        const bool whole = raw_read(buffer_span(&rest), &loaded, &error);
        check_no_false_stack(written, &loaded);
        REQUIRE(!whole || count_threads(&loaded) == count_threads(written));
    }
}

static void test_truncation(const struct snapshot *written, struct span bytes)
{
    const size_t first_line = strlen("=us= begin 1\n");
    const size_t last_line = strlen("=us= end processes=0 partial=1\n");
    if (bytes.size <= first_line + last_line)
        return;
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    const size_t size = first_line + random_below(bytes.size - first_line - last_line);
    REQUIRE(!raw_read(span_part(bytes, 0, size), &loaded, &error) && loaded.cut_short);
    check_no_false_stack(written, &loaded);
}

static void test_mutation_keeps_the_invariants(struct span bytes)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, bytes.data, bytes.size);
    for (int i = 0; i < 5; i++)
        text.data[random_below(text.size)] = (uint8_t) "0f9 =%\n+:"[random_below(10)];
    AUTO_SNAPSHOT struct snapshot loaded = {0};
    struct error error;
    raw_read(buffer_span(&text), &loaded, &error);
    for (size_t p = 0; p < loaded.process_count; p++) {
        const struct process *process = &loaded.processes[p];
        REQUIRE(process->host < loaded.host_count);
        for (size_t i = 0; i < process->module_count; i++) {
            const struct module *module = &process->modules[i];
            REQUIRE(module->file < loaded.file_count && module->base <= module->end);
            REQUIRE(i == 0 || module[-1].end <= module->base);
        }
    }
}

int main(void)
{
    for (seed = 1; seed <= 200; seed++) {
        AUTO_SNAPSHOT struct snapshot written = random_snapshot(seed);
        AUTO_BUFFER struct buffer text = written_by(raw_write, &written);
        test_round_trip(&written, buffer_span(&text));
        if (seed <= 40)
            test_each_line_lost(&written, buffer_span(&text));
        for (int round = 0; round < 10; round++) {
            test_truncation(&written, buffer_span(&text));
            test_mutation_keeps_the_invariants(buffer_span(&text));
        }
    }
    return 0;
}
