"""Usage: goroutines.py same|waits DUMP <REPORT, or goroutines.py untorn <REPORT

"same" compares a JSON report's goroutines with the runtime's own dump, frame by frame. "untorn"
judges the stacks of tests/targets/go/busy, and prints how many of them were confirmed.
"waits" compares their waits with the addresses and holders that the program has printed.
"""

import json
import re
import sys

LEFT = ["main.rest", "main.leftInner", "main.shared", "main.leftOuter", "main.work"]
RIGHT = [name.replace("left", "right") for name in LEFT]
# Go shortens this one name in its dump.
RENAMED = {"panic": "runtime.gopanic"}


def parse(dump):
    for block in dump.split("\n\n")[1:]:
        heading = re.match(r"goroutine (\d+) \[([^],]*)", block)
        if not heading:
            continue
        task = {"id": int(heading[1]), "state": heading[2], "frames": [], "creator": None, "parent": None}
        for call, file, line in re.findall(r"^(\S.*)\n\t(.*):(\d+)", block, re.M):
            if creator := re.fullmatch(r"created by \S+(?: in goroutine (\d+))?", call):
                task["creator"] = (file, int(line))
                task["parent"] = int(creator[1]) if creator[1] else None
            else:
                name = call[: call.rindex("(")]
                task["frames"].append((RENAMED.get(name, name), file, int(line)))
        yield task


def outline(task):
    creator = task.get("created_by")
    return {
        "id": task["id"],
        "state": task["state"],
        "frames": [(f["function"], f["file"], f["line"]) for f in task["frames"] if not f["guessed"]],
        "creator": creator and (creator["file"], creator["line"]),
        "parent": task["parent"],
    }


def same(report, dump):
    ours = {task["id"]: task for task in report["processes"][0]["tasks"]}
    theirs = list(parse(dump))
    assert len(theirs) > 8, "the runtime's dump is too short"
    for task in theirs:
        found = ours.pop(task["id"])
        assert outline(found) == task, f"\n  ours: {outline(found)}\ntheirs: {task}"
        assert found["end"] == "outermost", found
    # The dump leaves out the runtime's own goroutines, and the main one has moved on.
    del ours[1]
    for task in ours.values():
        assert all(re.match(r"runtime\.|unique\.", f["function"]) for f in task["frames"]), task


def waits(report, dump):
    tasks = report["processes"][0]["tasks"]
    by_entry = {task["frames"][-1]["function"]: task for task in tasks if task["frames"]}
    expected = re.findall(r"^waits (\S+) (\S+) (\S+) (\S+)$", dump, re.M)
    assert len(expected) > 8, "the program has printed too few waits"
    for function, kind, address, holder in expected:
        wait = by_entry[function]["wait"]
        ours = wait["lock"], int(wait["lock_address"], 16), wait.get("owner_task")
        theirs = kind, int(address, 16), None if holder == "main." else by_entry[holder]["id"]
        assert ours == theirs, f"{function}: {ours} is not {theirs}"


def judge(stack):
    """Returns whether the stack is a whole one of the two chains, with no frame in doubt."""
    sure = [f["function"] for f in stack["frames"] if not f["guessed"]]
    names = [name for name in sure if name in LEFT + RIGHT]
    whole = stack["end"] == "outermost" and len(sure) == len(stack["frames"])
    true = [c[a:b] for c in (LEFT, RIGHT) for a in range(6) for b in ([5] if whole else range(6))]
    assert names in true, f"a false stack: {sure}"
    return whole and bool(names)


def untorn(report):
    counts = [
        sum(judge(stack) for process in report["processes"] for stack in process.get(kind, []))
        for kind in ("threads", "tasks")
    ]
    notes = {process.get("runtime_note") for process in report["processes"]}
    assert notes == {None}, notes
    print(len(report["processes"]), *counts)


if sys.argv[1] != "untorn":
    with open(sys.argv[2], encoding="utf-8") as source:
        {"same": same, "waits": waits}[sys.argv[1]](json.load(sys.stdin), source.read())
else:
    untorn(json.load(sys.stdin))
