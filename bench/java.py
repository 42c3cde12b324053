"""Dumping a JVM, beside jstack."""

import shutil
import subprocess

from harness import DEPTH, HERE, Bench, Target, require


def start(bench: Bench, threads: int) -> Target:
    subprocess.run(["javac", "-d", ".", HERE / "targets" / "Pool.java"], check=True)
    target = Target("java", "-Xmx64m", "-Xss256k", "-cp", ".", "Pool", threads, DEPTH)
    found = bench.run([bench.ustack, target.pid]).output.count(" Pool.descend () at Pool.java:")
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
