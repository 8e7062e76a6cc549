"""A real FTP server and a real Samba, on loopback, each with its own folders and port."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer
from spnego._ntlm_raw.crypto import ntowfv1

from tests.support.waiting import wait_until

PASSWORD = "s3gr@do#/x"
WRITTEN_PASSWORD = "s3gr%40do%23%2Fx"
UNPACKED_SAMBA = Path(__file__).parents[2] / ".venv" / "samba"


class Ftp:
    """`commands` has (time, command, argument). Keywords set attributes of the handler."""

    def __init__(self, folder, **attributes):
        self.commands = commands = []

        class Handler(FTPHandler):
            authorizer = DummyAuthorizer()
            auth_failed_timeout = 0

            def pre_process_command(self, line, command, argument):
                commands.append((time.monotonic(), command, argument))
                super().pre_process_command(line, command, argument)

        Handler.authorizer.add_user("ana", PASSWORD, str(folder))
        Handler.authorizer.add_anonymous(str(folder))
        handler = type("Handler", (Handler,), attributes)
        self._server = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop())
        self.url = f"ftp://127.0.0.1:{self._server.address[1]}"
        self.login_url = self.url.replace("//", f"//ana:{WRITTEN_PASSWORD}@")
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def arguments(self, command):
        return [argument for _, name, argument in self.commands if name == command]

    def _serve(self):
        while not self._stopped.is_set():
            self._server.ioloop.loop(0.05, blocking=False)
        self._server.close_all()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join(5)


class Samba:
    """Shares `folder` as `docs`, with a login, and as `public`. It runs as the current user."""

    def __init__(self, folder):
        # Samba's own sockets need a short path.
        self._state = Path(tempfile.mkdtemp(prefix="smbd-", dir="/tmp"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._folder, self._user = folder, getpass.getuser()
        self.url = f"smb://127.0.0.1:{self._port}"
        self.login_url = self.url.replace("//", f"//{self._user}:{WRITTEN_PASSWORD}@")

    def __enter__(self):
        state, user = self._state, self._user
        places = ("private dir", "lock directory", "state directory", "cache directory")
        places += ("pid directory", "ncalrpc dir", "binddns dir")
        lines = ["[global]", "server role = standalone server", f"smb ports = {self._port}"]
        lines += [f"{name} = {state}/{name.split()[0]}" for name in places]
        for name in places:
            (state / name.split()[0]).mkdir()
        lines += ["interfaces = 127.0.0.1", "bind interfaces only = yes", "disable netbios = yes"]
        lines += ["netbios name = localhost", "multicast dns register = no", "load printers = no"]
        lines += ["disable spoolss = yes", f"log file = {state}/log", "map to guest = bad user"]
        lines += [f"passdb backend = smbpasswd:{state}/passwords", f"guest account = {user}"]
        lines += ["[docs]", f"path = {self._folder}"]
        lines += ["[public]", f"path = {self._folder}", "guest ok = yes"]
        (state / "smb.conf").write_text("\n".join(lines) + "\n")
        digest = ntowfv1(PASSWORD).hex().upper()
        (state / "passwords").write_text(
            f"{user}:{os.getuid()}:{'X' * 32}:{digest}:[UX         ]:LCT-60000000:\n"
        )
        (state / "passwords").chmod(0o600)
        flags = ("--foreground", "--no-process-group", "--debug-stdout")
        libraries = os.pathsep.join(map(str, UNPACKED_SAMBA.glob("usr/lib/*/samba")))
        with (state / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [_smbd(), *flags, "--configfile", state / "smb.conf", "--log-basename", state],
                stdin=subprocess.PIPE,  # It ends when this closes.
                stdout=output,
                stderr=output,
                env=os.environ | {"LD_LIBRARY_PATH": libraries},
                start_new_session=True,
            )
        try:
            wait_until(self._listens, "Samba to listen")
        except BaseException:
            self.__exit__()
            raise
        return self

    def _listens(self):
        assert self._process.poll() is None, (self._state / "output").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        shutil.rmtree(self._state, ignore_errors=True)


def _smbd():
    # macOS has an smbd that is not Samba's.
    names = ("smbd", "/usr/sbin/smbd", UNPACKED_SAMBA / "usr/sbin/smbd")
    names = ("samba-dot-org-smbd",) if sys.platform == "darwin" else names
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, "Samba is missing: run .ci/need samba"
    return found
