"""usage: find_secrets.py PID...

Prints a line for each process: its name, then each NAME for which its memory holds "secret of NAME".
"""

import errno
import mmap
import os
import re
import sys
from pathlib import Path

LARGER_THAN_ANY_HEAP = 1 << 27  # A sanitizer reserves terabytes.


def readable_pieces(memory, start, end):
    """A mapping can have guard pages anywhere. A read ends before one, and fails on it."""
    while start < end:
        try:
            piece = os.pread(memory.fileno(), end - start, start)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            piece = b""
        yield piece
        start += len(piece) or mmap.PAGESIZE


def secrets(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            extent, rights = line.split()[:2]
            start, end = (int(address, 16) for address in extent.split("-"))
            if rights.startswith("rw") and end - start < LARGER_THAN_ANY_HEAP:
                for piece in readable_pieces(memory, start, end):
                    yield from re.findall(rb"secret of ([a-z]+)", piece)


for pid in sys.argv[1:]:
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    print(name, *sorted({secret.decode() for secret in secrets(pid)}))
