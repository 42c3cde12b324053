#include "object/elf_file.h"

bool elf_file_init(struct elf_file *file, struct span bytes)
{
    *file = (struct elf_file){.bytes = bytes};
    elf_version(EV_CURRENT);
    if (!elf_header_parse(bytes, &file->header)) {
        *file = (struct elf_file){0};
        return false;
    }
    /* A libelf failure is not fatal, since the segments are usable without section headers. */
    file->elf = elf_memory((char *)bytes.data, bytes.size);
    if (file->elf)
        elf_getshdrstrndx(file->elf, &file->section_names);
    for (struct elf_section section = {0};
         !file->build_id.size && elf_file_next_section(file, &section);)
        if (section.header.sh_type == SHT_NOTE)
            elf_notes_build_id(section.bytes, section.header.sh_addralign, &file->build_id);
    struct elf_segment segment;
    for (size_t i = 0; !file->build_id.size && elf_segment_parse(bytes, &file->header, i, &segment);
         i++)
        if (segment.type == PT_NOTE)
            elf_notes_build_id(span_part(bytes, segment.offset, segment.file_size),
                               segment.alignment, &file->build_id);
    return true;
}

void elf_file_deinit(struct elf_file *file)
{
    elf_end(file->elf);
    *file = (struct elf_file){0};
}

static bool describe(const struct elf_file *file, Elf_Scn *handle, struct elf_section *section)
{
    section->handle = handle;
    if (!handle || !gelf_getshdr(handle, &section->header))
        return false;
    const char *name = elf_strptr(file->elf, file->section_names, section->header.sh_name);
    section->name = name ? name : "";
    section->bytes =
        section->header.sh_type == SHT_NOBITS
            ? (struct span){0}
            : span_part(file->bytes, section->header.sh_offset, section->header.sh_size);
    return true;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
    return file->elf && describe(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *section)
{
    return file->elf && describe(file, elf_getscn(file->elf, index), section);
}

bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_file_next_section(file, section);)
        if (section->header.sh_type != SHT_NOBITS && section->header.sh_size &&
            strcmp(section->name, name) == 0)
            return true;
    return false;
}

struct span elf_file_section(const struct elf_file *file, const char *name)
{
    struct elf_section section;
    return elf_file_find_section(file, name, &section) ? section.bytes : (struct span){0};
}

bool elf_file_has_dwarf(const struct elf_file *file, const char *name)
{
    AUTO_FREE char *plain = text_format(".debug_%s", name);
    AUTO_FREE char *compressed = text_format(".zdebug_%s", name);
    struct elf_section section;
    return elf_file_find_section(file, plain, &section) ||
           elf_file_find_section(file, compressed, &section);
}

bool elf_file_find_segment(const struct elf_file *file, uint32_t type, struct elf_segment *segment)
{
    for (size_t i = 0; elf_segment_parse(file->bytes, &file->header, i, segment); i++)
        if (segment->type == type)
            return true;
    return false;
}

const char *elf_file_supplement(const struct elf_file *file, struct span *id)
{
    enum { NAME_AT = 3 };
    const struct span link = elf_file_section(file, ".debug_sup");
    const char *name = span_text(link, NAME_AT);
    struct reader rest = {.rest = span_from(link, name ? NAME_AT + strlen(name) + 1 : link.size)};
    *id = reader_bytes(&rest, reader_varint(&rest));
    return rest.failed ? NULL : name;
}

bool elf_file_has_code(const struct elf_file *file)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if ((section.header.sh_flags & SHF_EXECINSTR) && section.header.sh_type == SHT_NOBITS)
            return false;
    return true;
}
