/* Where each CPython version keeps what ustack reads. scripts/generate-python-offsets.py wrote this
 * file. */
#ifndef USTACK_RUNTIME_PYTHON_OFFSETS_H
#define USTACK_RUNTIME_PYTHON_OFFSETS_H

#include "runtime/kit/layout.h"

enum python_field {
    PY_RUNTIME_INTERPRETERS,
    PY_RUNTIME_GIL,
    PY_INTERPRETER_NEXT,
    PY_INTERPRETER_THREADS,
    PY_INTERPRETER_MODULES,
    PY_INTERPRETER_GIL,
    PY_GIL_HOLDER,
    PY_GIL_LOCKED,
    PY_GIL_SWITCHES,
    PY_GIL_CONDITION,
    PY_GIL_MUTEX,
    PY_STATE_NEXT,
    PY_STATE_PTHREAD,
    PY_STATE_TID,
    PY_STATE_FRAME,
    PY_CFRAME_FRAME,
    PY_CFRAME_PREVIOUS,
    PY_FRAME_PREVIOUS,
    PY_FRAME_CODE,
    PY_FRAME_INSTRUCTION,
    PY_FRAME_LOCALS,
    PY_FRAME_OWNER,
    PY_FRAME_EXECUTING,
    PY_FRAME_STACK_DEPTH,
    PY_FRAME_GENERATOR,
    PY_FRAME_IS_ENTRY,
    PY_FRAME_STACK_POINTER,
    PY_FRAME_CODE_COPY,
    PY_CODE_FILE,
    PY_CODE_NAME,
    PY_CODE_FIRST_LINE,
    PY_CODE_LINES,
    PY_CODE_INSTRUCTIONS,
    PY_CODE_PROLOGUE,
    PY_CODE_COPIES,
    PY_OBJECT_SIZE,
    PY_OBJECT_TYPE,
    PY_TYPE_NAME,
    PY_TYPE_FLAGS,
    PY_TYPE_BASE,
    PY_TYPE_BASIC_SIZE,
    PY_TYPE_DICT_OFFSET,
    PY_TYPE_SHARED_KEYS,
    PY_BYTES_DATA,
    PY_STRING_LENGTH,
    PY_STRING_STATE,
    PY_STRING_ASCII_DATA,
    PY_STRING_WIDE_DATA,
    PY_DICT_KEYS,
    PY_DICT_VALUES,
    PY_KEYS_LOG2_INDEX_BYTES,
    PY_KEYS_KIND,
    PY_KEYS_COUNT,
    PY_KEYS_INDEX,
    PY_VALUES_ITEMS,
    PY_MANAGED_DICT_DISTANCE,
    PY_RECURSIVE_MUTEX_OWNER,
    PY_GENERATOR_FRAME,
    PY_GENERATOR_STATE,
    PY_GENERATOR_CREATED,
    PY_GENERATOR_AWAITING,
    PY_GENERATOR_EXECUTING,
    PY_FIELD_COUNT,
};

_Static_assert((int)PY_FIELD_COUNT <= (int)LAYOUT_MOST_FIELDS, "a layout must hold every field");

/* A row's version is the minor one, and its variant says whether the build is free-threaded.
 * Published offsets lie in _PyRuntime. */
extern const struct layout python_offsets[];
extern const size_t python_offsets_count;

#endif
