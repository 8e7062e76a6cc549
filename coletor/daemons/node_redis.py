"""The Redis node's server."""

import json
import os
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

import psutil

from coletor.errors import UsageError
from coletor.frontier.embedded import server_program


def become_server(redis_url: str, folder: Path) -> NoReturn:
    url = urlsplit(redis_url)
    if not url.password or not url.hostname:
        raise UsageError("REDIS_URL must have a host and a password")
    options = {
        "bind": url.hostname,
        "port": url.port or 6379,
        "requirepass": unquote(url.password),
        "dir": folder.resolve(),
        "appendonly": "yes",
        "appendfsync": "always",
        "save": "",
        # The rest is for the system, and for the copy that a rewrite of the log can make.
        "maxmemory": psutil.virtual_memory().total * 2 // 5,
        "maxmemory-policy": "noeviction",
    }
    text = "".join(f"{name} {json.dumps(str(value))}\n" for name, value in options.items())
    # Through standard input, so that the password is in no file and no command line.
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    os.dup2(reader, 0)
    program = server_program()
    os.execv(program, [program, "-"])
