"""Usage: misplace.py PID NAME

Makes each V8 string NAME look like the middle of another object, as an address from before a
collection may: its first word becomes a pointer to the next object, which is no map.
"""

import re
import struct
import sys

LENGTH_AT = 12

pid, name = sys.argv[1], sys.argv[2].encode()
pattern = re.compile(re.escape(struct.pack("<I", len(name)) + name))
with open(f"/proc/{pid}/maps", encoding="utf-8") as maps:
    ranges = re.findall(r"^(\w+)-(\w+) rw-p \S+ \S+ 0 *$", maps.read(), re.MULTILINE)

with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
    for start, end in ((int(start, 16), int(end, 16)) for start, end in ranges):
        memory.seek(start)
        try:
            content = memory.read(end - start)
        except OSError:
            # A thread's stack may begin with a guard page that the list of mappings does not show.
            continue
        for match in pattern.finditer(content):
            string = start + match.start() - LENGTH_AT
            memory.seek(string)
            memory.write(struct.pack("<Q", start + (match.end() + 7 & ~7) + 1))
