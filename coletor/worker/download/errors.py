"""Why a download failed. Each is also the Scrapy error that errbacks and retries expect."""

from scrapy import exceptions

from coletor.worker.reasons import Explained


class Unreachable(Explained):
    """No connection was made, and a mistyped name or port would explain it."""


class NoSuchName(Unreachable, exceptions.CannotResolveHostError):
    pass


class NoConnection(Unreachable, exceptions.DownloadConnectionRefusedError):
    pass


class NoAnswer(Explained, exceptions.DownloadTimeoutError):
    pass


class BodyTooSlow(Explained, exceptions.DownloadTimeoutError):
    pass


class BodyTooLarge(Explained, exceptions.DownloadCancelledError):
    pass


class BodyCutOff(Explained, exceptions.ResponseDataLossError):
    pass


class Broken(Explained, exceptions.DownloadFailedError):
    pass


class Hopeless(Explained):
    """Trying again would give the same result."""


class Blocked(Explained, exceptions.IgnoreRequest):
    """The address is more private than the request may reach."""


class Forbidden(Explained, exceptions.IgnoreRequest):
    """robots.txt forbids the URL."""


class Unwanted(Explained, exceptions.IgnoreRequest):
    """The first bytes show that the spider has no use for the body."""


class Postponed(Exception):
    """The request cannot go now. It is no fault of the entry, and spends no attempt."""

    def __init__(self, *, keep_place: bool = True) -> None:
        self.keep_place = keep_place


def over_limit(limit: int, download_maxsize: int, when: str = "") -> BodyTooLarge:
    name = "DOWNLOAD_MAXSIZE" if limit == download_maxsize else "a page or sitemap may be"
    return BodyTooLarge(f"the body is larger than {name} ({limit:,} bytes){when}")


def bad_certificate(host: str | None, cause: object) -> Hopeless:
    return Hopeless(
        f"the certificate of {host} is not valid ({cause});"
        " DOWNLOAD_VERIFY_CERTIFICATES=False fetches it anyway"
    )


def cut_off(received: int) -> BodyCutOff:
    return BodyCutOff(f"the body was cut off after {received:,} bytes")
