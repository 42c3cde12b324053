"""A Python process, beside py-spy if that is installed."""

import re
import shutil

from harness import HERE, Bench, Command, Target, require

DEPTH = 20


def start(threads: int) -> Target:
    return Target("/usr/bin/python3", "-IS", str(HERE / "targets" / "parked.py"), threads, DEPTH)


def require_python_frames(output: str, threads: int) -> None:
    found = len(re.findall(r"^(?:#.* in|\s+) descend\b.*parked\.py:\d+", output, re.M))
    require(found == threads * DEPTH, f"{found} of {threads * DEPTH} Python frames of descend")


def python(bench: Bench) -> None:
    if not shutil.which("py-spy"):
        print("  skipped: py-spy is not installed")
        return
    with start(8) as target:
        for ratio, our_options, their_options in (1.2, (), ("--native",)), (1, ("--brief",), ()):
            ours: Command = [bench.ustack, *our_options, target.pid]
            theirs: Command = ["py-spy", "dump", *their_options, "-p", target.pid]
            for command in ours, theirs:
                require_python_frames(bench.run(command).output, 8)
            bench.faster(ratio, " ".join(["8 Python threads,", *our_options, "times faster than py-spy dump",
                                          *their_options]), ours, theirs, 21)


def scaling(bench: Bench) -> None:
    costs = []
    for count in 100, 1000:
        with start(count) as target:
            require_python_frames(bench.run([bench.ustack, target.pid]).output, count)
            costs.append(bench.cost([bench.ustack, target.pid]))
    bench.scales("1000 Python threads against 100", *costs)


def tasks(bench: Bench) -> None:
    costs = []
    for count in 10_000, 100_000:
        with Target("/usr/bin/python3", "-IS", str(HERE / "targets" / "awaiting.py"), count) as target:
            output = bench.run([bench.ustack, target.pid]).output
            found = sum(map(int, re.findall(r"^    (\d+) pending: .*\n.*\n +descend \(\) at ", output, re.M)))
            require(found == count, f"{found} of {count} asyncio tasks in descend")
            costs.append(bench.cost([bench.ustack, target.pid]))
    bench.at_most(1000, "10000 asyncio tasks, ms", costs[0].ms)
    bench.scales("10 times the asyncio tasks", *costs)
