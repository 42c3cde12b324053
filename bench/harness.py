"""Starting targets, timing commands and judging the results."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEPTH = 12  # calls of descend() in each of victim.c's threads

Command = Sequence[str | int]


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def build(name: str, *flags: str) -> str:
    program = os.path.abspath("".join([name, *flags]))
    if not os.path.exists(program):
        source = HERE / "targets" / f"{name}.c"
        subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags, source, "-o", program],
                       check=True)
    return program


def gdb_backtraces(*target: str | int) -> Command:
    return ["gdb", "-nx", "-batch", *target, "-ex", "thread apply all bt"]


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"wrong output: {fault}")


def require_frames(output: str, threads: int, *, lines: bool) -> None:
    pattern = r"^#.*\bdescend\b" + (r".*victim\.c:\d+" if lines else "")
    found = len(re.findall(pattern, output, re.M))
    require(found == threads * DEPTH, f"{found} of {threads * DEPTH} frames of descend")


class Target:
    """A process that prints "ready", then answers each line with numbers."""

    def __init__(self, *command: str | int) -> None:
        self.process = subprocess.Popen(words(command), text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        assert self.process.stdout
        if self.process.stdout.readline() != "ready\n":
            sys.exit(f"{command[0]} did not start")

    def ask(self) -> list[int]:
        assert self.process.stdout
        print(file=self.process.stdin, flush=True)
        return [int(word) for word in self.process.stdout.readline().split()]

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()


@dataclass
class Run:
    ms: float
    output: str


@dataclass
class Cost:
    ms: float
    mib: float


@dataclass
class Held:
    """A run, as the spinning thread of victim.c felt it."""

    ms: float
    longest_us: float
    total_us: float


def tree_kib(pid: int) -> int:
    """The memory of a process's descendants, with shared pages counted once."""
    total = 0
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                match = re.search(r"^Pss: +(\d+)", Path(f"/proc/{child}/smaps_rollup").read_text(), re.M)
                total += (int(match[1]) if match else 0) + tree_kib(int(child))
    return total


@dataclass
class Bench:
    ustack: str
    met: int = 0
    missed: int = 0

    def at_least(self, target: float, label: str, value: float, detail: str = "") -> None:
        self._judge(value >= target, f"{label}: {value:.4g} (target >= {target}) {detail}")

    def at_most(self, target: float, label: str, value: float, detail: str = "") -> None:
        self._judge(value <= target, f"{label}: {value:.4g} (target <= {target}) {detail}")

    def _judge(self, holds: bool, line: str) -> None:
        print("  ok  " if holds else "  MISS", line.rstrip(), flush=True)
        self.met += holds
        self.missed += not holds

    def run(self, command: Command) -> Run:
        """A failure of ustack ends the benchmark. Its peers fail on some healthy processes."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            start = time.perf_counter()
            result = subprocess.run(words(command), stdout=output, stderr=subprocess.PIPE)
            ms = (time.perf_counter() - start) * 1e3
            if result.returncode and self.ustack in command:
                sys.exit(f"status {result.returncode} from {command}: {result.stderr[-300:]!r}")
            output.seek(0)
            return Run(ms, output.read())

    def medians(self, ours: Command, theirs: Command, rounds: int) -> tuple[float, float]:
        """Alternates the two, so that a busy moment of the machine slows both."""
        pairs = [(self.run(ours).ms, self.run(theirs).ms) for _ in range(rounds)]
        mine, other = (statistics.median(side) for side in zip(*pairs))
        return mine, other

    def faster(self, target: float, label: str, ours: Command, theirs: Command, rounds: int) -> None:
        mine, other = self.medians(ours, theirs, rounds)
        self.at_least(target, label, other / mine, f"{mine:.1f} ms against {other:.1f} ms")

    def slower(self, target: float, label: str, ours: Command, theirs: Command, rounds: int) -> None:
        mine, other = self.medians(ours, theirs, rounds)
        self.at_most(target, label, mine / other, f"{mine:.1f} ms against {other:.1f} ms")

    def held(self, victim: Target, command: Command) -> Held:
        victim.ask()
        ms = self.run(command).ms
        longest_ns, total_ns = victim.ask()
        return Held(ms, max(longest_ns / 1e3, 1), total_ns / 1e3)

    def pause_us(self, victim: Target, command: Command, rounds: int) -> float:
        """The median of the spinner's longest stop, with the tool kept off its CPU."""
        pinned: Command = ["taskset", "-c", min(os.sched_getaffinity(0)), *command]
        return statistics.median(self.held(victim, pinned).longest_us for _ in range(rounds))

    def peak_mib(self, command: Command) -> float:
        """The kernel records the peak of the largest process only, so workers are summed by polling."""
        timed = subprocess.Popen(["time", "-f", "%M", "-o", "peak", *words(command)],
                                 stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0
        while timed.poll() is None:
            peak = max(peak, tree_kib(timed.pid))
            time.sleep(0.001)
        require(timed.returncode == 0, f"status {timed.returncode} from {command}")
        return max(peak, int(Path("peak").read_text())) / 1024

    def cost(self, command: Command) -> Cost:
        return Cost(statistics.median(self.run(command).ms for _ in range(5)), self.peak_mib(command))

    def scales(self, label: str, small: Cost, large: Cost) -> None:
        """Ten times the work may cost twelve times as much."""
        self.at_most(12, f"{label}, times longer", large.ms / small.ms,
                     f"{large.ms:.0f} ms against {small.ms:.0f} ms")
        self.at_most(12, f"{label}, times more memory", large.mib / small.mib,
                     f"{large.mib:.1f} MiB against {small.mib:.1f} MiB")
