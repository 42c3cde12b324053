"""usage: damage_elf.py FILE SEED|fill PATTERN

Damages, in place, the sections of a 64-bit ELF file whose names match PATTERN. The name "headers"
stands for the section header table.
"""

import random
import re
import struct
import sys

path, seed, pattern = sys.argv[1:]
with open(path, "rb") as source:
    data = bytearray(source.read())
(table,) = struct.unpack_from("<Q", data, 0x28)
count, names_index = struct.unpack_from("<HH", data, 0x3C)
headers = [struct.unpack_from("<IIQQQQ", data, table + 64 * i) for i in range(count)]
names = data[headers[names_index][4] :]
parts = [("headers", table, 64 * count)] + [
    (names[name : names.index(0, name)].decode(), offset, size)
    for name, kind, _, _, offset, size in headers
    if size and kind != 8  # SHT_NOBITS
]
chosen = [(offset, size) for name, offset, size in parts if re.fullmatch(pattern, name)]
if not chosen:
    sys.exit(f"no section matches {pattern}")
chance = random.Random(seed)
for offset, size in chosen:
    if seed == "fill":
        data[offset : offset + size] = b"\xee" * size
    for _ in range(0 if seed == "fill" else 1 + size // 60):
        data[offset + chance.randrange(size)] = chance.choice([0, 0x80, 255, chance.randrange(256)])
with open(path, "r+b") as out:
    out.write(data)
