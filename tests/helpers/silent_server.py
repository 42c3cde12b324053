"""Listens on loopback and never answers. Prints "ready PORT", then a line for each connection."""

import socket

server = socket.create_server(("127.0.0.1", 0))
print("ready", server.getsockname()[1], flush=True)
clients = []
while True:
    clients.append(server.accept())
    print("connection", flush=True)
