/* The parts of the gdb-like report, which text.c and the text_*.c files share. All print into
 * the printer's buffer, and none fails. A `lead` is printed as it is, so it must hold nothing
 * unescaped from a target.
 *
 * Parsers of gdb's output rely on this: only a stack's header starts with "Thread", only a frame
 * with "#", nothing with "TID", and a blank line ends a stack. */
#ifndef USTACK_OUTPUT_TEXT_H
#define USTACK_OUTPUT_TEXT_H

#include "output/printer.h"
#include "output/words.h"

/* A note is indented by this, so that no parser takes it for a frame. */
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

/* Sets the colour of what follows, until it is set to PLAIN. */
void text_color(struct printer *printer, enum color color);
/* Prints `string` in a colour. It is escaped, since it may come from the target. */
void text_colored(struct printer *printer, enum color color, const char *string);
/* Prints a line of `lead` and `string`, which is escaped. Prints nothing if `string` is NULL. */
void text_line(struct printer *printer, const char *lead, enum color color, const char *string);
/* Prints `1 thread` or `2 threads` after `lead`. */
void text_count(struct printer *printer, const char *lead, uint64_t count, const char *one,
                const char *many);
/* Starts the item of a list that follows `listed` others: prints `lead` or a comma. After `most`
 * items it prints "..." as well, and returns false. */
bool text_list_item(struct printer *printer, const char *lead, size_t listed, size_t most);
/* Prints `812 "ledger"`, and the process's host if there are several hosts. */
void text_process_label(struct printer *printer, const char *lead, const struct process *process);
/* Prints `audit () at audit.c:16`. */
void text_frame_place(struct printer *printer, const struct named_frame *named);
/* Prints the actor's innermost own frame in that way, between two texts, if it has one. */
void text_own_place(struct printer *printer, const struct actor *actor, const char *before,
                    const char *after);
/* Prints a stack's header, its frames and the notes on them. */
void text_stack(struct text *text, struct thread_ref ref);

/* Prints a line such as `sleeping in futex: mutex ...` after `lead`, for each of the first few
 * different activities among the actors. */
void text_activity_lines(struct printer *printer, const struct actor *actors, size_t count,
                         const char *lead);
/* Prints `asleep for 4m 12s, with a timeout of 5m 0s`, and the hint at --follow. */
void text_wait_notes(struct printer *printer, struct thread_ref ref);
/* Prints the notes that all threads of a group share, such as a fatal signal or a tracer. */
void text_circumstances(struct printer *printer, struct thread_ref ref);
/* Prints what its runtime knows of the thread, such as its name there. */
void text_runtime_note(struct printer *printer, const struct runtime_thread *thread);
/* Prints `here in 3 of 10 samples`, and the CPU time that the thread used. */
void text_sample_note(struct printer *printer, struct thread_ref ref);

/* Prints `3 threads` or `1 thread and 2 goroutines` between two texts. */
void text_headcount(struct printer *printer, const char *lead, const struct headcount *count,
                    const char *adjective, const char *after);
/* Prints `LWP 644-673 "request"` for threads and tasks of one process, which it sorts. */
void text_actor_ids(struct printer *printer, struct actor *actors, size_t count);
/* Prints the process's arguments after `lead`, if it has any. */
void text_command_line(struct printer *printer, const struct process *process, const char *lead);
/* Prints one indented line for each of the first few processes among `actors`. */
void text_actor_list(struct printer *printer, const struct actor *actors, size_t count,
                     bool with_commands);
/* Says why a stack ends there. Returns NULL for a whole stack. */
const char *text_end_explanation(enum stack_end end);
/* Prints `LWP 644-673 "request" of process 600 "java"`, or only the process if it has one thread.
 */
void text_members(struct printer *printer, struct actor *actors, size_t count, bool with_command);
void text_deadlock(struct printer *printer, const struct finding *deadlock);
void text_findings(struct printer *printer);
/* Repeats the findings in a line each. */
void text_findings_again(struct printer *printer);
/* Prints it as a summary has it, or else indented under a heading. */
void text_overview(struct printer *printer);
void text_groups(struct text *text);
void text_tasks(struct printer *printer, const struct process *process);
/* Prints what kept frames from having names. Call it after the stacks, which fill `unnamed`. */
void text_file_notes(const struct text *text);

#endif
