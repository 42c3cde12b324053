"""usage: judge_steps.py SHADOW METHOD

Holds report.json against the shadow stacks of tools/single_step.c. Prints the share that is exact
and the instructions that are not. Fails if a stack is inexact although every one of its frames has
CFI and METHOD gives all registers, or if a false frame is not marked as a guess.
"""

import bisect
import collections
import functools
import json
import re
import subprocess
import sys


@functools.cache
def covered_ranges(path):
    listing = subprocess.run(["readelf", "-wN", "-wf", path], capture_output=True, text=True).stdout
    return sorted((int(a, 16), int(b, 16)) for a, b in re.findall(r"pc=(\w+)\.\.(\w+)", listing))


def locate(pc):
    """The module and the offset in it. Each is position-independent."""
    base, path = modules[bisect.bisect(modules, (pc + 1,)) - 1]
    return path, pc - base


@functools.cache
def has_cfi(pc):
    path, offset = locate(pc)
    if "vdso" in path:
        return True
    ranges = covered_ranges(path)
    index = bisect.bisect(ranges, (offset + 1,)) - 1
    return index >= 0 and offset < ranges[index][1]


with open("report.json", encoding="utf-8") as source:
    [process] = json.load(source)["processes"]
modules = sorted((int(module["base"], 16), module["path"]) for module in process["modules"])
threads = {thread["tid"]: thread for thread in process["threads"]}

total = failures = 0
inexact = collections.defaultdict(list)
visited = set()
with open(sys.argv[1], encoding="ascii") as shadow:
    for line in shadow:
        tid, *words = line.split()
        truth = [int(word, 16) for word in words]
        frames = [frame for frame in threads[int(tid)]["frames"] if frame["method"] != "tail-call"]
        found = [int(frame["pc"], 16) for frame in frames]
        facts = [pc for pc, frame in zip(found, frames) if not frame["guessed"]]
        total += 1
        visited.add(frames[0]["function"] if frames else None)
        visited.add(locate(truth[0])[0])
        if found == truth:
            continue
        agreed = next((i for i, (a, b) in enumerate(zip(found, truth)) if a != b), None)
        agreed = min(len(found), len(truth)) if agreed is None else agreed
        last = max(agreed - 1, 0)
        if facts != truth[: len(facts)]:
            verdict = "FALSE FRAME"
        elif process["arch"] == "i386" and frames and frames[last]["function"] == "_start":
            # On i386 it calls a piece of itself, where its table still says "outermost".
            verdict = "wrong CFI"
        elif sys.argv[2] == "peek":
            verdict = "no register"
        elif has_cfi(truth[last]):
            verdict = "INEXACT WITH CFI"
        else:
            verdict = "no CFI"
        failures += verdict.isupper()
        path, offset = locate(truth[last])
        name = frames[last]["function"] if frames else None
        inexact[verdict, path.rsplit("/")[-1], name].append((offset, tid))

missed = sum(map(len, inexact.values()))
print(f"{total - missed} of {total} steps exact ({100 * (total - missed) / total:.3f}%)")
for (verdict, module, name), steps in sorted(inexact.items(), key=str):
    offsets = " ".join(f"{offset:x}" for offset in sorted({offset for offset, _ in steps})[:12])
    print(f"  {verdict}: {len(steps)} after {module} {name} at {offsets} (thread {steps[0][1]})")
for wanted in "compare", "odd_frame", "plain_handler", "info_handler", "vdso", "/ld-":
    if not any(wanted in place for place in visited if place):
        sys.exit(f"no step was in {wanted}")
sys.exit(failures > 0)
