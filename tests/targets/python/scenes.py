"""Usage: scenes.py SCENE. Each scene prints "ready" and then stays as it is.

SIGUSR1 makes it write Python's own view of its threads to own.json.
"""

import ctypes
import json
import os
import signal
import sys
import threading
import time
import traceback


def described(frame, line):
    code = frame.f_code
    return [getattr(code, "co_qualname", code.co_name), code.co_filename, line]


def report():
    signal.sigwait({signal.SIGUSR1})
    tops = sys._current_frames()
    threads = {thread.name: [described(*at) for at in traceback.walk_stack(tops[thread.ident])]
               for thread in threading.enumerate() if thread.name != "reporter"}
    with open("own.new", "w") as file:
        json.dump({"threads": threads}, file)
    os.rename("own.new", "own.json")


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def ready():
    os.write(1, b"ready\n")


def park():
    ARRIVED.release()
    time.sleep(1e6)


def ready_after(arrivals):
    for _ in range(arrivals):
        ARRIVED.acquire()
    ready()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    park()  # in compare


class Report:
    def build(self):
        ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)  # in build


class Constructed:
    def __init__(self, wait):
        if wait:
            park()


def construct():
    # Enough calls for the interpreter to specialise this one, which puts a shim on the stack.
    for count in range(200):
        Constructed(count == 199)


def descend(depth):
    return descend(depth - 1) if depth else park()


def generate():
    def inner():
        yield sorted([1], key=lambda _: [park() for _ in "x"])

    def outer():
        yield from inner()

    list(outer())


def throw():
    def inner():
        try:
            yield
        except ValueError:
            park()

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(ValueError)


def runaway():
    sys.setrecursionlimit(1 << 20)
    threading.stack_size(256 << 20)
    start("runaway", descend, 70000)
    start("healthy", park)
    ready_after(2)


def handle_error():
    try:
        raise ValueError
    except ValueError:
        max(
            1,
            2,
            key=lambda _: park(),
        )


def odd_names():
    """Names of each width of character, and lines that jump far in both directions."""
    source = "\n" * 70000 + "def é(): 関数()\ndef 関数(): 𠀀()\ndef 𠀀():\n while park(" + "\n" * 300 + "): pass"
    names = {"park": park}
    exec(compile(source, "/nowhere/größe 🐍.py", "exec"), names)
    names["é"]()


def threads():
    start("callback", Report().build)
    start("constructor", construct)
    start("deep", descend, 300)
    start("generators", generate)
    start("a name that is too long for the kernel", handle_error)
    # Asking for its __dict__ changes how an instance keeps its attributes.
    vars(start("名前", odd_names))["extra"] = 1
    start("thrown", throw)
    ready_after(7)


def crossed(make_lock):
    def take(first, second):
        with first:
            both.wait()
            ARRIVED.release()
            with second:
                pass

    accounts, journal, both = make_lock(), make_lock(), threading.Barrier(2)
    start("transfer", take, accounts, journal)
    start("audit", take, journal, accounts)
    ready_after(2)


def waits():
    def arrive_at(function, *arguments):
        ARRIVED.release()
        function(*arguments)

    held = threading.RLock()
    held.acquire()
    start("timed", arrive_at, held.acquire, True, 1e5)
    start("event", arrive_at, threading.Event().wait)
    start("joiner", arrive_at, start("joined", park).join)
    ready_after(4)


def gil():
    def hog():
        # Calls through PyDLL keep the GIL.
        library = ctypes.PyDLL(None)
        library.write(1, b"ready\n", 6)
        library.pause()

    start("hog", hog)
    while True:
        time.sleep(0.001)


def twins():
    def left():
        park()

    def right():
        park()

    # The interpreter specialises code after its first runs, which changes the native frames.
    for _ in range(4):
        start("early", park)
    for name in "left", "left", "right":
        start(name, locals()[name])
    ready_after(7)


def forked():
    def fork():
        if os.fork() == 0:
            start("child's own", park)
            ready_after(1)
        time.sleep(1e6)

    start("forker", fork)


def damage():
    """Overwrites one word that the reader follows, from a thread that then never runs again."""
    def doomed():
        park()

    start("doomed", doomed)
    start("healthy", park)
    ready_after(2)
    words = (ctypes.c_size_t * 24).from_address(id(doomed.__code__))
    words[list(words).index(id(doomed.__code__.co_filename))] = id(doomed)
    os.write(1, b"damaged\n")
    time.sleep(1e6)


def add_stray_state(links_to_itself):
    """Ends the list of thread states with one of no known thread, which does not link back."""
    start("healthy", park)
    ready_after(1)
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_size_t
    link, interpreter = 1, 2
    last = (ctypes.c_size_t * 3).from_address(ctypes.pythonapi.PyThreadState_Get())
    stray = (ctypes.c_size_t * 256)()
    stray[interpreter] = last[interpreter]
    last[link] = ctypes.addressof(stray)
    stray[link] = last[link] if links_to_itself else 0
    os.write(1, b"damaged\n")
    time.sleep(1e6)


def churn():
    """Threads come and go around one that stays."""
    start("steady", park)
    ready_after(1)
    while True:
        passing = [threading.Thread(target=time.sleep, args=(0,)) for _ in range(4)]
        for thread in passing:
            thread.start()
        for thread in passing:
            thread.join()
        time.sleep(0.001)


def java():
    """A thread goes from Python into a JVM, and sleeps there."""
    start("host", ctypes.CDLL(os.environ["JVM_HOST"]).sleep_in_java)


def everything():
    """One of each, for the fuzzer. It prints "ready" four times."""
    start("callback", Report().build)
    start("generators", generate)
    ready_after(2)
    crossed(threading.RLock)
    waits()
    ready()
    time.sleep(1e6)


ARRIVED = threading.Semaphore(0)
SCENES = {
    "rlock": lambda: crossed(threading.RLock),
    "lock": lambda: crossed(threading.Lock),
    "circle": lambda: add_stray_state(links_to_itself=True),
    "freed": lambda: add_stray_state(links_to_itself=False),
    **{scene.__name__: scene
       for scene in (threads, waits, gil, twins, forked, damage, runaway, churn, java,
                     everything)},
}

signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
start("reporter", report)
SCENES[sys.argv[1]]()
time.sleep(1e6)
