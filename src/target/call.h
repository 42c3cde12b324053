/* Decodes a system call from its number, its arguments and the memory that those point to. */
#ifndef USTACK_TARGET_CALL_H
#define USTACK_TARGET_CALL_H

#include "target/source.h"

/* Fills in what needs no descriptor: the call, the futex's words and a path. */
struct wait call_decode(struct memory_reader *reader, const struct arch *arch, int64_t number,
                        const uint64_t arguments[SYSCALL_ARGUMENTS]);
void call_read_futex(struct memory_reader *reader, struct wait *wait);

/* Tells whether a system call instruction lies just before `pc`. */
bool call_ends_at(struct memory_reader *reader, const struct arch *arch, uint64_t pc);

#endif
