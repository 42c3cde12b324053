#include "worker/child/serve.h"

#include <poll.h>

#include "base/io.h"
#include "formats/encoding.h"
#include "object/symbol_table.h"
#include "runtime/runtime.h"
#include "symbols/arguments.h"
#include "symbols/perf_map.h"
#include "symbols/resolve.h"
#include "unwind/first_registers.h"
#include "unwind/system_call.h"
#include "unwind/walk.h"
#include "worker/child/jit_answer.h"
#include "worker/child/page_client.h"
#include "worker/child/tail_call_answer.h"
#include "worker/protocol/messages.h"

struct server {
    struct worker_settings settings;
    struct objects objects;
    struct unwinder_state unwinder;
    struct page_client pages;
};

static void answer_arguments(struct server *server, struct process *process, struct thread *thread,
                             struct buffer *out)
{
    struct walk_request request = {.process = process,
                                   .thread = thread,
                                   .supply = &server->pages.supply,
                                   .keep_registers = true};
    struct stack again = unwind_thread(&server->unwinder, &request);
    struct value_source source = {&server->objects, process, thread, &server->pages.supply};
    /* Values are matched to frames by position, so they are of use only for the same chain. */
    if (stack_same_frames(&again, &thread->stack))
        arguments_resolve(&source, thread, request.frame_registers);
    buffer_add_varint(out, thread->argument_count);
    for (size_t i = 0; i < thread->argument_count; i++)
        encode_text(out, thread->arguments[i]);
    free(request.frame_registers);
    stack_deinit(&again);
}

static void answer_examination(struct server *server, const struct process *process,
                               struct thread *thread, uint64_t flags, struct buffer *out)
{
    struct walk_request request = {.process = process,
                                   .thread = thread,
                                   .may_get_registers = flags & JOB_MAY_GET_REGISTERS,
                                   .inspection_follows = flags & JOB_INSPECTION_FOLLOWS,
                                   .supply = &server->pages.supply};
    struct stack fresh =
        flags & JOB_WALK ? unwind_thread(&server->unwinder, &request) : (struct stack){0};
    const bool replaces = (flags & JOB_WALK) && stack_is_better(&fresh, &thread->stack);
    struct thread walked = *thread;
    if (replaces)
        walked.stack = fresh;
    if (wait_needs_lock_identified(&walked.wait) && process->arch) {
        const struct lock lock = runtime_identify_lock(
            &(struct examination){&server->objects, process, &walked, &server->pages.supply});
        if (lock_is_known(&lock.kind) || !lock_is_known(&walked.wait.lock.kind))
            walked.wait.lock = lock;
        /* This end makes the parent capture the thread again. */
        if (lock.needs_registers && request.may_get_registers)
            fresh.end = END_REGISTER_UNKNOWN;
    }
    buffer_add_varint(out, replaces);
    if (replaces)
        encode_stack(out, &fresh);
    encode_lock(out, &walked.wait.lock);
    buffer_add_varint(
        out, flags & JOB_FIND_CALL ? system_call_sides(&server->objects, process, thread) : 0);
    stack_deinit(&fresh);
}

static void answer_first_registers(struct server *server, const struct process *process,
                                   struct thread *thread, struct buffer *out)
{
    struct walk_request request = {
        .process = process, .thread = thread, .supply = &server->pages.supply};
    uint32_t guessed;
    const struct registers all = unwind_first_registers(&server->unwinder, &request, &guessed);
    const uint32_t added = all.known & ~thread->capture.registers.known;
    buffer_add_varint(out, added);
    buffer_add_varint(out, guessed);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (added >> number & 1)
            buffer_add_varint(out, all.value[number]);
}

static void begin_thread(struct server *server, size_t subject)
{
    server->objects.progress->stage = STAGE_NONE;
    server->pages.subject = subject;
}

/* Each thread comes with its job's flags, and a flag that says whether a new process comes first.
 */
