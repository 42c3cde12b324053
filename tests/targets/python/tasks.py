"""Usage: tasks.py SCENE [ARGUMENT]. Each scene prints "ready" and then stays as it is.

SIGUSR1 makes it write the answer of asyncio.all_tasks, or the greenlets' own frames, to own.json.
"""

import asyncio
import gc
import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
import types

KEPT, LOOPS, GREENLETS, READY = [], [], [], []


def described(frame):
    code = frame.f_code
    return [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]


def awaits_of(link):
    frames = []
    while link is not None:
        if type(link).__name__ == "async_generator_asend":
            link = next(filter(lambda it: hasattr(it, "ag_frame"), gc.get_referents(link)))
        kind = next((kind for kind in ("cr", "gi", "ag") if hasattr(link, kind + "_frame")), None)
        if not kind:
            break
        frames.insert(0, described(getattr(link, kind + "_frame")))
        link = getattr(link, "gi_yieldfrom" if kind == "gi" else kind + "_await")
    return frames


def all_tasks(loop):
    """From 3.14, the tasks whose class is written in Python have a function of their own."""
    return asyncio.all_tasks(loop) | getattr(asyncio.tasks, "_py_all_tasks", asyncio.all_tasks)(loop)


def report():
    signal.sigwait({signal.SIGUSR1})
    own = [{"id": id(task), "name": task.get_name(), "frames": awaits_of(task.get_coro())}
           for loop in LOOPS for task in all_tasks(loop)]
    own += [{"id": id(one), "name": None,
             "frames": [described(frame) for frame, _ in traceback.walk_stack(one.gr_frame)]}
            for one in GREENLETS]
    with open("own.new", "w") as file:
        json.dump(own, file)
    os.rename("own.new", "own.json")


def ready():
    READY.append(True)
    os.write(1, b"ready\n")


def spawn(name, coroutine):
    KEPT.append(asyncio.get_running_loop().create_task(coroutine, name=name))
    return KEPT[-1]


async def settle():
    LOOPS.append(asyncio.get_running_loop())
    for _ in range(20):
        await asyncio.sleep(0)


async def rest():
    await settle()
    ready()
    await asyncio.Event().wait()


async def inside(lock, work):
    async with lock:
        await work()


async def doze():
    await asyncio.sleep(1e6)


async def join(task):
    await task


async def read_stream():
    ours, theirs = socket.socketpair()
    KEPT.append(theirs)
    reader, writer = await asyncio.open_connection(sock=ours)
    await reader.readline()


async def read_socket():
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    await asyncio.get_running_loop().sock_recv(ours, 1)


async def iterate():
    async def rows():
        await doze()
        yield

    async for _ in rows():
        pass


@types.coroutine
def old_style():
    """While it yields, a generator that it does not await is on top of its stack."""
    future = asyncio.get_running_loop().create_future()
    future._asyncio_future_blocking = True
    for _ in (number for number in range(2)):
        yield future


async def mixture():
    """One task of each kind. The finished ones are kept alive, and must not be listed."""
    lock, condition = asyncio.Lock(), asyncio.Condition()
    spawn("holder", inside(lock, read_stream))
    for _ in range(3):
        spawn(None, inside(lock, doze))
    spawn("joiner", join(spawn("sleeper", doze())))
    spawn("socket", read_socket())
    spawn("generator", iterate())
    spawn("old style", join(old_style()))
    spawn("condition", inside(condition, condition.wait))
    spawn("semaphore", inside(asyncio.Semaphore(0), doze))
    spawn("finished", asyncio.sleep(0))
    spawn("cancelled", doze()).cancel()
    KEPT.append(asyncio.tasks._PyTask(doze(), name="in Python"))
    await rest()


async def crossed():
    async def both(first, second):
        async with first:
            await asyncio.sleep(0)
            await inside(second, doze)

    left, right = asyncio.Lock(), asyncio.Lock()
    spawn("left", both(left, right))
    spawn("right", both(right, left))
    await rest()


async def busy(stuck=""):
    """Workers take turns at a lock, and make short synchronous calls. Another lock may be stuck."""
    async def take_turns():
        while True:
            await inside(turns, lambda: asyncio.sleep(0.001))
            time.sleep(0.001)

    turns, lock = asyncio.Lock(), asyncio.Lock()
    for _ in range(8):
        spawn("worker", take_turns())
    if stuck:
        spawn("holder", inside(lock, doze))
        spawn("waiter", inside(lock, doze))
    await rest()


async def blocked(how="sleeps"):
    spawn("late", asyncio.sleep(0.3))
    spawn("not due", doze())
    await settle()
    if how == "sleeps":
        spawn("ready", doze())
    ready()
    while how == "spins":
        pass
    time.sleep(1e6)


async def server(port):
    async def answer(reader, writer):
        while line := await reader.readline():
            if line == b"\r\n":
                async with log:
                    await asyncio.sleep(0.001)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                await writer.drain()
        writer.close()

    log = asyncio.Lock()
    listener = await asyncio.start_server(answer, "127.0.0.1", int(port))
    address = listener.sockets[0].getsockname()
    KEPT.extend([await asyncio.open_connection(*address) for _ in range(5)])
    spawn("worker", asyncio.Queue().get())
    await rest()


def park_greenlets():
    import gevent.event
    import gevent.socket

    def receive():
        ours, theirs = gevent.socket.socketpair()
        ours.recv(1)

    def call_back():
        sorted([1], key=lambda _: gevent.event.Event().wait())

    GREENLETS.extend([gevent.spawn(receive), gevent.spawn(call_back), gevent.spawn(gevent.sleep, 1e6)])
    KEPT.append(gevent.spawn(int))
    gevent.sleep(0.01)
    GREENLETS.append(gevent.get_hub())


async def greenlets(ballast="0"):
    park_greenlets()
    KEPT.append([[] for _ in range(int(ballast))])
    ready()
    time.sleep(1e6)


async def everything():
    """For the fuzzer. It prints "ready" twice."""
    try:
        park_greenlets()
    except ImportError:
        pass
    spawn("mixture", mixture())
    # The mixture needs the loop to turn until it is ready.
    while not READY:
        await asyncio.sleep(0.05)
    await blocked()


signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
threading.Thread(target=report, daemon=True).start()
if os.environ.get("WITH_UVLOOP"):
    import uvloop
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))
