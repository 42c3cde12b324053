"""Usage: edit_core.py CORE CHANGE...  Changes a 64-bit core in place.

    hide=TYPE    gives the notes of that type one that nobody knows
    owner=NAME   renames the owner of the first note, to a name of at most 7 letters
    standing=N   says that of how the last thread stood while memory was copied
    grow=BYTES   makes the last segment that has bytes that large, in the headers only
"""

import mmap
import struct
import sys

PT_NOTE = 4
NT_USTACK_THREADS = 0x55535401
THREAD_RECORD_SIZE = 28


def segments(core):
    start, = struct.unpack_from("<Q", core, 32)
    count, = struct.unpack_from("<H", core, 56)
    return [start + 56 * i for i in range(count)]


def notes(core):
    for header in segments(core):
        kind, _, at, _, _, size = struct.unpack_from("<IIQQQQ", core, header)
        end = at + size
        while kind == PT_NOTE and at < end:
            owner_size, data_size, note_type = struct.unpack_from("<III", core, at)
            yield at, note_type
            at += 12 + (owner_size + 3 & ~3) + (data_size + 3 & ~3)


with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as core:
    for change, _, value in (word.partition("=") for word in sys.argv[2:]):
        if change == "hide":
            for at in [at for at, note_type in notes(core) if note_type == int(value, 0)]:
                struct.pack_into("<I", core, at + 8, 0x7777)
        elif change == "standing":
            at = next(at for at, note_type in notes(core) if note_type == NT_USTACK_THREADS)
            size, = struct.unpack_from("<I", core, at + 4)
            core[at + 20 + size - THREAD_RECORD_SIZE + 9] = int(value)
        elif change == "owner":
            at, _ = next(notes(core))
            struct.pack_into("<I", core, at, 8)
            struct.pack_into("8s", core, at + 12, value.encode())
        else:
            last = max(at for at in segments(core) if struct.unpack_from("<Q", core, at + 32)[0])
            struct.pack_into("<QQ", core, last + 32, int(value), int(value))
