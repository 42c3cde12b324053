"""Usage: judge_python.py own REPORT OWN-VIEW

Compares a report of scenes.py with Python's own view, frame by frame.
"""

import json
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


compare(json.load(open(sys.argv[2])), json.load(open(sys.argv[3])))
