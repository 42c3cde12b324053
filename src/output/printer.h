/* What the formats share: buffered output, and which parts of a snapshot are shown.
 * report_write() owns the printer.
 *
 * Printing only adds to `out`, and never fails. A format calls printer_make_room() in its loops;
 * after one failed write, the rest is dropped. print() does not escape, so text from a target
 * must go through base/escape.h. */
#ifndef USTACK_OUTPUT_PRINTER_H
#define USTACK_OUTPUT_PRINTER_H

#include "analysis/backtrace.h"
#include "analysis/history.h"
#include "base/escape.h"
#include "output/settings.h"

struct printer {
    const struct snapshot *snapshot;
    const struct report_settings *settings;
    struct buffer out;
    struct backtrace backtrace;
    struct history **histories; /* by process and thread */
    int fd;
    size_t lines_flushed; /* counted only for a terminal */
    int error;            /* errno of the first write that failed */
};

void printer_flush(struct printer *printer);
/* Writes the buffer out once it is large. Returns false after a failed write, so the caller can
 * stop. */
bool printer_make_room(struct printer *printer);
/* The next three share one backtrace, so the result of each is valid only until the next call of
 * any. This one returns the innermost frame of the program's own code, whatever --max-frames
 * leaves out, or NULL. */
const struct named_frame *printer_own_frame(struct printer *printer, const struct actor *actor);
const struct backtrace *printer_backtrace(struct printer *printer, struct thread_ref ref);
const struct backtrace *printer_task_backtrace(struct printer *printer,
                                               const struct process *process,
                                               const struct stack *stack);
/* Returns the thread's kernel stack if it is to be shown, and otherwise NULL. */
const char *printer_kernel_stack(const struct printer *printer, struct thread_ref ref);
/* Returns the next argument of the command line, which the caller frees, or NULL. `*offset`
 * starts at 0. */
char *command_line_next(const struct process *process, size_t *offset);
/* Formats a time as in 2026-12-25T05:31:10.120Z. */
void format_time(struct buffer *out, int64_t time);
/* Returns "(unknown)" for a host that has no name. */
const char *host_label(const struct host *host);
/* Returns the time from the first sample to the last. The host must have samples. */
double host_sampled_seconds(const struct host *host);

static inline const struct history *printer_history(const struct printer *printer,
                                                    struct thread_ref ref)
{
    return &printer->histories[ref.process][ref.thread];
}

static inline void print(struct printer *printer, const char *text)
{
    buffer_add_chars(&printer->out, text, strlen(text));
}

static inline void print_number(struct printer *printer, int64_t number)
{
    if (number < 0)
        print(printer, "-");
    buffer_add_decimal(&printer->out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* Each of these prints a whole report. */
void print_text(struct printer *printer);
void print_json(struct printer *printer);
void print_folded(struct printer *printer);
void print_flamegraph(struct printer *printer);
void print_pprof(struct printer *printer);

#endif
