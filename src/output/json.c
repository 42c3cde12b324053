/* docs/report.schema.json describes this format. */
#include "analysis/activity.h"
#include "analysis/groups.h"
#include "analysis/unknown_code.h"
#include "output/json_overview.h"
#include "output/json_waits.h"

enum { JSON_FORMAT = 1 };

static void write_omitted(struct json *json, const struct backtrace *backtrace)
{
    if (!backtrace->omitted)
        return;
    json_open(json, "omitted", "{");
    json_number(json, "from", (int64_t)backtrace->omitted_from);
    json_number(json, "count", (int64_t)backtrace->omitted);
    json_close(json, "}");
}

static void write_frames(struct json *json, const struct backtrace *backtrace)
{
    json_open(json, "frames", "[");
    for (size_t i = 0; i < backtrace->count && printer_make_room(json->printer); i++)
        json_frame(json, NULL, &backtrace->frames[i]);
    json_close(json, "]");
}

static void write_stack(struct json *json, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(json->printer->snapshot, ref);
    const struct backtrace *backtrace = printer_backtrace(json->printer, ref);
    json_text(json, "state", thread->state ? (const char[]){thread->state, '\0'} : NULL);
    json_text(json, "end", stack_end_name(thread->stack.end));
    write_omitted(json, backtrace);
    AUTO_FREE char *kernel_stack = text_copy(printer_kernel_stack(json->printer, ref));
    if (kernel_stack) {
        char *rest = NULL;
        json_open(json, "kernel_stack", "[");
        for (const char *line = strtok_r(kernel_stack, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest))
            json_text(json, NULL, line);
        json_close(json, "]");
    }
    write_frames(json, backtrace);
}

static void write_activity(struct json *json, const struct actor *actor)
{
    struct backtrace *backtrace = &json->printer->backtrace;
    backtrace_fill_actor(backtrace, json->printer->snapshot, actor);
    const bool is_idle = actor_is_idle(actor, backtrace),
               is_internal = actor_is_internal(actor, backtrace);
    JSON_OPTIONAL(json_bool, json, "idle", is_idle);
    JSON_OPTIONAL(json_bool, json, "internal", is_internal);
}

static void write_thread(struct json *json, struct thread_ref ref, size_t sample)
{
    const struct thread *thread = snapshot_thread(json->printer->snapshot, ref);
    const struct sighting *sighting = history_sighting(thread, sample);
    const uint32_t stopped_us = !sighting                          ? thread->capture.stopped_us
                                : sighting->first_sample == sample ? sighting->stopped_us
                                                                   : 0;
    json_open(json, NULL, "{");
    json_number(json, "tid", thread->tid);
    json_text(json, "name", json_name_or_null(thread->name));
    json_number(json, "stopped_us", stopped_us);
    json_text(json, "captured_by", capture_method_name(thread->capture.method));
    /* An entry keeps only the wait from the last sample that saw it. */
    const bool is_latest = !sighting || sighting == &thread->sightings[thread->sighting_count - 1];
    if (thread->sleep_known && is_latest &&
        (!sighting || sample + 1 == sighting->first_sample + sighting->count))
        json_number(json, "asleep_ms", (int64_t)thread->asleep_ms);
    else
        json_null(json, "asleep_ms");
    JSON_OPTIONAL(json_text, json, "not_stopped", spared_name(thread->capture.spared));
    JSON_OPTIONAL(json_bool, json, "missed_running", thread->capture.missed_running);
    JSON_OPTIONAL(json_bool, json, "code_moved", thread->stack.code_moved);
    JSON_OPTIONAL(json_text, json, "runtime_name", thread->runtime.name);
    if (thread->runtime.pool)
        json_address(json, "pool", true, thread->runtime.pool);
    JSON_OPTIONAL(json_bool, json, "holds_gil", thread->runtime.holds_global_lock);
    JSON_OPTIONAL(json_number, json, "inner_tid", thread->inner_tid);
    if (sighting) {
        json_nonzero(json, "cpu_ns", (int64_t)min_u64(sighting->cpu_ns, INT64_MAX));
        json_bool(json, "never_moved", printer_history(json->printer, ref)->never_moved);
    }
    JSON_OPTIONAL(json_number, json, "fatal_signal", thread->fatal_signal);
    JSON_OPTIONAL(json_number, json, "tracer", thread->tracer);
    JSON_OPTIONAL(json_bool, json, "frozen", thread->frozen);
    JSON_OPTIONAL(json_bool, json, "call_disturbed", thread->capture.call_disturbed);
    const struct actor actor = snapshot_actor(json->printer->snapshot, ref);
    write_activity(json, &actor);
    json_wait(json, &actor, is_latest);
    write_stack(json, ref);
    json_close(json, "}");
}

