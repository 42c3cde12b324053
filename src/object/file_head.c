#include "object/file_head.h"

#include <elf.h>
#include <unistd.h>

#include "elf/header.h"

enum { HEAD_SIZE = 4096 };

static struct span read_part(int fd, uint64_t offset, uint64_t size, uint8_t bytes[HEAD_SIZE])
{
    const ssize_t got = pread(fd, bytes, min_size(size, HEAD_SIZE), (off_t)offset);
    return (struct span){bytes, got < 0 ? 0 : (size_t)got};
}

bool file_head_read(int fd, struct file_head *head)
{
    uint8_t page[HEAD_SIZE], notes[HEAD_SIZE];
    const struct span start = read_part(fd, 0, HEAD_SIZE, page);
    struct elf_header header;
    *head = (struct file_head){0};
    if (!elf_header_parse(start, &header))
        return false;
    struct elf_segment segment;
    for (size_t i = 0; elf_segment_parse(start, &header, i, &segment); i++) {
        head->has_code |= segment.type == PT_LOAD && (segment.flags & PF_X) &&
                          segment.file_size > segment.memory_size / 2;
        if (segment.type == PT_NOTE && !head->id.size)
            elf_notes_build_id(read_part(fd, segment.offset, segment.file_size, notes),
                               segment.alignment, &head->id);
    }
    return true;
}
