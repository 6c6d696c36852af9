"""From whatever a user points at to a Scene."""

from __future__ import annotations

import math
import numbers
import warnings
from pathlib import Path

from ... import spec
from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ...support import memory
from ..sources import SourceLike, load_context
from .assemble import assemble, describe_dropped
from .axes import PLY_AXES, in_ply_axes, to_ply_axes
from .folders import DEFORMATION_FIELD, deformation_network_of, find_scene_file
from .identify import open_scene
from .prepared import assemble_prepared
from .stored import SHARE_OF_MEMORY, Stored, Unreadable, UnusableLevels


def load(source: SourceLike, sh_degree: int | None = None, axes: str | None = None) -> Scene:
    """Reads a scene from a path, a folder, a zip archive, a URL or `archive.zip::member`.

    `sh_degree` is an upper bound. `axes` names where the stored x, y and z point, such as "rub",
    and the scene is turned from those to right, down, forward. Without it, and unless the file
    names its axes, coordinates stay as stored.

    A prepared file or a streamed SOG opens at the finest detail that leaves the memory to draw it.
    """
    return read_scene(source, sh_degree, axes)


@load_context()
def read_scene(
    source: SourceLike, sh_degree: int | None, axes: str | None, scratch: Path | None = None
) -> Scene:
    """With a folder as `scratch`, it reads the finest splats alone, into temporary files there."""
    if sh_degree is not None and not (isinstance(sh_degree, numbers.Integral) and sh_degree >= 0):
        raise SplatError(f"sh_degree must be 0, 1, 2 or 3, not {sh_degree!r}.")
    if axes is not None:
        to_ply_axes(axes)  # refuses a wrong name before any download
    wanted_degree = spec.MAX_SH_DEGREE + 1 if sh_degree is None else int(sh_degree)
    degree = min(wanted_degree, spec.MAX_SH_DEGREE)
    found = find_scene_file(source)
    try:
        if not found.path.is_file():
            raise Unreadable("is a pipe or a device. Save it to a file first.")
        with found.path.open("rb") as file:
            room = math.inf if scratch else SHARE_OF_MEMORY * memory.free_bytes()
            stored = open_scene(file, found, degree, room)
            axes = (axes or stored.axes or "").lower() or None
            copies = 1 if axes in (None, stored.turned_from or PLY_AXES) else 2
            scene, reduction, left_out = _assemble(stored, found.name, degree, copies, scratch)
        if axes and axes != stored.turned_from:
            if stored.turned_from:
                scene = scene.transformed(to_ply_axes(stored.turned_from).T)
            scene = in_ply_axes(scene, axes)
    except Unreadable as error:
        raise SplatError(f"{found.name} {error}") from None
    except MemoryError:
        raise SplatError(
            f"{found.name} does not fit in the free memory. Try sh_degree=0 (--sh-degree 0)."
        ) from None

    notes = []
    if network := deformation_network_of(found.address):
        notes.append(f"{found.name} {DEFORMATION_FIELD.format(network)}")
    if reduction:
        notes.append(f"{found.name}: {reduction}.")
    if min(wanted_degree, stored.sh_degree or 0) > spec.MAX_SH_DEGREE:
        left_out.append("the fourth SH band, which is not drawn")
    if left_out:
        notes.append(f"{found.name}: dropped {'; '.join(left_out)}.")
    for note in notes:
        warnings.warn(note, SplatWarning, stacklevel=4)
    return scene


def _assemble(
    stored: Stored, source: str, degree: int, copies: int, scratch: Path | None
) -> tuple[Scene, str | None, list[str]]:
    """The scene, why it lacks the finest detail if it does, and what else was left out."""
    left_out = list(stored.left_out)
    if stored.levels and not scratch:
        try:
            return (*assemble_prepared(stored, stored.levels, source, degree, copies), left_out)
        except UnusableLevels as reason:
            left_out.append(f"its levels of detail, since {reason}; `prepare` makes them again")
    scene, dropped = assemble(stored, source, degree, copies, scratch)
    if dropped:
        left_out.insert(0, f"rows: {describe_dropped(dropped)}")
    return scene, stored.reduction, left_out
