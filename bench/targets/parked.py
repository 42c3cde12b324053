"""Usage: parked.py THREADS DEPTH. Each thread waits for an event, DEPTH calls deep."""

import sys
import threading
import time

NEVER = threading.Event()
ARRIVED = threading.Semaphore(0)


def descend(depth: int) -> None:
    if depth > 1:
        descend(depth - 1)
    else:
        ARRIVED.release()
        NEVER.wait()


for _ in range(int(sys.argv[1])):
    threading.Thread(target=descend, args=(int(sys.argv[2]),), daemon=True).start()
    ARRIVED.acquire()
time.sleep(0.1)
print("ready", flush=True)
sys.stdin.read()
