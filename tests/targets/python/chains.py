"""Usage: chains.py computes | naps | contends

Keeps changing between chains of calls, which the comments describe for tearing.bash. "computes"
changes every few microseconds for a while, and then stays in one call for a millisecond.
"""

import binascii
import os
import select
import sys
import threading
import time
import zlib

SHORT, LONG = bytes(4 << 10), bytes(1 << 20)
POLLER = select.poll()


def check(data):
    zlib.adler32(data)  # check runs adler32


def take(data):
    check(data)  # take calls check


def encode(data):
    binascii.crc_hqx(data[:len(data) // 8], 0)  # encode runs crc_hqx


def give(data):
    encode(data)  # give calls encode


def count(limit):
    while limit:
        limit -= 1


def weigh(item):
    count(20)  # weigh calls count
    return item


def items():
    yield count(20)  # items calls count


def computes():
    while True:
        for data in [SHORT] * 200 + [LONG]:
            take(data)  # computes calls take
            give(data)  # computes calls give
            sorted((1, 2), key=weigh)  # computes calls weigh
            list(items())  # computes calls items


def doze():
    time.sleep(0.001)  # doze runs nanosleep|\bp?select6?\b(?!.cpython)


def watch():
    POLLER.poll(1)  # watch runs \bp?poll\b


def naps():
    while True:
        doze()  # naps calls doze
        watch()  # naps calls watch


def contends():
    threading.Thread(target=computes, daemon=True).start()
    computes()  # contends calls computes


os.write(1, b"ready\n")
globals()[sys.argv[1]]()  # module calls computes|naps|contends
