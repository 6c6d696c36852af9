"""Makes one scene of several."""

from __future__ import annotations

import warnings
from typing import Any, Iterable, Iterator

import numpy as np

from . import spec
from .errors import SplatError, SplatWarning
from .extras import Extras, checked_extras, describe_extras
from .geometry.sh import coefficient_count
from .motion import Motion
from .provenance import Provenance
from .scene import Scene, scene_list, split_origin
from .support.arrays import Array, unit

_MAX_ROUNDING = 0.05  # of a centre, as a share of its scene's median splat size
_SAME_UP = 0.996  # the cosine of 5 degrees
_KEEP_APART = "Renderer([a, b]) draws each scene as it is."


def join(scenes: Iterable[Scene]) -> Scene:
    """One scene with the splats of all, in order. It draws as `Renderer(scenes)` does.

    A scene has one filter, one `up` and one camera. A warning names whatever that loses.
    """
    listed = scene_list(scenes)
    parts = [scene for scene in listed if len(scene)] or listed[:1]
    if len(parts) == 1:
        return parts[0]
    count = sum(map(len, parts))
    if count > spec.MAX_SPLATS:
        raise SplatError(f"A scene holds at most {spec.MAX_SPLATS:,} splats, not {count:,}.")
    largest = max(parts, key=len)
    per_splat: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("scales", "quats", "opacities")
    }
    origin, local_means = _centres(parts, per_splat["scales"])
    joined = Scene._adopt(
        **per_splat,
        origin=origin,
        local_means=local_means,
        appearance=_appearance(parts),
        motion=_motion(parts),
        antialiased=largest.antialiased,
        dilation=largest.dilation,
        up=next((part.up for part in parts if part.up is not None), None),
        camera=next((part.camera for part in parts if part.camera), None),
        extras=_extras(parts),
        provenance=_provenance(parts),
    )
    for number, scene in enumerate(listed, 1):
        if len(scene) and (lost := list(_losses(scene, joined))):
            message = f"Joining changes scene {number} of {len(listed)}: {'; '.join(lost)}."
            warnings.warn(message, SplatWarning, stacklevel=2)
    return joined


def _rows(parts: list[Scene]) -> Iterator[tuple[Scene, slice]]:
    start = 0
    for part in parts:
        yield part, slice(start, start + len(part))
        start += len(part)


def _centres(parts: list[Scene], scales: Array) -> tuple[Array, Array]:
    if all(np.array_equal(part.origin, parts[0].origin) for part in parts):
        return parts[0].origin, np.concatenate([part.local_means for part in parts])
    means = np.concatenate([part.origin + part.local_means for part in parts])
    origin, local_means = split_origin(means, scales)
    for part, rows in _rows(parts):
        rounding = np.median(np.abs(origin + local_means[rows] - means[rows]).max(axis=1))
        if rounding > _MAX_ROUNDING * np.median(part.scales.max(axis=1)):
            raise SplatError(
                "The scenes are too far apart for one scene's float32 centres, which would move "
                f"by {rounding:.2g}. Move them together first. {_KEEP_APART}"
            )
    return origin, local_means


def _appearance(parts: list[Scene]) -> Array:
    degree = max(part.sh_degree for part in parts)
    if degree == 0 and not all(part.has_sh for part in parts):
        # A colour from SH is clamped at zero when it is drawn, and plain RGB is not.
        return np.concatenate([p.colors.clip(0, None) if p.has_sh else p.colors for p in parts])
    sh = np.zeros((sum(map(len, parts)), coefficient_count(degree), 3), np.float32)
    for part, rows in _rows(parts):
        sh[rows, : coefficient_count(part.sh_degree)] = part.sh
    return sh


def _motion(parts: list[Scene]) -> Motion | None:
    if not any(part.dynamic for part in parts):
        return None
    motions = [part.motion or Motion().checked(len(part)) for part in parts]
    return Motion(*map(np.concatenate, zip(*motions)))


def _extras(parts: list[Scene]) -> Extras:
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.extras):
        dtype = np.result_type(*(part.extras[name] for part in parts if name in part.extras))
        pieces = [part.extras.get(name, np.zeros(len(part), dtype)) for part in parts]
        columns[name] = np.concatenate(pieces)
    return checked_extras(columns, sum(map(len, parts)))


def _provenance(parts: list[Scene]) -> Provenance:
    """Comments are kept, since they may hold a credit or a licence."""
    kinds = {part.provenance.representation for part in parts}
    kind = "stg-lite" if "stg-lite" in kinds else "2dgs" if kinds == {"2dgs"} else "3dgs"
    comments = dict.fromkeys(comment for part in parts for comment in part.provenance.comments)
    return Provenance(
        representation=kind, comments=tuple(comments), steps=(f"joined {len(parts):,} scenes",)
    )


def _losses(part: Scene, joined: Scene) -> Iterator[str]:
    if part.antialiased != joined.antialiased:
        state = "on" if joined.antialiased else "off"
        yield f"antialiasing is turned {state}, as in the largest scene"
    if part.dilation != joined.dilation:
        yield f"its dilation of {part.dilation:g} becomes the largest scene's {joined.dilation:g}"
    if joined.has_sh and not part.has_sh and part.colors.min() < 0:
        yield "its colours below 0 are drawn as 0"
    ups = [unit(scene.up) for scene in (part, joined) if scene.up is not None]
    if len(ups) == 2 and ups[0] @ ups[1] < _SAME_UP:
        yield "its up direction differs from an earlier scene's, which is kept"
    if part.camera and part.camera is not joined.camera:
        yield "its camera gives way to an earlier scene's"
    if missing := {name: each for name, each in joined.extras.items() if name not in part.extras}:
        yield f"it gets zeros in {describe_extras(missing)}"
