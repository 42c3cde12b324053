"""Real programs with large libraries, asleep."""

import shutil
import subprocess
import time

from harness import Bench, require

PROGRAMS = (
    ["node", "-e", "setTimeout(() => {}, 1e6)"],
    ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""],
    ["clang", "-fintegrated-cc1", "-x", "c", "-c", "-", "-o", "clang.o"],
)


def beside_eu_stack(bench: Bench, name: str, pid: int) -> None:
    require("__libc_start_main" in bench.run([bench.ustack, pid]).output, f"no whole stack of {name}")
    bench.faster(4, f"{name}, names, times faster than eu-stack",
                 [bench.ustack, "--no-lines", pid], ["eu-stack", "-p", pid], rounds=11)
    bench.faster(3.5, f"{name}, lines, times faster than eu-stack -s -i",
                 [bench.ustack, pid], ["eu-stack", "-s", "-i", "-p", pid], rounds=11)


def real(bench: Bench) -> None:
    for command in PROGRAMS:
        if not shutil.which(command[0]):
            print(f"  skipped: {command[0]} is not installed")
            continue
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            try:
                time.sleep(1.5)
                beside_eu_stack(bench, command[0], process.pid)
            finally:
                process.kill()
