"""Usage: tearing.py SOURCE DUMPS LEAST-RIGHT-PERCENT COMMAND...

Has COMMAND, a ustack with its target, save DUMPS dumps or samples, and judges every thread in them
by the comments in SOURCE. tearing.bash describes those. Prints the counts, and fails if a
stack is false or too few are right.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple

Site = namedtuple("Site", "function callees witness")
Frame = namedtuple("Frame", "function line guessed")


class Program:
    def __init__(self, path):
        self.name = os.path.basename(path)
        self.sites = {}
        self.scheduler = None
        with open(path, encoding="utf-8") as source:
            for number, line in enumerate(source, 1):
                if tag := re.search(r"(?:#|//) (\w+) (calls|runs) (\S+)$", line):
                    callees = set(tag[3].split("|")) if tag[2] == "calls" else set()
                    self.sites[number] = Site(tag[1], callees, None if callees else re.compile(tag[3]))
                if tag := re.search(r"(?:#|//) the scheduler begins in (\S+)$", line):
                    self.scheduler = re.compile(tag[1])
        self.called = {callee for site in self.sites.values() for callee in site.callees}
        self.below = {number: self.functions_below(site) for number, site in self.sites.items()}

    def functions_below(self, start):
        found = set(start.callees)
        while more := {c for s in self.sites.values() if s.function in found for c in s.callees} - found:
            found |= more
        return found

    def frames_of(self, thread):
        """Lists the program's own frames, outermost first, by the last word of their names."""
        return [Frame(re.findall(r"\w+", frame["function"] or "unknown")[-1], frame["line"], frame["guessed"])
                for frame in reversed(thread["frames"]) if os.path.basename(frame["file"] or "") == self.name]

    def witnessed_lines(self, thread):
        """Lists the lines that the thread's unmarked native frames, or its system call, point to."""
        words = [f"{frame['function']} {frame['module']}" for frame in thread["frames"]
                 if not frame["guessed"] and not frame.get("runtime")]
        text = "\n".join([*words, str((thread["wait"] or {}).get("syscall"))])
        return [number for number, site in self.sites.items() if site.witness and site.witness.search(text)]

    def is_possible(self, frames, depths, witnessed):
        """Tells whether the frames at these depths can all be true together with the native ones."""
        for depth, deeper in zip(depths, depths[1:]):
            line = frames[depth].line
            if line not in self.sites:
                return False
            reached = self.sites[line].callees if deeper == depth + 1 else self.below[line]
            if frames[deeper].function not in reached:
                return False
        if any(frames[d].line in self.sites and self.sites[frames[d].line].function != frames[d].function
               for d in depths):
            return False
        if not depths or not witnessed:
            return True
        last = frames[depths[-1]]
        if depths[-1] == len(frames) - 1:
            return last.line in witnessed
        return any(line == last.line or self.sites[line].function in self.below.get(last.line, ())
                   for line in witnessed)

    def is_in_scheduler(self, thread):
        frames = thread["frames"]
        return (self.scheduler and thread["end"] == "outermost" and not any(f["guessed"] for f in frames)
                and any(self.scheduler.fullmatch(frame["function"] or "") for frame in frames))

    def judge(self, thread):
        frames, witnessed = self.frames_of(thread), self.witnessed_lines(thread)
        if not frames and self.is_in_scheduler(thread):
            return "idle"
        sure = [depth for depth, frame in enumerate(frames) if not frame.guessed]
        has_root = bool(frames) and frames[0].function not in self.called
        claims_root = sure[:1] == [0] and thread["end"] == "outermost" and not thread["frames"][-1]["guessed"]
        if not self.is_possible(frames, sure, witnessed) or claims_root and not has_root:
            return "false"
        depths = list(range(len(frames)))
        is_right = has_root and sure and sure[:len(depths) - 1] == depths[:-1]
        return "right" if is_right and self.is_possible(frames, depths, witnessed) else "unsure"


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=600).stdout


def save(command, file):
    """A name that moves between threads is on none of them for a moment, and that is no dump."""
    for _ in range(100):
        result = subprocess.run([*command, "--save", file], stderr=subprocess.PIPE, text=True, timeout=600)
        if result.stderr != "ustack: no thread matches --thread\n":
            break
    sys.stderr.write(result.stderr)
    result.check_returncode()


def take_dumps(command, count):
    """Looking up names is most of a dump's cost, so that is done once for many snapshots."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        files = [f"{folder}/{number}" for number in range(1 if "--samples" in command else count)]
        for file in files:
            save(command, file)
        return json.loads(run(os.environ["USTACK"], "-f", "json", "--timeout", "10m", *files))["processes"]


def main(source, dumps, least_right, *command):
    program, counts, processes = Program(source), Counter(), take_dumps(command, int(dumps))
    if len(processes) != int(dumps):
        sys.exit(f"there are {len(processes)} dumps instead of {dumps}")
    for process in processes:
        # A name that moves between threads can be missed.
        counts["unsure"] += not process["threads"]
        for thread in process["threads"]:
            verdict = program.judge(thread)
            counts[verdict] += 1
            if verdict in ("false", "unsure") and counts[verdict] <= 3:
                frames = [f"{f['function']}:{f['line']}{'?' * f['guessed']}" for f in thread["frames"]]
                print(f"{verdict}:", *frames, thread["end"], thread["captured_by"], file=sys.stderr)
    idle = counts.pop("idle", 0)
    # Idle stacks must not be a way to pass with no chain at all.
    total = max(sum(counts.values()), int(dumps) // 2)
    print(f"{counts['false']} false and {counts['right']} right of {total} stacks; {idle} in the scheduler")
    return counts["false"] > 0 or 100 * counts["right"] < int(least_right) * total


sys.exit(main(*sys.argv[1:]))
