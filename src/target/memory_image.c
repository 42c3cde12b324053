#include "target/memory_image.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "base/pool.h"
#include "elf/header.h"

enum { CHUNK = 1 << 16, LARGEST_TABLES = 16 << 20, LARGEST_IMAGE = 512 << 20 };

struct loaded_module {
    struct memory_reader *reader;
    const struct module *module;
    bool is_live;
};

/* The headers are the target's to forge, so nothing outside the module is read, whatever they say.
 * The bytes last until the next read. */
static struct span read_module(struct loaded_module loaded, uint64_t address, uint64_t size)
{
    if (address < loaded.module->base || address >= loaded.module->end)
        return (struct span){0};
    const size_t wanted = min_size(min_u64(size, loaded.module->end - address), CHUNK);
    return (struct span){pool_scratch(),
                         loaded.reader->read(loaded.reader, address, pool_scratch(), wanted)};
}

static bool copy_segment(struct loaded_module loaded, uint64_t address,
                         const struct elf_segment *segment, int image)
{
    if (segment->offset > LARGEST_IMAGE || segment->file_size > LARGEST_IMAGE - segment->offset)
        return false;
    for (uint64_t done = 0; done < segment->file_size; done += CHUNK) {
        const size_t size = min_size(segment->file_size - done, CHUNK);
        const struct span bytes = read_module(loaded, address + done, size);
        /* Most cores hold only a file's first page. Zeros must not stand in for the rest. */
        const bool lacks_code = !loaded.is_live && bytes.size < size && !(segment->flags & PF_W);
        if (lacks_code || !write_all_at(image, bytes, segment->offset + done))
            return false;
    }
    return true;
}

/* Section headers are not loaded into memory, so the image's ELF header must not refer to any. */
static bool disown_sections(int image, bool wide)
{
    static const uint8_t zeros[8];
    return write_all_at(image, (struct span){zeros, wide ? 8 : 4},
                        wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff)) &&
           write_all_at(image, (struct span){zeros, 4},
                        wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));
}

static bool copy_segments(struct loaded_module loaded, const struct elf_header *header,
                          struct span table, int image)
{
    bool whole = true, has_bias = false;
    uint64_t bias = 0, total = 0;
    struct elf_segment segment;
    for (size_t i = 0; whole && elf_segment_parse(table, header, i, &segment); i++) {
        if (segment.type == PT_LOAD && !has_bias) {
            bias = loaded.module->base - (segment.address - segment.offset);
            has_bias = true;
        }
        const bool constant =
            segment.type == PT_LOAD && (!(segment.flags & PF_W) || (segment.flags & PF_X));
        /* patchelf moves the headers, the notes and the dynamic symbols to writable segments. */
        const bool may_hold_tables =
            segment.type == PT_LOAD && segment.file_size <= LARGEST_TABLES &&
            (segment.offset == 0 || segment.file_size == segment.memory_size);
        if (has_bias && (constant || may_hold_tables || segment.type == PT_DYNAMIC)) {
            total += segment.file_size;
            whole = total <= LARGEST_IMAGE &&
                    copy_segment(loaded, bias + segment.address, &segment, image);
        }
    }
    return whole && has_bias;
}

int memory_image_build(struct memory_reader *reader, const struct process *process,
                       const struct module *module, const struct file *file)
{
    const struct loaded_module loaded = {reader, module, process->space.source->tid != 0};
    struct elf_header header;
    if (!file_headers_were_read(file) ||
        !elf_header_parse(read_module(loaded, module->base, sizeof(Elf64_Ehdr)), &header) ||
        header.segments_offset > LARGEST_IMAGE)
        return -1;
    const uint64_t distance = file->origins[0].program_headers - file->origins[0].base;
    const struct span read =
        read_module(loaded, module->base + distance, elf_segments_size(&header));
    AUTO_BUFFER struct buffer table = {0};
    buffer_add(&table, read.data, read.size);
    AUTO_CLOSE const int image = memfd_create("ustack-image", MFD_CLOEXEC);
    if (image < 0 || !write_all_at(image, buffer_span(&table), header.segments_offset))
        return -1;
    header.segments_offset = 0;
    return copy_segments(loaded, &header, buffer_span(&table), image) &&
                   disown_sections(image, header.word_size == 8)
               ? dup(image)
               : -1;
}
