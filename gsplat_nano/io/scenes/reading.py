"""From whatever a user points at to a Scene."""

from __future__ import annotations

import numbers
import warnings

from ... import spec
from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ..sources import SourceLike, load_context
from .assemble import assemble, describe_dropped
from .axes import PLY_AXES, in_ply_axes, to_ply_axes
from .folders import DEFORMATION_FIELD, deformation_network_of, find_scene_file
from .identify import open_scene
from .stored import Unreadable


@load_context()
def load(source: SourceLike, sh_degree: int | None = None, axes: str | None = None) -> Scene:
    """Reads a scene from a path, a folder, a zip archive, a URL or `archive.zip::member`.

    `sh_degree` is an upper bound. `axes` names where the stored x, y and z point, such as "rub",
    and the scene is turned from those to right, down, forward. Without it, and unless the file
    names its axes, coordinates stay as stored.

    Of a streamed SOG it reads the finest level of detail that leaves enough memory to draw it.
    """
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
            stored = open_scene(file, found, degree)
            axes = (axes or stored.axes or "").lower() or None
            copies = 1 if axes in (None, stored.turned_from or PLY_AXES) else 2
            scene, dropped = assemble(stored, found.name, degree, copies)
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

    if network := deformation_network_of(found.address):
        warnings.warn(
            f"{found.name} {DEFORMATION_FIELD.format(network)}", SplatWarning, stacklevel=3
        )
    if stored.reduction:
        warnings.warn(f"{found.name}: {stored.reduction}.", SplatWarning, stacklevel=3)
    left_out = [f"rows: {describe_dropped(dropped)}"] if dropped else []
    left_out += stored.left_out
    if min(wanted_degree, stored.sh_degree or 0) > spec.MAX_SH_DEGREE:
        left_out.append("the fourth SH band, which is not drawn")
    if left_out:
        warnings.warn(f"{found.name}: dropped {'; '.join(left_out)}.", SplatWarning, stacklevel=3)
    return scene
