"""usage: arm_steps.py list <DISASSEMBLY
       arm_steps.py judge STOPPED.json SAMPLED.json

`list` turns objdump's output into the input of tools/arm_steps.c. It leaves out the instructions
between whole words, which can only be Thumb code. `judge` fails if a sample, whose mode was guessed,
has an unmarked caller that a stop does not give, or if it has lost half of those that a stop does give.
"""

import json
import re
import sys


def list_instructions():
    follows_call = False
    for line in sys.stdin:
        found = re.match(r" *(\w+):\t([0-9a-f]+)[ 0-9a-f]*\t([a-z]\S*)", line)
        if found and int(found[1], 16) % 4 == 0:
            print(int(found[1], 16) | (len(found[2]) == 4), int(follows_call))
        follows_call = bool(found) and found[3] in ("bl", "blx")


def sure_callers(path):
    with open(path) as report:
        threads = json.load(report)["processes"][0]["threads"]
    stacks = (thread["frames"] for thread in threads)
    return {frames[0]["pc"]: frames[1]["pc"] for frames in stacks if frames[1:] and not frames[1].get("guessed")}


def judge(stopped, sampled):
    false = [pc for pc, caller in sampled.items() if stopped.get(pc) != caller]
    print(f"{len(stopped)} sure callers by a stop, {len(sampled)} by a sample, {len(false)} false", *false[:20])
    return bool(false) or len(sampled) <= len(stopped) / 2


if sys.argv[1] == "list":
    list_instructions()
else:
    sys.exit(judge(*map(sure_callers, sys.argv[2:])))
