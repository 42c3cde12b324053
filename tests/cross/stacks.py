#!/usr/bin/python3
"""Usage: stacks.py ARCH [--guesses] < REPORT.json

Judges a report on threads.c against the true call chains. Frames are named here with nm and libc's
debug file, so ustack's own names are not taken on trust. Every stack must be exact. With --guesses,
it must hold all of the program's own frames, and any frame that is not on the chain must be marked.
"""

import collections
import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARCH = sys.argv[1]
SYSROOT = Path(os.environ.get("CROSS", ROOT / "build/cross")) / ARCH / "root"
DEBUG = ROOT / ".cache/cross" / ARCH / "debug/usr/lib/debug/.build-id"

# Innermost first. "+" marks the program's own functions, and "?" a frame that only some CPUs have.
CALL = ("?kernel ?libc_do_syscall ?syscall_cancel_arch(_start|_end)? "
        "?internal_syscall_cancel ?syscall_cancel")
FUTEX = f"{CALL} ?futex_abstimed_wait_common ?futex_abstimed_wait_cancelable64"
CHAINS = {
    "mutex": f"{CALL} lll_lock_wait pthread_mutex_lock",
    "condition": f"{FUTEX} pthread_cond_wait",
    "join": f"{FUTEX} pthread_clockjoin_ex ?pthread_join",
    "sleep": f"{CALL} clock_nanosleep(_time64)? ?nanosleep64 nanosleep sleep",
    "qsort": f"{CALL} pause +compare msort_with_tmp qsort_r ?qsort",
    "signal": f"{CALL} pause +on_signal kernel|default_sa_restorer "
              f"{CALL} pthread_kill_implementation raise",
    "leaf": "+spin",
}


def chain_of(thread):
    outer = ("+main libc_start_call_main libc_start_main +start" if thread == "join"
             else f"+{thread}_thread start_thread clone3?|thread_start")
    return f"{CHAINS[thread]} +in_{thread} +enter {outer}".split()


@functools.cache
def symbols(path, build_id):
    file = DEBUG / build_id[:2] / f"{build_id[2:]}.debug"
    if not file.exists():
        # From outside the target's chroot, its paths start with that folder.
        file = SYSROOT / path.rpartition("/root/")[2].replace("-stripped", "-g").lstrip("/")
    listing = subprocess.check_output(["nm", file], text=True)
    found = collections.defaultdict(set)
    for start, name in re.findall(r"^(\w+) [tTwW] _*(?:GI_+)?(\w+)", listing, re.M):
        found[int(start, 16) & ~ARCH.startswith("armhf")].add(name)
    return found


def names_of(frame, build_ids, exact):
    if not (frame["module"] or "").startswith("/"):
        return {"kernel"}
    table = symbols(frame["module"], build_ids[frame["module"]])
    address = int(frame["offset"], 16)
    # A handler returns to the very start of its trampoline.
    exact = exact or "default_sa_restorer" in table.get(address, ())
    return table[max(start for start in table if start <= address - (not exact))]


def faults(thread, build_ids, guesses):
    frames = [frame for frame in thread["frames"]
              if not frame["inlined"] and frame["method"] != "tail-call"]
    for index, frame in enumerate(frames):
        frame["names"] = names_of(frame, build_ids, exact=index == 0)
    chain = chain_of(thread["name"])

    def match(link, frame):
        return any(re.fullmatch(link.lstrip("+?"), name) for name in frame["names"])

    links = iter(chain)
    for frame in frames:
        if frame["guessed"] and not guesses:
            yield f"{frame['pc']} is a guess"
        elif not frame["guessed"] and not any(match(link, frame) for link in links):
            yield f"{frame['pc']} is false and not marked"
            break

    rest = iter(frames)
    for link in chain:
        if link[0] == "?" or guesses and (link[0] != "+" or link == "+start"):
            continue
        frame = next((frame for frame in rest if match(link, frame)), None)
        if not frame:
            yield f"{link.lstrip('+')} is missing"
            break
        if link[0] == "+" and "stripped" not in frame["module"]:
            if (frame["function"] or "").lstrip("_") != link[1:]:
                yield f"{link[1:]} is named {frame['function']}"
    if thread["end"] != "outermost":
        yield f"ends with {thread['end']}"


def main():
    [process] = json.load(sys.stdin)["processes"]
    build_ids = {module["path"]: module["build_id"] for module in process["modules"]}
    assert sorted(thread["name"] for thread in process["threads"]) == sorted(CHAINS), process
    failed = False
    for thread in process["threads"]:
        if found := list(faults(thread, build_ids, "--guesses" in sys.argv)):
            failed = True
            print(f"{thread['name']}: {'; '.join(found)} (end: {thread['end']})")
            for frame in thread["frames"]:
                print("   ", frame["offset"], frame["method"], "(?)" * frame["guessed"],
                      min(frame.get("names", ["inlined"]), key=len))
    return failed


sys.exit(main())
