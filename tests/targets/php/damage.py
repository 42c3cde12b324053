"""Usage: damage.py PID circle|wild|opcode

Damages the chain of frames of a PHP process that waits in fgets().
"""

import os
import subprocess
import sys

OPCODE, FUNCTION, CALLER = 0, 24, 48

pid, how = sys.argv[1:]
program = os.readlink(f"/proc/{pid}/exe")
symbols = subprocess.check_output(["nm", "-D", program], text=True).splitlines()
executor = next(int(line.split()[0], 16) for line in symbols if line.endswith(" executor_globals"))
with open(program, "rb") as file:
    is_movable = file.read(17)[16] == 3
with open(f"/proc/{pid}/maps", encoding="utf-8") as maps:
    executor += is_movable * next(int(line.split("-")[0], 16) for line in maps if program in line)
memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)


def word(address):
    return int.from_bytes(os.pread(memory, 8, address), "little")


def is_in_fgets(frame):
    try:
        return os.pread(memory, 6, word(word(frame + FUNCTION) + 8) + 24) == b"fgets\0"
    except (OSError, OverflowError):
        return False


innermost = next(filter(is_in_fgets, (word(executor + offset) for offset in range(0, 1024, 8))))
caller = word(innermost + CALLER)
field, value = {"circle": (CALLER, innermost), "wild": (FUNCTION, 8), "opcode": (OPCODE, caller)}[how]
os.pwrite(memory, value.to_bytes(8, "little"), caller + field)
