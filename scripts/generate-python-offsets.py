#!/usr/bin/python3
"""Usage: scripts/generate-python-offsets.py INCLUDE-FOLDER...

Writes src/runtime/python/offsets.{h,c} from the headers of each CPython version, such as
.cache/runtimes/python-3.*/include/python3.*[0-9]. Nothing is run but the compilers for the four
CPUs. Wherever an interpreter publishes an offset itself, the table says only where.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

OUTPUT = Path(__file__).resolve().parent.parent / "src/runtime/python"
NOTICE = "scripts/generate-python-offsets.py wrote this file."
COMPILERS = {
    "X86_64": "x86_64-linux-gnu-gcc",
    "AARCH64": "aarch64-linux-gnu-gcc",
    "I386": "i686-linux-gnu-gcc",
    "ARM": "arm-linux-gnueabihf-gcc",
}
WORD_SIZED = r"(#define (SIZEOF|ALIGNOF)_(LONG|VOID_P|SIZE_T|UINTPTR_T|PTHREAD_T)) 8"
HEADERS = {
    8: "pycore_pystate",
    9: "pycore_runtime pycore_interp",
    11: "pycore_runtime pycore_interp pycore_frame pycore_dict",
    13: "pycore_runtime pycore_interp pycore_frame pycore_dict pycore_lock pycore_object",
    14: "pycore_runtime pycore_interpframe pycore_frame pycore_dict pycore_lock pycore_object",
}
PUBLISHED = 1 << 30

# For each field: the expression that holds from each minor version on. "TYPE:MEMBER" is an offset,
# and "@MEMBER" is the member of _Py_DebugOffsets that has the offset.
FIELDS: dict[str, dict[int, str]] = {
    "RUNTIME_INTERPRETERS": {
        8: "_PyRuntimeState:interpreters.head",
        13: "@runtime_state.interpreters_head",
    },
    "RUNTIME_GIL": {8: "_PyRuntimeState:ceval.gil", 12: "0"},
    "INTERPRETER_NEXT": {8: "PyInterpreterState:next", 13: "@interpreter_state.next"},
    "INTERPRETER_THREADS": {
        8: "PyInterpreterState:tstate_head",
        11: "PyInterpreterState:threads.head",
        13: "@interpreter_state.threads_head",
    },
    "INTERPRETER_MODULES": {
        8: "PyInterpreterState:modules",
        12: "PyInterpreterState:imports.modules",
        13: "@interpreter_state.imports_modules",
    },
    "INTERPRETER_GIL": {12: "PyInterpreterState:ceval.gil", 13: "@interpreter_state.ceval_gil"},
    "GIL_HOLDER": {8: "struct _gil_runtime_state:last_holder"},
    "GIL_LOCKED": {8: "struct _gil_runtime_state:locked"},
    "GIL_SWITCHES": {8: "struct _gil_runtime_state:switch_number"},
    "GIL_CONDITION": {8: "struct _gil_runtime_state:cond"},
    "GIL_MUTEX": {8: "struct _gil_runtime_state:mutex"},
    "STATE_NEXT": {8: "PyThreadState:next", 13: "@thread_state.next"},
    "STATE_PTHREAD": {8: "PyThreadState:thread_id", 13: "@thread_state.thread_id"},
    "STATE_TID": {11: "PyThreadState:native_thread_id", 13: "@thread_state.native_thread_id"},
    "STATE_FRAME": {
        8: "PyThreadState:frame",
        11: "PyThreadState:cframe",
        13: "@thread_state.current_frame",
    },
    "CFRAME_FRAME": {11: "_PyCFrame:current_frame", 13: "0"},
    "CFRAME_PREVIOUS": {11: "_PyCFrame:previous", 13: "0"},
    "FRAME_PREVIOUS": {
        8: "PyFrameObject:f_back",
        11: "_PyInterpreterFrame:previous",
        13: "@interpreter_frame.previous",
    },
    "FRAME_CODE": {
        8: "PyFrameObject:f_code",
        11: "_PyInterpreterFrame:f_code",
        13: "@interpreter_frame.executable",
    },
    "FRAME_INSTRUCTION": {
        8: "PyFrameObject:f_lasti",
        11: "_PyInterpreterFrame:prev_instr",
        13: "@interpreter_frame.instr_ptr",
    },
    "FRAME_LOCALS": {
        8: "PyFrameObject:f_localsplus",
        11: "_PyInterpreterFrame:localsplus",
        13: "@interpreter_frame.localsplus",
    },
    "FRAME_OWNER": {11: "_PyInterpreterFrame:owner", 13: "@interpreter_frame.owner"},
    "FRAME_EXECUTING": {8: "PyFrameObject:f_executing", 10: "0"},
    "FRAME_STACK_DEPTH": {10: "PyFrameObject:f_stackdepth", 11: "0"},
    "FRAME_GENERATOR": {10: "PyFrameObject:f_gen", 11: "0"},
    "FRAME_IS_ENTRY": {11: "_PyInterpreterFrame:is_entry", 12: "0"},
    "FRAME_STACK_POINTER": {14: "@interpreter_frame.stackpointer"},
    "FRAME_CODE_COPY": {14: "@interpreter_frame.tlbc_index"},
    "FRAME_VALUES": {8: "PyFrameObject:f_valuestack", 11: "0"},
    "FRAME_BLOCK_COUNT": {8: "PyFrameObject:f_iblock", 11: "0"},
    "FRAME_BLOCKS": {8: "PyFrameObject:f_blockstack", 11: "0"},
    "CODE_FILE": {8: "PyCodeObject:co_filename", 13: "@code_object.filename"},
    "CODE_NAME": {
        8: "PyCodeObject:co_name",
        11: "PyCodeObject:co_qualname",
        13: "@code_object.qualname",
    },
    "CODE_FIRST_LINE": {8: "PyCodeObject:co_firstlineno", 13: "@code_object.firstlineno"},
    "CODE_LINES": {
        8: "PyCodeObject:co_lnotab",
        10: "PyCodeObject:co_linetable",
        13: "@code_object.linetable",
    },
    "CODE_INSTRUCTIONS": {11: "PyCodeObject:co_code_adaptive", 13: "@code_object.co_code_adaptive"},
    "CODE_PROLOGUE": {11: "PyCodeObject:_co_firsttraceable"},
    "CODE_COPIES": {14: "@code_object.co_tlbc"},
    "CODE_LOCAL_COUNT": {11: "PyCodeObject:co_nlocalsplus"},
    "CODE_HANDLERS": {11: "PyCodeObject:co_exceptiontable"},
    "FUNCTION_NAME": {8: "PyFunctionObject:func_name"},
    "TUPLE_ITEMS": {8: "PyTupleObject:ob_item", 13: "@tuple_object.ob_item"},
    "OBJECT_SIZE": {8: "sizeof(PyObject)", 13: "@pyobject.size"},
    "OBJECT_TYPE": {8: "PyObject:ob_type", 13: "@pyobject.ob_type"},
    "TYPE_NAME": {8: "PyTypeObject:tp_name", 13: "@type_object.tp_name"},
    "TYPE_FLAGS": {8: "PyTypeObject:tp_flags", 13: "@type_object.tp_flags"},
    "TYPE_BASE": {8: "PyTypeObject:tp_base"},
    "TYPE_BASIC_SIZE": {8: "PyTypeObject:tp_basicsize"},
    "TYPE_DICT_OFFSET": {8: "PyTypeObject:tp_dictoffset"},
    "TYPE_SHARED_KEYS": {8: "PyHeapTypeObject:ht_cached_keys"},
    "BYTES_DATA": {8: "PyBytesObject:ob_sval", 13: "@bytes_object.ob_sval"},
    "STRING_LENGTH": {8: "PyASCIIObject:length", 13: "@unicode_object.length"},
    "STRING_STATE": {8: "PyASCIIObject:state", 13: "@unicode_object.state"},
    "STRING_ASCII_DATA": {8: "sizeof(PyASCIIObject)", 13: "@unicode_object.asciiobject_size"},
    "STRING_WIDE_DATA": {8: "sizeof(PyCompactUnicodeObject)"},
    "DICT_KEYS": {8: "PyDictObject:ma_keys", 13: "@dict_object.ma_keys"},
    "DICT_VALUES": {8: "PyDictObject:ma_values", 13: "@dict_object.ma_values"},
    "KEYS_LOG2_INDEX_BYTES": {11: "PyDictKeysObject:dk_log2_index_bytes"},
    "KEYS_KIND": {11: "PyDictKeysObject:dk_kind"},
    "KEYS_COUNT": {11: "PyDictKeysObject:dk_nentries"},
    "KEYS_INDEX": {11: "PyDictKeysObject:dk_indices"},
    "VALUES_ITEMS": {11: "PyDictValues:values"},
    "MANAGED_DICT_DISTANCE": {11: "3 * sizeof(void *)", 13: "-MANAGED_DICT_OFFSET"},
    "RECURSIVE_MUTEX_OWNER": {14: "_PyRecursiveMutex:thread"},
    "GENERATOR_FRAME": {
        8: "PyGenObject:gi_frame",
        11: "PyGenObject:gi_iframe",
        14: "@gen_object.gi_iframe",
    },
    "GENERATOR_STATE": {14: "@gen_object.gi_frame_state"},
    "GENERATOR_CREATED": {14: "(uint8_t)FRAME_CREATED"},
    "GENERATOR_AWAITING": {14: "(uint8_t)FRAME_SUSPENDED_YIELD_FROM"},
    "GENERATOR_EXECUTING": {14: "(uint8_t)FRAME_EXECUTING"},
}

HEADER = """\
/* Where each CPython version keeps what ustack reads. %s */
#ifndef USTACK_RUNTIME_PYTHON_OFFSETS_H
#define USTACK_RUNTIME_PYTHON_OFFSETS_H

