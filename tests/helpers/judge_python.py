"""Usage: judge_python.py own REPORT OWN-VIEW | busy REPORT...

"own" compares a report of scenes.py with Python's own view, frame by frame. "busy" checks the
unmarked frames in reports of busy.py against the chains that it can really be in.
"""

import json
import linecache
import sys


def python_frames(stack):
    return [frame for frame in stack["frames"] if frame.get("runtime") == "python"]


def described(stack):
    return [[frame["function"], frame["file"], frame["line"]] for frame in python_frames(stack)]


def require_equal(what, ours, own):
    if ours != own:
        sys.exit(f"{what} differ:\nustack: {str(ours)[:1500]}\nPython: {str(own)[:1500]}")


def compare(report, own):
    process = report["processes"][0]
    threads = {thread.get("runtime_name"): described(thread) for thread in process["threads"]}
    threads.pop("reporter")
    require_equal("the threads' names", sorted(threads, key=str), sorted(own["threads"]))
    for name, frames in own["threads"].items():
        require_equal(f"the frames of {name}", threads[name], frames)
    tasks = {task["name"]: described(task) for task in process.get("tasks", [])}
    require_equal("the tasks", sorted(tasks.items()), sorted(own["tasks"].items()))


def is_true_call(caller, callee):
    """The caller must be the callee's own, and be at a line that calls it."""
    name = callee["function"]
    expected = "steady" if name == "work" else name.rpartition("_")[0] or "work"
    line = linecache.getline(caller["file"], caller["line"])
    return caller["function"] == expected and name in line


def judge_busy(thread):
    """Returns how many frames of the chains were confirmed."""
    frames = [frame for frame in python_frames(thread) if frame["file"].endswith("busy.py")]
    sure = [frame for frame in frames if not frame["guessed"]]
    if sure != frames[len(frames) - len(sure):]:
        sys.exit(f"an unmarked frame rests on a marked one: {frames}")
    if sure and sure[-1]["function"] == "<module>":
        sure.pop()
    if sure and sure[-1]["function"] != "steady" or not all(map(is_true_call, sure[1:], sure)):
        sys.exit(f"a false stack: {described(thread)}")
    native = [frame["function"] or "" for frame in thread["frames"]]
    is_all_sure = sure and not frames[0]["guessed"]
    if is_all_sure and "builtin_sum" in native and not sure[0]["function"].endswith("sum"):
        sys.exit(f"{sure[0]['function']} does not call sum(): {native}")
    return len(sure)


def judge_all(names):
    processes = [process for name in names for process in json.load(open(name))["processes"]]
    counts = [judge_busy(thread) for process in processes for thread in process["threads"]]
    print(len(processes), "dumps,", sum(map(bool, counts)), "of", len(counts), "stacks confirmed")
    if sum(map(bool, counts)) < len(counts) / 4:
        sys.exit("too few stacks have a confirmed frame")


if sys.argv[1] == "own":
    compare(json.load(open(sys.argv[2])), json.load(open(sys.argv[3])))
else:
    judge_all(sys.argv[2:])
