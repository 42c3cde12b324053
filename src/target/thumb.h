/* Tells Thumb code from ARM code by its bytes, since a perf sample lacks the status register. */
#ifndef USTACK_TARGET_THUMB_H
#define USTACK_TARGET_THUMB_H

#include "target/source.h"

/* This is a guess, which is sometimes wrong beside data and where the two kinds meet. The walk
 * corrects it where the file allows, and marks what still rests on it. */
bool code_looks_like_thumb(struct memory_reader *reader, uint64_t pc);

#endif
