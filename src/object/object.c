#include "object/object.h"

#include <errno.h>
#include <unistd.h>

#include "base/io.h"
#include "object/locate.h"

enum { OPEN_MS = 1500, FETCH_MS = 30000, WORK_MS = 3000, BYTES_PER_MS = 4096, MAX_LOADS = 256 };

void objects_define(struct objects *objects, uint32_t index, struct file *file)
{
    while (objects->count <= index)
        (void)PUSH(objects->by_index, objects->count);
    struct object *object = objects->by_index[index];
    if (object) {
        object->file.skip_debug_data = file->skip_debug_data;
        object->file.access = file->access;
        object->file.has_runtime |= file->has_runtime;
        memcpy(object->file.origins, file->origins, sizeof file->origins);
        file_deinit(file);
        return;
    }
    object = objects->by_index[index] = ALLOCATE(struct object, 1);
    *object = (struct object){.objects = objects, .index = index, .file = *file};
    *file = (struct file){0};
}

void object_work_on(struct object *object, enum work_stage stage, uint64_t input_size)
{
    struct progress *progress = object->objects->progress;
    atomic_store_explicit(&progress->file, object->index, memory_order_relaxed);
    atomic_store_explicit(&progress->stage, stage, memory_order_relaxed);
    atomic_store_explicit(&progress->allowance_ms,
                          WORK_MS + (unsigned)min_u64(input_size / BYTES_PER_MS, 1 << 20),
                          memory_order_relaxed);
    progress->beat++;
}

void object_note(struct object *object, const char *format, ...)
{
    if (object->file.note)
        return;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    object->file.note = buffer_take_text(&text);
    object->has_update = true;
}

struct span objects_map(struct objects *objects, const struct open_request *request,
                        struct opened_file *result)
{
    struct progress *progress = objects->progress;
    const unsigned allowance = progress->allowance_ms;
    progress->fetching = request->kind >= OPEN_FETCH_BINARY;
    progress->allowance_ms = progress->fetching ? FETCH_MS : OPEN_MS;
    progress->opening = true;
    progress->beat++;
    const struct opened_file opened = objects->opener->open(objects->opener, request);
    const struct span bytes =
        opened.fd < 0 ? (struct span){0} : map_file_of_size(opened.fd, opened.size);
    close_at_scope_end(&opened.fd);
    progress->opening = progress->fetching = false;
    progress->allowance_ms = allowance;
    progress->beat++;
    *result = opened;
    if (opened.fd < 0)
        errno = opened.error;
    return bytes;
}

static void read_segments(struct object *object)
{
    const struct elf_file *binary = &object->binary;
    struct elf_segment segment;
    for (size_t i = 0; object->load_count < MAX_LOADS &&
                       elf_segment_parse(binary->bytes, &binary->header, i, &segment);
         i++)
        if (segment.type == PT_LOAD)
            *PUSH(object->loads, object->load_count) = segment;
    if (object->load_count &&
        object->file.link_address != object->loads[0].address - object->loads[0].offset) {
        object->file.link_address = object->loads[0].address - object->loads[0].offset;
        object->has_update = true;
    }
    if (binary->bytes.size && binary->header.sections_offset >= binary->bytes.size &&
        !object->file.image.size)
        object_note(object, "it is damaged: its section headers lie past its end");
}

struct object *objects_get(struct objects *objects, uint32_t index)
{
    struct object *object = index < objects->count ? objects->by_index[index] : NULL;
    if (object && !object->opened) {
        object->opened = true;
        object_work_on(object, STAGE_BINARY, 0);
        locate_binary(object);
        read_segments(object);
    }
    return object;
}

static const struct elf_segment *load_at(const struct object *object, uint64_t address)
{
    for (size_t i = 0; i < object->load_count; i++)
        if (address - object->loads[i].address < object->loads[i].file_size)
            return &object->loads[i];
    return NULL;
}

/* If the file was cut short, this returns the part of the segment that is there. */
static struct span load_bytes(const struct object *object, const struct elf_segment *load)
{
    struct span bytes = span_from(object->binary.bytes, load->offset);
    bytes.size = min_size(load->file_size, bytes.size);
    return bytes;
}

struct span object_bytes(const struct object *object, uint64_t address)
{
    const struct elf_segment *load = load_at(object, address);
    return load ? span_from(load_bytes(object, load), address - load->address) : (struct span){0};
}

struct span object_constants(const struct object *object, uint64_t address)
{
    const struct elf_segment *load = load_at(object, address);
    return load && !(load->flags & PF_W) ? object_bytes(object, address) : (struct span){0};
}

struct range object_all_code(const struct object *object)
{
    struct range all = {0};
    for (size_t i = 0; i < object->load_count; i++) {
        const struct elf_segment *load = &object->loads[i];
        if (load->flags & PF_X)
            all = (struct range){all.end ? all.start : load->address,
                                 load->address + load->memory_size};
    }
    return all;
}

struct span object_code(const struct object *object, uint64_t address, uint64_t *start)
{
    const struct elf_segment *load = load_at(object, address);
    *start = load ? load->address : 0;
    return load && (load->flags & PF_X) ? load_bytes(object, load) : (struct span){0};
}