static void write_modules(struct json *json, const struct process *process)
{
    AUTO_BUFFER struct buffer id = {0};
    json_open(json, "modules", "[");
    for (size_t i = 0; i < process->module_count && printer_make_room(json->printer); i++) {
        const struct file *file = json->printer->snapshot->files[process->modules[i].file];
        id.size = 0;
        build_id_format(&file->build_id, &id);
        json_open(json, NULL, "{");
        json_text(json, "path", file->path);
        json_text(json, "build_id", json_name_or_null(buffer_text(&id)));
        json_address(json, "base", true, process->modules[i].base);
        if (process->modules[i].copied_from)
            json_address(json, "copied_from", true, process->modules[i].copied_from);
        if (file->offset)
            json_address(json, "archive_offset", true, file->offset);
        JSON_OPTIONAL(json_bool, json, "deleted", file->deleted);
        JSON_OPTIONAL(json_bool, json, "missing", file->missing);
        JSON_OPTIONAL(json_text, json, "note", file->note);
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_unknown_code(struct json *json, const struct process *process)
{
    const struct unknown_code list = unknown_code_list(process);
    if (!list.count)
        return;
    json_open(json, "unknown_code", "[");
    for (size_t i = 0; i < list.count && printer_make_room(json->printer); i++) {
        json_open(json, NULL, "{");
        json_text(json, "path", list.mappings[i]->path);
        json_address(json, "start", true, list.mappings[i]->range.start);
        json_address(json, "end", true, list.mappings[i]->range.end);
        json_close(json, "}");
    }
    json_close(json, "]");
    free(list.mappings);
}

static bool is_in_sample(const struct thread *thread, size_t sample)
{
    return thread->sighting_count ? history_sighting(thread, sample) != NULL : sample == 0;
}

/* A process without threads has no sightings. It is listed with the last sample that saw it. */
static bool process_is_in_sample(const struct host *host, const struct process *process,
                                 size_t sample)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (is_in_sample(&process->threads[i], sample))
            return true;
    return !process->thread_count && (sample == 0 || host->sample_times[sample] <= process->time) &&
           (sample + 1 >= host->sample_count || process->time < host->sample_times[sample + 1]);
}

static void write_threads(struct json *json, uint32_t index, size_t sample)
{
    const struct process *process = &json->printer->snapshot->processes[index];
    json_open(json, "threads", "[");
    for (uint32_t i = 0; i < process->thread_count && printer_make_room(json->printer); i++) {
        const struct thread *thread = &process->threads[i];
        if (!thread->hidden && is_in_sample(thread, sample))
            write_thread(json, (struct thread_ref){index, i}, sample);
    }
    json_close(json, "]");
}

static void write_task(struct json *json, const struct process *process,
                       const struct task_group *group, const struct task_member *task)
{
    json_open(json, NULL, "{");
    json_text(json, "runtime", json_name_or_null(group->runtime));
    JSON_OPTIONAL(json_text, json, "module", group->module);
    json_nonzero(json, "id", (int64_t)min_u64(task->id, INT64_MAX));
    JSON_OPTIONAL(json_text, json, "name", task->name);
    json_text(json, "state", group->state);
    write_activity(json, &(struct actor){.process = process, .group = group});
    json_nonzero(json, "tid", task->tid);
    json_nonzero(json, "parent", (int64_t)min_u64(task->parent, INT64_MAX));
    json_nonzero(json, "waited_ms", (int64_t)min_u64(task->waited_ms, INT64_MAX));
    if (task->wait && task->diagnosis) {
        const struct actor actor =
            snapshot_task_actor(json->printer->snapshot, process, group, task);
        json_wait(json, &actor, true);
    }
    const struct backtrace *backtrace =
        printer_task_backtrace(json->printer, process, &group->creator);
    if (backtrace->count)
        json_frame(json, "created_by", backtrace->frames);
    json_text(json, "end", stack_end_name(group->stack.end));
    backtrace = printer_task_backtrace(json->printer, process, &group->stack);
    write_omitted(json, backtrace);
    write_frames(json, backtrace);
    json_close(json, "}");
}

static void write_tasks(struct json *json, const struct process *process, size_t sample)
{
    json_open(json, "tasks", "[");
    for (size_t i = 0; i < process->tasks.count; i++) {
        const struct task_group *group = &process->tasks.groups[i];
        for (size_t m = 0; m < group->member_count && printer_make_room(json->printer); m++)
            if (sample - group->members[m].first_sample <
                max_u64(group->members[m].sample_count, 1))
                write_task(json, process, group, &group->members[m]);
    }
    json_close(json, "]");
}

static void write_process(struct json *json, uint32_t index, size_t sample)
{
    const struct process *process = &json->printer->snapshot->processes[index];
    const struct host *host = &json->printer->snapshot->hosts[process->host];
    json_open(json, NULL, "{");
    json_text(json, "host", json_name_or_null(host->name));
    json_time(json, "time", host->sample_count > 1 ? host->sample_times[sample] : process->time);
    json_number(json, "sample", (int64_t)sample);
    json_text(json, "status", process_status_name(process->status));
    json_text(json, "problem", process->problem);
    JSON_OPTIONAL(json_text, json, "runtime_note", process->runtime_note);
    json_number(json, "pid", process->pid);
    json_nonzero(json, "parent", process->parent);
    json_nonzero(json, "inner_pid", process->inner_pid);
    json_text(json, "name", json_name_or_null(process->name));
    json_command_line(json, process);
    json_cgroup(json, process);
    json_text(json, "arch", process->arch ? process->arch->name : NULL);
    json_descriptors(json, &process->descriptors);
    write_threads(json, index, sample);
    if (process->tasks.count)
        write_tasks(json, process, sample);
    write_modules(json, process);
    write_unknown_code(json, process);
    json_close(json, "}");
}

static void write_processes(struct json *json)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    json_open(json, "processes", "[");
    for (uint32_t first = 0, end;
         first < snapshot->process_count && !json->printer->settings->summary; first = end) {
        const uint32_t host_index = snapshot->processes[first].host;
        const struct host *host = &snapshot->hosts[host_index];
        for (end = first;
             end < snapshot->process_count && snapshot->processes[end].host == host_index;)
            end++;
        for (size_t sample = 0; sample < max_u64(host->sample_count, 1); sample++)
            for (uint32_t i = first; i < end && printer_make_room(json->printer); i++)
                if (!snapshot->processes[i].hidden &&
                    process_is_in_sample(host, &snapshot->processes[i], sample))
                    write_process(json, i, sample);
    }
    json_close(json, "]");
}

