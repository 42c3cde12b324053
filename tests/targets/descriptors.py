"""Stages waits on descriptors, each in a thread that has the scene's name.

Those with sockets need a network namespace of their own.
"""
import ctypes
import fcntl
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import termios
import threading
import time

MPTCP = 262
kept = []


def name_thread(name):
    ctypes.CDLL(None).prctl(15, name.encode())


def stage(name, function, *arguments):
    threading.Thread(target=lambda: (name_thread(name), function(*arguments))).start()


def listen(address, backlog, protocol=0):
    listener = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET, proto=protocol)
    listener.bind(address)
    listener.listen(backlog)
    kept.append(listener)
    return listener


def connect(address, request=b"", protocol=0):
    link = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET, proto=protocol)
    link.connect(address)
    link.sendall(request)
    kept.append(link)
    return link


def poll(link, events):
    poller = select.poll()
    poller.register(link, events)
    poller.poll()


def connect_in_poll(address):
    link = socket.socket()
    link.setblocking(False)
    link.connect_ex(address)
    poll(link, select.POLLOUT)


def states():
    full = ("127.0.0.1", 7001)
    listen(full, 1)
    stage("unaccepted", connect(full, b"hello").recv, 1)
    connect(full)
    stage("connecting", connect_in_poll, full)

    listen("full.socket", 1)
    stage("unix-queued", connect("full.socket").recv, 1)
    connect("full.socket")
    stage("unix-connect", connect, "full.socket")

    served = ("127.0.0.1", 7002)
    listener = listen(served, 9)

    def pair(request):
        client = connect(served, request)
        kept.append(listener.accept()[0])
        return client, kept[-1]

    client, server = pair(b"ask")
    server.recv(3)
    stage("asked", client.recv, 1)
    stage("serving", server.recv, 1)
    stage("ignored", pair(b"1234")[0].recv, 1)
    stage("flooding", pair(b"")[0].sendall, bytes(64 << 20))
    client, server = pair(b"")
    server.sendall(b"bye")
    server.close()
    stage("closed", poll, client, select.POLLPRI)

    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    query = socket.socket(type=socket.SOCK_DGRAM)
    query.connect(("127.0.0.1", 53))
    kept.append(resolver)
    stage("lookup", query.recv, 1)

    for name, mode in ("fifo-write", os.O_WRONLY), ("fifo-read", os.O_RDONLY):
        os.mkfifo(name)
        stage(name, os.open, name, mode)


def multipath():
    address = ("127.0.0.1", 7003)
    listener = listen(address, 5, MPTCP)
    if not os.fork():
        kept.append(listener.accept()[0])
        signal.pause()
    listener.close()
    stage("client", connect(address, b"hello", MPTCP).recv, 1)


def pool(family, manner):
    """A supervisor, its one worker, and a process of 30 clients. The worker's manner is "stuck" in its
    first request, "deaf" to all that it accepts, "steady" and only slow, "starting" for ever, or
    "delegating" its first request to a child that never ends."""
    address = "pool.socket" if family == "unix" else ("127.0.0.1", 7004)
    listener = listen(address, 64)
    if not os.fork():
        name_thread("worker")
        if manner == "starting":
            time.sleep(9999)
        while True:
            link = listener.accept()[0]
            kept.append(link)
            if manner != "deaf":
                link.recv(9)
                if manner == "delegating":
                    subprocess.check_output(["sleep", "9999"])
                signal.pause() if manner == "stuck" else time.sleep(0.4)
    if not os.fork():
        listener.close()
        for _ in range(30):
            stage("client", poll_briefly if family == "tcp" else poll, connect(address, b"ask"), select.POLLIN)
        signal.pause()


def poll_briefly(link, events):
    poller = select.poll()
    poller.register(link, events)
    while not poller.poll(700):
        pass


def prompt():
    """The child is not the leader of its job, and the parent is."""
    terminal = os.openpty()[1]
    if not os.fork():
        os.read(terminal, 1)
    stage("idle", os.read, os.openpty()[1], 1)


def pause_terminal():
    terminal = os.openpty()[1]
    termios.tcflow(terminal, termios.TCOOFF)
    stage("printer", os.write, terminal, b"line")


def await_semaphore():
    """This needs an IPC namespace of its own. The set with id 0 is not the one that it waits on."""
    libc = ctypes.CDLL(None)
    ids = [libc.semget(0, 1, 0o600) for _ in range(2)]
    stage("spooler", libc.semop, ids[1], (ctypes.c_short * 3)(0, -1, 0), 1)


def half_reply():
    """A client has had part of its reply, over an IPv6 socket that talks IPv4."""
    listener = listen(("127.0.0.1", 7005), 1)
    link = socket.socket(socket.AF_INET6)
    link.connect(("::ffff:127.0.0.1", 7005))
    kept.append(listener.accept()[0])
    kept[-1].sendall(b"half")
    link.recv(4)
    stage("download", poll_briefly, link, select.POLLIN)


def backend():
    """As in PostgreSQL, a server's child has a client, and polls only the pipe that would tell of its
    parent's death, and an event. The client holds a lock that another process wants."""
    listener = listen("db.socket", 1)
    lifeline, parents_end = os.pipe()
    if not os.fork():
        name_thread("backend")
        os.close(parents_end)
        kept.append(listener.accept()[0])
        listener.close()
        kept[-1].recv(9)
        poller = select.epoll()
        poller.register(lifeline, select.EPOLLIN)
        poller.register(os.eventfd(0), select.EPOLLIN)
        poller.poll()
    os.close(lifeline)
    if not os.fork():
        name_thread("job")
        os.close(parents_end)
        listener.close()
        fcntl.flock(os.open("job.lock", os.O_CREAT), fcntl.LOCK_EX)
        connect("db.socket", b"query").recv(1)


def exhaust():
    resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
    name_thread("exhausted")
    while True:
        try:
            os.dup(0)
        except OSError:
            return


def hold_lock():
    """The child only inherits the descriptor, and naps too."""
    file = open("orders.db", "w")
    kept.append(file)
    fcntl.lockf(file, fcntl.LOCK_EX)
    if not os.fork():
        nap()


def nap():
    while True:
        time.sleep(0.9)


def poll_lock():
    kept.append(open("orders.db", "r+"))
    stage("poller", nap)


def await_pidfd():
    for _ in range(2):
        child = os.fork() or signal.pause()
    print("child", child)
    stage("parent", os.waitid, os.P_PIDFD, os.pidfd_open(child), os.WEXITED)


globals()[sys.argv[1]](*sys.argv[2:])
print("ready", flush=True)
signal.pause()
