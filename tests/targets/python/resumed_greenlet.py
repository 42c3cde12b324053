"""Sleeps in a greenlet that was started from one stack and resumed from another."""

import ctypes
import time

import greenlet


def fetch():
    main.switch()
    print("ready", flush=True)
    time.sleep(600)


PR_SET_PTRACER, ANYONE = 0x59616D61, ctypes.c_long(-1)
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ANYONE, 0, 0, 0)
main, fetcher = greenlet.getcurrent(), greenlet.greenlet(fetch)
list(map(lambda _: fetcher.switch(), [1]))
sorted([1], key=lambda _: fetcher.switch())
