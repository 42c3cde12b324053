/* The parts of the gdb-like report. Parsers of gdb's output rely on this: only a stack's header
 * starts with "Thread", only a frame with "#", nothing with "TID", and a blank line ends a stack.
 */
#ifndef USTACK_OUTPUT_TEXT_H
#define USTACK_OUTPUT_TEXT_H

#include "output/printer.h"

#define NOTE "    "

enum color { PLAIN, HEADING, ALARM, ADDRESS, FUNCTION, PATH, DOUBT };

struct text {
    struct printer *printer;
    /* Modules in which a printed frame had no name. */
    struct unnamed_module {
        const struct process *process;
        const struct module *module;
    } * unnamed;
    size_t unnamed_count;
    struct table unnamed_index;
};

void text_color(struct printer *printer, enum color color);
/* Prints `string` in a colour. It is escaped, since it may come from the target. */
void text_colored(struct printer *printer, enum color color, const char *string);
void text_count(struct printer *printer, uint64_t count, const char *one, const char *many);
const char *text_host_name(const struct printer *printer, uint32_t host);
/* Prints `812 "ledger"`, and the process's host if there are several hosts. */
void text_process_label(struct printer *printer, const struct process *process);
/* Prints `LWP 815 "audit"`. */
void text_thread_label(struct printer *printer, const struct thread *thread);
/* Prints `audit () at audit.c:16`. */
void text_frame_place(struct printer *printer, const struct named_frame *named);
/* Prints a stack's header, its frames and the notes on them. */
void text_stack(struct text *text, struct thread_ref ref);

/* Adds `sleeping in futex: mutex ...`, or nothing if even the thread's state is unknown. */
void text_activity(struct buffer *out, const struct snapshot *snapshot, struct thread_ref ref);
/* The notes that threads in one group share. */
void text_circumstances(struct printer *printer, struct thread_ref ref);
/* `Python thread "audit", holds the GIL` */
void text_runtime_note(struct printer *printer, const struct runtime_thread *thread);
void text_sample_note(struct printer *printer, struct thread_ref ref);

/* One indented line for each process among `threads`. */
void text_thread_list(struct printer *printer, const struct thread_ref *threads, size_t count);
/* Says why a stack ends there. Returns NULL for a whole stack. */
const char *text_end_explanation(enum stack_end end);
void text_deadlocks(struct printer *printer);
void text_groups(struct text *text);
void text_tasks(struct printer *printer, const struct process *process);
/* Adds `4m 12s`. */
void text_duration(struct buffer *out, uint64_t seconds);

#endif
