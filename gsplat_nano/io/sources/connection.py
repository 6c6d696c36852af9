"""Talks to web servers, and puts their failures into plain words."""

from __future__ import annotations

import gzip
import zlib
from contextlib import contextmanager
from typing import Any, Iterator
from urllib.parse import urlsplit

import remotezip
import requests
import urllib3

from ...errors import SplatError
from .address import Address
from .cache import Refused, Unreachable
from .context import load_context

TIMEOUT_SECONDS = 20  # to connect, and between any two packets
_TRY_LATER = (408, 429)  # and every status from 500


class _BadRedirect(requests.RequestException):
    pass


class _Session(requests.Session):
    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        # Without compression, Content-Length and ranges refer to the file's own bytes.
        self.headers["Accept-Encoding"] = "identity"
        options.update(timeout=TIMEOUT_SECONDS, stream=True)
        try:
            return super().request(*arguments, **options)
        except SplatError:
            raise
        except ValueError:  # of many types, from parsing the Location
            raise _BadRedirect from None


@contextmanager
def connected(address: Address) -> Iterator[requests.Session]:
    """An HTTP session. Its errors are replaced, since they quote the URL with any password."""
    server = urlsplit(str(address)).netloc
    with load_context() as context:
        if server in context.unreachable_servers:  # or every file would wait for a timeout
            raise Unreachable(f"{address}: {context.unreachable_servers[server]}")
        try:
            yield context.open_once("session", _Session)
        except (
            remotezip.RemoteZipError,
            requests.RequestException,
            urllib3.exceptions.HTTPError,
        ) as error:
            cause = error.__context__ if isinstance(error, remotezip.RemoteIOError) else error
            if reason := _connection_failure(cause):
                context.unreachable_servers[server] = reason
                raise Unreachable(f"{address}: {reason}") from None
            raise _reworded(address, cause) from None


def body(response: requests.Response, chunk_bytes: int) -> Iterator[bytes]:
    if response.headers.get("Content-Encoding", "").lower() not in ("gzip", "x-gzip"):
        yield from response.iter_content(chunk_bytes)
        return
    try:  # urllib3 would not notice that a gzip stream is truncated
        with gzip.GzipFile(fileobj=response.raw) as stream:
            yield from iter(lambda: stream.read(chunk_bytes), b"")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise requests.exceptions.ContentDecodingError from None


def _connection_failure(error: BaseException | None) -> str | None:
    if isinstance(error, (requests.Timeout, urllib3.exceptions.TimeoutError)):
        return f"no answer within {TIMEOUT_SECONDS} s. Try again."
    # Usual causes: a captive portal, or a board whose clock is wrong.
    if isinstance(error, requests.exceptions.SSLError):
        return "no trusted connection. Check this machine's date and CAs."
    if isinstance(error, requests.ConnectionError):
        return "the connection failed. Check the URL and the network."
    return None


def _reworded(address: Address, error: BaseException | None) -> Exception:
    if isinstance(error, _BadRedirect):
        return Unreachable(
            f"{address}: the URL, or one that its server redirects to, is malformed."
        )
    if isinstance(error, requests.TooManyRedirects):
        return Unreachable(f"{address}: the server redirects without end. Does it need a sign-in?")
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        error.response.close()
        answer = f"{address}: the server answered HTTP {status}."
        if status >= 500 or status in _TRY_LATER:
            return Unreachable(f"{answer} Try again later.")
        kind = FileNotFoundError if status in (404, 410) else Refused
        return kind(f"{answer} Check the URL and its access.")
    return SplatError(f"{address}: the transfer broke off ({type(error).__name__}). Try again.")
