"""Reads and writes scene files."""

from __future__ import annotations

import os
import warnings

from .. import spec
from ..errors import SplatError, SplatWarning
from ..scene import Scene
from . import ply
from .assemble import assemble, describe_dropped
from .ply_container import PlyFile
from .sources import resolve
from .stored import Unreadable


def load(source: str | os.PathLike[str], sh_degree: int | None = None) -> Scene:
    """Reads a scene. `sh_degree` is an upper bound."""
    found = resolve(source)
    try:
        with found.path.open("rb") as file:
            container = PlyFile(file)
            if "trbf_center" in container.columns("vertex"):
                raise Unreadable("is a dynamic scene (Spacetime Gaussians), which is not read.")
            degree = spec.MAX_SH_DEGREE if sh_degree is None else sh_degree
            scene, dropped = assemble(ply.read(container), found.name, degree)
    except Unreadable as error:
        raise SplatError(f"{found.name} {error}") from None
    if dropped:
        message = f"{found.name}: dropped rows: {describe_dropped(dropped)}."
        warnings.warn(message, SplatWarning, stacklevel=2)
    return scene
