"""Reads over HTTP: a whole file, or parts of a zip archive."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator
from zipfile import ZipFile

import remotezip
import requests
import urllib3

from ...errors import SplatError
from .address import Address
from .cache import CHUNK_BYTES, Unreachable, cached_copy

TIMEOUT_SECONDS = 20  # to connect, and between any two packets
_MAX_INDEX_BYTES = 256 << 20  # about two million members
_HEADERS = {"Accept-Encoding": "identity"}  # sizes and ranges then count the file's own bytes


def download(address: Address, url: str) -> Path:
    with _plain_errors(address), requests.get(
        url, headers=_HEADERS, timeout=TIMEOUT_SECONDS, stream=True
    ) as response:
        response.raise_for_status()
        headers = response.headers
        length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
        # With nothing to tell versions apart, every download is a new one.
        version = headers.get("ETag") or headers.get("Last-Modified") or os.urandom(8).hex()
        size = int(length) if length.isdecimal() else None
        return cached_copy(address, version, size, response.iter_content(CHUNK_BYTES))


@contextmanager
def open_zip(address: Address, url: str) -> Iterator[ZipFile]:
    class Fetcher(remotezip.RemoteFetcher):
        def fetch(self, data_range: tuple[int, int | None], stream: bool = False) -> Any:
            first, last = data_range
            if not stream and last is not None and last - first > _MAX_INDEX_BYTES:
                raise SplatError(f"{address} has an index over {_MAX_INDEX_BYTES >> 20} MiB.")
            return super().fetch(data_range, stream)

    with _plain_errors(address), requests.Session() as session, remotezip.RemoteZip(
        url, session=session, fetcher=Fetcher, headers=_HEADERS, timeout=TIMEOUT_SECONDS
    ) as archive:
        yield archive


@contextmanager
def _plain_errors(address: Address) -> Iterator[None]:
    """Rewords network errors and drops the originals, which quote the URL with its secrets."""
    try:
        yield
    except remotezip.RemoteIOError as error:
        raise _reworded(address, error.__context__) from None
    except (
        remotezip.RemoteZipError,
        requests.RequestException,
        urllib3.exceptions.HTTPError,
    ) as error:
        raise _reworded(address, error) from None


def _reworded(address: Address, error: BaseException | None) -> Exception:
    if isinstance(error, remotezip.RangeNotSupported):
        return SplatError(
            f"{address}: the server does not serve parts of a file (range requests). "
            "Download the archive, then use its local path before the '::'."
        )
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        kind = FileNotFoundError if status in (404, 410) else SplatError
        return kind(f"{address}: the server answered HTTP {status}. Check the URL and its access.")
    if isinstance(error, requests.exceptions.SSLError):
        return SplatError(f"{address}: no trusted connection. Check this machine's date and CAs.")
    if isinstance(error, (requests.Timeout, urllib3.exceptions.TimeoutError)):
        return Unreachable(f"{address}: no answer within {TIMEOUT_SECONDS} s. Try again.")
    if isinstance(error, requests.ConnectionError):
        return Unreachable(f"{address}: the connection failed. Check the URL and the network.")
    return SplatError(f"{address}: the transfer broke off ({type(error).__name__}). Try again.")
