"""The .npz that `save` writes: all that a Scene holds, exactly. See docs/formats.md."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any, BinaryIO, Iterator
from zipfile import ZipFile

import numpy as np

from ...camera import Camera
from ...errors import SplatError
from ...extras import checked_extras
from ...motion import ROW_SHAPES, Motion
from ...provenance import Provenance
from ...scene import Scene, inner_nodes, splat_arrays
from ...support.arrays import Array, finite_array, finite_number
from ...support.paging import mapped_bytes
from .comments import Tags, original_of
from .limits import Limits, Unwritable
from .npz import Splats, splat_names
from .npz_container import Table, names_in, write_arrays
from .stored import CUT_OFF, Batch, Levels, Stored, Tree, Unreadable, UnusableLevels, damaged_if

VERSION = 1

_NODE = "node_"
_CHECK = "splats_crc32"  # in the settings, of the splats that the levels of detail stand for
_TREE_NAMES = dict(zip(Tree._fields, ("node_errors", "node_radii", "first_child", "children")))
_CAMERA_FIELDS = ("width", "height", "fx", "fy", "cx", "cy", "distortion", "name", "time")
_MAX_SETTINGS_BYTES = 16 << 20
_MAX_EXTRAS = 10_000  # they are read side by side


def limits_for(scene: Scene) -> Limits | None:
    """It has no limits on values."""
    if len(scene.extras) > _MAX_EXTRAS:
        raise Unwritable(f"it has over {_MAX_EXTRAS:,} extras. Save it as plain PLY.")
    return None


def write(scene: Scene, file: BinaryIO) -> list[str]:
    arrays = _named_splats(scene)
    if scene.motion:
        arrays.update({f"motion_{name}": each for name, each in scene.motion._asdict().items()})
    # They are numbered, since a column's name need not be safe as a file's.
    arrays.update({f"extra_{i}": values for i, values in enumerate(scene.extras.values())})
    if hierarchy := scene.hierarchy:
        arrays.update(_named_splats(inner_nodes(scene, hierarchy), _NODE))
        arrays.update({name: getattr(hierarchy, field) for field, name in _TREE_NAMES.items()})
    settings = _settings(scene)
    with ZipFile(file, "w") as archive:
        write_arrays(archive, {**arrays, "version": np.array(VERSION, np.uint32)})
        if hierarchy:
            settings[_CHECK] = _checksums(archive)
        write_arrays(archive, {"settings": np.array(json.dumps(settings).encode())})
    return []


def _checksums(archive: ZipFile) -> list[int]:
    """The zip's own, of the splats' arrays. So no array is read to learn that it was edited."""
    return [archive.getinfo(f"{name}.npy").CRC for name in splat_names("sh" in names_in(archive))]


def _named_splats(scene: Scene, prefix: str = "") -> dict[str, Array]:
    names = splat_names(scene.has_sh)
    return {prefix + name: values for name, values in zip(names, splat_arrays(scene).values())}


def _settings(scene: Scene) -> dict[str, Any]:
    camera, provenance = scene.camera, scene.provenance
    return {
        "origin": scene.origin.tolist(),
        "antialiased": scene.antialiased,
        "dilation": scene.dilation,
        "up": None if scene.up is None else scene.up.tolist(),
        "camera": camera and _camera_settings(camera),
        "extras": list(scene.extras),
        "representation": provenance.representation,
        "original": original_of(provenance),
        "comments": provenance.comments,
        "dropped": provenance.dropped,
        "steps": provenance.steps,
    }


def _camera_settings(camera: Camera) -> dict[str, Any]:
    settings = {name: getattr(camera, name) for name in _CAMERA_FIELDS}
    return {**settings, "world_to_camera": camera.world_to_camera.tolist()}


def has_version(archive: ZipFile) -> bool:
    return "version" in names_in(archive)


def read(archive: ZipFile, file: BinaryIO) -> Stored:
    if (version := int(Table(archive, "version", "iu").require(()).read())) != VERSION:
        raise Unreadable(
            f"is a scene's .npz of version {version}, and this release reads version {VERSION}. "
            "Upgrade gsplat-nano."
        )
    names, splats = names_in(archive), Splats(archive)
    settings = _read_settings(archive)
    motion = []
    if any(name.startswith("motion_") for name in names):
        shapes = {f"motion_{name}": (splats.count, *row) for name, row in ROW_SHAPES.items()}
        motion = [Table(archive, name).require(shape) for name, shape in shapes.items()]
    with damaged_if(Exception):
        if len(settings["extras"]) > _MAX_EXTRAS:
            raise Unreadable(f"has over {_MAX_EXTRAS:,} extra columns. {CUT_OFF}")
        extras = {
            name: Table(archive, f"extra_{i}").require((splats.count,))
            for i, name in enumerate(settings["extras"])
        }
        _check_extras(extras)

    def batches(degree: int) -> Iterator[Batch]:
        moves, columns = ([t.batches() for t in each] for each in (motion, extras.values()))
        for batch in splats.batches(degree):
            yield batch._replace(
                motion=_checked_motion([*map(next, moves)]) if motion else None,
                extras=dict(zip(extras, map(next, columns))),
                is_final=True,
            )

    is_prepared = any(name.startswith(_NODE) or name in _TREE_NAMES.values() for name in names)
    if is_prepared and motion:
        raise Unreadable(f"has both motion and levels of detail. {CUT_OFF}")
    levels = None
    if is_prepared and _is_edited(archive, settings):
        levels = Levels(0, batches, _refuse_edited)
    elif is_prepared:
        levels = _levels(archive, file, splats, extras)
    stored = Stored(
        f"npz {version}",
        splats.count,
        splats.sh_degree,
        batches,
        extra_bytes=sum(table.dtype.itemsize for table in extras.values()),
        levels=levels,
    )
    with damaged_if(Exception):
        return _with_settings(stored, settings, is_dynamic=bool(motion))


def _read_settings(archive: ZipFile) -> Any:
    table = Table(archive, "settings", "S").require(())
    if table.dtype.itemsize > _MAX_SETTINGS_BYTES:
        raise Unreadable(f"has settings of {table.dtype.itemsize:,} bytes. {CUT_OFF}")
    with damaged_if(Exception):
        return json.loads(table.read().item())


def _with_settings(stored: Stored, settings: Any, is_dynamic: bool) -> Stored:
    up, camera, original = settings["up"], settings["camera"], settings["original"]
    provenance = Provenance(
        original=None if original is None else str(original),
        comments=tuple(map(str, settings["comments"])),
        dropped={reason: int(count) for reason, count in settings["dropped"].items()},
        steps=tuple(map(str, settings["steps"])),
    )
    tags = Tags(
        "mip" if settings["antialiased"] else "default",
        finite_number("dilation", settings["dilation"]),
        None if up is None else finite_array("up", up, (3,), np.float64),
        None,
        provenance,
    )
    is_2dgs = settings["representation"] == "2dgs"
    return replace(
        stored,
        tags=tags,
        origin=finite_array("origin", settings["origin"], (3,), np.float64),
        camera=None if camera is None else _camera(camera),
        representation="stg-lite" if is_dynamic else "2dgs" if is_2dgs else "3dgs",
    )


def _camera(settings: dict[str, Any]) -> Camera:
    return Camera(**{name: settings[name] for name in (*_CAMERA_FIELDS, "world_to_camera")})


def _check_extras(extras: dict[str, Table]) -> None:
    """They must have the names and the types that a Scene's have."""
    empty = {name: np.empty(0, table.dtype.newbyteorder("=")) for name, table in extras.items()}
    for name, column in checked_extras(empty, 0).items():
        if column.dtype != empty[name].dtype:
            raise ValueError(f"the column {name} is {empty[name].dtype}, not {column.dtype}")


