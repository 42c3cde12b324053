#include "output/json_waits.h"

#include "model/cgroup.h"
#include "output/words.h"

void json_frame(struct json *json, const char *key, const struct named_frame *named)
{
    static const char *const origins[ORIGIN_COUNT] = {[ORIGIN_OWN] = "own",
                                                      [ORIGIN_DEPENDENCY] = "dependency",
                                                      [ORIGIN_LIBRARY] = "library",
                                                      [ORIGIN_RUNTIME] = "runtime"};
    const struct frame *frame = named->frame;
    json_open(json, key, "{");
    if (json->printer->settings->brief)
        json_number(json, "number", (int64_t)named->number);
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
    json_text(json, "origin", origins[named->origin]);
    JSON_OPTIONAL(json_text, json, "package", named->package);
    JSON_OPTIONAL(json_bool, json, "signal", frame->is_signal);
    if (named->arguments && !frame->guessed)
        json_text(json, "args", named->arguments);
    json_close(json, "}");
}

void json_cgroup(struct json *json, const struct process *process)
{
    const struct workload workload = workload_of(process->cgroup);
    json_text(json, "cgroup", process->cgroup);
    json_text(json, "unit", json_name_or_null(workload.unit));
    json_text(json, "container", json_name_or_null(workload.container));
    json_text(json, "pod", json_name_or_null(workload.pod));
}

void json_command_line(struct json *json, const struct process *process)
{
    if (!process->command_line.size && process->status != PROCESS_KERNEL) {
        json_text(json, "cmdline", NULL);
        return;
    }
    json_open(json, "cmdline", "[");
    size_t offset = 0;
    for (char *argument; (argument = command_line_next(process, &offset)); free(argument))
        json_text(json, NULL, argument);
    json_close(json, "]");
}

static void write_queue(struct json *json, const struct endpoint *endpoint)
{
    JSON_OPTIONAL(json_number, json, "unread", endpoint->unread);
    JSON_OPTIONAL(json_bool, json, "unaccepted", endpoint->unaccepted);
    JSON_OPTIONAL(json_number, json, "received", endpoint->received);
    JSON_OPTIONAL(json_number, json, "unsent", endpoint->unsent);
    JSON_OPTIONAL(json_bool, json, "rough",
                  endpoint->is_rough && (endpoint->unread || endpoint->received));
    JSON_OPTIONAL(json_bool, json, "listening", endpoint->listens);
    JSON_OPTIONAL(json_number, json, "queued", endpoint->queued);
    JSON_OPTIONAL(json_number, json, "backlog", endpoint->backlog);
    JSON_OPTIONAL(json_bool, json, "connecting", endpoint->connecting);
    JSON_OPTIONAL(json_bool, json, "closed_by_peer", endpoint->closed_by_peer);
    JSON_OPTIONAL(json_bool, json, "dns", endpoint->is_dns);
    if (endpoint_awaits_reply(endpoint))
        json_number(json, "no_reply_ms", endpoint->quiet_ms);
}

static void write_locked_file(struct json *json, const struct locked_file *file)
{
    json_open(json, NULL, "{");
    json_number(json, "fd", file->descriptor);
    json_text(json, "path", file->path);
    json_text(json, "lock", !file->lock.kind ? NULL : file->lock.writes ? "exclusive" : "shared");
    json_nonzero(json, "rival", file->rival);
    json_close(json, "}");
}

void json_descriptors(struct json *json, const struct descriptors *descriptors)
{
    if (!descriptors->count)
        return;
    json_open(json, "descriptors", "{");
    json_number(json, "count", descriptors->count);
    json_nonzero(json, "limit", descriptors->limit);
    json_number(json, "accepted", descriptors->accepted);
    json_number(json, "closed_by_peer", descriptors->closed_by_peer);
    json_open(json, "sockets", "[");
    for (size_t i = 0; i < descriptors->socket_count; i++) {
        json_open(json, NULL, "{");
        json_number(json, "fd", descriptors->sockets[i].descriptor);
        json_text(json, "object", descriptors->sockets[i].object);
        write_queue(json, &descriptors->sockets[i]);
        json_close(json, "}");
    }
    json_close(json, "]");
    json_open(json, "locked_files", "[");
    for (size_t i = 0; i < descriptors->file_count; i++)
        write_locked_file(json, &descriptors->files[i]);
    json_close(json, "]");
    json_close(json, "}");
}

