#include "object/elf_builder.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"

enum { LONGEST_NAME = 32 };

static void add_section_header(struct buffer *out, size_t word, size_t name, uint32_t type,
                               uint64_t offset, uint64_t size)
{
    buffer_add_integer(out, name, 4);
    buffer_add_integer(out, type, 4);
    buffer_add_zeros(out, 2 * word);
    buffer_add_integer(out, offset, word);
    buffer_add_integer(out, size, word);
    buffer_add_zeros(out, 8 + 2 * word);
}

void elf_write_headers(const struct elf_file *model, const struct new_section *sections,
                       size_t count, uint8_t out[ROOM_FOR_HEADERS])
{
    const size_t word = model->header.word_size,
                 header_size = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    const size_t section_size = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    AUTO_BUFFER struct buffer headers = {0};
    AUTO_BUFFER struct buffer names = {0};
    buffer_add(&headers, model->bytes.data, offsetof(Elf32_Ehdr, e_entry));
    buffer_add_zeros(&headers, 2 * word);
    buffer_add_integer(&headers, header_size, word);
    buffer_add_zeros(&headers, 4);
    const size_t sizes_and_counts[] = {header_size, 0, 0, section_size, count + 2, count + 1};
    for (size_t i = 0; i < COUNT_OF(sizes_and_counts); i++)
        buffer_add_integer(&headers, sizes_and_counts[i], 2);
    buffer_add_zeros(&names, 1);
    buffer_add_zeros(&headers, section_size);
    for (size_t i = 0; i < count; i++) {
        add_section_header(&headers, word, names.size, SHT_PROGBITS, sections[i].offset,
                           sections[i].size);
        buffer_add_chars(&names, sections[i].name, strnlen(sections[i].name, LONGEST_NAME));
        buffer_add_zeros(&names, 1);
    }
    add_section_header(&headers, word, 0, SHT_STRTAB, headers.size + section_size, names.size);
    buffer_add(&headers, names.data, names.size);
    memcpy(out, headers.data, min_size(headers.size, ROOM_FOR_HEADERS));
}

void elf_builder_end_section(struct elf_builder *builder, const char *name)
{
    const struct new_section *last = builder->count ? &builder->sections[builder->count - 1] : NULL;
    const uint64_t start = last ? last->offset + last->size : ROOM_FOR_HEADERS,
                   end = ROOM_FOR_HEADERS + (uint64_t)builder->bytes.size;
    if (end > start)
        *PUSH(builder->sections, builder->count) = (struct new_section){name, start, end - start};
}

int elf_builder_open(struct elf_builder *builder, const struct elf_file *model)
{
    uint8_t headers[ROOM_FOR_HEADERS] = {0};
    elf_write_headers(model, builder->sections, builder->count, headers);
    AUTO_CLOSE const int fd = memfd_create("ustack-sections", MFD_CLOEXEC);
    const bool written = fd >= 0 && write_all_at(fd, (struct span){headers, sizeof headers}, 0) &&
                         write_all_at(fd, buffer_span(&builder->bytes), sizeof headers);
    buffer_deinit(&builder->bytes);
    free(builder->sections);
    return written ? dup(fd) : -1;
}