def _checked_motion(arrays: list[Array]) -> Motion:
    with damaged_if(SplatError):
        return Motion(*arrays).checked(len(arrays[0]))


def _is_edited(archive: ZipFile, settings: Any) -> bool:
    return _CHECK in settings and settings[_CHECK] != _checksums(archive)


def _refuse_edited() -> Tree:
    raise UnusableLevels("the splats have been changed")


def _levels(archive: ZipFile, file: BinaryIO, splats: Splats, extras: dict[str, Table]) -> Levels:
    nodes = Splats(archive, _NODE)
    nodes.tables[-1].require((nodes.count, *splats.tables[-1].shape[1:]))
    errors, radii, first_child, children = _TREE_NAMES.values()
    tree = [
        Table(archive, errors).require((nodes.count,)),
        Table(archive, radii).require((nodes.count,)),
        Table(archive, first_child, "iu").require((nodes.count + 1,)),
        Table(archive, children, "iu").require((splats.count + nodes.count,)),
    ]

    def mapped() -> tuple[Batch, Batch, Tree] | None:
        if any(table.dtype != np.float32 for table in (*splats.tables, *nodes.tables)):
            return None
        try:
            file_bytes = mapped_bytes(file)
        except OSError:  # the file system cannot map, or there are too few addresses
            return None
        groups = (splats.tables, nodes.tables, tree, extras.values())
        views: list[list[Any]] = [[table.view_in(file_bytes) for table in each] for each in groups]
        if any(view is None or not view.dtype.isnative for each in views for view in each):
            return None
        leaves, inner, links, columns = views
        return (
            Batch(*leaves)._replace(extras=dict(zip(extras, columns))),
            Batch(*inner),
            Tree(*links),
        )

    return Levels(nodes.count, nodes.batches, lambda: Tree(*(t.read() for t in tree)), mapped)
