"""A TCP relay that makes the way to a server slow, broken or lossy."""

import contextlib
import queue
import socket
import time

from tests.support.sockets import LOOPBACK, Listener, hang_up, in_background


class Relay(Listener):
    """`latency` is the seconds added to each round trip, and may be changed at any time."""

    def __init__(self, target_port):
        super().__init__()
        self.url = f"redis://{LOOPBACK}:{self.port}/0"
        self.latency = 0
        self.replies_dropped = 0
        self._target = (LOOPBACK, target_port)
        self._cut = False
        self._doomed = None

    def cut(self):
        """End every connection, and each new one, until `mend`."""
        self._cut = True
        self.drop_connections()

    def mend(self):
        self._cut = False

    def drop_reply(self, to=b""):
        """Deliver the next request that contains `to`, and hang up in place of its reply."""
        self._doomed = to

    def serve(self, client):
        if self._cut:
            return
        with socket.create_connection(self._target) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = queue.SimpleQueue()
            losing = []
            in_background(self._collect, server, replies)
            in_background(self._deliver, replies, client, losing)
            try:
                while data := client.recv(65536):
                    if self._doomed is not None and self._doomed in data:
                        self._doomed = None
                        losing.append(data)
                    server.sendall(data)
            finally:
                hang_up(server)

    def _collect(self, server, replies):
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                replies.put((time.monotonic() + self.latency, data))
        replies.put(None)

    def _deliver(self, replies, client, losing):
        with contextlib.suppress(OSError):
            for due, data in iter(replies.get, None):
                if losing:
                    self.replies_dropped += 1
                    break
                time.sleep(max(0, due - time.monotonic()))
                client.sendall(data)
        hang_up(client)
