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
