"""Finds the scene in a folder that a trainer wrote, on disk or in an archive."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Callable

from ..errors import SplatError
from .sources import Address, Source, SourceLike, archive_members, resolve

# Where trainers put one file for each checkpoint: Inria and STG, gsplat, Brush.
_CHECKPOINTS = (
    "point_cloud/iteration_*/point_cloud.ply",
    "iteration_*/point_cloud.ply",
    "ply/point_cloud_*.ply",
    "point_cloud_*.ply",
    "export_*.ply",
)
_LONE_SCENES = ("meta.json", "*.ply", "*.splat", "*.spz", "*.sog")


def find_scene_file(source: SourceLike) -> Source:
    """`source` itself if it is a file. In a folder, the last checkpoint or the only scene."""
    address = Address.parse(source)
    if address.member:
        return _find_in_archive(address)
    found = resolve(address)
    folder = found.path
    if not folder.is_dir():
        return found
    return _choose(
        address,
        lambda glob: [p.relative_to(folder).as_posix() for p in folder.glob(glob) if p.is_file()],
    )


def _find_in_archive(address: Address) -> Source:
    from .sources.archive import IsAFolder

    try:
        return resolve(address)
    except IsAFolder:
        members = [PurePosixPath("/", name) for name in archive_members(address)]
    root = PurePosixPath("/", address.member or "")
    inside = ["/" / name.relative_to(root) for name in members if root in name.parents]
    return _choose(address, lambda glob: [str(n)[1:] for n in inside if n.match(f"/{glob}")])


def _choose(folder: Address, matching: Callable[[str], list[str]]) -> Source:
    for glob in _CHECKPOINTS:
        numbered = re.compile(re.escape(glob).replace(r"\*", r"(\d+)"))
        steps = {int(m[1]): m[0] for m in map(numbered.fullmatch, matching(glob)) if m}
        if steps:
            return resolve(folder / steps[max(steps)])
    names = sorted(name for glob in _LONE_SCENES for name in matching(glob) if name[0] != ".")
    if len(names) > 1:
        shown = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
        raise SplatError(f"{folder} holds several scene files ({shown}). Name one of them.")
    if not names:
        raise SplatError(
            f"{folder} holds no scene. A trainer writes its splats to "
            "point_cloud/iteration_N/point_cloud.ply; name the folder above that, or a file."
        )
    return resolve(folder / names[0])
