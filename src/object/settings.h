/* Where files are looked for, and how much is read from them. */
#ifndef USTACK_OBJECT_SETTINGS_H
#define USTACK_OBJECT_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

struct lookup_settings {
    const char *sysroot;
    const char **debug_dirs;
    size_t debug_dir_count;
    bool debuginfod;
    bool no_lines;
    bool arguments;
};

#endif
