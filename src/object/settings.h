/* Where files are looked for, and how much is read from them. The texts belong to the options. */
#ifndef USTACK_OBJECT_SETTINGS_H
#define USTACK_OBJECT_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

struct lookup_settings {
    const char *sysroot;
    const char **debug_dirs;
    size_t debug_dir_count;
    const char **inputs; /* the files that are being decoded; a core's binaries may lie beside it */
    bool debuginfod;
    bool no_lines;
    bool untranslated; /* generated source is shown as it is, not as what it was generated from */
    bool arguments;
};

#endif
