/* Names a function, and turns a position in its script into a line.
 *
 * A function is given by its SharedFunctionInfo. A script's text is read only to count its lines.
 */
#ifndef USTACK_RUNTIME_NODE_FUNCTIONS_H
#define USTACK_RUNTIME_NODE_FUNCTIONS_H

#include "runtime/node/v8.h"

enum { NO_POSITION = -1 };

/* What has been counted of each script's lines. It starts zeroed. */
struct scripts {
    struct script_lines *items;
    size_t count;
    struct table by_address;
};

void scripts_deinit(struct scripts *scripts);
bool function_is_builtin(const struct v8 *v8, uint64_t shared);
/* Returns 0 for a function that is built into V8, or that is native. */
uint64_t function_script(const struct v8 *v8, uint64_t shared);
/* Returns 0 if the function has none. */
uint64_t function_bytecode(const struct v8 *v8, uint64_t shared);
/* Returns its own name or the one that V8 has inferred, which the caller frees, or NULL. */
char *function_name(const struct v8 *v8, uint64_t shared);
/* The caller owns the place. It has no line for NO_POSITION, or if the text cannot be read. It is
 * marked if the function lacks what every one that has run has, or rests on a stale pointer. */
struct place function_place(const struct v8 *v8, struct scripts *scripts, uint64_t shared,
                            int32_t position);

/* Where a Code object has its deoptimisation data or, for baseline code, its bytecode. Its table of
 * positions comes next. */
static inline uint64_t code_data_offset(const struct v8 *v8)
{
    return v8->version < 1104 ? 16 : 8;
}

#endif
