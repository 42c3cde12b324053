/* Encodes and decodes texts, files and processes. Threads are in encoding_thread.c. */
#include "formats/encoding.h"

#include "formats/encoding_fields.h"

void encode_text(struct buffer *out, const char *text)
{
    const size_t length = text ? strnlen(text, LIMIT_TEXT) : 0;
    buffer_add_varint(out, text ? length + 1 : 0);
    buffer_add_chars(out, text, length);
}

char *decode_text(struct reader *in)
{
    const uint64_t length_plus_one = decode_at_most(in, LIMIT_TEXT + 1);
    if (!length_plus_one)
        return NULL;
    const struct span bytes = reader_bytes(in, length_plus_one - 1);
    return in->failed ? NULL : text_copy_part((const char *)bytes.data, bytes.size);
}

void encode_name(struct buffer *out, const char *name)
{
    encode_bytes(out, (struct span){(const uint8_t *)name, strnlen(name, NAME_SIZE - 1)});
}

void decode_name(struct reader *in, char name[NAME_SIZE])
{
    const struct span bytes = decode_bytes(in, LIMIT_TEXT);
    name_set(name, (const char *)bytes.data, bytes.size);
}

void encode_channel(struct buffer *out, const struct channel *channel)
{
    buffer_add_varint(out, channel->kind);
    buffer_add_varint(out, channel->writes);
    buffer_add_varint(out, channel->device);
    buffer_add_varint(out, channel->inode);
    buffer_add_varint(out, channel->first);
    buffer_add_varint(out, channel->last);
}

void decode_channel(struct reader *in, struct channel *channel)
{
    channel->kind = (enum channel_kind)decode_choice(in, CHANNEL_KIND_COUNT, CHANNEL_NONE);
    channel->writes = reader_varint(in) & 1;
    channel->device = reader_varint(in);
    channel->inode = reader_varint(in);
    channel->first = reader_varint(in);
    channel->last = reader_varint(in);
}

static void encode_arch(struct buffer *out, const struct arch *arch)
{
    buffer_add_varint(out, arch ? arch->id : ARCH_UNKNOWN);
}

static const struct arch *decode_arch(struct reader *in)
{
    return arch_by_id((enum arch_id)decode_choice(in, ARCH_COUNT, ARCH_UNKNOWN));
}

static void decode_buffer(struct reader *in, struct buffer *buffer, size_t limit)
{
    const struct span bytes = decode_bytes(in, limit);
    buffer_add(buffer, bytes.data, bytes.size);
}

void encode_file(struct buffer *out, const struct file *file)
{
    encode_text(out, file->path);
    buffer_add_varint(out, file->deleted);
    encode_arch(out, file->arch);
    buffer_add_varint(out, file->link_address);
    encode_bytes(out, (struct span){file->build_id.bytes, file->build_id.size});
    buffer_add_varint(out, file->size);
    buffer_add_varint(out, file->checksum);
    buffer_add_varint(out, file->head_size);
    buffer_add_varint(out, file->head_checksum);
    encode_bytes(out, buffer_span(&file->image));
    buffer_add_varint(out, file->offset);
}

bool decode_file(struct reader *in, struct file *file)
{
    file->path = decode_text(in);
    decode_require(in, file->path != NULL);
    file->deleted = reader_varint(in) & 1;
    file->arch = decode_arch(in);
    file->link_address = reader_varint(in);
    build_id_set(&file->build_id, decode_bytes(in, LIMIT_BUILD_ID));
    file->size = reader_varint(in);
    file->checksum = decode_u32(in);
    file->head_size = decode_u32(in);
    file->head_checksum = decode_u32(in);
    decode_buffer(in, &file->image, LIMIT_IMAGE);
    /* A file from release 1.0 ends here. */
    if (in->rest.size)
        file->offset = reader_varint(in);
    return !in->failed;
}

/* An address in a sorted list is stored as its distance from the one before. */
static void encode_ascending(struct buffer *out, uint64_t address, uint64_t *previous)
{
    buffer_add_varint(out, address - *previous);
    *previous = address;
}

static uint64_t decode_ascending(struct reader *in, uint64_t *previous)
{
    *previous += decode_at_most(in, UINT64_MAX - *previous);
    return *previous;
}

