#include "object/memory_image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/io.h"
#include "elf/header.h"

enum { CHUNK = 1 << 16, LARGEST_IMAGE = 512 << 20 };

struct target_memory {
    int32_t tid;
    int mem;
};

static struct span read_target(struct target_memory target, uint64_t address, uint8_t *out,
                               size_t size)
{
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
    for (uint64_t done = 0; done < segment->file_size; done += CHUNK, progress->beat++)
        if (!write_all_at(image,
                          read_target(target, address + done, chunk,
                                      min_size(segment->file_size - done, CHUNK)),
                          segment->offset + done))
            return false;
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

int memory_image_build(const struct file_origin *origin, struct progress *progress)
{
    AUTO_FREE char *mem_path = text_format("/proc/%d/mem", origin->tid);
    AUTO_CLOSE const int mem = openat(AT_FDCWD, mem_path, O_RDONLY | O_CLOEXEC);
    const struct target_memory target = {origin->tid, mem};
    uint8_t page[4096];
    const struct span head = read_target(target, origin->base, page, sizeof page);
    struct elf_header header;
    if (!elf_header_parse(head, &header))
        return -1;
    AUTO_CLOSE const int image = memfd_create("ustack-image", MFD_CLOEXEC);
    bool whole = image >= 0, has_bias = false;
    uint64_t bias = 0, total = 0;
    struct elf_segment segment;
    for (size_t i = 0; whole && elf_segment_parse(head, &header, i, &segment); i++) {
        if (segment.type == PT_LOAD && !has_bias) {
            bias = origin->base - (segment.address - segment.offset);
            has_bias = true;
        }
        const bool constant =
            segment.type == PT_LOAD && (!(segment.flags & PF_W) || (segment.flags & PF_X));
        if (has_bias && (constant || segment.type == PT_DYNAMIC)) {
            total += segment.file_size;
            whole = total <= LARGEST_IMAGE &&
                    copy_segment(target, bias + segment.address, &segment, image, progress);
        }
    }
    return whole && disown_sections(image, header.word_size == 8) ? dup(image) : -1;
}
