#include "runtime/node/v8.h"

enum { MAP_TYPE = 12, NO_TYPE = 0xffff, FIRST_NON_STRING = 128, FUNCTION_TYPES = 17 };
enum { LARGEST_READ = 16 << 20 };

/* A string's type tells how its characters are stored. */
enum { SEQUENTIAL, CONCATENATED, EXTERNAL, SLICED, THIN = 5, STORAGE_MASK = 7 };
enum { ONE_BYTE = 8, DATA_NOT_CACHED = 16 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24, DEEPEST_STRING = 256 };

/* A release that lacks a name has the other name, or else the value of the releases that lack it.
 */
static const struct {
    const char *name, *other_name;
    uint32_t otherwise;
} constants[V8_CONSTANT_COUNT] = {
    [TYPE_BYTECODE] = {.name = "type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
    [TYPE_CODE] = {.name = "type_Code__CODE_TYPE"},
    [TYPE_DEBUG_INFO] = {.name = "type_DebugInfo__DEBUG_INFO_TYPE"},
    [TYPE_FIXED_ARRAY] = {.name = "type_FixedArray__FIXED_ARRAY_TYPE"},
    [TYPE_FUNCTION] = {.name = "type_JSFunction__JS_FUNCTION_TYPE"},
    [TYPE_INSTRUCTIONS] = {.name = "type_InstructionStream__INSTRUCTION_STREAM_TYPE",
                           .other_name = "type_Code__CODE_TYPE"},
    [TYPE_INTERPRETER_DATA] = {.name = "type_InterpreterData__INTERPRETER_DATA_TYPE"},
    [TYPE_SCOPE_INFO] = {.name = "type_ScopeInfo__SCOPE_INFO_TYPE"},
    [TYPE_SCRIPT] = {.name = "type_Script__SCRIPT_TYPE"},
    [TYPE_SHARED] = {.name = "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
    [BYTECODE_DATA] = {.name = "class_BytecodeArray__data__uintptr_t"},
    [CODE_FLAGS] = {.name = "class_Code__flags__uint32_t", .otherwise = 48},
    [CODE_SIZE] = {.name = "class_Code__instruction_size__int", .otherwise = 56},
    [DEOPT_INLINED] = {.name = "DeoptimizationDataInliningPositionsIndex", .otherwise = 7},
    [DEOPT_LITERALS] = {.name = "DeoptimizationDataLiteralArrayIndex", .otherwise = 2},
    [FUNCTION_SHARED] = {.name = "class_JSFunction__shared__SharedFunctionInfo"},
    [INSTRUCTIONS_START] = {.name = "class_InstructionStream__instruction_start__uintptr_t",
                            .other_name = "class_Code__instruction_start__uintptr_t"},
    [SCOPE_FIRST_NAME] = {.name = "scopeinfo_idx_first_vars"},
    [SHARED_LENGTH] = {.name = "class_SharedFunctionInfo__length__uint16_t"},
    [KIND_BASELINE] = {.name = "CodeKindBaseline"},
    [FRAME_BUILTIN_EXIT] = {.name = "frametype_BuiltinExitFrame"},
    [FRAME_STUB] = {.name = "frametype_StubFrame"},
};

/* Reads the file, which saves requests to the target. Returns 0 if there is no such export. */
static uint32_t exported_number(const struct v8 *v8, const char *prefix, const char *name)
{
    const struct inspection *inspection = v8->inspection;
    AUTO_FREE char *symbol = name ? text_format("%s%s", prefix, name) : NULL;
    const uint64_t address = symbol ? inspection_export(inspection, symbol) : 0;
    const struct span bytes =
        address ? object_bytes(inspection->object, address - inspection->bias) : (struct span){0};
    return (uint32_t)span_integer(bytes, 0, sizeof(uint32_t));
}

static bool refuse(const struct v8 *v8, const char *reason)
{
    inspection_note(v8->inspection, "its V8 %u.%u %s" ONLY_NATIVE, v8->version / 100,
                    v8->version % 100, reason);
    return false;
}

bool v8_load(struct v8 *v8)
{
    static const char version[] = "_ZN2v88internal7Version6";
    v8->version =
        100 * exported_number(v8, version, "major_E") + exported_number(v8, version, "minor_E");
    if (v8->inspection->process->arch->id != ARCH_X86_64)
        return refuse(v8, "is not for x86-64");
    if (v8->version < OLDEST_V8 || v8->version > NEWEST_V8)
        return refuse(v8, "is not supported");
    if (exported_number(v8, "v8dbg_", "TaggedSize") != V8_WORD)
        return refuse(v8, "compresses its pointers");
    for (size_t i = 0; i < V8_CONSTANT_COUNT; i++) {
        uint32_t value = exported_number(v8, "v8dbg_", constants[i].name);
        value = value ? value : exported_number(v8, "v8dbg_", constants[i].other_name);
        v8->of[i] = value ? value : constants[i].otherwise;
        if (!v8->of[i] || v8->of[i] >= SMALLEST_PAGE)
            return refuse(v8, "has an unknown layout");
    }
    return true;
}

static bool is_pointer(uint64_t value)
{
    return value % V8_WORD == 1 && value >> 47 == 0 && value > SMALLEST_PAGE;
}

uint64_t v8_integer(const struct v8 *v8, uint64_t object, uint64_t offset, size_t size)
{
    return is_pointer(object) ? heap_integer(v8->heap, object - 1 + offset, size) : 0;
}

uint64_t v8_field(const struct v8 *v8, uint64_t object, uint64_t offset)
{
    return v8_integer(v8, object, offset, V8_WORD);
}

/* While the collector works, an object that it has moved keeps its fields, but has its new address
 * without a tag in place of its map. */
static uint64_t map_of(const struct v8 *v8, uint64_t value)
{
    const uint64_t map = v8_field(v8, value, 0);
    return is_pointer(map + 1) ? v8_field(v8, map + 1, 0) : map;
}

/* An old address may lead into the middle of another object, where any pointer can pass for a map.
 * But only a true map has a map that is its own map. */
static uint32_t type_of(const struct v8 *v8, uint64_t value)
{
    const uint64_t map = map_of(v8, value), meta = map_of(v8, map);
    return is_pointer(meta) && map_of(v8, meta) == meta ? (uint32_t)v8_integer(v8, map, MAP_TYPE, 2)
                                                        : NO_TYPE;
}

bool v8_is_stale(const struct v8 *v8, uint64_t value)
{
    return is_pointer(value) &&
           (!is_pointer(v8_field(v8, value, 0)) || type_of(v8, value) == NO_TYPE);
}

bool v8_is(const struct v8 *v8, uint64_t value, enum v8_constant type)
{
    return type_of(v8, value) == v8->of[type];
}

bool v8_is_function(const struct v8 *v8, uint64_t value)
{
    return type_of(v8, value) - v8->of[TYPE_FUNCTION] < FUNCTION_TYPES;
}

bool v8_is_string(const struct v8 *v8, uint64_t value)
{
    return type_of(v8, value) < FIRST_NON_STRING;
}

uint32_t v8_length(const struct v8 *v8, uint64_t array)
{
    const uint64_t length = v8_field(v8, array, V8_LENGTH);
    return v8_is_small(length) && (uint32_t)v8_small(length) <= LARGEST_READ &&
                   type_of(v8, array) != NO_TYPE
               ? (uint32_t)v8_small(length)
               : 0;
}

uint64_t v8_element(const struct v8 *v8, uint64_t array, uint64_t index)
{
    const uint64_t weak = 2;
    return index < v8_length(v8, array) ? v8_field(v8, array, V8_ELEMENTS + index * V8_WORD) & ~weak
                                        : 0;
}

bool v8_read(const struct v8 *v8, uint64_t address, uint64_t size, struct buffer *out)
{
    v8->heap->failed = false;
    if (!size || size > LARGEST_READ || !heap_spend(v8->heap, size))
        return false;
    if (size > SMALLEST_PAGE)
        heap_prefetch(v8->heap, address, size);
    if (!heap_read(v8->heap, address, buffer_reserve(out, (size_t)size), (size_t)size))
        return false;
    out->size += (size_t)size;
    return true;
}

bool v8_read_array(const struct v8 *v8, uint64_t array, struct buffer *out)
{
    return v8_read(v8, array - 1 + V8_ELEMENTS, v8_length(v8, array), out);
}

uint32_t v8_string_length(const struct v8 *v8, uint64_t string)
{
    return v8_is_string(v8, string) ? (uint32_t)v8_integer(v8, string, STRING_LENGTH, 4) : 0;
}

static bool copy_flat(const struct v8 *v8, uint64_t data, size_t width, uint32_t first,
                      uint32_t count, uint16_t *out)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!v8_read(v8, data + (uint64_t)first * width, (uint64_t)count * width, &bytes))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = width == 1 ? bytes.data[i] : (uint16_t)load_integer(bytes.data + 2 * i, 2);
    return true;
}

