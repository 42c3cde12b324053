/* What the parts of the Perl reader share.
 *
 * Perl runs a tree of ops, in which a "cop" begins each statement and has its file and line. Each
 * call and block pushes a "context" onto an array, and C code that calls back into Perl mostly
 * starts a further array, in a "stack info". A context records the statement that its caller is at.
 *
 * All offsets are those of x86-64. Nonsense fails the heap, unless a function says otherwise. */
#ifndef USTACK_RUNTIME_PERL_READER_H
#define USTACK_RUNTIME_PERL_READER_H

#include "runtime/kit/interpreter.h"

#define PERL_KEYWORD "perl"
#define PERL_EVALUATOR "Perl_runops_"

enum { PERL_OP_TYPES = 512 };
enum perl_op_role { OP_OTHER, OP_STATEMENT, OP_CALL };
/* A thread has no main program if C code has made its outermost call, as for threads and END. */
enum perl_program { PROGRAM_NONE, PROGRAM_COMPILES, PROGRAM_RUNS };

/* The addresses of one interpreter's variables. */
struct perl_state {
    uint64_t op, cop, stack_info;
    struct range compiling; /* it includes the cop that follows the compiler through a file */
};

struct perl {
    struct interpreter interpreter;
    struct inspection *inspection;
    struct heap *heap;
    unsigned version; /* 36 for Perl 5.36 */
    bool has_threads, has_wide_numbers;
    uint8_t op_roles[PERL_OP_TYPES];
    uint64_t first_interpreter; /* 0 if a host of libperl has taken over that variable */
    /* A build either exports the variables of its only interpreter, or keeps each interpreter's in
     * a structure. In the first case `globals` is set, and otherwise the rest. */
    struct perl_state globals;
    uint64_t cop_offset, interpreter_size;
};

/* Gives each thread that runs Perl the address of its interpreter. */
void perl_list_threads(struct perl *perl);
struct perl_state perl_state_of(const struct perl *perl, uint64_t interpreter);
/* Returns the stack info below this one, or 0. */
uint64_t perl_outer_stack_info(const struct perl *perl, uint64_t stack_info, uint64_t innermost);
enum perl_program perl_program_of(const struct perl *perl, const struct known_thread *known);
/* Adds the calls of the evaluator that no context accounts for to the frames' `ends_evaluator`. */
void perl_count_evaluators(const struct perl *perl, const struct stack *stack, struct chain *chain);

void perl_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain);
void perl_name_frame(struct interpreter *interpreter, struct chain_frame *frame);

/* Fills in `op_roles`, since each version numbers its ops differently. */
void perl_learn_ops(struct perl *perl);
/* Tells whether `op` is a call that returns to another op than this one. */
bool perl_calls_elsewhere(const struct perl *perl, uint64_t op, uint64_t return_op);
/* Returns the cop of the statement that runs `op`, or of the one whose call will return to it.
 * `cop` is the last that was executed, and is the answer if the tree has no better one.
 * `is_ambiguous` is set if it has several. */
uint64_t perl_find_statement(const struct perl *perl, uint64_t cop, uint64_t op, bool is_return,
                             bool *is_ambiguous);

/* The caller frees these texts. */
char *perl_file_of(const struct perl *perl, uint64_t cop);
/* Returns NULL for a sub that is written in C. `runs_once` is set for one such as BEGIN. */
char *perl_name_of(const struct perl *perl, uint64_t sub, bool *runs_once);

void perl_label_place(struct place *place, const char *module);
void perl_label_process(struct process *process);

#endif
