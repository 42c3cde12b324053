#include "elf/header.h"

#include <elf.h>

bool elf_has_magic(struct span bytes)
{
    return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

/* A member of an Elf32_ or Elf64_ structure at the start of `bytes`. */
#define MEMBER(bytes, type, member)                                                                \
    span_integer(bytes, offsetof(type, member), sizeof(((type *)0)->member))
#define FIELD(bytes, wide, kind, member)                                                           \
    ((wide) ? MEMBER(bytes, Elf64_##kind, member) : MEMBER(bytes, Elf32_##kind, member))

bool elf_header_parse(struct span bytes, struct elf_header *header)
{
    if (bytes.size < sizeof(Elf64_Ehdr) || !elf_has_magic(bytes) ||
        bytes.data[EI_DATA] != ELFDATA2LSB)
        return false;
    const bool wide = bytes.data[EI_CLASS] == ELFCLASS64;
    *header = (struct elf_header){
        .word_size = wide ? 8 : 4,
        .type = (uint16_t)MEMBER(bytes, Elf32_Ehdr, e_type),
        .entry = FIELD(bytes, wide, Ehdr, e_entry),
        .segments_offset = FIELD(bytes, wide, Ehdr, e_phoff),
        .sections_offset = FIELD(bytes, wide, Ehdr, e_shoff),
        .segment_count = (uint32_t)FIELD(bytes, wide, Ehdr, e_phnum),
    };
    header->arch = arch_by_elf((uint16_t)MEMBER(bytes, Elf32_Ehdr, e_machine), header->word_size);
    if (header->segment_count == PN_XNUM) {
        const struct span first_section = span_from(bytes, header->sections_offset);
        const uint64_t count = FIELD(first_section, wide, Shdr, sh_info);
        header->segment_count = count ? (uint32_t)count : PN_XNUM;
    }
    return true;
}

uint64_t elf_segments_size(const struct elf_header *header)
{
    return (uint64_t)header->segment_count *
           (header->word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
}

bool elf_segment_parse(struct span bytes, const struct elf_header *header, size_t index,
                       struct elf_segment *segment)
{
    const bool wide = header->word_size == 8;
    const uint64_t size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    const struct span entry =
        span_part(span_from(bytes, header->segments_offset), index * size, size);
    *segment = (struct elf_segment){
        .type = (uint32_t)MEMBER(entry, Elf32_Phdr, p_type),
        .flags = (uint32_t)FIELD(entry, wide, Phdr, p_flags),
        .offset = FIELD(entry, wide, Phdr, p_offset),
        .address = FIELD(entry, wide, Phdr, p_vaddr),
        .file_size = FIELD(entry, wide, Phdr, p_filesz),
        .memory_size = FIELD(entry, wide, Phdr, p_memsz),
        .alignment = FIELD(entry, wide, Phdr, p_align),
    };
    return entry.data && index < header->segment_count;
}

bool elf_note_next(struct span *notes, uint64_t alignment, struct elf_note *note)
{
    alignment = alignment == 8 ? 8 : 4;
    const uint64_t owner_size = MEMBER(*notes, Elf32_Nhdr, n_namesz);
    const uint64_t data_size = MEMBER(*notes, Elf32_Nhdr, n_descsz);
    const uint64_t data_offset = align_up(sizeof(Elf32_Nhdr) + owner_size, alignment);
    const char *owner = span_text(span_part(*notes, sizeof(Elf32_Nhdr), owner_size), 0);
    *note = (struct elf_note){
        .type = (uint32_t)MEMBER(*notes, Elf32_Nhdr, n_type),
        .owner = owner ? owner : "",
        .data = span_part(*notes, data_offset, data_size),
    };
    *notes = span_from(*notes, align_up(data_offset + data_size, alignment));
    return note->data.data != NULL;
}

bool elf_notes_build_id(struct span notes, uint64_t alignment, struct build_id *id)
{
    for (struct elf_note note; elf_note_next(&notes, alignment, &note);)
        if (note.type == NT_GNU_BUILD_ID && strcmp(note.owner, "GNU") == 0)
            return build_id_set(id, note.data);
    return false;
}
