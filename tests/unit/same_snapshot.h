/* Compares what was read back with what was written, field by field and without the encoders. */
#ifndef SAME_SNAPSHOT_H
#define SAME_SNAPSHOT_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "model/snapshot.h"

static uint64_t seed;

static inline void require(bool holds, const char *what, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: seed %" PRIu64 ": %s\n", file, line, seed, what);
    exit(1);
}

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define SAME(field) REQUIRE(a->field == b->field)
#define SAME_TEXT(field) REQUIRE(text_equal(a->field, b->field))
#define SAME_BYTES(field, size) REQUIRE((size) == 0 || memcmp(a->field, b->field, size) == 0)

static inline struct buffer written_by(bool (*writer)(int, const struct snapshot *),
                                       const struct snapshot *snapshot)
{
    AUTO_CLOSE const int fd = memfd_create("written", 0);
    struct buffer bytes = {0};
    REQUIRE(writer(fd, snapshot) && lseek(fd, 0, SEEK_SET) == 0 &&
            read_to_end(fd, &bytes, LIMIT_STREAM, NO_DEADLINE));
    return bytes;
}

/* NULL if there is none. */
static inline const struct process *process_with_pid(const struct snapshot *snapshot, int32_t pid)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].pid == pid)
            return &snapshot->processes[i];
    return NULL;
}

static inline const struct thread *thread_with_tid(const struct process *process, int32_t tid)
{
    for (size_t i = 0; process && i < process->thread_count; i++)
        if (process->threads[i].tid == tid)
            return &process->threads[i];
    return NULL;
}

static inline void same_host(const struct host *a, const struct host *b)
{
    SAME_TEXT(name);
    SAME_TEXT(kernel);
    SAME_TEXT(load);
    SAME(time);
    SAME(is_survey);
    SAME(sample_count);
    SAME_BYTES(sample_times, a->sample_count * sizeof *a->sample_times);
}

static inline void same_identity(const struct file *a, const struct file *b)
{
    REQUIRE(file_same_identity(a, b));
    SAME(link_address);
    SAME(head_size);
    SAME(offset);
}

static inline void same_frames(const struct stack *a, const struct stack *b)
{
    SAME(count);
    for (size_t i = 0; i < a->count; i++) {
        SAME(frames[i].pc);
        SAME(frames[i].method);
        SAME(frames[i].guessed);
        SAME(frames[i].exact);
        SAME(frames[i].is_signal);
        SAME(frames[i].named_by_runtime);
    }
    SAME(place_count);
    for (size_t i = 0; i < a->place_count; i++) {
        SAME(places[i].frame);
        SAME_TEXT(places[i].place.function);
        SAME_TEXT(places[i].place.source);
        SAME(places[i].place.line);
        SAME_TEXT(places[i].place.runtime);
        SAME(places[i].place.origin);
        SAME(places[i].place.guessed);
    }
}

/* What a raw report keeps too. */
static inline void same_thread_outline(const struct thread *a, const struct thread *b)
{
    SAME(tid);
    SAME(inner_tid);
    SAME_TEXT(name);
    SAME(state);
    SAME(frozen);
    SAME(tracer);
    SAME(fatal_signal);
    SAME(capture.stopped_us);
    SAME(capture.call_disturbed);
    SAME(capture.missed_running);
    SAME(capture.spared);
    SAME(stack.code_moved);
    SAME_TEXT(kernel_stack);
    SAME_TEXT(runtime.keyword);
    SAME_TEXT(runtime.title);
    SAME_TEXT(runtime.name);
    SAME(runtime.holds_global_lock);
    SAME_TEXT(runtime.global_lock);
    SAME(runtime.is_internal);
    SAME(runtime.is_idle);
    same_frames(&a->stack, &b->stack);
    SAME(stack.end);
    SAME(stack.end_address);
    SAME(sighting_count);
    for (size_t i = 0; i < a->sighting_count; i++) {
        SAME(sightings[i].first_sample);
        SAME(sightings[i].count);
        SAME(sightings[i].stopped_us);
        SAME(sightings[i].cpu_ns);
    }
}

static inline void same_task_group(const struct task_group *a, const struct task_group *b)
{
    SAME_TEXT(runtime);
    SAME_TEXT(noun);
    SAME_TEXT(module);
    SAME(urgency);
    SAME_TEXT(state);
    SAME(stack.end);
    same_frames(&a->stack, &b->stack);
    same_frames(&a->creator, &b->creator);
    SAME(member_count);
    for (size_t i = 0; i < a->member_count; i++) {
        SAME(members[i].id);
        SAME(members[i].parent);
        SAME_TEXT(members[i].name);
        SAME(members[i].tid);
        SAME(members[i].waited_ms);
        SAME(members[i].first_sample);
        SAME(members[i].sample_count);
    }
}

static inline void same_process_outline(const struct process *a, const struct process *b)
{
    SAME(pid);
    SAME(parent);
    SAME(inner_pid);
    SAME(uid);
    SAME(start_time);
    SAME(time);
    SAME_TEXT(name);
    SAME(arch);
    SAME(named);
    SAME_TEXT(runtime_note);
    SAME_TEXT(cgroup);
    SAME(tasks.count);
    for (size_t i = 0; i < a->tasks.count; i++)
        same_task_group(&a->tasks.groups[i], &b->tasks.groups[i]);
}

#endif
