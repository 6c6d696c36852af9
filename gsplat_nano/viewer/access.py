"""Decides who may connect, by the Origin and Host headers and a token.

Listening on loopback is not enough, because a browser lets any web page send requests there.
"""

from __future__ import annotations

import re
import secrets
from urllib.parse import parse_qs

from websockets.http11 import Request

LOOPBACK = "127.0.0.1"
_LOCAL_NAMES = (LOOPBACK, "localhost", "[::1]")


def token_for(host: str) -> str | None:
    return None if host == LOOPBACK else secrets.token_urlsafe(16)


def refusal(request: Request, token: str | None) -> str | None:
    """The reason to refuse the request, or None if it is allowed."""
    host = ",".join(request.headers.get_all("Host")).lower()
    own_origins = {f"http://{host}", f"https://{host}"}
    if not {origin.lower() for origin in request.headers.get_all("Origin")} <= own_origins:
        return "Another site's page may not use this viewer."
    if token is None:
        # Checking the name stops DNS rebinding. Any port is allowed, because a tunnel may change
        # it.
        is_local = re.sub(r":\d+$", "", host) in _LOCAL_NAMES
        return None if is_local else "Open this viewer as localhost or 127.0.0.1."
    given = parse_qs(request.path.partition("?")[2]).get("token", [""])[0]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return "Open the whole address that the viewer printed. Its token is new on each run."
    return None
