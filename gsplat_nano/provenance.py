"""Where a scene came from, and what has been done to it since."""

from __future__ import annotations

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Provenance:
    source: str | None = None  # never holds a URL's credentials or query
    format: str | None = None
    representation: str = "3dgs"  # or "2dgs", or "stg-lite"
    original: str | None = None  # the first file in the chain, if `source` was saved from another
    comments: tuple[str, ...] = ()
    dropped: dict[str, int] = field(default_factory=dict)  # rows, by reason
    steps: tuple[str, ...] = ()

    def after(self, step: str) -> Provenance:
        return replace(self, steps=(*self.steps, step))
