"""usage: kill_at_random.py COUNT PID COMMAND...

Kills COMMAND at COUNT seeded moments of its run, and after each checks that no thread of PID is
left traced, or in a job stop that it was not in before.
"""

import glob
import random
import re
import subprocess
import sys
import time


def survey(pid):
    """The tracers of the threads, and which kinds of stop they are in."""
    text = ""
    for path in glob.glob(f"/proc/{pid}/task/*/status"):
        with open(path, encoding="latin-1") as status:
            text += status.read()
    states = {state if state in "tT" else "-" for state in re.findall(r"State:\t(.)", text)}
    return set(re.findall(r"TracerPid:\t(\d+)", text)), states


count, pid, *command = sys.argv[1:]
before = survey(pid)
durations = []
for _ in range(3):
    began = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=30)
    durations.append(time.monotonic() - began)

moments = random.Random(1)
killed = 0
for _ in range(int(count)):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as tool:
        # The stops come early in a run.
        time.sleep(moments.random() ** 2 * min(durations))
        tool.kill()
    killed += tool.returncode == -9
    deadline = time.monotonic() + 5
    while (now := survey(pid)) != before:
        if time.monotonic() > deadline:
            sys.exit(f"the target was {before} and is left {now}")
        time.sleep(0.001)
if killed < int(count) // 4:
    sys.exit(f"only {killed} runs were killed before their end")
