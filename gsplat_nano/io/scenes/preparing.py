"""Prepares a scene from file to file, without holding it in memory."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any, Callable

from ...errors import SplatError
from ...merging.tree import build_hierarchy
from ...scene import splat_arrays
from ...support.arrays import Array
from ...support.files import check_replaceable
from ...support.paging import release_pages, temporary_array
from ..sources import SourceLike, load_context
from .folders import find_scene_file
from .reading import read_scene
from .writing import check_keeps_levels, check_writable, save


@load_context()
def prepare_file(
    source: SourceLike,
    path: str | os.PathLike[str],
    sh_degree: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> int:
    """`save(prepare(load(source)), path)`, at the finest detail however little memory is free.

    The arrays are kept in temporary files beside `path`. `progress` is told how many splats are
    done, and of how many. Returns the number of splats.
    """
    if not isinstance(path, (str, os.PathLike)):
        raise SplatError("prepare_file takes a source and then a path.")
    path = Path(path).expanduser()
    _check_output(source, path)
    is_stream = path.exists() and not path.is_file()
    scratch = Path(tempfile.gettempdir()) if is_stream else path.resolve().parent
    scene = read_scene(source, sh_degree, None, scratch)
    check_writable(scene, path)
    arrays, done = list(splat_arrays(scene).values()), 0

    def allocate(shape: tuple[int, ...], dtype: Any) -> Array:
        arrays.append(temporary_array(scratch, shape, dtype))
        return arrays[-1]

    def after_block(splats: int) -> None:
        nonlocal done
        done += splats
        release_pages(*arrays)
        if progress:
            progress(done, len(scene))

    after_block(0)
    hierarchy = build_hierarchy(scene, after_block, allocate)
    save(scene._derive("prepared levels of detail", hierarchy=hierarchy), path)
    return len(scene)


def _check_output(source: SourceLike, path: Path) -> None:
    check_keeps_levels(path)
    check_replaceable(path)
    found = find_scene_file(source)
    inputs = [each for each in (found.path, found.address.location) if isinstance(each, Path)]
    if path.exists() and any(map(path.samefile, inputs)):
        raise SplatError(f"{path} is the input. Choose another output.")
