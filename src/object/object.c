#include "object/object.h"

#include "object/locate.h"

enum { MAX_LOADS = 256 };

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
