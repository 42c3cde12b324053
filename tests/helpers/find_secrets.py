"""usage: find_secrets.py PID...

Prints a line for each process: its name, then each NAME for which its memory holds "secret of NAME".
"""

import re
import sys
from pathlib import Path

LARGER_THAN_ANY_HEAP = 1 << 27  # A sanitizer reserves terabytes.


def secrets(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            extent, rights = line.split()[:2]
            start, end = (int(address, 16) for address in extent.split("-"))
            if rights.startswith("rw") and end - start < LARGER_THAN_ANY_HEAP:
                memory.seek(start)
                yield from re.findall(rb"secret of ([a-z]+)", memory.read(end - start))


for pid in sys.argv[1:]:
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    print(name, *sorted({secret.decode() for secret in secrets(pid)}))
