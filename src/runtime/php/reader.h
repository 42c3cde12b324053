/* What the parts of the PHP reader share. A build that is not thread-safe has one chain of frames,
 * which starts in `executor_globals`.
 *
 * All of it is untrusted. Nonsense fails the inspection's heap, and nothing else can fail. */
#ifndef USTACK_RUNTIME_PHP_READER_H
#define USTACK_RUNTIME_PHP_READER_H

#include "runtime/kit/interpreter.h"
#include "runtime/kit/layout.h"

#define PHP_KEYWORD "php"
#define PHP_EVALUATOR "execute_ex"

/* What differs between versions. All are offsets, but for the flag. */
enum php_field {
    PHP_CURRENT_FRAME,
    PHP_OPCODE_COUNT,
    PHP_OPCODES,
    PHP_OPCODE_USERS, /* a pointer to their count, which is null for code in the opcode cache */
    PHP_FILE_NAME,
    PHP_GENERATOR_FRAME,
    PHP_GENERATOR_DELEGATE,
    PHP_CLOSURE_FLAG,
};

struct php {
    struct interpreter interpreter;
    struct inspection *inspection;
    struct heap *heap;
    struct layout layout;
    const struct thread *thread;
    struct range globals;
    struct range resume_code; /* of the function that resumes a generator */
    bool has_one_request;     /* so its functions are never freed */
};

static inline bool is_within(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* These two are hooks of `struct interpreter`. */
void php_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                    struct chain *chain);
void php_name_frame(struct interpreter *interpreter, struct chain_frame *frame);

/* Walks on from each frame of compiled PHP code, where the native walk could only guess. */
void php_unwind_jit(const struct inspection *inspection, struct thread *thread);

/* These two are hooks of `struct runtime`. */
void php_label_place(struct place *place, const char *module);
void php_label_process(struct process *process);

#endif
