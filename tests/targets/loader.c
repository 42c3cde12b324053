/* usage: loader plain|memfd|twice|remap|head|copy LIBRARY
 * Loads relay_library.c and blocks below it. */
#include "chain.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/sendfile.h>

/* Moves the code around `address` to anonymous memory, as is done to get huge pages. */
static void remap_text(uintptr_t address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *rest;
    while (maps && fgets(line, sizeof line, maps)) {
        const uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        if (address < start || address >= end)
            continue;
        const size_t size = end - start;
        char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(copy != MAP_FAILED);
        memcpy(copy, (char *)start, size);
        CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
        CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
        break;
    }
    CHECK(maps && fclose(maps) == 0);
}

/* Puts an anonymous copy in place of the first page, as tools that patch code do. */
static void replace_head(char *base)
{
    static char saved[1 << 16];
    const size_t page = (size_t)getpagesize();
    memcpy(saved, base, page);
    CHECK(mmap(base, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == base);
    memcpy(base, saved, page);
}

/* Maps the page of code around `address` again, as V8 does, and returns the address there. */
static uintptr_t map_again(int file, uintptr_t base, uintptr_t address)
{
    const size_t page = (size_t)getpagesize();
    const char *copy = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file,
                            (off_t)((address - base) / page * page));
    CHECK(copy != MAP_FAILED);
    return (uintptr_t)copy + address % page;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    char path[4096];
    const int file = open(words[2], O_RDONLY);
    snprintf(path, sizeof path, "%s", words[2]);
    if (strcmp(words[1], "memfd") == 0) {
        const int memory = memfd_create("plugin", 0);
        CHECK(sendfile(memory, file, NULL, 1 << 24) > 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
    }
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    void (*relay)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "relay");
    if (strcmp(words[1], "twice") == 0)
        CHECK(mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0) !=
              MAP_FAILED);
    if (strcmp(words[1], "remap") == 0) {
        remap_text((uintptr_t)relay);
        remap_text((uintptr_t)outer);
    }
    Dl_info loaded;
    CHECK(dladdr(dlsym(library, "relay"), &loaded));
    if (strcmp(words[1], "head") == 0)
        replace_head(loaded.dli_fbase);
    if (strcmp(words[1], "copy") == 0)
        relay = (void (*)(void (*)(void)))map_again(file, (uintptr_t)loaded.dli_fbase,
                                                    (uintptr_t)relay);
    close(file);
    CALL(relay(outer));
}
