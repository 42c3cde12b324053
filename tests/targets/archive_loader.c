/* usage: archive_loader ARCHIVE OFFSET... Loads copies of relay_library.c from inside an archive,
 * as Android does, and blocks below all of them. Each copy's entry point must be "relay". */
#include "chain.h"

#include <fcntl.h>
#include <link.h>

enum { PAGE = 4096, MOST = 16 };

typedef void relay_function(void (*)(void));
static relay_function *relays[MOST];
static int relay_count;

static void map_segment(char *base, int archive, off_t offset, const ElfW(Phdr) * segment)
{
    const size_t slack = segment->p_vaddr % PAGE;
    const int rights = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                       (segment->p_flags & PF_X ? PROT_EXEC : 0);
    CHECK(mmap(base + segment->p_vaddr - slack, segment->p_filesz + slack, rights,
               MAP_PRIVATE | MAP_FIXED, archive,
               offset + (off_t)(segment->p_offset - slack)) != MAP_FAILED);
}

static relay_function *load(int archive, off_t offset)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST];
    CHECK(pread(archive, &header, sizeof header, offset) > 0 && header.e_phnum <= MOST);
    CHECK(pread(archive, segments, sizeof segments, offset + (off_t)header.e_phoff) > 0);
    size_t size = 0;
    for (int i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            size = segments[i].p_vaddr + segments[i].p_memsz;
    char *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(base != MAP_FAILED);
    for (int i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            map_segment(base, archive, offset, &segments[i]);
    return (relay_function *)(base + header.e_entry);
}

static FRAME void descend(void)
{
    if (relay_count)
        CALL(relays[--relay_count](descend));
    else
        CALL(outer());
}

int main(int count, char **words)
{
    CHECK(count >= 3 && count < MOST);
    const int archive = open(words[1], O_RDONLY);
    for (int i = 2; i < count; i++)
        relays[relay_count++] = load(archive, strtol(words[i], NULL, 0));
    CALL(descend());
}
