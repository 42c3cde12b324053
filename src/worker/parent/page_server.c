#include "worker/parent/page_server.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/pool.h"
#include "formats/encoding.h"
#include "model/modules.h"
#include "target/memory_image.h"
#include "target/stack_window.h"
#include "worker/parent/request.h"
#include "worker/protocol/descriptors.h"

/* One worker is served for this long at most before the others get their turn. */
#define LONGEST_TURN (50 * MILLISECOND)
/* Starting a pool thread for each request would cost more than waiting this long for the next. */
enum { NEXT_REQUEST_MS = 1 };

struct page_server {
    struct snapshot *snapshot;
    struct worker *worker;
    atomic_bool image_stuck;
};

struct turn {
    struct pool_job job;
    struct page_server servers[MOST_WORKERS];
};

struct open_source {
    struct process *process;
    struct memory_reader *reader;
};

static void close_source(const struct open_source *open)
{
    if (open->reader)
        open->process->space.source->close(open->reader);
}

static struct memory_reader *reader_for(struct open_source *open, struct process *process)
{
    if (open->process != process) {
        close_source(open);
        *open = (struct open_source){
            process, process->space.source ? process->space.source->open(process) : NULL};
    }
    return open->reader;
}

static void keep_bytes(struct memory *saved, uint64_t address, struct span bytes)
{
    if (saved->count < LIMIT_SAVED_PIECES && memory_size(saved) + bytes.size <= LIMIT_STACK_BYTES)
        memory_add(saved, address, bytes);
}

static void answer_ranges(struct memory_reader *reader, struct reader *request, size_t room,
                          struct memory *saved, struct connection *connection)
{
    struct span got[LIMIT_PAGE_REQUEST_RANGES];
    size_t count = 0;
    for (uint8_t *next = pool_scratch();
         count < COUNT_OF(got) && request->rest.size && !request->failed; count++) {
        const uint64_t address = reader_varint(request);
        const size_t size = min_size(reader_varint(request), room);
        got[count] = (struct span){next, reader->read(reader, address, next, size)};
        if (saved)
            keep_bytes(saved, address, got[count]);
        next += size;
        room -= size;
    }
    struct buffer *out = connection_begin(connection);
    for (size_t i = 0; i < count; i++) {
        buffer_add_varint(out, got[i].size);
        buffer_add(out, got[i].data, got[i].size);
    }
}

/* Rebuilds the file from a process that maps it. A worker that gets memory may have it only from a
 * process of its own owner. */
static struct opened_file rebuild_file(struct page_server *server, struct open_source *open,
                                       uint32_t index)
{
    enum { MOST_TRIES = 2 };
    const struct owner owner = server->worker->owner;
    struct opened_file image = {.fd = -1, .error = ENOENT};
    for (size_t i = 0, tries = 0;
         image.fd < 0 && tries < MOST_TRIES && i < server->snapshot->process_count; i++) {
        struct process *process = &server->snapshot->processes[i];
        const bool may_read = owner_compare(owner, OWNER_OF_FILES) == 0 ||
                              owner_compare(owner, owner_of(process)) == 0;
        const struct module *module = may_read ? process_module_of_file(process, index) : NULL;
        if (!module || !reader_for(open, process))
            continue;
        tries++;
        /* Its pages may have to come from a hung mount, which spares the rest of the process. */
        atomic_bool *before = pool_blame(&server->image_stuck);
        image.fd =
            memory_image_build(open->reader, process, module, server->snapshot->files[index]);
        image.base = module->base;
        pool_blame(before);
    }
    image.size = image.fd < 0 ? 0 : (uint64_t)lseek(image.fd, 0, SEEK_END);
    return image;
}

/* Two servers may get stuck on the same file at once. */
static bool is_still_usable(struct file *file, bool got_stuck)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (got_stuck) {
        file->access = ACCESS_NONE;
        text_replace(&file->note,
                     text_copy("its file was not used: its file system does not answer"));
    }
    const bool usable = file->access != ACCESS_NONE;
    pthread_mutex_unlock(&lock);
    return usable;
}

static void answer_image(struct page_server *server, struct open_source *open, uint64_t index)
{
    struct worker *worker = server->worker;
    struct opened_file image = {.fd = -1, .error = EPERM};
    if (worker_file_version(worker, index) && worker->page_requests <= LIMIT_PAGE_REQUESTS) {
        if (is_still_usable(server->snapshot->files[index],
                            atomic_exchange(&server->image_stuck, false)))
            image = rebuild_file(server, open, (uint32_t)index);
    }
    /* An honest worker has read all that we sent, so there is room for this. */
    connection_clear(&worker->connection);
    opened_file_send(worker->connection.socket, &image);
    close_at_scope_end(&image.fd);
}

