"""What a source string means: a path or a URL, and perhaps a member of the archive there."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from ...errors import SplatError

# Also accepts http:/host, which is what pathlib makes of http://host.
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, repr=False)
class Address:
    """Its text is safe to show: it has neither a URL's credentials nor its query."""

    location: Path | SplitResult
    member: str | None = None

    @classmethod
    def parse(cls, source: object) -> Address:
        if isinstance(source, Address):
            return source
        if not isinstance(source, (str, os.PathLike)):
            raise SplatError(f"source must be a path or a URL, not a {type(source).__name__}.")
        text = os.fsdecode(source)
        if not text or "\0" in text:
            raise SplatError("source is empty or holds a NUL. Give a path or a URL.")
        if os.path.lexists(text):
            return cls(Path(text))
        if url := _URL.fullmatch(text):
            return _parse_url(*url.groups())
        path, separator, member = text.partition("::")
        return cls(Path(os.path.expanduser(path)), normalise_member(member) if separator else None)  # noqa: PTH111

    def __repr__(self) -> str:
        place = self.location
        if isinstance(place, Path):
            shown = str(place)
        else:
            shown = f"{place.scheme}://{place.netloc.rpartition('@')[2]}{place.path}"
        return shown if not self.member else f"{shown}::{self.member}"

    def __truediv__(self, relative: str) -> Address:
        """Another file in the same folder tree, archive or server. `relative` may hold '..'."""
        place = self.location
        if self.member is not None:
            return replace(self, member=normalise_member(posixpath.join(self.member, relative)))
        if isinstance(place, Path):
            # The path as given is not normalised: after a symbolic link, '..' leads elsewhere.
            for part in posixpath.normpath(relative).split("/"):
                is_step_back = part == ".." and place.name not in ("", "..")
                place = place.parent if is_step_back else place / part
            return Address(Path(relative) if posixpath.isabs(relative) else place)
        path = posixpath.normpath(posixpath.join(place.path, quote(relative)))
        return Address(place._replace(path=path))

    @property
    def file_name(self) -> str:
        if self.member is not None:
            return posixpath.basename(self.member)
        if isinstance(self.location, Path):
            return self.location.name
        return posixpath.basename(unquote(self.location.path))

    @property
    def local_path(self) -> Path | None:
        """None for a URL, and for what is in an archive."""
        return self.location if isinstance(self.location, Path) and self.member is None else None

    @property
    def is_archive(self) -> bool:
        """Whether this names a whole zip archive, and no member of it."""
        return not self.member and (self.member == "" or self.file_name.lower().endswith(".zip"))


def _parse_url(scheme: str, rest: str) -> Address:
    if scheme.lower() not in ("http", "https"):
        raise SplatError(f"{scheme}:// URLs cannot be read. Use http, https or a local file.")
    try:
        url = urlsplit(f"{scheme}://{rest}")._replace(fragment="")
        is_valid = url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:  # the message does not quote the URL, since any part may be a password
        raise SplatError("The URL has no valid host and port. Percent-encode any password in it.")
    if "::" in url.path:
        path, member = url.path.split("::", 1)
        return Address(url._replace(path=path), normalise_member(member))
    if "::" in url.query and url.path.lower().endswith(".zip"):
        query, member = url.query.rsplit("::", 1)
        return Address(url._replace(query=query), normalise_member(member))
    return Address(url)


def normalise_member(member: str) -> str:
    """One spelling for a name in an archive, whichever system wrote it."""
    return posixpath.normpath("/" + member.replace("\\", "/")).lstrip("/")
