/* Decodes a system call from its number, its arguments and the memory that those point to.
 * Nothing fails: what cannot be read is left out. The reads can get stuck, as any through a
 * memory_reader can. */
#ifndef USTACK_TARGET_CALL_H
#define USTACK_TARGET_CALL_H

#include "target/source.h"

/* Fills in what needs no descriptor: the call, its timeout, the futex's words and a path. The
 * caller frees the result with wait_clear(). A timeout that is a moment is measured against the
 * process's `clocks`, now. Those are NULL for a core, whose moment has passed, and what is left of
 * such a timeout is then unknown. */
struct wait call_decode(struct memory_reader *reader, const struct arch *arch,
                        const struct clock_offsets *clocks, int64_t number,
                        const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* Tells whether a system call instruction lies just before `pc`. It is false if the code cannot
 * be read. */
bool call_ends_at(struct memory_reader *reader, const struct arch *arch, uint64_t pc);

#endif
