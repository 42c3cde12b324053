#include "output/json_waits.h"

#include "output/finding_words.h"
#include "output/wait_words.h"

void json_frame(struct json *json, const char *key, const struct named_frame *named)
{
    const struct frame *frame = named->frame;
    json_open(json, key, "{");
    json_address(json, "pc", frame->pc || !(frame->guessed || frame->named_by_runtime), frame->pc);
    json_text(json, "function", named->place->function);
    json_text(json, "file", named->place->source);
    json_nonzero(json, "line", named->place->line);
    json_text(json, "module", named->path);
    json_address(json, "offset", named->module, named->module ? named_frame_offset(named) : 0);
    json_bool(json, "inlined", named->inlined);
    json_text(json, "method", frame_method_name(frame->method));
    json_bool(json, "guessed", named->guessed);
    if (*named->place->runtime)
        json_text(json, "runtime", named->place->runtime);
    JSON_OPTIONAL(json_bool, json, "signal", frame->is_signal);
    if (named->arguments && !frame->guessed)
        json_text(json, "args", named->arguments);
    json_close(json, "}");
}

static void write_queue(struct json *json, const struct endpoint *endpoint)
{
    JSON_OPTIONAL(json_number, json, "unread", endpoint->unread);
    JSON_OPTIONAL(json_bool, json, "unaccepted", endpoint->unaccepted);
}

static void write_watched(struct json *json, const struct thread *thread)
{
    json_number(json, "watched_count", thread->wait.watched_count);
    json_open(json, "watched", "[");
    for (size_t i = 0; i < thread->wait.endpoint_count; i++) {
        const struct endpoint *endpoint = &thread->wait.endpoints[i];
        const uint32_t peer =
            thread->diagnosis.endpoint_peers ? thread->diagnosis.endpoint_peers[i] : NO_PROCESS;
        json_open(json, NULL, "{");
        json_number(json, "fd", endpoint->descriptor);
        json_text(json, "object", endpoint->object);
        json_bool(json, "reads", endpoint->reads);
        json_bool(json, "writes", endpoint->channel.writes);
        json_nonzero(json, "peer",
                     peer == NO_PROCESS ? 0 : json->printer->snapshot->processes[peer].pid);
        write_queue(json, endpoint);
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_wait_details(struct json *json, struct thread_ref ref)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    const struct thread *thread = snapshot_thread(snapshot, ref);
    const struct wait *wait = &thread->wait;
    const struct diagnosis *diagnosis = &thread->diagnosis;
    AUTO_FREE char *summary = wait_in_words(snapshot, ref);
    json_text(json, "summary", summary);
    if (wait->timeout_ms && !wait->lock.wakes_often)
        json_number(json, wait->timeout_is_rest ? "timeout_left_ms" : "timeout_ms",
                    (int64_t)wait->timeout_ms);
    if (wait_kind(wait) == CALL_FUTEX) {
        json_address(json, "address", true, wait->arguments[0]);
        json_address(json, "lock_address", wait->lock.kind.use != LOCK_UNEXAMINED,
                     wait->lock.address);
        json_text(json, "lock", json_name_or_null(diagnosis->lock.keyword));
        json_text(json, "symbol", diagnosis->lock_symbol);
        json_nonzero(json, "owner", diagnosis->owner_tid);
        json_bool(json, "owner_exited", diagnosis->owner_status == OWNER_EXITED);
        json_bool(json, "timed", wait_lock_is_timed(wait));
        return;
    }
    if (wait_has_descriptor(wait))
        json_number(json, "fd", (int32_t)wait->arguments[0]);
    json_text(json, "object", wait->object);
    JSON_OPTIONAL(json_bool, json, "timed", wait->timed);
    if (wait->watched_count)
        write_watched(json, thread);
    else if (wait->endpoint_count)
        write_queue(json, wait->endpoints);
    json_open(json, "peers", "[");
    for (size_t i = 0; i < diagnosis->peer_count; i++)
        json_number(json, NULL, snapshot->processes[diagnosis->peers[i]].pid);
    json_close(json, "]");
}

void json_wait(struct json *json, struct thread_ref ref, bool with_details)
{
    const struct thread *thread = snapshot_thread(json->printer->snapshot, ref);
    if (!thread->wait.in_call) {
        json_null(json, "wait");
        return;
    }
    json_open(json, "wait", "{");
    json_text(json, "syscall", thread->wait.call ? thread->wait.call->name : NULL);
    json_number(json, "number", thread->wait.number);
    if (with_details)
        write_wait_details(json, ref);
    json_close(json, "}");
}

void json_open_member(struct json *json, struct thread_ref ref)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    const struct process *process = &snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    printer_make_room(json->printer);
    json_open(json, NULL, "{");
    json_text(json, "host", json_name_or_null(snapshot->hosts[process->host].name));
    json_number(json, "pid", process->pid);
    json_number(json, "tid", thread->tid);
    json_text(json, "name", json_name_or_null(thread->name));
    json_wait(json, ref, true);
}

static void write_members(struct json *json, const char *key, const struct thread_ref *threads,
                          size_t count, bool only_stuck)
{
    json_open(json, key, "[");
    for (size_t i = 0; i < count; i++) {
        if (only_stuck &&
            !snapshot_thread(json->printer->snapshot, threads[i])->diagnosis.behind_deadlock)
            continue;
        json_open_member(json, threads[i]);
        const struct named_frame *own = printer_own_frame(json->printer, threads[i]);
        if (own)
            json_frame(json, "frame", own);
        else
            json_null(json, "frame");
        json_close(json, "}");
    }
    json_close(json, "]");
}

static void write_finding(struct json *json, const struct finding *finding)
{
    AUTO_FREE char *summary = finding_summary(json->printer->snapshot, finding);
    AUTO_FREE char *unknowns = finding_unknowns(finding);
    json_open(json, NULL, "{");
    json_text(json, "kind", finding_kind_name(finding->kind));
    json_text(json, "summary", summary);
    JSON_OPTIONAL(json_text, json, "unknown", unknowns);
    write_members(json, "causes", finding->causes, finding->cause_count, false);
    write_members(json, "waiters", finding->waiters, finding->waiter_count, false);
    json_close(json, "}");
}

void json_findings(struct json *json)
{
    const struct finding *findings = json->printer->snapshot->findings;
    const size_t count = json->printer->snapshot->finding_count;
    json->needs_line = true;
    json_open(json, "deadlocks", "[");
    for (size_t i = 0; i < count && findings[i].kind == FINDING_DEADLOCK; i++)
        write_members(json, NULL, findings[i].causes, findings[i].cause_count, false);
    json_close(json, "]");
    json_open(json, "behind_deadlocks", "[");
    for (size_t i = 0; i < count && findings[i].kind == FINDING_DEADLOCK; i++)
        write_members(json, NULL, findings[i].waiters, findings[i].waiter_count, true);
    json_close(json, "]");
    json->needs_line = true;
    json_open(json, "findings", "[");
    for (size_t i = 0; i < count; i++)
        write_finding(json, &findings[i]);
    json_close(json, "]");
}
