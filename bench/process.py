"""Dumping one process: the harm done, the pause, the time and the memory."""

import json
import re
from datetime import datetime

from harness import Bench, Command, Target, build, gdb_backtraces, require, require_frames


def harm(bench: Bench) -> None:
    for label, flags in ("default build", ()), ("frame pointers", ("-fno-omit-frame-pointer",)):
        with Target(build("fragile", *flags)) as target:
            output = bench.run([bench.ustack, target.pid]).output
            bench.at_most(0, f"{label}, blocked calls cut short", target.ask()[0])
            whole = re.findall(r"^#.* in in_\w+.*\n#.*\bstart_thread\b", output, re.M)
            bench.at_least(5, f"{label}, whole stacks", len(whole))
    with Target(build("streaming")) as target:
        outputs = [bench.run([bench.ustack, "--no-lines", target.pid]).output for _ in range(100)]
        bench.at_most(3, "streaming writes cut short in 100 dumps", target.ask()[0])
        bench.at_least(97, "dumps that show the writer", sum(" writer" in text for text in outputs))


def pause(bench: Bench) -> None:
    for spinner, below_eu_stack in ("main", 2.5), ("worker", 1):
        with Target(build("victim"), 8, spinner) as victim:
            require_frames(bench.run([bench.ustack, victim.pid]).output, 9, lines=True)
            ours = bench.pause_us(victim, [bench.ustack, victim.pid], 21)
            for peer, target, theirs in (
                ("eu-stack", below_eu_stack, bench.pause_us(victim, ["eu-stack", "-p", victim.pid], 21)),
                ("gdb", 2000, bench.pause_us(victim, gdb_backtraces("-p", victim.pid), 3)),
            ):
                bench.at_least(target, f"busy {spinner} thread, pause times shorter than {peer}",
                               theirs / ours, f"{ours:.0f} us against {theirs:.0f} us")


def against_eu_stack(bench: Bench, count: int, rounds: int, names: float, lines: float) -> None:
    with Target(build("victim"), count, "none") as victim:
        for target, ours, theirs in (names, ("--no-lines",), ()), (lines, (), ("-s", "-i")):
            command: Command = [bench.ustack, *ours, victim.pid]
            require_frames(bench.run(command).output, count, lines=not ours)
            bench.faster(target, f"{count} threads, {'names' if ours else 'lines'}, times faster than "
                         + " ".join(["eu-stack", *theirs]),
                         command, ["eu-stack", *theirs, "-p", victim.pid], rounds)


def small(bench: Bench) -> None:
    against_eu_stack(bench, 8, rounds=21, names=3.5, lines=5)


def threads(bench: Bench) -> None:
    against_eu_stack(bench, 1000, rounds=5, names=22, lines=18)


def floor(bench: Bench) -> None:
    for count, target in (8, 2.5), (1000, 0.85):
        with Target(build("victim"), count, "none") as victim:
            ours: Command = [bench.ustack, "--no-lines", victim.pid]
            bare: Command = [build("floor"), victim.pid]
            require_frames(bench.run(ours).output, count, lines=False)
            require(int(bench.run(bare).output) == count + 1, "the bare reads miss a stack")
            bench.slower(target, f"{count} threads, names, times as long as the bare reads", ours, bare, 15)


def summary(bench: Bench) -> None:
    with Target(build("victim"), 8, "none") as victim:
        ours: Command = [bench.ustack, "--summary", victim.pid]
        require(re.search(r"victim\.c:\d+", bench.run(ours).output), "the summary has no line of the program")
        bench.faster(10, "8 threads, --summary, times faster than eu-stack -s -i",
                     ours, ["eu-stack", "-s", "-i", "-p", victim.pid], 21)


def scaling(bench: Bench) -> None:
    costs = []
    for count in 1000, 10000:
        with Target(build("victim"), count, "none") as victim:
            require_frames(bench.run([bench.ustack, victim.pid]).output, count, lines=True)
            costs.append(bench.cost([bench.ustack, victim.pid]))
    bench.at_most(64, "1000 threads, peak MiB", costs[0].mib)
    bench.scales("10000 threads against 1000", *costs)


def samples(bench: Bench) -> None:
    with Target(build("victim"), 48, "worker") as victim:
        def sampling(count: int, *options: str) -> Command:
            return [bench.ustack, "--samples", count, "--interval", "10ms", *options, victim.pid]

        report = json.loads(bench.run(sampling(100, "--format", "json")).output)["processes"]
        require([len(sample["threads"]) for sample in report] == [50] * 100, "samples are missing")
        times = [datetime.fromisoformat(sample["time"].rstrip("Z")) for sample in report]
        lateness = sorted(abs((time - times[0]).total_seconds() * 1e3 - 10 * index)
                          for index, time in enumerate(times))
        bench.at_most(5, "100 samples at 10 ms, ms off schedule, 95th percentile", lateness[94],
                      f"at worst {lateness[-1]:.0f} ms")

        stopped_ms = bench.held(victim, sampling(100)).total_us / 1e3
        bench.at_most(1, "per cent of a busy thread's time lost", stopped_ms / 1000 * 100,
                      f"{stopped_ms:.1f} ms of 1000 ms")

        few, many = bench.peak_mib(sampling(100)), bench.peak_mib(sampling(1000))
        bench.at_most(1.2, "1000 samples against 100, times more memory", many / few,
                      f"{many:.1f} MiB against {few:.1f} MiB")
