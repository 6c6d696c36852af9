"""Header comments that say how to draw a scene, and ours that say where it came from."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import Iterable, NamedTuple

import numpy as np

from ... import spec
from ...provenance import Provenance
from ...scene import Scene
from ...support.arrays import Array
from .color_space import ACESCG, LINEAR_RGB

_MODE = re.compile(r"SplatRenderMode:\s*(default|mip|2dgs)$", re.IGNORECASE)
_ANTIALIASING = re.compile(
    r"(?:postshot\.anti_aliasing\s*=\s*|antialiased\s+)([01])$", re.IGNORECASE
)
_VERTICAL = re.compile(r"Vertical (axis):\s*(.*)", re.IGNORECASE)
_SH_DEGREE = re.compile(r"SH degree:", re.IGNORECASE)
_BRUSH = re.compile(r"Exported from Brush", re.IGNORECASE)
_COLOR = re.compile(r"postshot\.color\.(eotf|primaries)\s*=\s*(.*)", re.IGNORECASE)
_OURS = re.compile(r"gsplat-nano (original|dropped|step|dilation): (.*)")

_BRUSH_MIP_DILATION = 0.1
_MAX_SAVED_STEPS = 100
_MAX_SAVED_COMMENTS = 900  # keeps the header below the reader's limit of 1 MiB
_MAX_SAVED_LENGTH = 1000  # some readers take a header line into a buffer of 1 kB


class Tags(NamedTuple):
    mode: str
    dilation: float
    up: Array | None
    color_space: str | None  # None for sRGB
    provenance: Provenance


def parse(comments: Iterable[str]) -> Tags:
    """A later tag overrides an earlier one. One that makes no sense stays a plain comment."""
    mode, dilation, up, original = "default", None, None, None
    kept, steps, dropped = [], [], {}
    for comment in comments:
        if ours := _OURS.match(comment):
            key, value = ours.groups()
            if key == "original":
                original = value
            elif key == "step":
                steps.append(value)
            elif key == "dilation":
                dilation = next((number for number in _numbers(value) if number >= 0), None)
            elif counted := re.match(r"(\d{1,18}) with (.*)", value):
                dropped[counted[2]] = int(counted[1])
            continue
        kept.append(comment)
        if match := _MODE.match(comment):
            mode = match[1].lower()
        elif match := _ANTIALIASING.match(comment):
            mode = "mip" if match[1] == "1" else "default"
        elif match := _VERTICAL.match(comment):
            up = _up(match[2], is_nerfstudio=match[1] == "Axis")
    if dilation is None:
        is_brush_mip = mode == "mip" and any(map(_BRUSH.match, kept))
        dilation = _BRUSH_MIP_DILATION if is_brush_mip else spec.DILATION
    color = {tag[1].lower(): tag[2].lower() for tag in map(_COLOR.match, kept) if tag}
    color_space = None
    if color.get("eotf") == "linear":
        color_space = ACESCG if color.get("primaries") == "acescg" else LINEAR_RGB
        kept = [comment for comment in kept if not _COLOR.match(comment)]  # no longer true
    provenance = Provenance(
        original=original, comments=tuple(kept), dropped=dropped, steps=tuple(steps)
    )
    return Tags(mode, dilation, up, color_space, provenance)


def _up(value: str, is_nerfstudio: bool) -> Array | None:
    """nerfstudio's "Axis: z" means +z. Brush's "axis: y" and "axis: z" mean -y and -z."""
    if value.lower() in ("x", "y", "z"):
        signs = (1.0, 1.0, 1.0) if is_nerfstudio else (1.0, -1.0, -1.0)
        return np.diag(signs)["xyz".index(value.lower())]
    numbers = _numbers(value)
    length = math.hypot(*numbers)
    return np.array(numbers) / length if len(numbers) == 3 and 0 < length < math.inf else None


def _numbers(text: str) -> list[float]:
    with suppress(ValueError):
        numbers = [float(word) for word in text.replace(",", " ").split()]
        if all(map(math.isfinite, numbers)):
            return numbers
    return []


def compose(scene: Scene) -> list[str]:
    """The comments to save with a scene: its own, with tags that tell its present state."""
    provenance = scene.provenance
    tags = (_MODE, _ANTIALIASING, _VERTICAL, _SH_DEGREE)
    comments = [line for line in provenance.comments if not any(tag.match(line) for tag in tags)]
    if scene.antialiased:
        comments.append("SplatRenderMode: mip")
    elif provenance.representation == "2dgs":
        comments.append("SplatRenderMode: 2dgs")
    if scene.up is not None:
        comments.append("Vertical axis: {} {} {}".format(*scene.up.tolist()))
    if scene.dilation != parse(comments).dilation:
        comments.append(f"gsplat-nano dilation: {scene.dilation}")
    if original := original_of(provenance):
        comments.append(f"gsplat-nano original: {original}")
    comments += [f"gsplat-nano dropped: {n} with {why}" for why, n in provenance.dropped.items()]
    comments += [f"gsplat-nano step: {step}" for step in provenance.steps[-_MAX_SAVED_STEPS:]]
    return [_escaped(comment)[:_MAX_SAVED_LENGTH] for comment in comments[-_MAX_SAVED_COMMENTS:]]


def original_of(provenance: Provenance) -> str | None:
    """The first file in the chain, by its base name: a folder's name may be private."""
    if provenance.original or not provenance.source:
        return provenance.original
    base_name = re.split(r"[/\\]|::", provenance.source)[-1]
    return f"{base_name} ({provenance.format})"


def _escaped(text: str) -> str:
    """One line of ASCII that no reader can take for the end of the header."""
    line = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], text)
    return line.replace("end_header", "end header")
