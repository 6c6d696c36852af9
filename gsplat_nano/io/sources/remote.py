"""Reads over HTTP: a whole file, or parts of a zip archive."""

from __future__ import annotations

import os
import re
import warnings
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, Iterator
from zipfile import ZipFile

import remotezip
import requests
import urllib3

from ...errors import SplatError, SplatWarning
from ..scenes.non_scenes import TEXT_START, WEB_PAGE
from .address import Address
from .cache import CHUNK_BYTES, NotTheFile, cached_copy, last_copy
from .connection import body, connected

_MAX_INDEX_BYTES = 256 << 20  # about two million members
_MAX_WHOLE_ARCHIVE_BYTES = 2 << 30
_START_BYTES = 512

# The first pattern that a file's start matches gives its kind.
_KINDS = {
    "a web page": WEB_PAGE,
    "nothing": rb"\s*\Z",
    "data": TEXT_START + rb"(?i:ply)\s|[^\0-\x08]*[\0-\x08]",
    "JSON": TEXT_START + rb"[\[{]",
    "text": rb"",
}
# A response that ranks below the cached copy is an error message, not a new version of the file.
_RANK = {"a web page": 0, "nothing": 0, "text": 1, "JSON": 2, "data": 3}
# In every other format, the reader notices a truncated file.
_FORMATS_WITHOUT_LENGTH = (".splat", ".txt")


def download(address: Address, url: str, max_archive_bytes: int | None = None) -> Path:
    with connected(address) as session, session.get(url) as response:
        if response.status_code not in (200, 203):  # 206 is partial; a 3xx has no Location
            raise requests.HTTPError(response=response)
        size = _declared_size(response)
        if max_archive_bytes and (size or 0) > max_archive_bytes:
            raise SplatError(
                f"{address} is over {max_archive_bytes >> 30} GiB, and its server does not serve "
                "parts of a file (range requests). Download it, then use its local path."
            )
        headers = response.headers
        chunks = _refusing_error_pages(address, body(response, CHUNK_BYTES))
        version = headers.get("ETag") or headers.get("Last-Modified")
        if size is None and not _marks_its_end(response):
            chunks, version = _refusing_truncation(address, chunks, session, url), None
        # With nothing to tell versions apart, every download is a new one.
        return cached_copy(address, version or os.urandom(8).hex(), size, chunks)


def open_zip(address: Address, url: str, session: requests.Session) -> ZipFile:
    class Fetcher(remotezip.RemoteFetcher):
        def fetch(self, data_range: tuple[int, int | None], stream: bool = False) -> Any:
            first, last = data_range
            if not stream and last is not None and last - first > _MAX_INDEX_BYTES:
                raise SplatError(f"{address} has an index over {_MAX_INDEX_BYTES >> 20} MiB.")
            return super().fetch(data_range, stream)

    def check_answer(response: requests.Response, **_options: Any) -> None:
        if response.status_code == 200 and "Content-Range" not in response.headers:
            with response:
                start = next(body(response, _START_BYTES), b"")
            if _kind(start) != "data":
                raise _not_the_file(address, _kind(start))

    with suppress(remotezip.RangeNotSupported):
        hooks = {"response": check_answer}
        return remotezip.RemoteZip(url, session=session, fetcher=Fetcher, hooks=hooks)
    return ZipFile(download(address, url, _MAX_WHOLE_ARCHIVE_BYTES))


def _declared_size(response: requests.Response) -> int | None:
    headers = response.headers
    if headers.get("Content-Encoding", "identity") != "identity":
        return None
    length = headers.get("Content-Range", "").rpartition("/")[2] or headers.get(
        "Content-Length", ""
    )
    return int(length) if re.fullmatch(r"[0-9]{1,20}", length) else None


def _marks_its_end(response: requests.Response) -> bool:
    headers = response.headers
    return "chunked" in headers.get("Transfer-Encoding", "").lower() or (
        "gzip" in headers.get("Content-Encoding", "").lower()
    )


def _refusing_error_pages(address: Address, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Servers and networks send sign-in pages and errors with status 200 too."""
    start = b""
    while len(start) < _START_BYTES and (chunk := next(chunks, None)) is not None:
        start += chunk
    kind = usual_kind = _kind(start)
    if copy := last_copy(address):
        with copy.open("rb") as file:
            usual_kind = _kind(file.read(_START_BYTES))
    if kind == "a web page" or _RANK[kind] < _RANK[usual_kind]:
        raise _not_the_file(address, kind)
    yield start
    yield from chunks


def _not_the_file(address: Address, kind: str) -> NotTheFile:
    return NotTheFile(
        f"{address}: the server sent {kind} in place of the file, as it would for an error or a "
        "sign-in. Use the link to the raw file."
    )


def _kind(start: bytes) -> str:
    return next(kind for kind, pattern in _KINDS.items() if re.match(pattern, start[:_START_BYTES]))


def _refusing_truncation(
    address: Address, chunks: Iterator[bytes], session: requests.Session, url: str
) -> Iterator[bytes]:
    """For a body of unknown length, whose end looks the same as a broken connection."""
    received = 0
    for chunk in chunks:
        received += len(chunk)
        yield chunk
    size = _probe_size(session, url, received)
    if size is not None and size > received:
        raise SplatError(f"{address} was cut off: it ended after {received:,} bytes. Try again.")
    if size is None and address.file_name.lower().endswith(_FORMATS_WITHOUT_LENGTH):
        warnings.warn(
            f"{address}: neither the server nor the format gives the file's length, so a download "
            f"that was cut short would not show. It has {received:,} bytes.",
            SplatWarning,
            stacklevel=2,
        )


def _probe_size(session: requests.Session, url: str, received: int) -> int | None:
    """A lower bound on the file's size, from a HEAD, a range request or a second download."""
    failure = suppress(requests.RequestException, urllib3.exceptions.HTTPError)
    with failure, session.head(url, allow_redirects=True) as response:
        if response.status_code == 200 and (size := _declared_size(response)):
            return size
    with failure, session.get(url, headers={"Range": f"bytes={received}-"}) as response:
        if response.status_code in (206, 416):  # 206: more bytes follow; 416: none do
            return received + (response.status_code == 206)
        if response.status_code == 200:
            again = accumulate(map(len, body(response, CHUNK_BYTES)))
            return _declared_size(response) or next((n for n in again if n > received), None)
    return None
