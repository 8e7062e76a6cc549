"""Read single records of the WARC files that coletor writes."""

import zlib
from dataclasses import dataclass
from typing import BinaryIO

_CHUNK_BYTES = 1 << 16
_MAX_HEAD_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Head:
    """What a revisit must know of the record that holds the body."""

    record_id: bytes
    url: bytes
    date: bytes
    digest: bytes
    content_encoding: bytes
    body_length: int


def read_head(stream: BinaryIO) -> Head:
    """Read the record at the stream's position up to its body. Raises ValueError if damaged."""
    return _split(_inflate(stream.read(_CHUNK_BYTES), _MAX_HEAD_BYTES))[0]


def read_record(member: bytes) -> tuple[Head, bytes]:
    """Return a record's head and its body, still encoded. Raises ValueError if damaged."""
    head, rest = _split(_inflate(member, 0))
    if len(rest) < head.body_length:
        raise ValueError("the record is cut short")
    return head, rest[: head.body_length]


def end_of_whole_records(stream: BinaryIO) -> int:
    """Read on from the start of a record, and return where the last whole one ends."""
    end = stream.tell()
    while True:
        member = zlib.decompressobj(wbits=31)
        while not member.eof:
            data = member.unconsumed_tail or stream.read(_CHUNK_BYTES)
            try:
                inflated = member.decompress(data, _MAX_HEAD_BYTES)
            except zlib.error:
                return end
            if not data and not inflated and not member.eof:
                return end
        end = stream.seek(-len(member.unused_data), 1)


def _inflate(data: bytes, max_bytes: int) -> bytes:
    try:
        return zlib.decompressobj(wbits=31).decompress(data, max_bytes)
    except zlib.error as error:
        raise ValueError("the record is damaged") from error


def _split(record: bytes) -> tuple[Head, bytes]:
    try:
        start = record.index(b"\r\n\r\n") + 4
        warc = _fields(record[:start])
        end = record.index(b"\r\n\r\n", start) + 4 if warc[b"warc-type"] == b"response" else start
        head = Head(
            record_id=warc[b"warc-record-id"],
            url=warc[b"warc-target-uri"],
            date=warc[b"warc-date"],
            digest=warc[b"warc-payload-digest"],
            content_encoding=_fields(record[start:end]).get(b"content-encoding", b""),
            body_length=int(warc[b"content-length"]) - (end - start),
        )
    except (KeyError, ValueError) as error:
        raise ValueError("there is no record with a body there") from error
    return head, record[end:]


def _fields(head: bytes) -> dict[bytes, bytes]:
    fields: dict[bytes, bytes] = {}
    for line in head.split(b"\r\n")[1:]:
        name, _, value = line.partition(b":")
        name, value = name.lower(), value.strip()
        fields[name] = fields[name] + b", " + value if name in fields else value
    return fields
