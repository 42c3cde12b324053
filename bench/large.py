"""A large C++ program with full debug data, whose stacks pass through many of its units."""

import hashlib
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import HERE, Bench, Command, Target, gdb_backtraces, require

UNITS = 24
THREADS = 8
SOURCE = HERE / "targets/large.cc"


def build_large() -> Path:
    """Each unit is large.cc with types of its own. That takes minutes, so the program is kept."""
    key = hashlib.sha256(SOURCE.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:12]
    program = HERE.parent / ".cache/bench" / f"large-{key}"
    if program.exists():
        return program
    print(f"  compiling {UNITS} units of C++, once", flush=True)

    def compile_unit(unit: int) -> str:
        subprocess.run(["g++", "-O2", "-g", f"-DUNIT={unit}", f"-DNEXT={(unit + 1) % UNITS}",
                        "-c", SOURCE, "-o", f"{unit}.o"], check=True)
        return f"{unit}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_unit, range(UNITS)))
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["g++", "-pthread", *objects, "-o", program.with_suffix(".new")], check=True)
    return program.with_suffix(".new").rename(program)


def large(bench: Bench) -> None:
    program = build_large()
    size = f"{program.stat().st_size / 1e6:.0f} MB of C++"
    with Target(str(program), THREADS) as target:
        ours: Command = [bench.ustack, target.pid]
        output = bench.run(ours).output
        for function in "forward", "serve":
            found = len(re.findall(rf"^#.* in unit\d+::{function}\b.*large\.cc:\d+", output, re.M))
            require(found == THREADS * UNITS, f"{found} of {THREADS * UNITS} frames of {function}")
        bench.faster(1, f"{size}, times faster than eu-stack -s -i",
                     ours, ["eu-stack", "-s", "-i", "-p", target.pid], rounds=5)
        bench.faster(10, f"{size}, times faster than gdb",
                     ours, gdb_backtraces("-p", target.pid), rounds=3)
