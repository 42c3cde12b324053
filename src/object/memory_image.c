#include "object/memory_image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/io.h"
#include "elf/header.h"

enum { CHUNK = 1 << 16, LARGEST_TABLES = 16 << 20, LARGEST_IMAGE = 512 << 20 };

struct target_memory {
    int32_t tid;
    int mem;
    const struct core_place *core; /* NULL for a live process */
};

static struct span read_target(struct target_memory target, uint64_t address, uint8_t *out,
                               size_t size)
{
    if (target.core)
        return (struct span){out, target.core->read(target.core->core, address, out, size)};
    const struct iovec here = {out, size}, there = {(uint8_t *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(target.tid, &here, 1, &there, 1, 0);
    if (got < 0)
        got = pread(target.mem, out, size, (off_t)address);
    return (struct span){out, got < 0 ? 0 : (size_t)got};
}

static bool copy_segment(struct target_memory target, uint64_t address,
                         const struct elf_segment *segment, int image, struct progress *progress)
{
    if (segment->offset > LARGEST_IMAGE || segment->file_size > LARGEST_IMAGE - segment->offset)
        return false;
    uint8_t chunk[CHUNK];
    for (uint64_t done = 0; done < segment->file_size; done += CHUNK, progress->beat++) {
        const size_t size = min_size(segment->file_size - done, CHUNK);
        const struct span bytes = read_target(target, address + done, chunk, size);
        /* Most cores hold only a file's first page. Zeros must not stand in for the rest. */
        const bool lacks_code = target.core && bytes.size < size && !(segment->flags & PF_W);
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

static bool copy_segments(struct target_memory target, uint64_t base,
                          const struct elf_header *header, struct span table, int image,
                          struct progress *progress)
{
    bool whole = true, has_bias = false;
    uint64_t bias = 0, total = 0;
    struct elf_segment segment;
    for (size_t i = 0; whole && elf_segment_parse(table, header, i, &segment); i++) {
        if (segment.type == PT_LOAD && !has_bias) {
            bias = base - (segment.address - segment.offset);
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
                    copy_segment(target, bias + segment.address, &segment, image, progress);
        }
    }
    return whole && has_bias;
}

int memory_image_build(const struct file_origin *origin, const struct lookup_settings *settings,
                       struct progress *progress)
{
    if (origin->core > settings->core_count)
        return -1;
    AUTO_FREE char *mem_path = text_format("/proc/%d/mem", origin->tid);
    AUTO_CLOSE const int mem = origin->core ? -1 : openat(AT_FDCWD, mem_path, O_RDONLY | O_CLOEXEC);
    const struct target_memory target = {origin->tid, mem,
                                         origin->core ? &settings->cores[origin->core - 1] : NULL};
    uint8_t bytes[CHUNK];
    struct elf_header header;
    if (!elf_header_parse(read_target(target, origin->base, bytes, sizeof(Elf64_Ehdr)), &header) ||
        header.segments_offset > LARGEST_IMAGE || origin->program_headers == origin->base)
        return -1;
    const struct span table = read_target(target, origin->program_headers, bytes,
                                          min_size(elf_segments_size(&header), CHUNK));
    AUTO_CLOSE const int image = memfd_create("ustack-image", MFD_CLOEXEC);
    if (image < 0 || !write_all_at(image, table, header.segments_offset))
        return -1;
    header.segments_offset = 0;
    return copy_segments(target, origin->base, &header, table, image, progress) &&
                   disown_sections(image, header.word_size == 8)
               ? dup(image)
               : -1;
}
