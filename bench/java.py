"""Dumping a JVM, beside jstack, and one with many virtual threads."""

import re
import shutil
import subprocess

from harness import DEPTH, HERE, Bench, Cost, Target, require

VIRTUAL_THREADS = 10_000
NEWEST_JAVA = HERE.parent / ".cache/runtimes/openjdk-25/bin/java"


def start(bench: Bench, threads: int) -> Target:
    subprocess.run(["javac", "-d", ".", HERE / "targets" / "Pool.java"], check=True)
    target = Target("java", "-Xmx64m", "-Xss256k", "-cp", ".", "Pool", threads, DEPTH)
    output = bench.run([bench.ustack, target.pid]).output
    found = len(re.findall(r"^#.* Pool\.descend \(\) at Pool\.java:", output, re.M))
    require(found == threads * DEPTH, f"{found} of {threads * DEPTH} frames of Pool.descend")
    return target


def java(bench: Bench) -> None:
    if not shutil.which("jstack"):
        print("  skipped: it needs a JDK")
        return
    with start(bench, 50) as target:
        theirs = bench.run(["jstack", target.pid]).output.count("at Pool.descend(")
        require(theirs == 50 * DEPTH, f"jstack shows {theirs} frames of Pool.descend")
        bench.faster(3, "50 Java threads, times faster than jstack",
                     [bench.ustack, target.pid], ["jstack", target.pid], rounds=11)
    costs = []
    for threads in 200, 2000:
        with start(bench, threads) as target:
            costs.append(bench.cost([bench.ustack, target.pid]))
    bench.scales("2000 Java threads against 200", *costs)


def crowd_cost(bench: Bench, count: int) -> Cost:
    with Target(str(NEWEST_JAVA), "-Xmx1g", str(HERE / "targets/Crowd.java"), count) as target:
        output = bench.run([bench.ustack, target.pid]).output
        groups = re.findall(r"^    (\d+) waiting: .*\n(?: {8}java.*\n)+ {8}Crowd\.descend ", output, re.M)
        found = sum(map(int, groups))
        require(found == count, f"{found} of {count} virtual threads in Crowd.descend")
        return bench.cost([bench.ustack, target.pid])


def virtual_threads(bench: Bench) -> None:
    if not NEWEST_JAVA.exists():
        print("  skipped: it needs the JDKs of make check-runtimes")
        return
    cost = crowd_cost(bench, VIRTUAL_THREADS)
    bench.at_most(1000, f"{VIRTUAL_THREADS} virtual threads, ms", cost.ms, f"in {cost.mib:.0f} MiB")
    bench.scales("10 times the virtual threads", cost, crowd_cost(bench, 10 * VIRTUAL_THREADS))
