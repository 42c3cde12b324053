"""usage: ambush.py NAME SIGNAL COMMAND...

Runs COMMAND until a child of it that is called NAME can be caught at work and sent SIGNAL. That
run's output is left in report.json and errors, and the child's /proc status in caught.
"""

import contextlib
import glob
import os
import signal
import subprocess
import sys
from pathlib import Path

name, signal_name, *command = sys.argv[1:]


def strike(child):
    handle = os.pidfd_open(int(child))
    try:
        if Path(f"/proc/{child}/comm").read_text() != name + "\n":
            return False
        status = Path(f"/proc/{child}/status").read_text()
        if "State:\tZ" in status:
            return False
        signal.pidfd_send_signal(handle, getattr(signal, "SIG" + signal_name))
    finally:
        os.close(handle)
    Path("caught").write_text(status)
    return True


def catch(tool):
    while tool.poll() is None:
        with contextlib.suppress(OSError):
            for children in glob.glob(f"/proc/{tool.pid}/task/*/children"):
                if any(map(strike, Path(children).read_text().split())):
                    return True
    return False


for _ in range(200):
    with open("report.json", "wb") as out, open("errors", "wb") as errors:
        tool = subprocess.Popen(command, stdout=out, stderr=errors)
    try:
        if catch(tool):
            sys.exit(tool.wait(40))
    finally:
        tool.kill()
sys.exit(f"never saw a child named {name}")
