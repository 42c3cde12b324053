/* Where the notes of a core keep their fields, for either word size. The reader and the writer both
 * go by it, and old cores must stay readable, so no offset or value here may change. */
#ifndef USTACK_CORE_FORMAT_H
#define USTACK_CORE_FORMAT_H

#include <errno.h>

#include "arch/arch.h"

/* BFD identifies a note of an unknown owner by its type alone, so our types must differ from all
 * others. */
#define USTACK_NOTE_OWNER "USTACK"
enum {
    NT_USTACK_THREADS = 0x55535401,
    NT_USTACK_PROCESS,
    NT_USTACK_ABSENT_THREADS, /* the records of threads that have no NT_PRSTATUS */
    NT_USTACK_HEAP_AGE,       /* the most nanoseconds by which the heap is older than the stacks */
};

/* The offsets within a record of NT_USTACK_THREADS. There is one record for each NT_PRSTATUS note,
 * in the same order. */
enum {
    THREAD_RECORD_TID = 0,       /* as ustack saw it; NT_PRSTATUS has the id in its own namespace */
    THREAD_RECORD_KNOWN = 4,     /* a bit for each register, by DWARF number, that holds a value */
    THREAD_RECORD_INNER_TID = 4, /* in its place, for a thread that has no NT_PRSTATUS */
    THREAD_RECORD_STATE = 8,
    THREAD_RECORD_STANDING = 9,
    THREAD_RECORD_CALL = 10, /* one more than the number of the call that it was seen in, or 0 */
    THREAD_RECORD_NAME = 12,
    THREAD_RECORD_NAME_SIZE = 16,
    THREAD_RECORD_SIZE = 28,
};

/* How a thread stood while memory was copied. Cores store these values. */
enum thread_standing {
    STANDING_HELD,
    STANDING_NOT_HELD, /* release 1.1 did not find out whether it ran */
    STANDING_RAN,
    STANDING_SLEPT, /* it was not held, but is proven not to have run */
};

/* NT_USTACK_PROCESS. The strings are the host, its kernel and the command's arguments. */
enum { PROCESS_RECORD_TIME = 0, PROCESS_RECORD_PID = 8, PROCESS_RECORD_STRINGS = 12 };

enum { PRSTATUS_SIGNAL = 12, PSINFO_NAME_SIZE = 16, PSINFO_ARGUMENTS_SIZE = 80 };

/* The thread's id is followed by the parent's, the group's and the session's. */
static inline size_t prstatus_ids_at(const struct arch *arch)
{
    return 16 + (size_t)2 * arch->word_size;
}

static inline size_t prstatus_registers_at(const struct arch *arch)
{
    return prstatus_ids_at(arch) + 16 + (size_t)8 * arch->word_size;
}

static inline size_t psinfo_uid_at(const struct arch *arch)
{
    return (size_t)2 * arch->word_size;
}

static inline size_t psinfo_uid_size(const struct arch *arch)
{
    return arch->word_size == 8 ? 4 : 2;
}

static inline size_t psinfo_ids_at(const struct arch *arch)
{
    return psinfo_uid_at(arch) + 2 * psinfo_uid_size(arch);
}

/* The name is followed by the arguments. */
static inline size_t psinfo_name_at(const struct arch *arch)
{
    return psinfo_ids_at(arch) + 16;
}

/* Tells whether a signal or a stop has woken the thread from a call that was not done. Only
 * debuggers see the kernel's codes for restarting a call. */
static inline bool call_result_is_interruption(int64_t result)
{
    enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };
    return result == -EINTR || (result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE);
}

/* The value of an entry in an auxiliary vector, or 0. */
static inline uint64_t auxv_value(struct span auxv, const struct arch *arch, uint64_t type)
{
    const size_t word = arch->word_size;
    for (size_t at = 0; span_integer(auxv, at, word); at += 2 * word)
        if (span_integer(auxv, at, word) == type)
            return span_integer(auxv, at + word, word);
    return 0;
}

#endif
