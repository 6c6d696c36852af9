"""Trajectories of TUM and EuRoC: a timestamp, a position and a quaternion on each line.

A TUM file holds the camera's own poses, camera-to-world in OpenCV axes. A EuRoC file holds those of
the robot's body, and the calibration says where the camera is on it.
"""

from __future__ import annotations

import os
import re
import warnings
from typing import Iterable, NamedTuple

import numpy as np

from ...camera import Camera, camera_list
from ...errors import SplatError, SplatWarning
from ...geometry.poses import inverse_pose, rigid_pose
from ...geometry.rotations import rotation_matrices
from ...support.arrays import Array, lengths
from ...support.files import atomic_write
from ..images import output_path
from ..sources import Source
from .calibration import MountedCamera, pose_at
from .entries import blaming, check_count, data_lines
from .search import neighbour
from .yaml_files import Fields, read_yaml

_SEPARATORS = str.maketrans(',;"', "   ")
_UNITS = re.compile(r"\[[^][]*\]|\([^()]*\)")
_STAMP_NAME = re.compile(r"time|stamp|^ts?$")
_POSITION_NAME = re.compile(r"(?:|[tp]_?|p_rs_r_|.*(?:pos|position|translation)[._]?)([xyz])")
_QUATERNION_NAME = re.compile(r"(?:q_?|q_rs_|.*(?:quat|orientation|rotation)[._]?)([wxyz])")
_STAMP = re.compile(r"-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?")
_LEAST_NANOSECONDS = 1e17  # since 1970
_MAX_PREAMBLE = 1000  # lines before the first pose
_MAX_HEADER = 10_000  # characters


class _Layout(NamedTuple):
    columns: tuple[int, ...]  # of the timestamp, x, y, z, qw, qx, qy, qz
    is_of_body: bool


_TUM = _Layout((0, 1, 2, 3, 7, 4, 5, 6), False)
_EUROC = _Layout((0, 1, 2, 3, 4, 5, 6, 7), True)


def read(source: Source, lens: Camera | None) -> list[Camera]:
    """A camera for each line. Its name is the timestamp as written, which a float would round."""
    stamps, rows, is_of_body = _read_rows(source)
    if lens is None:
        raise SplatError(
            f"{source.name} is a trajectory, which has poses but no lens. Give a calibration too: "
            "`calibration=` in Python, or --calibration."
        )
    poses = _poses(source, stamps, rows)
    if is_of_body:
        poses = poses @ _camera_to_tracked(source, lens)
    with blaming(source.name):
        poses = inverse_pose(rigid_pose("the pose", poses, (None,)))
    # The lens is checked once and the poses together. A check for each camera is far slower.
    shared = {**lens.__getstate__(), "image_path": None, "time": None}
    shared.pop("camera_to_body", None)
    cameras = [Camera.__new__(Camera) for _ in stamps]
    for camera, stamp, pose in zip(cameras, stamps, poses):
        camera.__setstate__({**shared, "name": stamp, "world_to_camera": pose})
    return cameras


def save_trajectory(
    cameras: Iterable[Camera],
    path: str | os.PathLike[str],
    timestamps: Iterable[float | str] | None = None,
) -> None:
    """Writes a TUM trajectory, as .txt.

    By default the timestamps are the cameras' names if all are numbers, and otherwise 0, 1, 2...
    """
    from scipy.spatial.transform import Rotation

    cameras, path = camera_list(cameras), output_path(path, (".txt",))
    if timestamps is None:
        names = [camera.name or "" for camera in cameras]
        timestamps = names if all(map(_STAMP.fullmatch, names)) else range(len(cameras))
    stamps = [*map(str, timestamps)] if isinstance(timestamps, Iterable) else []
    if len(stamps) != len(cameras) or not all(map(_STAMP.fullmatch, stamps)):
        raise SplatError(f"timestamps must be {len(cameras):,} numbers, one for each camera.")
    poses = rigid_pose("cameras", [camera.camera_to_world for camera in cameras], (None,))
    rows = np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()]).tolist()
    lines = (" ".join([stamp, *map(repr, row)]) for stamp, row in zip(stamps, rows))
    with atomic_write(path) as file:
        file.write("\n".join(["# timestamp tx ty tz qx qy qz qw", *lines, ""]).encode())


