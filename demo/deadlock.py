"""A small hung program for `make demo`: two threads take two locks in opposite orders."""

import ctypes
import os
import threading

PR_SET_PTRACER = 0x59616D61

accounts_lock = threading.RLock()
journal_lock = threading.RLock()
both_hold_one = threading.Barrier(2)


def audit() -> None:
    with journal_lock:
        both_hold_one.wait()
        accounts_lock.acquire()


def transfer() -> None:
    with accounts_lock:
        both_hold_one.wait()
        print("ready", flush=True)
        journal_lock.acquire()


# Yama lets only ancestors trace a process. This admits our parent's other children too.
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()))
threading.Thread(target=audit, name="audit").start()
transfer()
