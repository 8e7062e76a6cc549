"""A real primary, replica and sentinel, with passwords and optionally TLS."""

import shutil
import subprocess
from contextlib import ExitStack, suppress
from urllib.parse import quote

import pytest
import redis
import trustme

from tests.support.sockets import LOOPBACK, spare_port
from tests.support.waiting import wait_until

PASSWORD = "s3nh@/do redis"
SENTINEL_PASSWORD = "vigia"


class Node:
    def __init__(self, folder, lines, *, password, tls, flags=()):
        binary = shutil.which("redis-server") or pytest.skip("redis-server is not on PATH")
        folder.mkdir(parents=True)
        self.port = spare_port()
        listening = [f"port {self.port}"]
        if tls:
            listening = ["port 0", f"tls-port {self.port}", "tls-replication yes"]
            listening += [f"tls-{kind}-file {tls / 'server.pem'}" for kind in ("cert", "key")]
            listening += [f"tls-ca-cert-file {tls / 'ca.pem'}", "tls-auth-clients no"]
        lines = [f"bind {LOOPBACK}", *listening, f'requirepass "{password}"', *lines]
        (folder / "redis.conf").write_text("\n".join(lines))
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([binary, "redis.conf", *flags], cwd=folder, stdout=log)
        wait_until(lambda: _takes_connections((folder / "log").read_text()), "Redis to start")
        secure = {"ssl": True, "ssl_ca_certs": str(tls / "ca.pem")} if tls else {}
        self.client = redis.Redis(LOOPBACK, self.port, password=password, protocol=2, **secure)

    def kill(self):
        self.process.kill()
        self.process.wait()


def _takes_connections(log):
    return "Ready to accept connections" in log or "+monitor" in log


class Replicas(ExitStack):
    """`url` also names a sentinel that is down."""

    def __init__(self, folder, *, tls=False):
        super().__init__()
        self._folder, self._tls = folder, folder if tls else None
        self.ca_file = folder / "ca.pem"

    def __enter__(self):
        with ExitStack() as on_error:
            on_error.push(self)
            self._start()
            on_error.pop_all()
        return self

    def _start(self):
        if self._tls:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(self.ca_file)
            certificate = authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem
            certificate.write_to_path(self._folder / "server.pem")
        data = [f'masterauth "{PASSWORD}"', "repl-diskless-sync-delay 0", "appendonly yes"]
        self.primary = self._node("primary", data)
        self.replica = self._node("replica", [*data, f"replicaof {LOOPBACK} {self.primary.port}"])
        wait_until(lambda: self.replica.client.info()["master_link_status"] == "up", "the replica")
        watch = [
            f"sentinel monitor fila {LOOPBACK} {self.primary.port} 1",
            f'sentinel auth-pass fila "{PASSWORD}"',
            "sentinel down-after-milliseconds fila 2000",
            "sentinel failover-timeout fila 5000",
        ]
        self.sentinel = self._node("sentinel", watch, SENTINEL_PASSWORD, ["--sentinel"])
        wait_until(self._knows_replica, "the sentinel to find the replica")
        places = f"{LOOPBACK}:{spare_port()},{LOOPBACK}:{self.sentinel.port}"
        self.url = (
            f"redis{'s' if self._tls else ''}+sentinel://:{quote(PASSWORD, safe='')}@{places}"
            f"/fila/2?sentinel_password={SENTINEL_PASSWORD}"
            + (f"&ssl_ca_certs={self.ca_file}" if self._tls else "")
        )

    def stop_replicating(self):
        """From here on, the primary's writes are lost in a failover."""
        self.replica.client.config_set("masterauth", "wrong")
        self.primary.client.client_kill_filter(_type="replica")

    def _node(self, name, lines, password=PASSWORD, flags=()):
        node = Node(self._folder / name, lines, password=password, tls=self._tls, flags=flags)
        self.callback(node.kill)
        return node

    def _knows_replica(self):
        with suppress(redis.ConnectionError):
            known = self.sentinel.client.sentinel_slaves("fila")
            return any(replica.get("master-link-status") == "ok" for replica in known)
