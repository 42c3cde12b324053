/* ARM's exception index, as the EHABI lays it out. */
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

/* Returns false, with an empty program, if `address` has no entry or is marked as not
 * unwindable. */
bool exidx_find(const struct exidx_image *image, uint64_t address, struct exidx_program *program);
enum step_status exidx_step(struct walk *walk, const struct cursor *from,
                            const struct exidx_program *program, struct cursor *to);

#endif
