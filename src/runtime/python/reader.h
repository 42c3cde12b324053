/* One reading of one CPython runtime: its layout, its heap and its threads.
 *
 * Reads never stop their caller. They give 0 and fail the heap, as does whatever makes no sense. */
#ifndef USTACK_RUNTIME_PYTHON_READER_H
#define USTACK_RUNTIME_PYTHON_READER_H

#include "runtime/kit/interpreter.h"
#include "runtime/python/offsets.h"

#define PYTHON_KEYWORD "python"

/* docs/runtimes.md lists these. */
enum {
    PYTHON_MOST_ENTRIES = 1 << 16, /* looked at in one dict */
    PYTHON_LONGEST_LINE_TABLE = 1 << 20,
    PYTHON_MOST_TASKS = 1 << 19, /* of asyncio, and as many greenlets */
};

/* A thread has one state in each interpreter that it has entered, the innermost first. */
struct python_states {
    struct python_state {
        uint64_t address;
        uint64_t gil;
        uint64_t pthread;  /* of the thread that made it, which need not be the one that runs it */
        uint64_t on_stack; /* where its outermost frame is tied to the C stack; 0 if unknown */
    } * items;
    size_t count;
};

/* A thread's address in the roster is its pthread_t, or the state that it runs if it has made none.
 */
struct python {
    struct interpreter interpreter;
    struct turns turns;
    struct inspection *inspection;
    struct heap *heap;
    struct roster *roster;
    uint64_t runtime; /* the address of _PyRuntime */
    uint8_t minor;
    bool free_threaded;
    uint32_t offsets[PY_FIELD_COUNT];
    struct python_states *states; /* for each thread of the roster */
    uint64_t *interpreters;
    size_t interpreter_count;
};

static inline struct python_states *python_states_of(const struct python *python,
                                                     const struct known_thread *known)
{
    return &python->states[known - python->roster->items];
}

static inline uint64_t python_word(struct python *python, uint64_t base, enum python_field field)
{
    return heap_word(python->heap, base + python->offsets[field]);
}

static inline uint64_t python_integer(struct python *python, uint64_t base, enum python_field field,
                                      size_t size)
{
    return heap_integer(python->heap, base + python->offsets[field], size);
}

/* Reads one of a frame's references, whose low bits are a tag from 3.14 on. */
static inline uint64_t python_reference(struct python *python, uint64_t address)
{
    return heap_word(python->heap, address) & ~UINT64_C(3);
}

/* Reads the word with this index among those that follow an object's header. */
static inline uint64_t python_member(struct python *python, uint64_t object, unsigned index)
{
    return python_word(python, object + (uint64_t)index * python->heap->word_size, PY_OBJECT_SIZE);
}

/* Reads a frame's variable. Its arguments come first. */
static inline uint64_t python_local(struct python *python, uint64_t frame, unsigned index)
{
    return python_reference(python, frame + python->offsets[PY_FRAME_LOCALS] +
                                        (uint64_t)index * python->heap->word_size);
}

/* The steps of a reading follow in their order, each in a file of its own. */

/* layout.c finds CPython in a file, and the offsets that suit its version. */

/* Returns the address that the file gives to _PyRuntime, or 0 if it holds no interpreter. */
uint64_t python_find_runtime(const struct object *object);
/* Returns false if the interpreter has not started, or, with a note, if it cannot be read. */
bool python_find_layout(struct python *python);

/* threads.c lists Python's thread states, and ties them to the process's threads. */

/* Fills the roster, `states` and `interpreters`, and gives each thread the name that the module
 * `threading` has for it. Lists that cannot be followed to their ends get a note. */
void python_read_threads(struct python *python);
/* Frees `states` and `interpreters`. */
void python_forget_threads(struct python *python);
/* This is the interpreter's `has_ended` hook. */
bool python_has_ended(struct interpreter *interpreter, const struct known_thread *known);

/* frames.c reads and names frames. Nonsense leaves the chain as far as it got. */

/* Appends one frame, without its place. */
void python_add_frame(struct python *python, uint64_t address, struct chain *frames);

void python_read_state(struct python *python, uint64_t state, struct chain *frames);

/* Returns how many bytes into its code the frame stands, or less than 0 if it has not started. */
int64_t python_offset_in_code(struct python *python, const struct chain_frame *frame);
/* Both take the name of a method without its class, which frames lack before 3.11. `file` is the
 * end of a path. */
bool python_names_function(const char *name, const char *function);
bool python_frame_is(struct python *python, const struct chain_frame *frame, const char *file,
                     const char *function);

/* These are the interpreter's hooks. A frame that Python's own tracebacks hide gets no function. */
void python_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *frames);
struct heap_trail python_trail_of(struct interpreter *interpreter,
                                  const struct known_thread *known);
void python_name_frame(struct interpreter *interpreter, struct chain_frame *frame);

/* locks.c names what threads wait for: the GIL, a lock, a Condition, an import, a future or
 * another thread. A wait that it does not recognise keeps the lock that the C library's hook found.
 */

/* Call it after interpreter_read_stacks(). It also finds the GIL's holder. */
void python_read_locks(struct python *python);
/* These are the two hooks of `struct turns`. */
bool python_awaits_gil(struct turns *turns, const struct known_thread *known);
uint64_t python_count_turns(struct turns *turns, const struct known_thread *known);

/* asyncio.c and greenlets.c add to the process's tasks, which the caller must then sort. They read
 * nothing of a process that has not loaded those modules. Tasks that ran while they were read are
 * marked, and whatever was missed gets a note. */

void python_read_tasks(struct python *python);
void python_read_greenlets(struct python *python);

#endif
