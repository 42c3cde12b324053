/* A stack as it is printed: with names, and with inlined functions as frames of their own.
 * A backtrace owns only its array. Its frames point into the snapshot, and hold until that changes
 * or the backtrace is filled again. */
#ifndef USTACK_ANALYSIS_BACKTRACE_H
#define USTACK_ANALYSIS_BACKTRACE_H

#include "model/snapshot.h"

struct named_frame {
    const struct frame *frame;
    size_t number;
    const struct place *place;   /* never NULL */
    const struct module *module; /* NULL outside modules, like `file` */
    const struct file *file;
    const char *path; /* of the module or the mapping, or NULL */
    const char *arguments;
    enum code_origin origin; /* in this process; go by this, and not by the place's */
    const char *package;     /* NULL for own code, runtimes and standard libraries */
    bool inlined;
    bool interpreted; /* a runtime has placed it above the native frame that runs it */
    bool guessed;     /* the machine frame is a guess, or the runtime's place in it is */
};

struct backtrace {
    const struct process *process;
    struct named_frame *frames;
    size_t count, total;          /* the second includes those that are omitted */
    size_t omitted, omitted_from; /* from the middle, to keep within the limit */
    bool is_of_task;              /* only backtrace_fill_actor() can tell */
};

/* Reuses the memory that `backtrace` already has. */
void backtrace_fill(struct backtrace *backtrace, const struct snapshot *snapshot,
                    const struct process *process, const struct thread *thread, size_t max_frames);
void backtrace_fill_stack(struct backtrace *backtrace, const struct snapshot *snapshot,
                          const struct process *process, const struct stack *stack,
                          char *const *arguments, size_t argument_count, size_t max_frames);
/* Omits no frame. */
void backtrace_fill_actor(struct backtrace *backtrace, const struct snapshot *snapshot,
                          const struct actor *actor);
/* Tells whether the omitted frames lie between the frame at `index` and the one before it. */
bool backtrace_omits_before(const struct backtrace *backtrace, size_t index);
void backtrace_deinit(struct backtrace *backtrace);
/* Returns the name that the process gave to its generated code at exactly that address, or NULL. */
const struct jit_symbol *jit_symbol_at(const struct process *process, uint64_t address);
/* The frame's address within its ELF file. */
uint64_t named_frame_offset(const struct named_frame *frame);
/* Appends what equal frames have in common: a name and a line, or else an offset in a file.
 * Addresses differ between processes, and an interpreted frame has only its interpreter's. */
void named_frame_add_key(struct buffer *key, const struct named_frame *named);

#endif