static void answer_threads(struct server *server, enum request_kind kind, struct reader *in,
                           struct buffer *out)
{
    struct process process = {0};
    for (size_t subject = 0; in->rest.size && !in->failed; subject++) {
        const uint64_t flags = reader_varint(in);
        if (reader_varint(in)) {
            process_deinit(&process);
            in->failed |= !decode_process(in, &process);
        }
        struct thread thread = {0};
        in->failed |= !decode_thread(in, &thread);
        begin_thread(server, subject);
        if (!in->failed && kind == REQUEST_ARGUMENTS)
            answer_arguments(server, &process, &thread, out);
        else if (!in->failed && kind == REQUEST_FIRST_REGISTERS)
            answer_first_registers(server, &process, &thread, out);
        else if (!in->failed)
            answer_examination(server, &process, &thread, flags, out);
        thread_deinit(&thread);
    }
    process_deinit(&process);
}

static void answer_held_walks(struct server *server, struct reader *in, struct buffer *out)
{
    for (size_t subject = 0; in->rest.size && !in->failed; subject++) {
        struct process *process = &server->settings.snapshot->processes[reader_varint(in)];
        const uint64_t index = reader_varint(in);
        begin_thread(server, subject);
        /* A request has several threads only if the first call holds them all together. */
        if (subject == 0)
            server->settings.walk_held(&server->unwinder, process, &process->threads[index]);
        encode_thread(out, &process->threads[index]);
    }
}

static void encode_inspected(struct buffer *out, const struct process *process)
{
    encode_heap_plans(out, process);
    if (process_has_heap_plan(process))
        return;
    encode_process_runtime(out, process);
    for (size_t i = 0; i < process->thread_count; i++) {
        encode_stack(out, &process->threads[i].stack);
        encode_lock(out, &process->threads[i].wait.lock);
        encode_runtime_thread(out, &process->threads[i].runtime);
    }
}

static void answer_inspection(struct server *server, struct reader *in, struct buffer *out)
{
    struct process process = {0};
    decode_process(in, &process);
    process.clocks.known = reader_varint(in);
    process.clocks.monotonic = (int64_t)reader_varint(in);
    for (uint64_t left = reader_varint(in); left && !in->failed; left--) {
        const uint64_t address = reader_varint(in);
        *PUSH(process.space.semaphores, process.space.semaphore_count) =
            (struct named_semaphore){address, reader_varint(in)};
    }
    while (in->rest.size && !in->failed) {
        struct thread *thread = PUSH(process.threads, process.thread_count);
        decode_thread(in, thread);
        decode_heap_offer(in, thread);
    }
    text_replace(&process.runtime_note, NULL);
    server->pages.threads = process.threads;
    if (!in->failed)
        runtime_inspect(&server->unwinder, &process, &server->pages.supply);
    server->pages.threads = NULL;
    encode_inspected(out, &process);
    process_deinit(&process);
}

static void answer_symbols(struct server *server, enum request_kind kind, struct reader *in,
                           struct buffer *out)
{
    struct object *object = objects_get(&server->objects, (uint32_t)reader_varint(in));
    if (kind == REQUEST_CHECKSUM) {
        const struct span whole = object->from_memory ? (struct span){0} : object->binary.bytes;
        object_work_on(object, STAGE_BINARY, whole.size);
        buffer_add_varint(out, whole.size);
        buffer_add_varint(out, whole.size ? checksum(whole) : 0);
        return;
    }
    if (kind == REQUEST_INFLATE)
        object_inflate_ahead(object);
    if (kind == REQUEST_LINES) {
        object_fetch_debug_file(object);
        answer_tail_calls(object, in, out);
    }
    while (in->rest.size) {
        struct symbol symbol = {.key = reader_varint(in)};
        object_work_on(object, STAGE_BINARY, 0);
        symbol_resolve(object, kind == REQUEST_LINES && !server->settings.lookup.no_lines, &symbol);
        encode_places(out, &symbol);
        symbol_clear(&symbol);
    }
}

