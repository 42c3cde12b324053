"""usage: eu-stack -q -p PID | same_addresses.py

Fails unless report.json has, for each of its threads, the addresses that eu-stack prints.
"""

import json
import re
import sys

theirs = {
    int(tid): [int(pc, 16) for pc in re.findall(r"^#\d+ +(0x\w+)", frames, re.M)]
    for tid, frames in re.findall(r"^TID (\d+):\n((?:#.*\n)+)", sys.stdin.read(), re.M)
}
with open("report.json", encoding="utf-8") as source:
    ours = {
        thread["tid"]: [int(frame["pc"], 16) for frame in thread["frames"]
                        if not frame["inlined"] and frame["method"] != "tail-call"]
        for thread in json.load(source)["processes"][0]["threads"]
    }
if not ours or any(stack != theirs.get(tid) for tid, stack in ours.items()):
    for name, stacks in ("ustack", ours), ("eu-stack", theirs):
        for tid, stack in sorted(stacks.items()):
            print(name, tid, *map(hex, stack))
    sys.exit("the stacks differ")
