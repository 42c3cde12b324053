#include "worker/serve.h"

#include <stdio.h>

#include "base/io.h"
#include "formats/encoding.h"
#include "symbols/arguments.h"
#include "symbols/perf_map.h"
#include "symbols/resolve.h"
#include "unwind/walk.h"
#include "worker/in_place.h"
#include "worker/protocol.h"

struct server {
    const struct worker_settings *settings;
    struct objects objects;
    struct unwinder_state unwinder;
    struct symbolizer symbolizer;
};

static void answer_arguments(struct server *server, struct walk_request *walk, struct buffer *out)
{
    struct thread *thread = walk->thread;
    struct value_source source = {
        .symbolizer = &server->symbolizer, .process = walk->process, .thread = thread};
    struct stack known = thread->stack;
    thread->stack = (struct stack){0};
    walk->keep_registers = true;
    unwind_thread(&server->unwinder, walk);
    /* Values go by position, so they are of use only for the same chain. */
    if (stack_equal(&known, &thread->stack))
        arguments_resolve(&source, thread, walk->frame_registers);
    buffer_add_varint(out, thread->argument_count);
    for (size_t i = 0; i < thread->argument_count; i++)
        encode_text(out, thread->arguments[i]);
    buffer_add_varint(out, source.wanted_count);
    for (size_t i = 0; i < source.wanted_count; i++)
        buffer_add_varint(out, source.wanted[i]);
    free(source.wanted);
    free(walk->frame_registers);
    stack_deinit(&known);
}

/* Each thread is preceded by a flag that says whether a new process comes first. */
static void answer_threads(struct server *server, enum request_kind kind, struct reader *in,
                           struct buffer *out)
{
    struct process process = {0};
    while (in->rest.size && !in->failed) {
        if (reader_varint(in)) {
            process_deinit(&process);
            in->failed |= !decode_process(in, &process, LIMIT_FILES);
        }
        struct thread thread = {0};
        struct walk_request walk = {
            .process = &process, .thread = &thread, .may_stop = reader_varint(in)};
        in->failed |= !decode_thread(in, &thread);
        server->objects.progress->stage = STAGE_NONE;
        if (!in->failed && kind == REQUEST_ARGUMENTS) {
            answer_arguments(server, &walk, out);
        } else if (!in->failed) {
            unwind_thread(&server->unwinder, &walk);
            encode_stack(out, &thread.stack);
        }
        thread_deinit(&thread);
    }
    process_deinit(&process);
}

static struct thread_ref read_thread_ref(struct reader *in)
{
    const uint32_t process = (uint32_t)reader_varint(in);
    return (struct thread_ref){process, (uint32_t)reader_varint(in)};
}

static void answer_inherited(struct server *server, struct reader *in, struct buffer *out)
{
    const struct snapshot *snapshot = server->settings->snapshot;
    while (in->rest.size && !in->failed) {
        const struct thread_ref ref = read_thread_ref(in);
        /* A shallow copy, since a write to the original would cost a page fault. */
        struct thread thread = *snapshot_thread(snapshot, ref);
        thread.stack = (struct stack){0};
        struct walk_request walk = {.process = &snapshot->processes[ref.process],
                                    .thread = &thread,
                                    .may_stop = reader_varint(in)};
        server->objects.progress->stage = STAGE_NONE;
        unwind_thread(&server->unwinder, &walk);
        encode_stack(out, &thread.stack);
        stack_deinit(&thread.stack);
    }
}

static void answer_in_place(struct server *server, struct reader *in, struct buffer *out)
{
    struct capture *capture = server->settings->in_place;
    if (!capture) {
        in->failed = true;
        return;
    }
    const struct thread_ref ref = read_thread_ref(in);
    walk_in_place(capture, &server->unwinder, ref);
    encode_thread(out, snapshot_thread(capture->snapshot, ref));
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
    if (kind == REQUEST_LINES)
        object_fetch_debug_file(object);
    while (in->rest.size) {
        struct symbol symbol = {.key = reader_varint(in)};
        object_work_on(object, STAGE_BINARY, 0);
        symbol_resolve(&server->symbolizer, object,
                       kind == REQUEST_LINES && !server->settings->lookup.no_lines, &symbol);
        encode_places(out, &symbol);
        symbol_clear(&symbol);
    }
}

static void answer_jit_names(struct server *server, struct reader *in, struct buffer *out)
{
    struct open_request request = {.kind = OPEN_PERF_MAP, .origin.tid = (int32_t)reader_varint(in)};
    snprintf(request.path, sizeof request.path, "/tmp/perf-%d.map", (int32_t)reader_varint(in));
    request.not_before = (int64_t)reader_varint(in);
    AUTO_FREE struct jit_symbol *symbols = NULL;
    size_t count = 0;
    while (in->rest.size)
        PUSH(symbols, count)->address = reader_varint(in);
    uint64_t inode;
    const struct span map = objects_map(&server->objects, &request, &inode);
    /* The newest code is at the end. */
    perf_map_resolve(span_from(map, map.size - min_size(map.size, LIMIT_STREAM)), symbols, count);
    unmap_file(map);
    for (size_t i = 0; i < count; i++) {
        encode_text(out, symbols[i].place.function);
        free(symbols[i].place.function);
    }
}

static void add_news(struct server *server, struct buffer *out)
{
    buffer_add_varint(out, server->unwinder.libunwind_steps);
    buffer_add_varint(out, server->unwinder.libdw_steps);
    server->unwinder.libunwind_steps = server->unwinder.libdw_steps = 0;
    for (size_t i = 0; !server->objects.tables_only && i < server->objects.count; i++) {
        struct object *object = server->objects.by_index[i];
        if (object && object->has_news) {
            object->has_news = false;
            buffer_add_varint(out, i);
            encode_file_news(out, &object->file);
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
    const enum request_kind kind = (enum request_kind)reader_varint(&in);
    if (kind == REQUEST_UNWIND || kind == REQUEST_ARGUMENTS)
        answer_threads(server, kind, &in, out);
    else if (kind == REQUEST_UNWIND_INHERITED)
        answer_inherited(server, &in, out);
    else if (kind == REQUEST_WALK_IN_PLACE)
        answer_in_place(server, &in, out);
    else if (kind == REQUEST_JIT_NAMES)
        answer_jit_names(server, &in, out);
    else
        answer_symbols(server, kind, &in, out);
    add_news(server, out);
    return !in.failed;
}

void worker_serve(int socket, const struct worker_settings *settings, struct opener *opener,
                  struct progress *progress)
{
    struct server server = {
        .settings = settings,
        .objects = {&settings->lookup, opener, progress, settings->in_place != NULL, NULL, 0}};
    server.unwinder =
        (struct unwinder_state){.objects = &server.objects, .settings = settings->unwind};
    server.symbolizer.objects = &server.objects;
    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer reply = {0};
    for (uint8_t length[LENGTH_SIZE]; read_exactly(socket, length, sizeof length);) {
        const size_t size = (size_t)load_integer(length, sizeof length);
        message_begin(&reply);
        if (!read_exactly(socket, buffer_reserve(&request, size), size) ||
            !answer(&server, (struct reader){{request.data, size}, false}, &reply))
            return;
        message_finish(&reply);
        if (!write_all(socket, buffer_span(&reply)))
            return;
    }
}
