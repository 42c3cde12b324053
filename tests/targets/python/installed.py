"""An application that the test installs as a package, beside a client library called `courier`."""

import queue
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import courier


def fetch_rate():
    near, _far = socket.socketpair()
    courier.get(near)


def take_orders():
    queue.Queue().get()


def borrow_connection():
    courier.borrow(queue.Queue())


def await_total():
    Future().result()


def back_off():
    time.sleep(3600)


def main():
    pool = ThreadPoolExecutor(1, "pool")
    pool.submit(int).result()
    for work in fetch_rate, take_orders, borrow_connection, await_total, back_off:
        threading.Thread(target=work, name=work.__name__).start()
    print("ready", flush=True)
    socket.create_server(("127.0.0.1", 0)).accept()
