/* What the runtimes share in labelling places with their origins, packages and purposes.
 *
 * All of it goes by names and paths alone, so it serves snapshots too, and runs in the parent.
 * Those texts are untrusted, and any may be NULL. Nothing here fails or allocates. */
#ifndef USTACK_RUNTIME_KIT_ORIGINS_H
#define USTACK_RUNTIME_KIT_ORIGINS_H

#include "model/snapshot.h"

/* A table of these ends with a row of zeros. */
struct purpose_rule {
    const char *function; /* the start of its name */
    enum code_purpose purpose;
    const char *source; /* the end of its path, or NULL for any */
};

/* Returns what follows the last occurrence in `text` of the first of `marks` that it has, or NULL.
 * `marks` ends with NULL. */
const char *origins_after(const char *text, const char *const *marks);
/* Tells whether the first `length` bytes of `name` are one of the `words`, which spaces separate.
 */
bool origins_listed(const char *name, size_t length, const char *words);
/* A name that is too long for a package is cut. */
void origins_set(struct place *place, enum code_origin origin, const char *package, size_t length);
void origins_set_purpose(struct place *place, const struct purpose_rule *rules);

/* Returns the stacks of the threads and then those of the tasks, and NULL past the last. */
const struct stack *origins_stack(const struct process *process, size_t index);
/* Makes the place's package the program's own, if it is a dependency and there is room. */
void origins_adopt(struct process *process, const struct place *place);

#endif
