/* Prints a snapshot that has been unwound, named and analysed. */
#ifndef USTACK_OUTPUT_REPORT_H
#define USTACK_OUTPUT_REPORT_H

#include "model/snapshot.h"

/* FORMAT_RAW is written by formats/raw.h. */
enum format { FORMAT_GDB, FORMAT_JSON, FORMAT_RAW, FORMAT_FOLDED, FORMAT_FLAMEGRAPH };

struct report_settings {
    enum format format;
    size_t max_frames;
    bool group;
    bool summary;       /* only the findings */
    bool kernel_stacks; /* for every thread that has one, not only state D and kernel threads */
    bool no_thread_names;
    bool color;
    size_t screen_rows; /* 0 unless the report goes to a terminal */
    bool frames_only;   /* as pstack and gstack: only Thread lines, # lines and blank lines */
};

/* False with errno set if writing failed. */
bool report_write(int fd, const struct snapshot *snapshot, const struct report_settings *settings);

#endif
