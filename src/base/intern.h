/* Numbers distinct byte strings in the order in which they are first seen. */
#ifndef USTACK_BASE_INTERN_H
#define USTACK_BASE_INTERN_H

#include "base/table.h"

struct intern {
    struct buffer *items;
    size_t count;
    struct table index;
};

size_t intern_add(struct intern *intern, struct span bytes);
void intern_deinit(struct intern *intern);
/* Appends a field that cannot run into the next one. NULL counts as empty. */
void key_add_text(struct buffer *key, const char *text);

#endif
