/* ARM's exception index, as the EHABI lays it out. Each function has a short program that undoes
 * its prologue. The program is right only at the function's calls, so check a step from an
 * interrupted frame. The image is borrowed, and every length in it is checked. */
#ifndef USTACK_UNWIND_EXIDX_H
#define USTACK_UNWIND_EXIDX_H

#include "unwind/step.h"

struct exidx_image {
    struct span index, segment; /* .ARM.exidx, and the loaded bytes that hold .ARM.extab */
    uint64_t index_address, segment_address;
};

struct exidx_program {
    uint8_t size;
    uint8_t code[31];
};

/* Copies out the program for `address`. Returns false, with an empty program, if there is no
 * entry, or one that is damaged or marked as not unwindable. */
bool exidx_find(const struct exidx_image *image, uint64_t address, struct exidx_program *program);
enum step_status exidx_step(struct walk *walk, const struct cursor *from,
                            const struct exidx_program *program, struct cursor *to);

#endif
