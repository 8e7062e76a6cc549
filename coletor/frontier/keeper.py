"""Stop the embedded server once nobody has been connected to it for a while.

Run as a script with the socket's path and the idle time in seconds. It stays in memory beside
the server, so it imports nothing but the standard library.
"""

import os
import re
import socket
import sys
import time
from pathlib import Path

_POLL_SECONDS = 0.25


def _watch(path: str, idle_seconds: float) -> None:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(path)
        last_use, connections = time.monotonic(), 0
        while time.monotonic() - last_use <= idle_seconds:
            time.sleep(_POLL_SECONDS)
            connection.sendall(b"INFO clients stats\r\n")
            info = replies.read(int(replies.readline()[1:]) + 2)
            before, connections = connections, _figure(info, b"total_connections_received")
            if _figure(info, b"connected_clients") > 1 or connections != before:
                last_use = time.monotonic()
        connection.sendall(b"SHUTDOWN NOSAVE FORCE\r\n")


def _figure(info: bytes, name: bytes) -> int:
    return int(re.findall(rb"\n" + name + rb":(\d+)", info)[0])


def _keep(path: str, idle_seconds: float) -> None:
    while True:
        try:
            _watch(path, idle_seconds)
            return
        except (ConnectionRefusedError, FileNotFoundError):
            return
        except (OSError, ValueError):
            # The server died. A worker may have started another, which needs a keeper too.
            if not Path(path).exists():
                return


if __name__ == "__main__" and os.fork() == 0:
    _keep(sys.argv[1], float(sys.argv[2]))