def _read_rows(source: Source) -> tuple[list[str], Array, bool]:
    """The timestamps, rows of (x, y, z, qw, qx, qy, qz), and whether they are of a body."""
    preamble: list[str] = []
    stamps: list[str] = []
    values: list[float] = []
    layout, width = None, 0
    for place, line in data_lines(source, with_comments=True):
        words = line.partition("#")[0].translate(_SEPARATORS).split()
        if layout is None:
            if not (words and _is_number(words[0])):
                preamble.append(line[:_MAX_HEADER])
                if len(preamble) > _MAX_PREAMBLE:
                    break
                continue
            layout, width = _layout(place, line, words, preamble), len(words)
        if not words:
            continue
        if len(words) != width:
            raise SplatError(
                f"{place} has {len(words)} values, and the first pose has {width}. "
                "Is the file cut off?"
            )
        try:
            values += [float(words[column]) for column in layout.columns]
        except ValueError as error:
            raise SplatError(f"{place} is not a pose: {error!s:.100}.") from None
        stamps.append(words[layout.columns[0]])
        check_count(source, len(stamps))
    if layout is None:
        raise SplatError(
            f"{source.name} holds no cameras: it is not JSON, a trajectory, or COLMAP's "
            "cameras.txt or images.txt. If it is a calibration, give it as one, beside the poses."
        )
    return stamps, np.reshape(values, (-1, 8))[:, 1:], layout.is_of_body


def _layout(place: str, line: str, words: list[str], preamble: list[str]) -> _Layout:
    """By the header if there is one, and otherwise by the look of the first pose."""
    if re.search(r"\d,\d", line) and re.search(r"\d[;\s]+-?\d", line):
        raise SplatError(f"{place} has decimal commas. Save the numbers with decimal points.")
    is_nanoseconds = any(_is_number(word) and float(word) > _LEAST_NANOSECONDS for word in words)
    for header in reversed(preamble):
        if columns := _named_columns(header, len(words)):
            is_nanoseconds = is_nanoseconds or "[ns]" in header
            is_scalar_first = columns[4] < columns[5]
            is_euroc = "q_rs_w" in header.lower() or (is_nanoseconds and is_scalar_first)
            return _Layout(columns, is_euroc)
    # TUM's own files count seconds, but ORB-SLAM3 writes nanoseconds in TUM's layout, with spaces.
    if len(words) == 8:
        return _EUROC if is_nanoseconds and "," in line else _TUM
    if len(words) == 17 or (len(words) > 8 and is_nanoseconds and "," in line):
        return _EUROC
    raise SplatError(
        f"{place} has {len(words)} values. A TUM trajectory has 'timestamp tx ty tz qx qy qz qw', "
        "and EuRoC's ground truth starts with 'timestamp,x,y,z,qw,qx,qy,qz'."
    )


def _named_columns(header: str, width: int) -> tuple[int, ...] | None:
    """Where the header puts each of a layout's columns, in lines of `width` values."""
    text = _UNITS.sub("", header.lower()).rpartition(":")[2].lstrip("#% \t")
    names = [name.strip(' "') for name in re.split(r"[,;\t]", text)]
    if len(names) < 8:
        names = text.replace("time stamp", "timestamp").split()
    found: dict[str, int] = {}
    for index, name in enumerate(names):
        if match := _QUATERNION_NAME.fullmatch(name):
            found.setdefault(f"q{match[1]}", index)
        elif match := _POSITION_NAME.fullmatch(name):
            found.setdefault(match[1], index)
    stamp = next((index for index, name in enumerate(names) if _STAMP_NAME.search(name)), 0)
    if len(found) < 7 or stamp in found.values() or max(stamp, *found.values()) >= width:
        return None
    return stamp, *(found[name] for name in ("x", "y", "z", "qw", "qx", "qy", "qz"))


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _poses(source: Source, stamps: list[str], rows: Array) -> Array:
    with np.errstate(all="ignore"):
        length = lengths(rows[:, 3:])
    is_sound = np.isfinite(rows).all(axis=1) & (np.abs(length - 1) < 0.1)
    if not is_sound.all():
        raise SplatError(
            f"{source.name}: the pose at {stamps[is_sound.argmin()]:.40} must have a finite "
            "position and a quaternion of length 1."
        )
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3] = rotation_matrices(rows[:, 3:] / length[:, None])
    poses[:, :3, 3] = rows[:, :3]
    return poses


def _camera_to_tracked(source: Source, lens: Camera) -> Array:
    """From the camera's frame to the one whose poses a EuRoC file holds."""
    if not isinstance(lens, MountedCamera) or lens.camera_to_body is None:
        warnings.warn(
            f"{source.name} holds the poses of a robot's body, and the calibration has no T_BS or "
            "T_cam_imu to say where the camera is on it. Taking them for the camera's own poses.",
            SplatWarning,
            stacklevel=1,
        )
        return np.eye(4)
    # vicon0/data.csv tracks a marker, and the sensor.yaml beside it says where that is on the body.
    if sensor := neighbour(source.address / "..", "sensor.yaml"):
        fields = Fields(read_yaml(sensor))
        if fields.mapping.get("sensor_type") == "pose":
            with blaming(sensor.name):
                return inverse_pose(pose_at(fields, fields.need("T_BS"))) @ lens.camera_to_body
    return lens.camera_to_body