#include "runtime/kit/layout.h"

enum python_field { %s, PY_FIELD_COUNT, };

_Static_assert((int)PY_FIELD_COUNT <= (int)LAYOUT_MOST_FIELDS, "a layout must hold every field");

/* A row's version is the minor one, and its variant says whether the build is free-threaded.
 * Published offsets lie in _PyRuntime. */
extern const struct layout python_offsets[];
extern const size_t python_offsets_count;

#endif
"""

SOURCE = """\
/* %s */
#include "runtime/python/offsets.h"

#define AT(offset) (LAYOUT_PUBLISHED | (offset))
#define ON LAYOUT_ON

/* clang-format off */
const struct layout python_offsets[] = {
%s};
/* clang-format on */

const size_t python_offsets_count = COUNT_OF(python_offsets);
"""


def for_version(choices: dict[int, str], minor: int) -> str:
    return choices.get(max((first for first in choices if first <= minor), default=0), "0")


def expression(field: str) -> str:
    if field.startswith("@"):
        return f"{PUBLISHED} | offsetof(_Py_DebugOffsets, {field[1:]})"
    return f"offsetof({field.replace(':', ', ')})" if ":" in field else field


def probe_source(minor: int) -> str:
    headers = ["Python", "stddef", "frameobject", *for_version(HEADERS, minor).split()]
    values = ", ".join(expression(for_version(field, minor)) for field in FIELDS.values())
    includes = "".join(f"#include <{header}.h>\n" for header in headers)
    return f"{includes}const uint32_t probe[] = {{{values}}};\n"


def measure(folder: Path, minor: int, arch: str, free_threaded: bool) -> tuple[int, ...]:
    configuration = (folder / "pyconfig.h").read_text()
    if arch in ("I386", "ARM"):
        configuration = re.sub(WORD_SIZED, r"\1 4", configuration)
        configuration = re.sub(r"#define HAVE_(GCC_UINT128_T|__UINT128_T).*", "", configuration)
    with tempfile.NamedTemporaryFile("w", suffix=".h") as header:
        header.write(configuration)
        header.flush()
        command = [COMPILERS[arch], "-S", "-xc", "-", "-o-", "-DPy_BUILD_CORE", "-include"]
        command += [header.name, f"-I{folder}", f"-I{folder}/internal"]
        command += ["-DPy_GIL_DISABLED=1"] * free_threaded
        assembly = subprocess.check_output(command, input=probe_source(minor), text=True)
    words = re.findall(r"\.(?:long|word)\s+(\d+)", assembly.partition("\nprobe:")[2])
    return tuple(int(word) for word in words[: len(FIELDS)])


def format_row(minor: int, free_threaded: bool, arches: list[str], values: tuple[int, ...]) -> str:
    lines = [f"    {{{minor}, {str(free_threaded).lower()}, "]
    lines[0] += " | ".join(f"ON({arch})" for arch in arches) + ", {"
    for value in values:
        word = f"AT({value - PUBLISHED})," if value & PUBLISHED else f"{value},"
        if len(lines) == 1 or len(lines[-1]) + len(word) > 96:
            lines.append("       ")
        lines[-1] += " " + word
    return "\n".join(lines)[:-1] + "}},\n"


def rows_of(folder: Path, minor: int) -> str:
    text = ""
    for free_threaded in (False, True) if minor >= 13 else (False,):
        arches_by_values: dict[tuple[int, ...], list[str]] = {}
        for arch in COMPILERS:
            values = measure(folder, minor, arch, free_threaded)
            arches_by_values.setdefault(values, []).append(arch)
        for values, arches in arches_by_values.items():
            text += format_row(minor, free_threaded, arches, values)
    return text


def minor_of(folder: Path) -> int:
    levels = (folder / "patchlevel.h").read_text()
    return int(re.findall(r"PY_MINOR_VERSION\s+(\d+)", levels)[0])


def main() -> None:
    folders = {minor_of(Path(name)): Path(name) for name in sys.argv[1:]}
    if not folders:
        sys.exit(__doc__)
    rows = "".join(rows_of(folders[minor], minor) for minor in sorted(folders))
    names = ", ".join(f"PY_{name}" for name in FIELDS)
    (OUTPUT / "offsets.h").write_text(HEADER % (NOTICE, names))
    (OUTPUT / "offsets.c").write_text(SOURCE % (NOTICE, rows))
    subprocess.check_call(["clang-format", "-i", OUTPUT / "offsets.h", OUTPUT / "offsets.c"])


if __name__ == "__main__":
    main()
