"""Dumping every process at once."""

import contextlib
import re
import resource
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Bench, Command, Target, build, require, require_frames

IDLE_PROGRAMS = ["sleep", "3600"], ["cat"], ["bash", "-c", "read"], ["perl", "-e", "<>"]


@contextlib.contextmanager
def crowd(bench: Bench, size: int, idlers: Sequence[list[str]] = IDLE_PROGRAMS) -> Iterator[list[int]]:
    """Starts `size` processes, half of them with four threads, and checks a dump of them."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(Target(build("victim"), 3, "none")).pid for _ in range(size // 2)]
        for command in list(idlers) * (size // 2 // len(idlers)):
            idler = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            stack.callback(idler.kill)
            pids.append(idler.pid)
        time.sleep(0.5)
        require_frames(bench.run([bench.ustack, "--all"]).output, size // 2 * 3, lines=True)
        bench.run(save(bench))
        require_frames(bench.run([bench.ustack, "all.snapshot"]).output, size // 2 * 3, lines=True)
        yield pids


def save(bench: Bench) -> Command:
    return [bench.ustack, "--all", "--save", "all.snapshot"]


def loop(flags: str, pids: list[int]) -> Command:
    return ["sh", "-c", f"for pid; do eu-stack {flags} -p $pid; done", "sh", *pids]


def whole_machine(bench: Bench) -> None:
    with crowd(bench, 200) as pids:
        bench.faster(120, "200 processes with lines, times faster than a loop of eu-stack -s -i",
                     [bench.ustack, "--all"], loop("-s -i", pids), rounds=1)
        bench.faster(10, "200 processes saved, times faster than a loop of eu-stack -q",
                     save(bench), loop("-q", pids), rounds=5)


def shells(bench: Bench) -> None:
    Path("job.sh").write_text("ask() { read; }\nask\n")
    with crowd(bench, 200, [["bash", "job.sh"]]) as pids:
        frames = re.findall(r"^#.* ask \(\) at .*job\.sh:1", bench.run([bench.ustack, "--all"]).output, re.M)
        require(len(frames) == 100, f"{len(frames)} of 100 shells show their function")
        bench.faster(120, "200 processes, half of them shells, times faster than a loop of eu-stack -s -i",
                     [bench.ustack, "--all"], loop("-s -i", pids), rounds=1)


def scaling(bench: Bench) -> None:
    printed, saved = [], []
    for size in 200, 2000:
        with crowd(bench, size):
            printed.append(bench.cost([bench.ustack, "--all"]))
            saved.append(bench.cost(save(bench)))
    for label, costs in ("printed", printed), ("saved", saved):
        bench.at_most(128, f"200 processes {label}, peak MiB", costs[0].mib)
        bench.scales(f"2000 processes {label} against 200", *costs)
