/* Reads the values in V8's heap, by the constants that Node exports for debuggers.
 *
 * A value is a tagged word: a pointer plus 1, or a small integer in its upper half. The collector
 * may have moved an object since its address was read, so nothing is believed without its type. No
 * function fails: what is unreadable is zero, and is of no type. */
#ifndef USTACK_RUNTIME_NODE_V8_H
#define USTACK_RUNTIME_NODE_V8_H

#include "runtime/kit/inspection.h"

#define NODE_KEYWORD "node"

enum { V8_WORD = 8, V8_LENGTH = 8, V8_ELEMENTS = 16 };

/* V8's major version times 100, plus its minor one. These are of Node 18 and Node 26. */
enum { OLDEST_V8 = 1002, NEWEST_V8 = 1406 };

enum v8_constant {
    TYPE_BYTECODE,
    TYPE_CODE,
    TYPE_DEBUG_INFO,
    TYPE_FIXED_ARRAY,
    TYPE_FUNCTION,
    TYPE_INSTRUCTIONS, /* the object that has the machine code in it */
    TYPE_INTERPRETER_DATA,
    TYPE_SCOPE_INFO,
    TYPE_SCRIPT,
    TYPE_SHARED, /* SharedFunctionInfo, which all closures of one function have in common */
    BYTECODE_DATA,
    CODE_FLAGS,
    CODE_SIZE,
    DEOPT_INLINED,
    DEOPT_LITERALS,
    FUNCTION_SHARED,
    INSTRUCTIONS_START,
    SCOPE_FIRST_NAME,
    SHARED_LENGTH,
    KIND_BASELINE,
    FRAME_BUILTIN_EXIT,
    FRAME_STUB,
    V8_CONSTANT_COUNT,
};

struct v8 {
    struct inspection *inspection;
    struct heap *heap;
    uint32_t version;
    uint32_t of[V8_CONSTANT_COUNT];
};

/* Sets `version` and `of`. Returns false, with a note, if this V8 cannot be read. */
bool v8_load(struct v8 *v8);

static inline bool v8_is_small(uint64_t value)
{
    return (uint32_t)value == 0;
}

static inline int32_t v8_small(uint64_t value)
{
    return (int32_t)(value >> 32);
}

uint64_t v8_integer(const struct v8 *v8, uint64_t object, uint64_t offset, size_t size);
uint64_t v8_field(const struct v8 *v8, uint64_t object, uint64_t offset);
bool v8_is(const struct v8 *v8, uint64_t value, enum v8_constant type);
/* Tells whether a pointer leads to no object, or to a copy that the collector has left behind. */
bool v8_is_stale(const struct v8 *v8, uint64_t value);
bool v8_is_function(const struct v8 *v8, uint64_t value);
bool v8_is_string(const struct v8 *v8, uint64_t value);
/* Returns an array's length, or 0 for a value that has none, such as undefined. */
uint32_t v8_length(const struct v8 *v8, uint64_t array);
/* Returns 0 for an index that is out of bounds. A weak reference comes back as a plain one. */
uint64_t v8_element(const struct v8 *v8, uint64_t array, uint64_t index);
/* Appends the bytes at an address, and charges them to the heap's budget. It adds all or none. */
bool v8_read(const struct v8 *v8, uint64_t address, uint64_t size, struct buffer *out);
/* Does the same for the contents of an array of bytes. */
bool v8_read_array(const struct v8 *v8, uint64_t array, struct buffer *out);

uint32_t v8_string_length(const struct v8 *v8, uint64_t string);
/* Copies `count` of a string's UTF-16 units, from number `first` on. */
bool v8_string_units(const struct v8 *v8, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *out);
/* Returns the start of a string as UTF-8, which the caller frees, or NULL if it is none or empty.
 */
char *v8_text(const struct v8 *v8, uint64_t string);

#endif