static void write_hosts(struct json *json)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    json_open(json, "hosts", "[");
    for (size_t i = 0; i < snapshot->host_count; i++) {
        const struct host *host = &snapshot->hosts[i];
        json_open(json, NULL, "{");
        json_text(json, "name", json_name_or_null(host->name));
        json_text(json, "kernel", json_name_or_null(host->kernel));
        json_time(json, "time", host->time);
        json_text(json, "load", json_name_or_null(host->load));
        json_number(json, "samples", (int64_t)max_u64(host->sample_count, 1));
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_groups(struct json *json)
{
    struct groups groups = groups_find(json->printer->snapshot, json->printer->settings->brief);
    json->needs_line = true;
    json_open(json, "groups", "[");
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = &groups.items[i];
        json_open(json, NULL, "{");
        json_number(json, "count", (int64_t)group->member_count);
        json_number(json, "samples", (int64_t)group->samples);
        json_open(json, "threads", "[");
        for (size_t j = 0; j < group->member_count; j++) {
            json_open_member(json, &group->members[j]);
            json_close(json, "}");
        }
        json_close(json, "]");
        write_stack(json, group->members->ref);
        json_close(json, "}");
    }
    json_close(json, "]");
    groups_deinit(&groups);
}

static bool is_complete(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        if (!process->hidden && (process->status == PROCESS_PARTIAL ||
                                 (process->named && !process_has_stacks(process))))
            return false;
    }
    return !snapshot->cut_short;
}

void print_json(struct printer *printer)
{
    struct json json = {.printer = printer};
    print(printer, "{");
    json_number(&json, "format", JSON_FORMAT);
    json_bool(&json, "complete", is_complete(printer->snapshot));
    write_hosts(&json);
    write_processes(&json);
    json_findings(&json);
    json_overview(&json);
    if (printer->settings->group)
        write_groups(&json);
    print(printer, "}\n");
}
