"""Reading a store's WARC files with warcio, as another program would."""

import subprocess
import sys
from dataclasses import dataclass

from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders


@dataclass
class Capture:
    kind: str
    headers: StatusAndHeaders
    http_headers: StatusAndHeaders
    payload: bytes


def captures(cluster):
    """The response and revisit records, by URL."""
    found = {}
    for path in cluster.stored_files("*.warc.gz"):
        with path.open("rb") as stream:
            for record in ArchiveIterator(stream):
                if record.rec_type in ("response", "revisit"):
                    found[record.rec_headers["WARC-Target-URI"]] = Capture(
                        record.rec_type,
                        record.rec_headers,
                        record.http_headers,
                        record.raw_stream.read(),
                    )
    return found


def assert_warcio_accepts(cluster):
    paths = cluster.stored_files("*.warc.gz")
    assert paths
    program = "import sys, warcio.cli; warcio.cli.main(sys.argv[1:])"
    check = subprocess.run(
        [sys.executable, "-c", program, "check", "--verbose", *paths],
        capture_output=True,
        text=True,
    )
    assert check.returncode == 0, check.stdout + check.stderr
    assert "digest pass" in check.stdout
