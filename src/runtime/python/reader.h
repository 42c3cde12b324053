/* One reading of one CPython runtime: its layout, its heap, and the work that may yet be done. */
#ifndef USTACK_RUNTIME_PYTHON_READER_H
#define USTACK_RUNTIME_PYTHON_READER_H

#include "runtime/heap.h"
#include "runtime/python/offsets.h"
#include "runtime/runtime.h"

/* docs/runtimes.md lists these. */
enum {
    PYTHON_MOST_FRAMES = 1 << 16,  /* of one thread or task */
    PYTHON_MOST_ENTRIES = 1 << 16, /* looked at in one dict */
    PYTHON_LONGEST_NAME = 4096,
    PYTHON_LONGEST_LINE_TABLE = 1 << 20,
    PYTHON_BUDGET = 256 << 20, /* bytes of names, tables and frames, for one process */
};

struct python {
    const struct inspection *inspection;
    /* Its `failed` is also set when what was read makes no sense. */
    struct heap heap;
    uint64_t runtime; /* the address of _PyRuntime */
    uint8_t minor;
    bool free_threaded;
    uint32_t offsets[PY_FIELD_COUNT];
    int64_t budget;
    bool exceeds_limits;
};

static inline uint64_t python_word(struct python *python, uint64_t base, enum python_field field)
{
    return heap_word(&python->heap, base + python->offsets[field]);
}

static inline uint64_t python_integer(struct python *python, uint64_t base, enum python_field field,
                                      size_t size)
{
    return heap_integer(&python->heap, base + python->offsets[field], size);
}

/* Reads one of a frame's references, whose low bits are a tag from 3.14 on. */
static inline uint64_t python_reference(struct python *python, uint64_t address)
{
    return heap_word(&python->heap, address) & ~UINT64_C(3);
}

/* Fails the reading unless `holds`, and tells whether it is still good. */
static inline bool python_require(struct python *python, bool holds)
{
    python->heap.failed |= !holds;
    return !python->heap.failed;
}

static inline bool python_spend(struct python *python, uint64_t bytes)
{
    python->budget -= (int64_t)min_u64(bytes, PYTHON_BUDGET);
    python->exceeds_limits |= python->budget < 0;
    return python_require(python, python->budget >= 0);
}

/* Starts a reading that sees memory as it is now. */
static inline void python_read_afresh(struct python *python)
{
    heap_forget(&python->heap);
    python->heap.failed = false;
}

static inline void python_note(const struct python *python, const char *note)
{
    struct process *process = python->inspection->process;
    if (!process->runtime_note)
        process->runtime_note = text_copy(note);
}

static inline void python_note_damage(const struct python *python)
{
    python_note(python,
                python->exceeds_limits
                    ? "it has more Python frames than the limits allow, so some are not shown"
                    : "Python's memory is damaged or missing, so some of its frames are not shown");
}

#endif
