/* Where files are looked for, and how much is read from them. */
#ifndef USTACK_OBJECT_SETTINGS_H
#define USTACK_OBJECT_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct core;

/* A core is a place to find binaries: they may lie beside it, or in its memory. */
struct core_place {
    char *folder;
    const struct core *core;
    size_t (*read)(const struct core *core, uint64_t address, uint8_t *out, size_t size);
};

struct lookup_settings {
    const char *sysroot;
    const char **debug_dirs;
    size_t debug_dir_count;
    struct core_place *cores;
    size_t core_count;
    bool debuginfod;
    bool no_lines;
    bool arguments;
};

#endif
