"""The `user:password@` of a normalized URL."""

import hashlib
import re
from urllib.parse import unquote_to_bytes

_LOGIN = re.compile(r"(?<=://)([^/?#\s]*)@")


def split_login(url: str) -> tuple[str, str]:
    """The URL without its login, and the login as it was written, or an empty text."""
    found = _LOGIN.match(url, url.find("://") + 3) if "@" in url else None
    return (url[: found.start()] + url[found.end() :], found[1]) if found else (url, "")


def user_mark(login: str) -> str:
    """Tells a server's users apart, and is too short to give away a token that stands for one."""
    return hashlib.sha256(user_and_password(login)[0]).hexdigest()[:4]


def user_and_password(login: str) -> tuple[bytes, bytes]:
    user, _, password = login.partition(":")
    return unquote_to_bytes(user), unquote_to_bytes(password)