static void write_polled(struct json *json, const struct actor *actor)
{
    json_number(json, "watched_count", actor->wait->polled_count);
    json_open(json, "watched", "[");
    for (size_t i = 0; i < actor->wait->endpoint_count; i++) {
        const struct endpoint *endpoint = &actor->wait->endpoints[i];
        const uint32_t peer =
            actor->diagnosis->endpoint_peers ? actor->diagnosis->endpoint_peers[i] : NO_PROCESS;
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

static void write_wait_details(struct json *json, const struct actor *actor)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    const struct wait *wait = actor->wait;
    const struct diagnosis *diagnosis = actor->diagnosis;
    AUTO_FREE char *summary = wait_in_words(snapshot, actor);
    json_text(json, "summary", summary);
    if (wait->timeout_ms && !wait->lock.wakes_often)
        json_number(json, wait->timeout_is_rest ? "timeout_left_ms" : "timeout_ms",
                    (int64_t)wait->timeout_ms);
    if (wait_is_for_lock(wait)) {
        json_address(json, "address", wait_kind(wait) == CALL_FUTEX, wait->arguments[0]);
        json_address(json, "lock_address", wait->lock.kind.use != LOCK_UNEXAMINED,
                     wait->lock.address);
        json_text(json, "lock", json_name_or_null(diagnosis->lock.keyword));
        json_text(json, "symbol", diagnosis->lock_symbol);
        json_nonzero(json, "owner", diagnosis->owner_tid);
        if (diagnosis->owner_status >= OWNER_FOUND && wait->lock.holder == HOLDER_TASK)
            json_number(json, "owner_task", (int64_t)min_u64(wait->lock.owner_task, INT64_MAX));
        if (diagnosis->owner_status == OWNER_POOL)
            json_address(json, "pool", true, wait->lock.pool.id);
        json_bool(json, "owner_exited", diagnosis->owner_status == OWNER_EXITED);
        json_bool(json, "timed", wait_lock_is_timed(wait));
        if (lock_has_holder(&diagnosis->lock))
            json_text(json, "holder",
                      diagnosis->owner_is_claimed              ? "claimed"
                      : diagnosis->owner_status >= OWNER_FOUND ? "recorded"
                                                               : "unknown");
        if (diagnosis->owner_status >= OWNER_FOUND) {
            JSON_OPTIONAL(json_number, json, "other_holders", wait->lock.other_holders);
            JSON_OPTIONAL(json_bool, json, "owner_is_ahead", wait->lock.owner_is_ahead);
        }
        return;
    }
    if (wait_has_descriptor(wait))
        json_number(json, "fd", (int32_t)wait->arguments[0]);
    json_text(json, "object", wait->object);
    JSON_OPTIONAL(json_bool, json, "timed", wait->timed);
    JSON_OPTIONAL(json_bool, json, "prompt", wait->reason == REASON_PROMPT);
    JSON_OPTIONAL(json_bool, json, "fifo", wait->reason >= REASON_FIFO);
    if (wait->polled_count)
        write_polled(json, actor);
    else if (wait->endpoint_count)
        write_queue(json, wait->endpoints);
    json_open(json, "peers", "[");
    for (size_t i = 0; i < diagnosis->peer_count; i++)
        json_number(json, NULL, snapshot->processes[diagnosis->peers[i]].pid);
    json_close(json, "]");
}

void json_wait(struct json *json, const struct actor *actor, bool with_details)
{
    const struct wait *wait = actor->wait;
    if (!wait->in_call && !wait_is_for_lock(wait) && !wait_is_for_process(wait)) {
        json_null(json, "wait");
        return;
    }
    json_open(json, "wait", "{");
    json_text(json, "syscall", wait->call ? wait->call->name : NULL);
    if (wait->in_call)
        json_number(json, "number", wait->number);
    else
        json_null(json, "number");
    if (with_details)
        write_wait_details(json, actor);
    json_close(json, "}");
}

void json_open_member(struct json *json, const struct actor *actor)
{
    const struct snapshot *snapshot = json->printer->snapshot;
    printer_make_room(json->printer);
    json_open(json, NULL, "{");
    json_text(json, "host", json_name_or_null(snapshot->hosts[actor->process->host].name));
    json_number(json, "pid", actor->process->pid);
    if (actor->thread) {
        json_number(json, "tid", actor->thread->tid);
    } else {
        json_nonzero(json, "tid", actor->task->tid);
        json_nonzero(json, "task", (int64_t)min_u64(actor->task->id, INT64_MAX));
    }
    json_text(json, "name",
              json_name_or_null(actor->thread ? actor->thread->name : actor_name(actor)));
    json_wait(json, actor, true);
}

static void write_members(struct json *json, const char *key, const struct actor *actors,
                          size_t count, bool only_stuck)
{
    json_open(json, key, "[");
    for (size_t i = 0; i < count; i++) {
        if (only_stuck && !actors[i].diagnosis->behind_deadlock)
            continue;
        json_open_member(json, &actors[i]);
        const struct named_frame *own = printer_own_frame(json->printer, &actors[i]);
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
