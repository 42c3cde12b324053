/* The words of a raw report that hold a stack: its machine frames and its runtime places. */
#ifndef USTACK_FORMATS_RAW_STACK_H
#define USTACK_FORMATS_RAW_STACK_H

#include "formats/raw_fields.h"

void raw_write_frames(struct buffer *out, const struct stack *stack);
void raw_write_places(struct buffer *out, const struct stack *stack);
/* Adds both to an empty stack, and rejects the record unless they are as many as it promised. The
 * stack of a rejected record is fit only for stack_deinit(). */
void raw_read_stack(struct raw_record *record, struct stack *stack);

#endif
