#include "worker/protocol/messages.h"

#include "base/io.h"
#include "formats/encoding.h"

void message_begin(struct buffer *message)
{
    message->size = 0;
    buffer_add_zeros(message, LENGTH_SIZE);
}

void message_finish(struct buffer *message)
{
    store_integer(message->data, message->size - LENGTH_SIZE, LENGTH_SIZE);
}

bool message_read(int socket, struct buffer *body)
{
    uint8_t length[LENGTH_SIZE];
    if (!read_exactly(socket, length, sizeof length))
        return false;
    const size_t size = (size_t)load_integer(length, sizeof length);
    body->size = 0;
    uint8_t *room = buffer_reserve(body, size);
    body->size = size;
    return read_exactly(socket, room, size);
}

void encode_file_definition(struct buffer *out, const struct file *file)
{
    encode_file(out, file);
    buffer_add_varint(out, file->inode);
    buffer_add_varint(out, file->access);
    buffer_add_varint(out, file->skip_debug_data);
    buffer_add_varint(out, file->has_runtime);
    BUFFER_ADD_OBJECT(out, file->origins);
}

bool decode_file_definition(struct reader *in, struct file *file)
{
    const bool decoded = decode_file(in, file);
    file->inode = reader_varint(in);
    file->access = (enum file_access)reader_varint(in);
    file->skip_debug_data = reader_varint(in);
    file->has_runtime = reader_varint(in);
    const struct span origins = reader_bytes(in, sizeof file->origins);
    if (origins.data)
        memcpy(file->origins, origins.data, origins.size);
    return decoded && !in->failed;
}

void encode_file_update(struct buffer *out, const struct file *file)
{
    buffer_add_varint(out, file->has_runtime);
    buffer_add_varint(out, file->is_inflating);
    buffer_add_varint(out, file->missing);
    buffer_add_varint(out, file->link_address);
    encode_text(out, file->note);
}

void decode_file_update(struct reader *in, struct file *file)
{
    file->has_runtime |= reader_varint(in) != 0;
    file->is_inflating |= reader_varint(in) != 0;
    const bool missing = reader_varint(in);
    const uint64_t link_address = reader_varint(in);
    AUTO_FREE char *note = decode_text(in);
    if (in->failed)
        return;
    file->missing = missing && !file_is_only_in_memory(file);
    if (!file->link_address && !file_headers_were_read(file))
        file->link_address = link_address;
    if (!file->note)
        file->note = text_copy(note);
}

void encode_heap_offer(struct buffer *out, const struct thread *thread)
{
    buffer_add_varint(out, thread->heap_offer);
    encode_memory(out, &thread->capture.heap_copy, LIMIT_SEGMENTS);
}

void decode_heap_offer(struct reader *in, struct thread *thread)
{
    thread->heap_offer = (enum heap_offer)reader_varint(in);
    decode_memory(in, &thread->capture.heap_copy, LIMIT_SEGMENTS);
}

/* Each plan starts with its thread's index plus 1, and a 0 ends them. */
void encode_heap_plans(struct buffer *out, const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct heap_plan *plan = process->threads[i].heap_plan;
        if (!plan)
            continue;
        const struct heap_trail *trail = &plan->trail;
        const uint64_t fields[] = {
            i + 1,       trail->start,        trail->first_link,      trail->link,
            trail->size, plan->signal.number, plan->signal.in_flight, plan->count};
        for (size_t f = 0; f < COUNT_OF(fields); f++)
            buffer_add_varint(out, fields[f]);
        for (size_t p = 0; p < plan->count; p++)
            buffer_add_varint(out, plan->pages[p]);
    }
    buffer_add_varint(out, 0);
}

bool decode_heap_plans(struct reader *in, struct process *process)
{
    for (uint64_t number; (number = reader_varint(in)) && !in->failed;) {
        struct thread *thread =
            number <= process->thread_count ? &process->threads[number - 1] : NULL;
        if (!thread || !thread->heap_offer || thread->heap_plan) {
            in->failed = true;
            break;
        }
        struct heap_plan *plan = thread->heap_plan = ALLOCATE(struct heap_plan, 1);
        plan->trail.start = reader_varint(in);
        plan->trail.first_link = (uint16_t)reader_varint(in);
        plan->trail.link = (uint16_t)reader_varint(in);
        plan->trail.size = (uint16_t)reader_varint(in);
        plan->signal.number = (uint8_t)reader_varint(in);
        plan->signal.in_flight = reader_varint(in);
        const uint64_t count = reader_varint(in);
        in->failed |= count > HEAP_PLAN_MOST_PAGES;
        for (uint64_t i = 0; i < count && !in->failed; i++)
            heap_plan_add(plan, reader_varint(in));
    }
    return process_has_heap_plan(process);
}

void encode_places(struct buffer *out, const struct symbol *symbol)
{
    buffer_add_varint(out, symbol->place_count);
    for (size_t i = 0; i < symbol->place_count; i++)
        encode_place(out, &symbol->places[i]);
}

void decode_places(struct reader *in, struct symbol *symbol)
{
    const uint64_t count = reader_varint(in);
    in->failed |= count > LIMIT_INLINE_DEPTH;
    if (count == 0 || in->failed)
        return;
    symbol_clear(symbol);
    while (symbol->place_count < count)
        decode_place(in, PUSH(symbol->places, symbol->place_count));
}
