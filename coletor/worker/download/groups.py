"""The second gate that COLETOR_GATE asks for: one for a registered domain, or for an address."""

import asyncio
import socket

from coletor.urls.normalize import name_of, site_of


async def group_of(url: str, kind: str) -> str | None:
    """None if the name does not resolve: the download will then say why."""
    if kind == "domain":
        return f"domain:{site_of(url)}"
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            name_of(url), None, type=socket.SOCK_STREAM
        )
    except (OSError, UnicodeError):
        return None
    # The lowest, IPv4 first, so that every worker picks the same one of several.
    return f"ip:{min((family, str(address[0])) for family, *_, address in found)[1]}"