static void answer_jit_names(struct server *server, struct reader *in, struct buffer *out)
{
    const struct open_request request = {.kind = OPEN_PERF_MAP, .file = FILE_IS_PERF_MAP};
    AUTO_FREE struct jit_symbol *symbols = NULL;
    size_t count = 0;
    while (in->rest.size)
        PUSH(symbols, count)->address = reader_varint(in);
    struct opened_file opened;
    const struct span map = objects_map(&server->objects, &request, &opened);
    /* The newest code is at the end. */
    perf_map_resolve(span_from(map, map.size - min_size(map.size, LIMIT_STREAM)), symbols, count);
    unmap_file(map);
    for (size_t i = 0; i < count; i++) {
        encode_text(out, symbols[i].place.function);
        free(symbols[i].place.function);
    }
}

static void add_updates(struct server *server, struct buffer *out)
{
    buffer_add_varint(out, server->unwinder.libunwind_steps);
    buffer_add_varint(out, server->unwinder.libdw_steps);
    server->unwinder.libunwind_steps = server->unwinder.libdw_steps = 0;
    for (size_t i = 0; !server->objects.tables_only && i < server->objects.count; i++) {
        struct object *object = server->objects.by_index[i];
        if (object && object->has_update) {
            object->has_update = false;
            buffer_add_varint(out, i);
            encode_file_update(out, &object->file);
        }
    }
}

static bool answer(struct server *server, struct reader in, struct buffer *out)
{
    for (uint64_t index_plus_one; (index_plus_one = reader_varint(&in));) {
        struct file file = {0};
        if (!decode_file_definition(&in, &file))
            return false;
        objects_define(&server->objects, (uint32_t)index_plus_one - 1, &file);
    }
    server->settings.works_ahead = reader_varint(&in);
    server->objects.may_inflate_ahead &= server->settings.works_ahead;
    server->settings.lookup.debuginfod = reader_varint(&in);
    const enum request_kind kind = (enum request_kind)reader_varint(&in);
    buffer_add_varint(out, MESSAGE_REPLY);
    begin_thread(server, 0);
    if (kind == REQUEST_EXAMINE || kind == REQUEST_ARGUMENTS || kind == REQUEST_FIRST_REGISTERS)
        answer_threads(server, kind, &in, out);
    else if (kind == REQUEST_WALK_HELD)
        answer_held_walks(server, &in, out);
    else if (kind == REQUEST_INSPECT)
        answer_inspection(server, &in, out);
    else if (kind == REQUEST_JIT_MODULES)
        answer_jit_modules(&server->objects, &server->pages.supply, &in, out);
    else if (kind == REQUEST_JIT_NAMES)
        answer_jit_names(server, &in, out);
    else
        answer_symbols(server, kind, &in, out);
    add_updates(server, out);
    return !in.failed;
}

/* While the parent takes its second look, this gets the walked files' symbols ready. */
static void work_ahead(struct server *server, int socket)
{
    const struct unwinder_state *unwinder = &server->unwinder;
    struct pollfd next_request = {.fd = socket, .events = POLLIN};
    for (size_t i = 0; server->settings.works_ahead && i < unwinder->file_count; i++)
        if (unwinder->by_file[i] && !symbol_table_is_ready(unwinder->by_file[i]->object) &&
            poll(&next_request, 1, 0) == 0)
            symbol_table_prepare(unwinder->by_file[i]->object);
}

void worker_serve(int parent, int opener, const struct worker_settings *settings,
                  struct progress *progress)
{
    struct server server = {.settings = *settings};
    server.objects = (struct objects){.settings = &server.settings.lookup,
                                      .opener = &server.pages.opener,
                                      .progress = progress,
                                      .naming = &runtime_naming,
                                      .may_inflate_ahead = !settings->lookup.no_lines,
                                      .tables_only = settings->walk_held != NULL};
    server.unwinder = (struct unwinder_state){
        .objects = &server.objects, .settings = settings->unwind, .hooks = &runtime_unwinding};
    page_client_init(&server.pages, parent, opener);

    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer reply = {0};
    while (message_read(parent, &request)) {
        message_begin(&reply);
        if (!answer(&server, (struct reader){buffer_span(&request), false}, &reply))
            return;
        message_finish(&reply);
        progress_rest(progress);
        if (!write_all(parent, buffer_span(&reply)))
            return;
        work_ahead(&server, parent);
        progress_rest(progress);
    }
}
