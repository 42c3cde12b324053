#include "core/write/head.h"

#include <elf.h>

#include "core/write/notes.h"
#include "core/write/output.h"
#include "elf/header.h"

struct header_sizes {
    size_t file, segment, section;
};

static void add_file_header(struct buffer *out, const struct arch *arch, struct header_sizes sizes,
                            uint64_t table_at, size_t segments)
{
    const size_t word = arch->word_size;
    const bool many = segments >= PN_XNUM;
    const uint8_t identity[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, word == 8 ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    buffer_add(out, identity, sizeof identity);
    buffer_add_integer(out, ET_CORE, 2);
    buffer_add_integer(out, arch->elf_machine, 2);
    buffer_add_integer(out, EV_CURRENT, 4);
    buffer_add_zeros(out, word); /* the entry point */
    buffer_add_integer(out, table_at, word);
    buffer_add_integer(out, many ? table_at + segments * sizes.segment : 0, word);
    buffer_add_zeros(out, 4); /* flags */
    buffer_add_integer(out, sizes.file, 2);
    buffer_add_integer(out, sizes.segment, 2);
    buffer_add_integer(out, many ? PN_XNUM : segments, 2);
    buffer_add_integer(out, many ? sizes.section : 0, 2);
    buffer_add_integer(out, many, 2);
    buffer_add_integer(out, SHN_UNDEF, 2);
}

static void add_segment(struct buffer *out, size_t word, struct elf_segment segment)
{
    buffer_add_integer(out, segment.type, 4);
    if (word == 8)
        buffer_add_integer(out, segment.flags, 4);
    buffer_add_integer(out, segment.offset, word);
    buffer_add_integer(out, segment.address, word);
    buffer_add_zeros(out, word); /* the physical address */
    buffer_add_integer(out, segment.file_size, word);
    buffer_add_integer(out, segment.memory_size, word);
    if (word == 4)
        buffer_add_integer(out, segment.flags, 4);
    buffer_add_integer(out, segment.alignment, word);
}

/* An empty section, whose sh_info holds a number of segments that e_phnum cannot. */
static void add_count_section(struct buffer *out, size_t word, size_t segments)
{
    buffer_add_zeros(out, 8 + 3 * word);
    buffer_add_integer(out, 1, word);
    buffer_add_zeros(out, 4);
    buffer_add_integer(out, segments, 4);
    buffer_add_zeros(out, 2 * word);
}

static struct elf_segment segment_of(const struct core_job *job, const struct core_piece *piece)
{
    const struct map_entry *entry = piece->entry;
    return (struct elf_segment){
        .type = PT_LOAD,
        .flags = (entry->readable ? PF_R : 0U) | (entry->writable ? PF_W : 0U) |
                 (entry->executable ? PF_X : 0U),
        .offset = job->data_offset + piece->offset,
        .address = piece->start,
        .file_size = piece->saved_end - piece->start,
        .memory_size = piece->end - piece->start,
        .alignment = job->page,
    };
}

static struct header_sizes sizes_for(const struct arch *arch)
{
    return arch->word_size == 8
               ? (struct header_sizes){sizeof(Elf64_Ehdr), sizeof(Elf64_Phdr), sizeof(Elf64_Shdr)}
               : (struct header_sizes){sizeof(Elf32_Ehdr), sizeof(Elf32_Phdr), sizeof(Elf32_Shdr)};
}

static struct elf_segment note_segment(const struct core_job *job, size_t process_notes_size)
{
    const struct header_sizes sizes = sizes_for(job->process->arch);
    const size_t segments = job->piece_count + 1;
    return (struct elf_segment){
        .type = PT_NOTE,
        .offset = job->head_offset + sizes.file + segments * sizes.segment +
                  (segments >= PN_XNUM ? sizes.section : 0),
        .file_size = process_notes_size + notes_size_of_threads(job),
        .alignment = 4,
    };
}

bool head_lay_out(struct core_job *job)
{
    AUTO_BUFFER struct buffer notes = {0};
    notes_add_process(job, &notes);
    const struct elf_segment segment = note_segment(job, notes.size);
    const uint64_t size = segment.offset + segment.file_size;
    /* A precopy has fixed where the memory goes. A head that has outgrown its room follows it. */
    if (!job->precopy) {
        job->data_offset = align_up(size, job->page);
    } else if (size > job->data_offset) {
        job->head_offset = job->data_offset + job->data_size;
        job->data_size += size;
    }
    return job->process->arch->word_size == 8 || job->data_offset + job->data_size <= UINT32_MAX ||
           job_fail(job, "a 32-bit core cannot be larger than 4 GiB");
}

static void add_headers_and_process(const struct core_job *job, struct buffer *out)
{
    const struct arch *arch = job->process->arch;
    const struct header_sizes sizes = sizes_for(arch);
    const size_t word = arch->word_size, segments = job->piece_count + 1;
    AUTO_BUFFER struct buffer notes = {0};
    notes_add_process(job, &notes);
    add_file_header(out, arch, sizes, job->head_offset + sizes.file, segments);
    add_segment(out, word, note_segment(job, notes.size));
    for (size_t i = 0; i < job->piece_count; i++)
        add_segment(out, word, segment_of(job, &job->pieces[i]));
    if (segments >= PN_XNUM)
        add_count_section(out, word, segments);
    buffer_add(out, notes.data, notes.size);
}

bool head_write(struct core_job *job)
{
    AUTO_BUFFER struct buffer head = {0};
    add_headers_and_process(job, &head);
    uint64_t offset = job->head_offset;
    if (offset && !output_write(job, 0, (struct span){head.data, sizeof(Elf64_Ehdr)}))
        return false;
    for (size_t next = 0; head.size || next < job->thread_count; head.size = 0) {
        while (next < job->thread_count && head.size < CORE_CHUNK)
            notes_add_thread(job, next++, &head);
        if (!output_write(job, offset, buffer_span(&head)))
            return false;
        offset += head.size;
    }
    return true;
}