/* A request that is refused gets an empty answer. Each answer is begun only after the last read,
 * so that the request is still there if a read gets stuck. */
static void answer(struct page_server *server, struct open_source *open, struct reader request)
{
    struct worker *worker = server->worker;
    const uint64_t kind = reader_varint(&request), subject = reader_varint(&request);
    const uint64_t address = reader_varint(&request);
    const size_t size = min_size(reader_varint(&request), LIMIT_PAGE_REQUEST_SIZE);
    worker->page_bytes += size;
    worker->page_requests++;
    if (kind == MESSAGE_WANT_IMAGE) {
        answer_image(server, open, subject);
        return;
    }
    struct thread_ref ref;
    const bool allowed = !request.failed && kind != MESSAGE_REPLY && kind < MESSAGE_KIND_COUNT &&
                         worker->page_requests <= LIMIT_PAGE_REQUESTS &&
                         worker->page_bytes <= LIMIT_PAGE_BYTES && worker->set->subject &&
                         worker->set->subject(worker->set, worker->job, subject, &ref);
    struct memory_reader *reader =
        allowed ? reader_for(open, &server->snapshot->processes[ref.process]) : NULL;
    if (!reader) {
        connection_begin(&worker->connection);
    } else if (kind == MESSAGE_WANT_STILLNESS || kind == MESSAGE_WANT_SLEEP_NUMBER) {
        const struct thread *thread = &open->process->threads[ref.thread];
        const uint64_t value = kind == MESSAGE_WANT_STILLNESS
                                   ? reader->is_still(reader, thread)
                                   : reader->sleep_number(reader, thread);
        buffer_add_varint(connection_begin(&worker->connection), value);
    } else if (kind == MESSAGE_WANT_SAMPLE) {
        const struct whereabouts now = reader->sample(reader, &open->process->threads[ref.thread]);
        struct buffer *out = connection_begin(&worker->connection);
        buffer_add_varint(out, now.pc);
        buffer_add_varint(out, now.sp);
    } else if (kind == MESSAGE_WANT_RANGES) {
        answer_ranges(reader, &request, size,
                      worker->set->keeps_bytes ? &open->process->space.saved : NULL,
                      &worker->connection);
    } else {
        struct thread *thread = &open->process->threads[ref.thread];
        struct memory more = {0};
        if (!stack_read_more(reader, open->process, thread, address, &more))
            memory_deinit(&more);
        worker->page_bytes += memory_size(&more);
        memory_merge(&thread->capture.stack_copy, &more);
        encode_memory(connection_begin(&worker->connection), &more, LIMIT_SEGMENTS);
        memory_deinit(&more);
    }
}

static bool next_request(struct connection *connection, struct reader *request)
{
    struct pollfd ready = {.fd = connection->socket, .events = POLLIN};
    if (!connection->in.size &&
        (connection_is_sending(connection) || poll(&ready, 1, NEXT_REQUEST_MS) != 1 ||
         !connection_receive(connection)))
        return false;
    return connection_message(connection, request) &&
           span_integer(request->rest, 0, 1) != MESSAGE_REPLY;
}

static void serve(struct pool_job *job, size_t index)
{
    struct page_server *server = &CONTAINER_OF(job, struct turn, job)->servers[index];
    struct connection *connection = &server->worker->connection;
    const struct deadline turn = deadline_after(LONGEST_TURN);
    struct open_source open = {0};
    for (struct reader request; !deadline_passed(turn) && next_request(connection, &request);) {
        answer(server, &open, request);
        if (!connection_send(connection))
            break;
    }
    close_source(&open);
}

void page_server_answer(struct worker *worker, struct deadline deadline)
{
    struct workers *workers = worker->set->workers;
    struct turn turn = {.job.run = serve};
    size_t count = 0;
    for (struct worker *other = workers->slots; other < workers->slots + MOST_WORKERS; other++)
        if (other == worker ||
            (worker->set->jobs_are_apart && other->busy && other->set == worker->set))
            turn.servers[count++] = (struct page_server){workers->snapshot, other, false};
    pool_run(&turn.job, count, deadline);
}
