"""Writes each thread of report.json as one line of the files "stacks" and "facts":

    ~ inner descend{500} main ~ _start | outermost

Frames go from the innermost, and the reason why the stack ends comes last. "~" is a run of frames
in the C library, the dynamic linker or the vDSO. "facts" leaves out guessed frames, and then ends
with "guessed".
"""

import itertools
import json
import re

SYSTEM = re.compile(r"(^|/)(libc\.so|libc-|ld-|libpthread|libgcc_s)|vdso")


def label(frame):
    return "~" if SYSTEM.search(frame["module"] or "") else frame["function"] or "??"


def describe(frames, end):
    words = []
    for name, run in itertools.groupby(map(label, frames)):
        count = len(list(run))
        words.append(name if count == 1 or name == "~" else f"{name}{{{count}}}")
    return " ".join([*words, "|", end])


with open("report.json", encoding="utf-8") as source:
    report = json.load(source)
with open("stacks", "w", encoding="utf-8") as stacks, open("facts", "w", encoding="utf-8") as facts:
    for process in report["processes"]:
        for thread in process["threads"]:
            frames = thread["frames"]
            sure = [frame for frame in frames if not frame["guessed"]]
            print(describe(frames, thread["end"]), file=stacks)
            print(describe(sure, thread["end"] if sure == frames else "guessed"), file=facts)
