"""Usage: move_headers.py FILE loaded|unloaded

Moves a 64-bit library's program headers far behind its end, into a new segment or into none.
"""

import struct
import sys

PLACE = 1 << 20
SIZE = 56

with open(sys.argv[1], "r+b") as file:
    header = bytearray(file.read(64))
    (offset,), (count,) = struct.unpack_from("<Q", header, 32), struct.unpack_from("<H", header, 56)
    file.seek(offset)
    table = file.read(count * SIZE)
    if sys.argv[2] == "loaded":
        size = len(table) + SIZE
        table += struct.pack("<IIQQQQQQ", 1, 4, PLACE, 2 * PLACE, 2 * PLACE, size, size, 4096)
    struct.pack_into("<Q", header, 32, PLACE)
    struct.pack_into("<H", header, 56, len(table) // SIZE)
    file.seek(0)
    file.write(header)
    file.seek(PLACE)
    file.write(table)
