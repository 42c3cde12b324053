"""usage: on_terminal.py open|blocked PID COMMAND...

Runs the command on a terminal of its own and prints what it showed. A blocked terminal takes no
output, as after Ctrl-S, until process PID has been stopped and released.
"""

import os
import pty
import sys
import termios
import time


def wait_for_hold(pid, held):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        with open(f"/proc/{pid}/status") as status:
            if ("tracing stop" in status.read()) == held:
                return
        time.sleep(0.005)
    sys.exit("the target was never held" if held else "the target was never released")


mode, target, *command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    if mode == "blocked":
        termios.tcflow(1, termios.TCOOFF)
    os.execvp(command[0], command)
if mode == "blocked":
    wait_for_hold(target, True)
    other_end = os.open(f"/proc/{child}/fd/1", os.O_RDWR | os.O_NOCTTY)
    wait_for_hold(target, False)
    termios.tcflow(other_end, termios.TCOON)
    os.close(other_end)
try:
    while shown := os.read(terminal, 4096):
        sys.stdout.buffer.write(shown)
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
