"""Usage: culprits.py SCENE. Each scene prints "ready" and then stays as it is.

A thread's name says what it does, and the main thread keeps waking.
"""

import contextlib
import importlib
import multiprocessing
import os
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def start(name, function, *arguments):
    threading.Thread(target=function, args=arguments, name=name, daemon=True).start()


def park(parked=None):
    (parked or PARKED).release()
    time.sleep(1e6)


def enter(lock):
    with lock:
        pass


def queue_behind(name, hold, waiters=1):
    lock = threading.Lock()
    start(name, hold, lock)
    PARKED.acquire()
    for _ in range(waiters):
        start(f"behind {name}", enter, lock)


def nested(lock):
    for _ in [1]:
        try:
            with threading.Lock(), lock, contextlib.suppress(KeyError):
                raise ValueError if [park() for _ in "x"] else KeyError
        finally:
            pass


def in_handler(lock):
    with lock:
        try:
            raise ValueError
        except ValueError:
            park()


def through_condition(lock):
    with threading.Condition(lock):
        park()


def through_generator(lock):
    @contextlib.contextmanager
    def guarded(inner):
        with inner:
            yield

    with guarded(guarded(lock)):
        park()


def bare(lock):
    lock.acquire()
    park()


def once_held(lock):
    """Leaves a stale __exit__, a live method and a waiting Condition, of which none is a claim."""
    def wait():
        with lock:
            aside.release()
            threading.Condition(lock).wait()

    def leave():
        enter(lock)
        with lock:
            pass
        print(lock.release, [park(aside) for _ in "x"])

    aside = threading.Semaphore(0)
    for function in wait, leave:
        start("bystander", function)
        aside.acquire()
    start("bare", bare, lock)
    time.sleep(1e6)


def disputed(lock):
    """The lock is released behind this thread's back, so that two seem to hold it."""
    with lock:
        lock.release()
        start("rival", through_condition, lock)
        time.sleep(1e6)


def claims():
    for hold in nested, in_handler, through_condition, through_generator:
        queue_behind(hold.__name__, hold)
    for hold in once_held, disputed:
        queue_behind(hold.__name__, hold, waiters=2)


def busy():
    def spin(lock):
        with lock:
            PARKED.release()
            while True:
                sum(range(10))

    queue_behind("spinner", spin, waiters=2)


def cycles():
    def take(first, second):
        with first:
            both.wait()
            enter(second)

    def twice(lock):
        with lock:
            enter(lock)

    accounts, journal, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    start("post", take, accounts, journal)
    start("audit", take, journal, accounts)
    start("twice", twice, threading.Lock())


def imports():
    class Finder:
        def find_spec(self, name, path, target=None):
            return importlib.machinery.ModuleSpec(name, self) if name == "settings" else None

        def create_module(self, spec):
            return None

        def exec_module(self, module):
            park()

    importlib.import_module("importlib.machinery")
    sys.meta_path.insert(0, Finder())
    start("importer", importlib.import_module, "settings")
    PARKED.acquire()
    for _ in range(2):
        start("behind importer", importlib.import_module, "settings")


def futures():
    def render(number):
        full.wait()
        # Earlier items move the start of the queue, and later ones bury the wanted one.
        for _ in range(20):
            starved.submit(str)
        return starved.submit(str).result()

    starved, full = ThreadPoolExecutor(2, "starved"), threading.Barrier(2)
    list(starved.map(str, range(5)))
    start("collector", lambda: list(starved.map(render, range(2))))
    # This pool is slow, but one of its threads can go on.
    slow = ThreadPoolExecutor(2, "slow")
    slow.submit(park)
    PARKED.acquire()
    slow.submit(lambda: slow.submit(str).result())


def hold_shared(locks, parked):
    threading.current_thread().name = "holder"
    locks["output"].acquire()
    park(parked)


def enter_shared(locks):
    threading.current_thread().name = "behind holder"
    enter(locks["output"])


def processes(method):
    context = multiprocessing.get_context(method)
    locks, parked = {"other": context.Lock(), "output": context.Lock()}, context.Semaphore(0)
    KEPT.extend([locks, parked])
    enter(locks["output"])
    locks["other"].acquire()
    context.Process(target=hold_shared, args=(locks, parked)).start()
    parked.acquire()
    for _ in range(2):
        context.Process(target=enter_shared, args=(locks,)).start()


def idle():
    def await_change():
        with changed:
            changed.wait()

    def park_at_gate():
        gate = threading.Lock()
        while True:
            gate.acquire()

    def take_turns(take, give):
        while True:
            take()
            jobs.get()
            give()

    def take_jobs():
        with turn:
            jobs.get()

    KEPT.extend([multiprocessing.get_context("fork").Pool(3), ThreadPoolExecutor(3)])
    list(KEPT[1].map(time.sleep, [0.01] * 3))
    jobs, changed = queue.Queue(), threading.Condition(threading.Lock())
    turn, bare_turn = threading.Lock(), threading.Lock()
    for _ in range(3):
        for target in jobs.get, await_change, park_at_gate, take_jobs, threading.main_thread().join:
            start("idle", target)
        start("idle", take_turns, bare_turn.acquire, bare_turn.release)


def everything():
    """One of each, for the fuzzer."""
    lock = multiprocessing.get_context("fork").RLock()
    start("shared", through_generator, lock)
    PARKED.acquire()
    start("behind shared", enter, lock)
    for scene in claims, cycles, imports, futures:
        scene()


PARKED = threading.Semaphore(0)
KEPT = []

if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    os.write(1, b"ready\n")
    while True:
        time.sleep(0.2)
