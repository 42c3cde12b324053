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
};

/* A thread has one state in each interpreter that it has entered, the newest interpreter's first.
 */
struct python_states {
    struct python_state {
        uint64_t address;
        uint64_t gil;
    } * items;
    size_t count;
};

/* A thread's address in the roster is its pthread_t. */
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

#endif