/* Copies from the piece that holds unit `first`, and returns how many units that had to give. */
static uint32_t copy_piece(const struct v8 *v8, uint64_t string, uint32_t first, uint32_t count,
                           uint16_t *out)
{
    for (int depth = 0; depth < DEEPEST_STRING; depth++) {
        const uint32_t type = type_of(v8, string), length = v8_string_length(v8, string);
        if (first >= length)
            break;
        count = (uint32_t)min_u64(count, length - first);
        const uint64_t head = v8_field(v8, string, STRING_FIRST);
        const size_t width = type & ONE_BYTE ? 1 : 2;
        const uint32_t storage = type & STORAGE_MASK;
        if (storage == SEQUENTIAL)
            return copy_flat(v8, string - 1 + STRING_FIRST, width, first, count, out) ? count : 0;
        const uint64_t second = v8_field(v8, string, STRING_SECOND);
        if (storage == EXTERNAL)
            return !(type & DATA_NOT_CACHED) && copy_flat(v8, second, width, first, count, out)
                       ? count
                       : 0;
        string = head;
        if (storage == SLICED) {
            first += (uint32_t)v8_small(second);
        } else if (storage == CONCATENATED && first >= v8_string_length(v8, head)) {
            first -= v8_string_length(v8, head);
            string = second;
        }
    }
    return 0;
}

bool v8_string_units(const struct v8 *v8, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *out)
{
    for (uint32_t done = 0, part; done < count; done += part) {
        part = copy_piece(v8, string, first + done, count - done, out + done);
        if (!part || !heap_spend(v8->heap, DEEPEST_STRING))
            return false;
    }
    return true;
}

char *v8_text(const struct v8 *v8, uint64_t string)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF_BITS = 10, HALF_MASK = 0xfc00 };
    uint16_t units[HEAP_LONGEST_NAME];
    const uint32_t count = (uint32_t)min_u64(v8_string_length(v8, string), COUNT_OF(units));
    if (!count || !v8_string_units(v8, string, 0, count, units))
        return NULL;
    struct buffer text = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t code = units[i];
        if ((code & HALF_MASK) == HIGH && i + 1 < count && (units[i + 1] & HALF_MASK) == LOW)
            code = 0x10000 + ((code - HIGH) << HALF_BITS) + (uint32_t)(units[++i] - LOW);
        add_utf8(&text, (code & ~0x7ffU) == HIGH ? 0 : code);
    }
    return buffer_take_text(&text);
}
