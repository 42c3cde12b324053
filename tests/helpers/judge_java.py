"""Judges the Java frames of report.json.

    judge_java.py dump FILE       every thread must equal the JVM's own thread dump in FILE
    judge_java.py waits FILE      futures and classes must be those that are awaited in such a dump
    judge_java.py tasks FILE N    the tasks, at least N, must equal the virtual threads of a JSON dump
    judge_java.py busy SOURCE N   no unmarked stack of N may contradict the "calls" in SOURCE
"""

import json
import os
import re
import sys


def java_frames(thread):
    return [f for f in thread["frames"] if f.get("runtime") == "java" and f["function"][0] != "<"]


def plain(function):
    """Before Java 15, the number after a lambda's class is no part of its name in the VM."""
    return re.sub(r"/(0x)?[0-9a-f]+\.", ".", function) if int(os.environ["JAVA_VERSION"]) < 15 else function


def dumped_threads(text):
    for block in text.split("Found one Java-level")[0].split("\n\n"):
        header = re.search(r'^"(.*)" #.* nid=(\w+)', block, re.M)
        frames = re.findall(r"^\tat ([^(]+)\((?:[^)]*/)?([^):]*):?(\d*)\)", block, re.M)
        if header:
            yield int(header[2], 0), header[1], [(plain(f), s, int(n or 0)) for f, s, n in frames]


def compare_with_dump(threads, path):
    # The JVM writes a character beyond 16 bits as two halves.
    with open(path, encoding="utf-8", errors="surrogatepass") as source:
        text = source.read().encode("utf-16", "surrogatepass").decode("utf-16")
    by_tid = {thread["tid"]: thread for thread in threads}
    compared = 0
    for tid, name, theirs in dumped_threads(text):
        if not theirs:
            continue
        thread = by_tid[tid]
        ours = [(f["function"], f["file"] if f["line"] else None, f["line"] or 0) for f in java_frames(thread)]
        theirs = [(function, file if line else None, line) for function, file, line in theirs]
        assert ours == theirs, f"{name}: ours are {ours[:30]}, and the JVM's {theirs[:30]}"
        assert thread.get("runtime_name") == name, f"{name} is named {thread.get('runtime_name')}"
        assert thread["end"] == "outermost", f"{name} ends with {thread['end']}"
        assert not any(f["guessed"] for f in java_frames(thread)), f"{name} has a guess"
        compared += 1
    assert compared >= 10, f"only {compared} threads were compared"


def compare_waits(threads, path):
    by_tid = {thread["tid"]: thread["wait"] for thread in threads}
    with open(path, encoding="utf-8") as source:
        blocks = source.read().split("\n\n")
    futures = 0
    for block in blocks:
        header = re.search(r" nid=(\w+)", block)
        future = re.search(r"parking to wait for +<(\w+)> \(a \S*(FutureTask|Signaller)\)", block)
        # Older versions do not show this wait.
        named = re.search(r"Class initialization monitor for (\S+)", block)
        wait = by_tid[int(header[1], 0)] if future or named else None
        assert not named or wait["symbol"] == named[1], f"{wait} is not {block}"
        assert not future or (wait["lock"], int(wait["lock_address"], 0)) == ("java-future", int(future[1], 0)), block
        futures += bool(future)
    ours = sum(wait is not None and wait.get("lock") == "java-future" for wait in by_tid.values())
    assert futures == ours > 0, f"{ours} wait for a future, and in the JVM's dump {futures}"


def dumped_frames(lines):
    for line in lines:
        function, number = re.fullmatch(r"(?:java\.base/)?(.*)\([^:]*:?(\d*)\)", line).groups()
        if not function.startswith("jdk.internal.vm.Continuation."):
            yield function, int(number or 0)


def compare_tasks(threads, path, least):
    """Java 21 tells neither the state nor which threads are virtual, but those start in a continuation."""
    states = {"waiting": "WAITING", "timed wait": "TIMED_WAITING", "blocked": "BLOCKED", "runnable": "RUNNABLE"}
    with open(path, encoding="utf-8") as source:
        containers = json.load(source)["threadDump"]["threadContainers"]
    theirs = {int(thread["tid"]): thread for container in containers for thread in container["threads"]
              if any("Continuation.enter(" in line for line in thread["stack"])}
    ours = {task["id"]: task for task in processes[0]["tasks"]}
    assert ours.keys() == theirs.keys() and len(ours) >= int(least), f"{sorted(ours)} are not {sorted(theirs)}"
    assert processes[0].get("runtime_note") is None, processes[0]["runtime_note"]
    for number, task in ours.items():
        other = theirs[number]
        frames = [(frame["function"], frame["line"] or 0) for frame in task["frames"]]
        assert frames == list(dumped_frames(other["stack"])), f"ours are {frames[:30]}, and the JVM's {other}"
        assert task["end"] == "outermost" and not any(frame["guessed"] for frame in task["frames"]), task
        assert task.get("name", "") == other["name"], f"{task} is not {other['name']}"
        assert "state" not in other or states[task["state"]] == other["state"], f"{task['state']} is not {other}"


def calls_in(path):
    """Maps a line to the method that it is in and the one that it calls."""
    calls, method = {}, None
    with open(path, encoding="utf-8") as source:
        for number, line in enumerate(source, 1):
            if declared := re.search(r"(?:int|void) (\w+)\(.*\{", line):
                method = declared[1]
            if called := re.search(r"// calls (\w+)", line):
                calls[number] = method, called[1]
    return calls


def judge_busy_stack(thread, calls):
    """Returns whether the stack is whole and has no guessed machine frame."""
    frames = java_frames(thread)
    sure = [frame for frame in frames if not frame["guessed"]]
    names = [frame["function"].rpartition(".")[2] for frame in sure]
    story = json.dumps([[f["function"], f["line"], f["guessed"], f["pc"]] for f in thread["frames"]])
    for callee, caller, frame in zip(names, names[1:], sure[1:]):
        assert calls.get(frame["line"]) == (caller, callee), f"a false call: {story}"
    whole = thread["end"] == "outermost" and not thread["frames"][-1]["guessed"]
    assert not whole or names[-1:] == ["run"], f"a false root: {story}"
    return whole


def judge_busy(threads, path, count):
    calls = calls_in(path)
    verdicts = [judge_busy_stack(thread, calls) for thread in threads]
    print(f"{sum(verdicts)} of {len(verdicts)} stacks are whole and certain")
    assert len(verdicts) == int(count) and sum(verdicts) >= 0.7 * len(verdicts)


with open("report.json", encoding="utf-8") as report:
    processes = json.load(report)["processes"]
every = [thread for process in processes for thread in process["threads"]]
judges = {"dump": compare_with_dump, "waits": compare_waits, "tasks": compare_tasks, "busy": judge_busy}
judges[sys.argv[1]](every, *sys.argv[2:])
