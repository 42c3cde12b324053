/* The word of a raw report that holds one frame of a language runtime. */
#ifndef USTACK_FORMATS_RAW_PLACES_H
#define USTACK_FORMATS_RAW_PLACES_H

#include "formats/raw_fields.h"

/* Appends the word for the stack's place number `index`. */
void raw_add_place(struct buffer *record, const struct stack *stack, size_t index);
/* Adds the record's places to `stack`, which must already have its machine frames. */
void raw_read_places(struct raw_record *record, struct stack *stack);
enum runtime_id raw_runtime_named(const char *keyword);

#endif
