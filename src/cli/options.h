/* What the command line asks for, as plain values. cli/parse.h fills them and has checked that
 * they go together. Every string points into `argv` or is a constant; the arrays belong to the
 * options. */
#ifndef USTACK_CLI_OPTIONS_H
#define USTACK_CLI_OPTIONS_H

#include "capture/capture.h"
#include "core/write/writer.h"
#include "output/settings.h"
#include "select/select.h"
#include "unwind/settings.h"

enum exit_status { STATUS_OK, STATUS_FAILED, STATUS_USAGE };

/* The name by which we were called. */
enum personality { AS_USTACK, AS_PSTACK, AS_GSTACK, AS_GCORE };
enum color_mode { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

struct options {
    enum personality personality;
    struct selection selection;
    const char **inputs; /* files to decode; never together with live processes */
    size_t input_count;

    struct capture_options capture;
    int64_t timeout;  /* 0 for none */
    uint32_t samples; /* 0 without --samples */
    int64_t interval;
    int64_t after;
    char **command; /* NULL without --after */
    const char *save;
    const char *save_core; /* when called as gcore, this is the file name's prefix */
    enum core_mode core_mode;
    bool precopy, no_spool;

    bool no_runtimes;
    struct unwind_settings unwind;
    struct lookup_settings lookup;

    struct report_settings report; /* `color` is settled later, from `color_mode` */
    enum color_mode color_mode;
    const char *output;
    bool stats;
};

#endif
