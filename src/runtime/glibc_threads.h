/* Finds thread ids in glibc's thread descriptors, whose layout differs from release to release.
 *
 * It searches around an address and checks what it finds, so the address may be a mere guess.
 * Nothing is kept between calls. */
#ifndef USTACK_RUNTIME_GLIBC_THREADS_H
#define USTACK_RUNTIME_GLIBC_THREADS_H

#include "runtime/runtime.h"

/* Each returns the word that holds the id. Its size is 0 if there is no such descriptor. */
struct lock_evidence glibc_tid_from_descriptor(const struct examination *examination,
                                               uint64_t descriptor);
struct lock_evidence glibc_tid_before(const struct examination *examination, uint64_t field);

#endif
