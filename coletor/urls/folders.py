"""URLs of files and folders: `ftp:`, `smb:` and `file:`.

A name is bytes, escaped in one way only, so that a file has one URL. That of a listed folder ends
in a slash.
"""

import re
from urllib.parse import quote, unquote_to_bytes

FOLDER_SCHEMES = ("ftp:", "smb:", "file:")

Names = tuple[bytes, ...]

# On Windows a backslash separates, a colon names a drive or a stream, and ".. " is "..".
_NOT_A_NAME = {
    "file": re.compile(rb"\A\.{0,2}\Z|[/\0]"),
    "ftp": re.compile(rb"\A[. ]*\Z|[/\\\0\r\n]"),
    "smb": re.compile(rb"\A[. ]*\Z|[/\\:\0]"),
}


def is_name(name: bytes, url: str) -> bool:
    """Whether `name` can only mean something directly inside the folder at `url`."""
    return not _NOT_A_NAME[url.partition(":")[0]].search(name)


def names_in(url: str) -> Names:
    return tuple(unquote_to_bytes(part) for part in url.split("/")[3:] if part)


def child_url(folder: str, name: bytes, *, is_folder: bool) -> str:
    slash = "" if folder.endswith("/") else "/"
    return f"{folder}{slash}{quote(name, safe='')}{'/' if is_folder else ''}"


def canonical(url: str) -> str:
    """The one spelling of a normalized URL."""
    result = "/".join(url.split("/")[:3]) + "/"
    for name in names_in(url):
        result = child_url(result, name, is_folder=url.endswith("/"))
    return result
