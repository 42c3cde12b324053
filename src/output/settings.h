/* What the user chose about a report. These are plain values, which cli/ has checked. */
#ifndef USTACK_OUTPUT_SETTINGS_H
#define USTACK_OUTPUT_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FORMAT_RAW is written by formats/raw.h. */
enum format { FORMAT_GDB, FORMAT_JSON, FORMAT_RAW, FORMAT_FOLDED, FORMAT_FLAMEGRAPH, FORMAT_PPROF };

struct report_settings {
    enum format format;
    uint32_t max_frames;
    bool group;
    bool brief;         /* without what analysis/brief.h names */
    bool summary;       /* only the findings and the overview */
    bool kernel_stacks; /* for every thread that has one, not only state D and kernel threads */
    bool no_thread_names;
    bool color;
    size_t screen_rows; /* 0 unless the report goes to a terminal */
    bool frames_only;   /* as pstack and gstack: only Thread lines, # lines and blank lines */
};

static inline bool format_numbers_frames(enum format format)
{
    return format == FORMAT_GDB || format == FORMAT_JSON;
}

#endif
