"""Usage: socket_peer.py listen|accept|connect ADDRESS [LOCAL-PORT]

One end of a connection, which waits for the other to speak. ADDRESS is a path or HOST:PORT. A server
that only listens never accepts.
"""

import signal
import socket
import sys

role, address = sys.argv[1:3]
host, _, port = address.rpartition(":")
end = socket.socket(socket.AF_INET if host else socket.AF_UNIX)
place = (host, int(port)) if host else address
if role == "connect":
    if len(sys.argv) > 3:
        end.bind(("", int(sys.argv[3])))
    end.connect(place)
else:
    end.bind(place)
    end.listen()
print("ready", flush=True)
if role == "listen":
    signal.pause()
connection = end.accept()[0] if role == "accept" else end
connection.recv(1)
