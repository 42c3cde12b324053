#include "core/program.h"

#include <elf.h>

#include "elf/header.h"

struct given_program {
    struct span bytes;
    struct elf_header header;
    struct build_id build_id;
    uint64_t link_address;
};

bool core_program_recognise(struct span bytes)
{
    struct elf_header header;
    return elf_header_parse(bytes, &header) && (header.type == ET_EXEC || header.type == ET_DYN);
}

static struct given_program examine(struct span bytes)
{
    struct given_program given = {.bytes = bytes};
    elf_header_parse(bytes, &given.header);
    struct elf_segment segment;
    for (size_t i = 0, loads = 0; elf_segment_parse(bytes, &given.header, i, &segment); i++) {
        if (segment.type == PT_LOAD && loads++ == 0)
            given.link_address = segment.address - segment.offset;
        if (segment.type == PT_NOTE && !given.build_id.size)
            elf_notes_build_id(span_part(bytes, segment.offset, min_u64(segment.file_size, 4096)),
                               segment.alignment, &given.build_id);
    }
    return given;
}

/* A program that was started through the dynamic loader does not hold the entry point. */
static struct file *file_with_build_id(const struct snapshot *snapshot,
                                       const struct process *process, const struct build_id *id)
{
    for (size_t i = 0; id->size && i < process->module_count; i++) {
        struct file *file = snapshot->files[process->modules[i].file];
        if (build_id_equal(&file->build_id, id))
            return file;
    }
    return NULL;
}

static char *build_id_text(const struct build_id *id)
{
    struct buffer text = {0};
    buffer_add_text(&text, id->size ? "build-id " : "no build-id");
    build_id_format(id, &text);
    return buffer_take_text(&text);
}

/* Says how the two differ, or returns NULL if nothing in the core tells them apart. */
static char *find_difference(const struct given_program *given, const struct file *file,
                             const struct arch *arch, uint64_t entry_offset)
{
    if (file->build_id.size || (given->build_id.size && file->head_size)) {
        AUTO_FREE char *ours = build_id_text(&given->build_id);
        AUTO_FREE char *theirs = build_id_text(&file->build_id);
        return text_format("it has %s, and the core's program has %s", ours, theirs);
    }
    const struct span head = span_part(given->bytes, 0, file->head_size);
    if (file->head_size && (!head.data || checksum(head) != file->head_checksum))
        return text_copy("neither has a build-id, and their first pages differ");
    if (given->header.arch != arch)
        return text_format("the core is for %s, and it is not", arch->name);
    if (given->header.entry - given->link_address != entry_offset)
        return text_copy("the core holds no build-id, and their entry points differ");
    return NULL;
}

bool core_program_use(struct snapshot *snapshot, const struct process *process, uint64_t entry,
                      const char *path, struct span bytes, struct error *error)
{
    const struct given_program given = examine(bytes);
    struct file *file = file_with_build_id(snapshot, process, &given.build_id);
    if (!file) {
        const struct module *module = process_module_at(process, entry);
        if (!module)
            return error_set(error, "it does not say where %s would have been loaded", path);
        file = snapshot->files[module->file];
        AUTO_FREE char *difference =
            find_difference(&given, file, process->arch, entry - module->base);
        if (difference)
            return error_set(error, "%s is not its program (%s): %s", path, file->path, difference);
    }
    char *whole_path = realpath(path, NULL);
    text_replace(&file->path, whole_path ? whole_path : text_copy(path));
    file->deleted = false;
    return true;
}
