"""A Go program with many goroutines, beside delve."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import HERE, Bench, Command, Cost, Target, require

GOROUTINES = 10_000


def build_crowd() -> str:
    program = os.path.abspath("crowd")
    environment = {**os.environ, "GOCACHE": str(HERE.parent / ".cache/go-build"), "CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", program, HERE / "targets/crowd.go"], check=True, env=environment)
    return program


def checked_cost(bench: Bench, target: Target, count: int) -> Cost:
    ours: Command = [bench.ustack, target.pid]
    groups = re.findall(r"^    (\d+) in chan receive: .*\n +main\.descend \(\) at ", bench.run(ours).output, re.M)
    found = sum(map(int, groups))
    require(found == count, f"{found} of {count} goroutines in descend")
    return bench.cost(ours)


def beside_delve(bench: Bench, target: Target) -> None:
    if not shutil.which("dlv"):
        print("  delve is not installed")
        return
    Path("commands").write_text("goroutines -t 50\nquit\n")
    # On leaving, delve asks whether to kill the target, and takes silence for a yes.
    theirs: Command = ["sh", "-c", f"echo n | dlv attach {target.pid} --check-go-version=false "
                       "--allow-non-terminal-interactive --init commands"]
    found = len(re.findall(r"Goroutine \d+ - .* main\.descend ", bench.run(theirs).output))
    require(found == GOROUTINES, f"delve shows {found} of {GOROUTINES} goroutines")
    bench.faster(20, f"{GOROUTINES} goroutines, times faster than delve",
                 [bench.ustack, target.pid], theirs, rounds=3)


def goroutines(bench: Bench) -> None:
    program = build_crowd()
    with Target(program, GOROUTINES) as target:
        cost = checked_cost(bench, target, GOROUTINES)
        bench.at_most(128, f"{GOROUTINES} goroutines, MiB", cost.mib, f"in {cost.ms:.0f} ms")
        beside_delve(bench, target)
    with Target(program, 10 * GOROUTINES) as target:
        bench.scales("10 times the goroutines", cost, checked_cost(bench, target, 10 * GOROUTINES))
