#include "worker/child/page_client.h"

#include "base/io.h"
#include "formats/encoding.h"
#include "worker/protocol/descriptors.h"

static struct buffer *begin_message(struct page_client *client, enum message_kind kind,
                                    size_t subject, uint64_t address, size_t size)
{
    struct buffer *message = &client->message;
    message_begin(message);
    const uint64_t fields[] = {kind, subject, address, size};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_add_varint(message, fields[i]);
    return message;
}

static struct buffer *begin_question(struct page_supply *supply, enum message_kind kind,
                                     const struct thread *thread, uint64_t address, size_t size)
{
    struct page_client *client = CONTAINER_OF(supply, struct page_client, supply);
    const size_t subject =
        thread && client->threads ? (size_t)(thread - client->threads) : client->subject;
    return begin_message(client, kind, subject, address, size);
}

static struct reader await_answer(struct page_supply *supply)
{
    struct page_client *client = CONTAINER_OF(supply, struct page_client, supply);
    struct buffer *message = &client->message;
    message_finish(message);
    /* If the parent has closed the socket, it no longer wants the job done. */
    if (!write_all(client->socket, buffer_span(message)) || !message_read(client->socket, message))
        _Exit(0);
    return (struct reader){buffer_span(message), false};
}

static struct reader ask(struct page_supply *supply, enum message_kind kind,
                         const struct thread *thread, uint64_t address)
{
    begin_question(supply, kind, thread, address, 0);
    return await_answer(supply);
}

static bool extend_stack(struct page_supply *supply, struct thread *thread, uint64_t address)
{
    struct reader answer = ask(supply, MESSAGE_WANT_STACK, thread, address);
    const size_t before = memory_size(&thread->capture.stack_copy);
    decode_memory(&answer, &thread->capture.stack_copy, LIMIT_SEGMENTS);
    return memory_size(&thread->capture.stack_copy) > before;
}

static void read_ranges(struct page_supply *supply, struct range *ranges, size_t count,
                        uint8_t *out)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += range_size(ranges[i]);
    struct buffer *question = begin_question(supply, MESSAGE_WANT_RANGES, NULL, 0, total);
    for (size_t i = 0; i < count; i++) {
        buffer_add_varint(question, ranges[i].start);
        buffer_add_varint(question, range_size(ranges[i]));
    }
    struct reader answer = await_answer(supply);
    for (size_t i = 0; i < count; i++) {
        const size_t size = range_size(ranges[i]);
        const struct span bytes = reader_bytes(&answer, min_size(reader_varint(&answer), size));
        if (bytes.size)
            memcpy(out, bytes.data, bytes.size);
        ranges[i].end = ranges[i].start + bytes.size;
        out += size;
    }
}

static size_t read_bytes(struct page_supply *supply, uint64_t address, uint8_t *out, size_t size)
{
    struct range range = {address, address + size};
    read_ranges(supply, &range, 1, out);
    return (size_t)(range.end - address);
}

static bool is_still(struct page_supply *supply, const struct thread *thread)
{
    struct reader answer = ask(supply, MESSAGE_WANT_STILLNESS, thread, 0);
    return reader_varint(&answer);
}

static uint64_t sleep_number(struct page_supply *supply, const struct thread *thread)
{
    struct reader answer = ask(supply, MESSAGE_WANT_SLEEP_NUMBER, thread, 0);
    return reader_varint(&answer);
}

static struct whereabouts sample(struct page_supply *supply, const struct thread *thread)
{
    struct reader answer = ask(supply, MESSAGE_WANT_SAMPLE, thread, 0);
    const uint64_t pc = reader_varint(&answer);
    return (struct whereabouts){pc, reader_varint(&answer)};
}

/* Only the parent reads a target's memory, so it is the one to rebuild a file from there. */
static struct opened_file open_file(struct opener *opener, const struct open_request *request)
{
    struct page_client *client = CONTAINER_OF(opener, struct page_client, opener);
    int socket = client->opener_socket;
    struct span question = {(const uint8_t *)request,
                            offsetof(struct open_request, path) + strlen(request->path)};
    if (request->kind == OPEN_FROM_MEMORY) {
        message_finish(begin_message(client, MESSAGE_WANT_IMAGE, request->file, 0, 0));
        socket = client->socket;
        question = buffer_span(&client->message);
    }
    struct opened_file opened;
    if (!write_all(socket, question) || !opened_file_receive(socket, &opened))
        _Exit(1); /* The parent starts a new pair. */
    return opened;
}

void page_client_init(struct page_client *client, int socket, int opener_socket)
{
    *client = (struct page_client){
        .supply = {extend_stack, read_bytes, is_still, sleep_number, sample, read_ranges},
        .opener = {open_file},
        .socket = socket,
        .opener_socket = opener_socket};
}
