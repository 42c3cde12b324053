#!/usr/bin/python3 -B
"""Measures ustack beside gdb, gcore and eu-stack, as ratios taken in one run.

It needs two otherwise idle CPUs, and the targets assume that libc6-dbg is installed. A time counts
only if the output was right. Everything runs in a new PID namespace, so that --all sees only what
the benchmark started, and nothing outlives it. The status is 1 if a target was missed.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable

import cores
import goroutines
import java
import large
import machine
import process
import programs
import python
import running
import scripts
from harness import Bench

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "harm": process.harm,
    "pause": process.pause,
    "running": running.harm,
    "profile": running.profile,
    "load": running.load,
    "floor": process.floor,
    "small": process.small,
    "summary": process.summary,
    "real": programs.real,
    "threads": process.threads,
    "threads-scaling": process.scaling,
    "sockets": running.sockets,
    "samples": process.samples,
    "large": large.large,
    "java": java.java,
    "virtual-threads": java.virtual_threads,
    "all": machine.whole_machine,
    "all-shells": machine.shells,
    "all-scaling": machine.scaling,
    "core": cores.cores,
    "livecore": cores.live_core,
    "goroutines": goroutines.goroutines,
    "python": python.python,
    "python-scaling": python.scaling,
    "asyncio": python.tasks,
    "scripts": scripts.scripts,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ustack", default="build/ustack", help="the program to measure")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    if not os.access(arguments.ustack, os.X_OK):
        parser.error(f"cannot run {arguments.ustack}")

    if os.getpid() != 1:
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        os.execvp("unshare", ["unshare", *user, "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, "-B", *sys.argv])

    bench = Bench(os.path.abspath(arguments.ustack))
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory(prefix="ustack-bench-") as scratch:
        os.chdir(scratch)
        for name in arguments.names or BENCHMARKS:
            print(f"{name}:", flush=True)
            BENCHMARKS[name](bench)
    print(f"{bench.met} targets met, {bench.missed} missed")
    return int(bench.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
