"""Usage: press_tab.py SHELL FOLDER LINE. Prints what the shell lists for a Tab after LINE."""

import fcntl
import os
import pty
import re
import signal
import struct
import sys
import termios

shell, folder, line = sys.argv[1:]
os.environ.update(HOME=os.getcwd(), TERM="dumb", INPUTRC="/dev/null", HISTFILE="/dev/null")
for name in [name for name in os.environ if name.startswith("XDG_")]:
    del os.environ[name]
signal.alarm(30)

if shell == "fish":
    script = "source $argv[1]/ustack.fish; complete -C $argv[2]"
    os.execvp("fish", ["fish", "-c", script, folder, line])

# Escape-= lists in bash, and Ctrl-D in zsh.
arguments, setup, list_key = {
    "bash": (
        ["--norc"],
        f"PS1=; . '{folder}/ustack.bash'; bind 'set page-completions off';"
        "bind 'set completion-query-items -1'",
        "\x1b=",
    ),
    "zsh": (
        ["-f"],
        f"PS1=; setopt no_prompt_sp; bindkey -e; LISTMAX=9999999; fpath=('{folder}' $fpath);"
        "autoload compinit; compinit -u",
        "\x04",
    ),
}[shell]

pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 1000, 200, 0, 0))
    os.execvp(shell, [shell, *arguments, "-i"])


def read_until(mark):
    seen = b""
    while mark not in seen:
        seen += os.read(terminal, 65536)
    return seen.decode(errors="replace")


os.write(terminal, f"{setup}; echo SET''UP\n".encode())
read_until(b"SETUP")
# Keys typed before the line editor is back would be taken by the terminal.
while termios.tcgetattr(terminal)[3] & termios.ICANON:
    os.sched_yield()
os.write(terminal, f"{line}{list_key}\x15echo DO''NE\n".encode())
screen = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", read_until(b"DONE"))
os.kill(pid, signal.SIGKILL)
for row in screen.replace("\r", "").split("\n"):
    if line.strip() not in row and not re.search("DO('')?NE", row):
        print(row)
