"""Usage: damage.py PID

Makes nonsense of the function and the bytecode in the frame that has called park(). It takes the
return addresses from report.json.
"""

import json
import struct
import sys

pid = sys.argv[1]
with open("report.json", encoding="utf-8") as report:
    frames = json.load(report)["processes"][0]["threads"][0]["frames"]
first = [frame["function"] for frame in frames].index("readSync")
return_addresses = [int(frame["pc"], 16) for frame in frames[first:first + 6]]
with open(f"/proc/{pid}/syscall", encoding="ascii") as call:
    address = int(call.read().split()[-2], 16)

with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
    def word(at):
        memory.seek(at)
        return struct.unpack("<Q", memory.read(8))[0]

    def starts_chain(record):
        """A frame record has the caller's frame pointer, and then the address in the caller."""
        for pc in return_addresses:
            if word(record + 8) != pc or not 0 < word(record) - record < 4096:
                return False
            record = word(record)
        return True

    while not starts_chain(address):
        address += 8
    frame_pointer = word(word(word(address)))
    for slot in (2, 4):
        memory.seek(frame_pointer - 8 * slot)
        memory.write(struct.pack("<Q", 0x1234561))
