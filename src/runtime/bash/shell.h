/* Reads a bash process, from the variables that its executable exports for loadable builtins.
 *
 * The arrays FUNCNAME, BASH_SOURCE and BASH_LINENO list the calls (calls.c). Nothing keeps the
 * innermost line, and the others are false in traps, evals and substitutions, so the native stack
 * has to tell which lines hold (sites.c). Every layout follows from the size of a word. */
#ifndef USTACK_RUNTIME_BASH_SHELL_H
#define USTACK_RUNTIME_BASH_SHELL_H

#include "runtime/kit/interpreter.h"

enum call_array { ARRAY_NAMES, ARRAY_SOURCES, ARRAY_LINES, ARRAY_COUNT };

/* An array is a ring of elements. Each starts with a 64-bit index, and these words follow it. */
enum { INDEX_SIZE = 8, ELEMENT_TEXT = 0, ELEMENT_NEXT = 1 };
enum { INPUT_NAME = 1 };

/* The file or text that bash reads commands from, and the list of those that it has put aside. */
struct inputs {
    uint64_t current, saved;
};

/* What a native frame tells of the commands that are running. */
enum native_role {
    NATIVE_OTHER,
    NATIVE_COMMAND,  /* runs one command, simple or compound */
    NATIVE_FUNCTION, /* runs the body of a function */
    NATIVE_INPUT,    /* parses and runs a file or a text */
    NATIVE_WAIT,     /* for a child */
    NATIVE_REDIRECT,
    NATIVE_ON_LINE, /* is reached only once `line_number` has been set to its command's */
};

struct shell {
    struct interpreter interpreter;
    struct inspection *inspection;
    struct heap *heap;
    struct thread *thread;
    enum native_role *roles;     /* one for each native frame */
    uint64_t rings[ARRAY_COUNT]; /* the element that heads each array */
    bool is_before_5_1;
    /* After a subshell in a compound command, bash 5.0 parses on from the subshell's line. */
    bool miscounts_lines;
};

/* The place that one function, sourced file or script has got to. */
struct call_site {
    size_t host; /* the native frame that runs its command */
    uint32_t line;
    bool has_line; /* otherwise BASH_LINENO has it */
    bool is_sure;  /* of `line` */
    bool in_text;  /* it runs a trap, an eval or a substitution */
    bool is_in_error_trap;
    bool awaits_child;
};

struct call_sites {
    struct call_site *items; /* innermost first; the last is the shell's top level */
    size_t count;
    bool are_torn; /* bash's list of inputs does not fit the native stack */
};

/* Returns the value of an exported int, or of an exported pointer. */
uint32_t bash_int(const struct shell *shell, const char *name);
uint64_t bash_pointer(const struct shell *shell, const char *name);
/* Returns word number `index` of a structure, or the int that starts there. */
uint32_t bash_int_at(const struct shell *shell, uint64_t structure, unsigned index);
uint64_t bash_word(const struct shell *shell, uint64_t structure, unsigned index);
/* Returns up to `most` bytes of a C string, which the caller frees. A null pointer gives "". */
char *bash_text(const struct shell *shell, uint64_t address, size_t most);
bool bash_text_is(const struct shell *shell, uint64_t address, const char *expected);
struct inputs bash_inputs(const struct shell *shell);
/* Moves on to the enclosing input, and returns the line at which that was put aside. */
uint32_t bash_leave_input(const struct shell *shell, struct inputs *inputs);

/* Fills in `roles`, which the caller frees. Tells whether any command is running. */
bool bash_find_roles(struct shell *shell);
/* The caller frees the items. `function` is the innermost one's name. */
struct call_sites bash_read_sites(const struct shell *shell, const char *function);

/* Fills in `rings`, or returns false. */
bool bash_find_arrays(struct shell *shell);
/* Tells whether the shell has such a function from that file, or is reading the file. */
bool bash_has_code(const struct shell *shell, struct place names);

void bash_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain);
void bash_name_frame(struct interpreter *interpreter, struct chain_frame *frame);

#endif
