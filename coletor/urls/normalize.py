"""Parse URLs as a browser does, and name their parts.

All but `normalize` and `without_password` take URLs that `normalize` returned.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from ada_url import join_url, normalize_url

_CACHED_ORIGINS = 8192
_MAX_CACHED_CHARS = 300
# The host of every file: URL. No real host ends in a colon.
LOCAL_FILES = "file:"

# An absolute or root-relative URL whose path and query the WHATWG parser would leave unchanged.
_match_plain = re.compile(
    r"(https?://[a-z0-9.:-]{1,260}+|(?!//))"
    r"((?:/(?!\.|%2[eE])[\w.~!$&'()*+,;=:@%-]*+)++(?:\?[\w.~!$&()*+,;=:@%/?\[\]-]*+)?+)"
    r"(?:#|\Z)",
    re.ASCII,
).match
_SURROGATE = re.compile("[\ud800-\udfff]")
# People paste passwords with "@", "/" and "#" unescaped, so each runs up to the last "@".
_PASSWORDS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^\s/:\[]*+:)(?!\d{1,5}[\s?#\"])[^/\n]{0,1024}(?=@)",
        r"((?<!http)(?<!https)://[^\s/:\[]*+:)(?:(?!://)\S){1,1024}(?=@)",
        # On the web, and with no scheme, name:8080/@ana is a port and a path.
        r"((?:://|(?<![^\s\"'<(])(?!mailto:)(?:\w++//)?+)[^\s/:\[\"'<(]*+:)"
        r"(?!/|\d{1,5}[/?#])(?:(?!://)\S){1,1024}(?=@)",
    )
]
_PASSWORD_FIELD = re.compile(
    r"""([?&;]\w{0,20}(?:password|passwd|senha)=)[^&\s"]+"""
    r"""|((?:password|passwd|senha)["']\s*:\s*["']?)[^"'}]+""",
    re.IGNORECASE,
)


def normalize(url: str, base: str | None = None) -> str | None:
    """Return the WHATWG form of `url` without its fragment, or None if it cannot be parsed."""
    if base is None and (plain := _match_plain(url)) and plain[1]:
        origin = _parsed_origin(plain[1])
        return origin and origin + plain[2]
    return _parse(url, base)


def resolver(base: str) -> Callable[[str], str | None]:
    """Return a faster `normalize` for the many links of a page, whose normalized URL is `base`."""
    if not base.startswith(("http://", "https://")):
        return lambda link: _parse(link, base)
    root = base[: base.find("/", 8)]

    def resolve(link: str) -> str | None:
        plain = _match_plain(link)
        if plain is None:
            return _parse(link, base)
        origin, rest = plain.groups()
        if not origin:
            return root + rest
        origin = _parsed_origin(origin)
        return origin and origin + rest

    return resolve


def host_of(url: str) -> str:
    """The unit of politeness: the name without `www.`, and the port unless it is 80 or 443."""
    return _host(_authority(url)) or (LOCAL_FILES if url.startswith(LOCAL_FILES) else "")


def name_of(url: str) -> str:
    """The exact host name or address, without port or brackets."""
    return _name_and_port(_authority(url))[0].strip("[]")


def origin_of(url: str) -> str:
    """`scheme://name[:port]`, without user or password."""
    return f"{url.partition(':')[0]}://{_authority(url).rpartition('@')[2]}"


def site_of(url: str) -> str:
    """The registered domain; for an IP address or a single-label name, the host."""
    return _site(_authority(url))


def without_password(url: str) -> str:
    """For messages: any text, with what may be a password, in a query too, replaced by `***`."""
    if "@" in url:
        for password in _PASSWORDS:
            url = password.sub(r"\1***", url)
    lower = url.lower()
    return _PASSWORD_FIELD.sub(r"\1\2***", url) if "passw" in lower or "senha" in lower else url


def _parse(url: str, base: str | None) -> str | None:
    try:
        parsed = normalize_url(url) if base is None else join_url(base, url)
    except ValueError:
        if not _SURROGATE.search(url + (base or "")):
            return None
        return _parse(_SURROGATE.sub("\ufffd", url), base and _SURROGATE.sub("\ufffd", base))
    return parsed.partition("#")[0]


@lru_cache(_CACHED_ORIGINS)
def _parsed_origin(origin: str) -> str | None:
    parsed = _parse(origin, None)
    return parsed and parsed[:-1]


def _authority(url: str) -> str:
    parts = url.split("/", 3)
    if len(parts) < 3 or parts[1] or parts[0].find(":") != len(parts[0]) - 1:
        return ""
    authority = parts[2]
    if "?" in authority:
        authority = authority.partition("?")[0]
    # No real name is this long, and the caches must not hold a page's worth of text a key.
    return authority[-_MAX_CACHED_CHARS:]


def _name_and_port(authority: str) -> tuple[str, str]:
    host = authority.rpartition("@")[2]
    name, colon, port = host.rpartition(":")
    return (name, port) if colon and not host.endswith("]") else (host, "")


def bare_name(name: str) -> str:
    """A host name without its trailing dot and its leading `www.` (`www.com` keeps it)."""
    name = name.rstrip(".") or name
    while name.startswith("www.") and "." in name[4:]:
        name = name[4:]
    return name


@lru_cache(_CACHED_ORIGINS)
def _host(authority: str) -> str:
    name, port = _name_and_port(authority)
    name = bare_name(name)
    return name if port in ("", "80", "443") else f"{name}:{port}"


@lru_cache(_CACHED_ORIGINS)
def _site(authority: str) -> str:
    name = bare_name(_name_and_port(authority)[0])
    labels = name.split(".")
    if len(labels) == 1 or labels[-1].isdigit():
        return _host(authority)
    return _registered_domain()(name) or ".".join(labels[-2:])


@cache
def _registered_domain() -> Callable[[str], str]:
    from tldextract import TLDExtract

    extract = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)

    def registered_domain(name: str) -> str:
        parts = extract(name)
        # A name that is itself a public suffix, as sp.gov.br is, is its own site.
        return parts.suffix and (parts.top_domain_under_public_suffix or name)

    return registered_domain
