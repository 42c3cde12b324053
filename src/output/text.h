/* The parts of the gdb-like report. Parsers of gdb's output rely on this: only a stack's header
 * starts with "Thread", only a frame with "#", nothing with "TID", and a blank line ends a stack.
 */
#ifndef USTACK_OUTPUT_TEXT_H
#define USTACK_OUTPUT_TEXT_H

#include "output/printer.h"

#define NOTE "    "
#define FOLLOW_HINT "it waits for a process that was not dumped; --follow adds that one"

enum color { PLAIN, HEADING, ALARM, ADDRESS, FUNCTION, PATH, DOUBT, LIBRARY, WAIT };

struct text {
    struct printer *printer;
    /* Modules in which a printed frame had no name. */
    struct unnamed_module {
        const struct process *process;
        const struct module *module;
        bool is_in_others;
    } * unnamed;
    size_t unnamed_count;
    struct table unnamed_index;
    /* The threads of a pool have one stack, so the text of the last one is kept. */
    const struct process *last_process;
    const struct stack *last_stack;
    struct buffer last_frames;
};

void text_color(struct printer *printer, enum color color);
/* Prints `string` in a colour. It is escaped, since it may come from the target. */
void text_colored(struct printer *printer, enum color color, const char *string);
void text_count(struct printer *printer, uint64_t count, const char *one, const char *many);
const char *text_host_name(const struct printer *printer, uint32_t host);
/* Prints `812 "ledger"`, and the process's host if there are several hosts. */
void text_process_label(struct printer *printer, const struct process *process);
/* Prints `LWP 815 "audit"`. */
void text_thread_label(struct printer *printer, int32_t tid, const char *name);
/* Prints `audit () at audit.c:16`. */
void text_frame_place(struct printer *printer, const struct named_frame *named);
/* Prints a stack's header, its frames and the notes on them. */
void text_stack(struct text *text, struct thread_ref ref);

/* Adds `sleeping in futex: mutex ...`, or nothing if even the thread's state is unknown. */
void text_activity(struct buffer *out, const struct snapshot *snapshot, struct thread_ref ref);
/* Prints that as a line which begins with `lead`, or nothing. */
void text_activity_line(struct printer *printer, struct thread_ref ref, const char *lead);
/* Prints such a line for each of the first few different activities among the threads. */
void text_activity_lines(struct printer *printer, const struct thread_ref *threads, size_t count,
                         const char *lead);
/* Prints `asleep for 4m 12s, with a timeout of 5m 0s`, and the hint at --follow. */
void text_wait_notes(struct printer *printer, struct thread_ref ref);
/* The notes that threads in one group share. */
void text_circumstances(struct printer *printer, struct thread_ref ref);
/* `Python thread "audit", holds the GIL` */
void text_runtime_note(struct printer *printer, const struct runtime_thread *thread);
void text_sample_note(struct printer *printer, struct thread_ref ref);

/* Prints `LWP 644-673 "request"` for threads of one process, which it sorts. */
void text_thread_ids(struct printer *printer, struct thread_ref *threads, size_t count);
/* Prints the process's arguments after `lead`, if it has any. */
void text_command_line(struct printer *printer, const struct process *process, const char *lead);
/* One indented line for each process among `threads`. */
void text_thread_list(struct printer *printer, const struct thread_ref *threads, size_t count,
                      bool with_commands);
/* Says why a stack ends there. Returns NULL for a whole stack. */
const char *text_end_explanation(enum stack_end end);
void text_deadlock(struct printer *printer, const struct finding *deadlock);
void text_findings(struct printer *printer);
/* Repeats the findings in a line each. */
void text_findings_again(struct printer *printer);
void text_groups(struct text *text);
void text_tasks(struct printer *printer, const struct process *process);

#endif