static void encode_mappings(struct buffer *out, const struct process *process)
{
    uint64_t previous = 0;
    buffer_add_varint(out, process->module_count);
    for (size_t i = 0; i < process->module_count; i++) {
        encode_ascending(out, process->modules[i].base, &previous);
        encode_ascending(out, process->modules[i].end, &previous);
        buffer_add_varint(out, process->modules[i].file);
    }
    previous = 0;
    buffer_add_varint(out, process->code_count);
    for (size_t i = 0; i < process->code_count; i++) {
        /* Mappings that change while they are listed can overlap. */
        const struct range *range = &process->code[i].range;
        encode_ascending(out, max_u64(range->start, previous), &previous);
        encode_ascending(out, max_u64(range->end, previous), &previous);
        encode_text(out, process->code[i].path);
    }
    previous = 0;
    buffer_add_varint(out, process->jit_symbol_count);
    for (size_t i = 0; i < process->jit_symbol_count; i++) {
        encode_ascending(out, process->jit_symbols[i].address, &previous);
        encode_text(out, process->jit_symbols[i].place.function);
    }
}

static void decode_mappings(struct reader *in, struct process *process, size_t file_count)
{
    uint64_t previous = 0;
    DECODE_LIST(in, process->modules, process->module_count, LIMIT_MAPPINGS, 3);
    for (size_t i = 0; i < process->module_count; i++) {
        process->modules[i].base = decode_ascending(in, &previous);
        process->modules[i].end = decode_ascending(in, &previous);
        process->modules[i].file = decode_u32(in);
        decode_require(in, process->modules[i].file < file_count);
    }
    previous = 0;
    DECODE_LIST(in, process->code, process->code_count, LIMIT_MAPPINGS, 3);
    for (size_t i = 0; i < process->code_count; i++) {
        process->code[i].range.start = decode_ascending(in, &previous);
        process->code[i].range.end = decode_ascending(in, &previous);
        process->code[i].path = decode_text(in);
    }
    previous = 0;
    DECODE_LIST(in, process->jit_symbols, process->jit_symbol_count, LIMIT_RECORD, 2);
    for (size_t i = 0; i < process->jit_symbol_count; i++) {
        process->jit_symbols[i].address = decode_ascending(in, &previous);
        process->jit_symbols[i].place.function = decode_text(in);
    }
}

void encode_process(struct buffer *out, const struct process *process)
{
    encode_id(out, process->pid);
    encode_id(out, process->parent);
    encode_id(out, process->inner_pid);
    buffer_add_varint(out, process->uid);
    buffer_add_varint(out, process->start_time);
    buffer_add_varint(out, (uint64_t)process->time);
    encode_name(out, process->name);
    encode_bytes(out, buffer_span(&process->command_line));
    buffer_add_varint(out, process->status);
    encode_text(out, process->problem);
    encode_arch(out, process->arch);
    buffer_add_varint(out, ~process->pointer_mask);
    encode_mappings(out, process);
    buffer_add_varint(out, process->channel_count);
    for (size_t i = 0; i < process->channel_count; i++)
        encode_channel(out, &process->channels[i]);
    encode_memory(out, &process->space.saved, LIMIT_SAVED_PIECES);
    encode_process_runtime(out, process);
    buffer_add_varint(out, process->channels_cut);
    for (size_t i = 0; i < process->channel_count; i++)
        encode_id(out, process->channels[i].inherited_from);
}

bool decode_process(struct reader *in, struct process *process, size_t file_count)
{
    process->pid = decode_id(in);
    process->parent = decode_id(in);
    process->inner_pid = decode_id(in);
    process->uid = decode_u32(in);
    process->start_time = reader_varint(in);
    process->time = (int64_t)decode_at_most(in, INT64_MAX);
    decode_name(in, process->name);
    struct buffer *command_line = &process->command_line;
    decode_buffer(in, command_line, LIMIT_TEXT);
    decode_require(in, !command_line->size || !command_line->data[command_line->size - 1]);
    process->status = (enum process_status)decode_choice(in, PROCESS_STATUS_COUNT, PROCESS_PARTIAL);
    process->problem = decode_text(in);
    process->arch = decode_arch(in);
    process->pointer_mask = ~reader_varint(in);
    decode_mappings(in, process, file_count);
    DECODE_LIST(in, process->channels, process->channel_count, LIMIT_MAPPINGS, 6);
    for (size_t i = 0; i < process->channel_count; i++)
        decode_channel(in, &process->channels[i]);
    /* A record from release 1.0 ends here. */
    if (!in->rest.size)
        return !in->failed;
    decode_memory(in, &process->space.saved, LIMIT_SAVED_PIECES);
    decode_process_runtime(in, process);
    process->channels_cut = reader_varint(in) & 1;
    for (size_t i = 0; i < process->channel_count; i++)
        process->channels[i].inherited_from = decode_id(in);
    return !in->failed;
}
