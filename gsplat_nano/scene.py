"""An immutable set of 3D Gaussians."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Iterable, Mapping

import numpy as np

from . import spec
from .camera import Camera
from .errors import SplatError
from .extras import Extras, checked_extras, with_turned_normals
from .geometry.rotations import normalised
from .geometry.sh import coefficient_count, color_of_dc, dc_of_color, turned
from .geometry.similarity import Similarity
from .hierarchy import Hierarchy
from .motion import Motion, checked_time
from .provenance import Provenance
from .support.arrays import (
    Array,
    ArrayLike,
    direction,
    finite_array,
    finite_number,
    number_array,
    read_only,
    row_slices,
)
from .support.paging import every_nth, paged_slices

# A scene gets an origin of its own when it is this far from zero, in units and in radii.
_FAR_DISTANCE = 1024
_FAR_RADII = 16
# The centre and the radius of a scene with more splats than this come from a sample.
_MOST_MEASURED = 2_000_000
_SAMPLE_SIZE = 250_000

_PER_SPLAT = ("local_means", "scales", "quats", "opacities", "appearance")


class _BadIndex(SplatError, IndexError):
    """Both what the library promises and what Python's sequences raise."""


class Scene:
    """Splats with activated values: linear scales, wxyz quaternions and linear opacities.

    Give either RGB `colors` (N, 3), which are drawn unclamped, or `sh` (N, (degree + 1)², 3).
    `motion` makes the scene dynamic.
    `antialiased` and `dilation` say how the scene was trained; a Renderer follows them.
    `camera` is the one that a scene predicted from a single photograph was seen from.
    `extras` names further columns, such as labels, which follow their rows and are not drawn.
    """

    origin: Array  # float64; zero unless the scene is far from zero
    local_means: Array  # float32 centres, relative to `origin`
    scales: Array
    quats: Array
    opacities: Array
    appearance: Array  # whichever of `colors` and `sh` was given
    motion: Motion | None  # if there is any, the arrays above hold each splat at its peak time
    antialiased: bool
    dilation: float
    up: Array | None
    camera: Camera | None
    extras: Extras
    hierarchy: Hierarchy | None  # the levels of detail that `prepare` adds
    provenance: Provenance

    def __init__(
        self,
        means: ArrayLike,
        scales: ArrayLike,
        quats: ArrayLike,
        opacities: ArrayLike,
        colors: ArrayLike = None,
        sh: ArrayLike = None,
        *,
        motion: Motion | None = None,
        antialiased: bool = False,
        dilation: float = spec.DILATION,
        up: ArrayLike = None,
        camera: Camera | None = None,
        extras: Mapping[str, ArrayLike] | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        means = finite_array("means", means, (None, 3), np.float64)
        count = len(means)
        if count > spec.MAX_SPLATS:
            raise SplatError(f"A scene holds at most {spec.MAX_SPLATS:,} splats, not {count:,}.")
        scales = finite_array("scales", scales, (count, 3))
        opacities = finite_array("opacities", opacities, (count,))
        for name, values in (("scales", scales), ("opacities", opacities)):
            if (values < 0).any():
                raise SplatError(f"{name} holds negative values. Give linear ones, not logarithms.")
        if not (camera is None or isinstance(camera, Camera)):
            raise SplatError(f"camera must be a Camera, not a {type(camera).__name__}.")
        if camera is not None and camera.projection.name != "pinhole":
            raise SplatError("A scene's own camera is a plain pinhole. Give camera.undistorted().")
        if not (motion is None or isinstance(motion, Motion)):
            raise SplatError(f"motion must be a Motion, not a {type(motion).__name__}.")
        origin, local_means = split_origin(means, scales)
        self.__setstate__(
            {
                "origin": origin,
                "local_means": local_means,
                "scales": scales,
                "quats": normalised(finite_array("quats", quats, (count, 4))),
                "opacities": opacities,
                "appearance": _checked_appearance(colors, sh, count),
                "motion": None if motion is None else motion.checked(count),
                "antialiased": bool(antialiased),
                "dilation": finite_number("dilation", dilation),
                "up": None if up is None else finite_array("up", up, (3,), np.float64),
                "camera": camera,
                "extras": {} if extras is None else checked_extras(extras, count),
                "provenance": provenance or Provenance(),
            }
        )

    @classmethod
    def _adopt(cls, **fields: Any) -> Scene:
        """Wraps arrays that are already valid and that nobody else holds, without a copy."""
        scene = cls.__new__(cls)
        scene.__setstate__(fields)
        return scene

    def _derive(self, step: str, **changes: Any) -> Scene:
        """This scene with some fields replaced, and `step` added to its provenance."""
        fields = {**self.__getstate__(), **changes}
        if "hierarchy" not in changes and changes.keys() & set(_PER_SPLAT):
            fields["hierarchy"] = None  # it stood for other splats
        fields["provenance"] = fields["provenance"].after(step)
        return self._adopt(**fields)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Scene.__annotations__}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        fields = {"camera": None, "extras": {}, "hierarchy": None, **fields}  # new since 0.2.1
        for name, value in fields.items():
            vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value
        for values in self._arrays():
            read_only(values)

    def _arrays(self) -> list[Array]:
        """All that grow with the number of splats."""
        groups = (self.motion or (), self.extras.values(), self.hierarchy or ())
        others = [each for group in groups for each in group if isinstance(each, np.ndarray)]
        return [*splat_arrays(self).values(), *others]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Scene is immutable. Build a new one.")

    def __len__(self) -> int:
        return len(self.local_means)

    def __getitem__(self, indices: ArrayLike) -> Scene:
        """The splats that a slice, a list of indices or a boolean mask picks, in that order."""
        rows = _picked_rows(indices, len(self))
        picked: dict[str, Any] = {
            name: values.take(rows, axis=0) for name, values in splat_arrays(self).items()
        }
        picked["extras"] = {name: values.take(rows) for name, values in self.extras.items()}
        motion = self.motion and Motion(*(values.take(rows, axis=0) for values in self.motion))
        return self._derive(f"kept {len(rows):,} of {len(self):,} splats", motion=motion, **picked)

    def __repr__(self) -> str:
        color = f"SH degree {self.sh_degree}" if self.has_sh else "RGB"
        traits = ", dynamic" * self.dynamic + ", antialiased" * self.antialiased
        traits += ", with levels of detail" * (self.hierarchy is not None)
        return f"<Scene: {len(self):,} splats, {color}{traits}>"

    def _repr_html_(self) -> str:
        from .preview import scene_html

        return scene_html(self)

    @property
    def means(self) -> Array:
        """World centres: float32, or float64 for a scene far from zero."""
        return read_only(self.origin + self.local_means) if self.origin.any() else self.local_means

    @property
    def has_sh(self) -> bool:
        return self.appearance.ndim == 3

    @property
    def colors(self) -> Array:
        """The base colour, without the part that depends on the view."""
        return read_only(color_of_dc(self.appearance[:, 0])) if self.has_sh else self.appearance

    @property
    def sh(self) -> Array:
        return self.appearance if self.has_sh else read_only(dc_of_color(self.appearance)[:, None])

    @property
    def sh_degree(self) -> int:
        return math.isqrt(self.appearance.shape[1]) - 1 if self.has_sh else 0

    @property
    def dynamic(self) -> bool:
        return self.motion is not None

    @property
    def nbytes(self) -> int:
        """The memory that its arrays take, or would take if none were mapped from a file."""
        return sum(values.nbytes for values in self._arrays())

    @cached_property
    def radius(self) -> float:
        """The distance from the median centre within which 90% of the splats lie, to 3 sigma."""
        return _radius(*_sample(self.local_means, self.scales)) if len(self) else 0.0

    def at(self, time: float) -> Scene:
        """One instant as a static scene, row for row. A clip runs from time 0 to 1."""
        time = checked_time(time, self.dynamic)
        if self.motion is None:
            return self
        with np.errstate(all="ignore"):
            means, quats, opacities = self.motion.advance(
                time, self.local_means, self.quats, self.opacities
            )
        if not (np.isfinite(means).all() and np.isfinite(quats).all()):
            raise SplatError(f"The motion overflows float32 at time {time:g}.")
        return self._derive(
            f"took the instant at time {time:g}",
            local_means=means,
            quats=normalised(quats),
            opacities=opacities,
            motion=None,
            provenance=replace(self.provenance, representation="3dgs"),
        )

    def transformed(self, matrix: ArrayLike) -> Scene:
        """The scene moved by a 4x4 similarity. All else that it holds goes with it."""
        move = Similarity(matrix)
        with np.errstate(over="ignore", invalid="ignore"):
            means = self.local_means @ move.linear.T
            means += move.linear @ self.origin + move.translation
            scales = self.scales * np.float32(move.scale)
            motion = self.motion and self.motion.transformed(move)
        _check_moved(means, scales, *(motion or ()))
        origin, local_means = split_origin(means, scales)
        rows = np.column_stack([move.linear, move.translation]) + 0.0  # no negative zeros
        return self._derive(
            "transformed by " + "; ".join(" ".join(f"{x:.12g}" for x in row) for row in rows),
            origin=origin,
            local_means=local_means,
            scales=scales,
            quats=normalised(move.turn_quats(self.quats)),
            appearance=turned(self.sh, move.turn, self.sh_degree)
            if self.sh_degree
            else self.appearance,
            motion=motion,
            up=None if self.up is None else move.turn @ self.up,
            camera=self.camera and _moved_camera(self.camera, move),
            extras=with_turned_normals(self.extras, move.turn),
            hierarchy=self._moved_hierarchy(matrix, origin),
        )

    def _moved_hierarchy(self, matrix: ArrayLike, origin: Array) -> Hierarchy | None:
        if (hierarchy := self.hierarchy) is None:
            return None
        scale = np.float32(Similarity(matrix).scale)
        with np.errstate(over="ignore"):
            errors, radii = hierarchy.errors * scale * scale, hierarchy.radii * scale
        _check_moved(errors, radii)
        nodes = inner_nodes(self, hierarchy).transformed(matrix)
        return hierarchy._replace(**splat_arrays(nodes, origin), errors=errors, radii=radii)

    def cropped(self, low: ArrayLike, high: ArrayLike) -> Scene:
        """The splats whose centres are in the box with these corners. Infinity opens a side."""
        corners = [number_array(n, v, (3,), np.float64) for n, v in (("low", low), ("high", high))]
        if np.isnan(np.array(corners)).any():
            raise SplatError("The crop's corners hold NaN. Use infinity to leave a side open.")
        low, high = np.sort(corners, axis=0)
        means = self.means
        inside = ((means >= low) & (means <= high)).all(axis=1)
        if not inside.any():
            raise SplatError(
                "The crop keeps no splat. `gsplat-nano info` or `summary()` gives the extent."
            )
        return self[inside]

    def summary(self) -> dict[str, Any]:
        """The count, extent, memory, history and more, as `gsplat-nano info --json` gives them."""
        from .summary import summarise

        return summarise(self)

    def with_up(self, up: ArrayLike) -> Scene:
        """The same splats, with `up` as the direction that is up."""
        up = direction("up", up)
        return self._derive("set the up direction", up=up / math.hypot(*up) + 0.0)

    def with_antialiasing(self) -> Scene:
        """The same splats with the filter that is nearest to supersampling, not the trainer's."""
        return self._derive(
            "set the antialiasing filter", antialiased=True, dilation=spec.ANTIALIASED_DILATION
        )


def check_scene(scene: object) -> None:
    if not isinstance(scene, Scene):
        raise SplatError(f"scene must be a Scene, not a {type(scene).__name__}. See `load`.")


def splat_arrays(scene: Scene, origin: Array | None = None) -> dict[str, Any]:
    """The arrays that every splat has a row in, with the centres relative to `origin` if given."""
    arrays = {name: getattr(scene, name) for name in _PER_SPLAT}
    if origin is not None and (shift := scene.origin - origin).any():
        arrays["local_means"] = (scene.local_means + shift).astype(np.float32)
    return arrays


def inner_nodes(scene: Scene, hierarchy: Hierarchy) -> Scene:
    """The inner nodes of the scene's hierarchy as a scene of their own, without a copy."""
    arrays = {name: getattr(hierarchy, name) for name in _PER_SPLAT}
    return scene._derive("took the inner nodes", **arrays, extras={}, provenance=Provenance())


def _check_moved(*arrays: Array) -> None:
    if not all(np.isfinite(values).all() for values in arrays):
        raise SplatError("matrix makes the scene too large for float32. Use a smaller scale.")


def _moved_camera(camera: Camera, move: Similarity) -> Camera:
    """It takes the same picture, or the mirror image if `move` is a reflection."""
    pose = camera.camera_to_world
    pose[:3, :3] = move.turn @ pose[:3, :3]
    pose[:3, 3] = move.linear @ pose[:3, 3] + move.translation
    if np.linalg.det(move.turn) < 0:
        pose[:3, 0] *= -1
        camera = replace(camera, cx=camera.width - camera.cx)
    return camera.with_pose(pose)


def scene_list(scenes: Scene | Iterable[Scene]) -> list[Scene]:
    """One scene or several, as a list."""
    is_several = isinstance(scenes, Iterable) and not isinstance(scenes, (str, bytes, Mapping))
    listed: list[Any] = list(scenes) if is_several else [scenes]  # type: ignore[arg-type]
    if not listed:
        raise SplatError("The list of scenes is empty. Give one Scene or more.")
    for scene in listed:
        check_scene(scene)
    return listed


def _picked_rows(indices: ArrayLike, count: int) -> Array:
    try:
        if isinstance(indices, slice):
            return np.arange(*indices.indices(count))
        rows = np.atleast_1d(indices)
    except (TypeError, ValueError) as error:
        raise _BadIndex(f"indices cannot pick splats: {error}") from None
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise _BadIndex(
            f"indices must be a slice, integers, or a mask of {count:,} booleans, "
            f"not {rows.dtype} of shape {rows.shape}."
        )
    if len(rows) and not -count <= int(rows.min()) <= int(rows.max()) < count:
        raise _BadIndex(f"indices reach past the scene's {count:,} splats.")
    return rows.astype(np.intp, copy=False)


def split_origin(means: Array, scales: Array) -> tuple[Array, Array]:
    """A float64 origin and float32 centres around it, so that surveyed coordinates keep detail."""
    origin, (centres, sizes) = np.zeros(3), _sample(means, scales)
    # The median is slow to find, and cannot be far unless half the splats are.
    far = np.count_nonzero(centres > _FAR_DISTANCE) + np.count_nonzero(centres < -_FAR_DISTANCE)
    if 0 < len(centres) <= 2 * far:
        median = _median(centres).astype(np.float64)
        if np.abs(median).max() > max(_FAR_DISTANCE, _FAR_RADII * _radius(centres, sizes)):
            origin, means = median, means - median
    if any(np.abs(means[rows]).max() > np.finfo(np.float32).max for rows in paged_slices(means)):
        raise SplatError("means holds values too large for float32. Remove those splats.")
    return origin, means.astype(np.float32, copy=False)


def _sample(*arrays: Array) -> list[Array]:
    """Evenly spaced rows of each array, or all of them unless there are millions."""
    if len(arrays[0]) <= _MOST_MEASURED:
        return list(arrays)
    return [every_nth(array, len(array) // _SAMPLE_SIZE) for array in arrays]


def _median(means: Array) -> Array:
    return np.array([np.median(axis) for axis in means.T])


def _radius(means: Array, scales: Array) -> float:
    middle, reach = _median(means), np.empty(len(means))
    for rows in row_slices(len(means)):
        # By column, since numpy is slow along rows of three.
        x, y, z = (np.square(a - b, dtype=np.float64) for a, b in zip(means[rows].T, middle))
        reach[rows] = np.sqrt(x + y + z) + 3 * reduce(np.maximum, scales[rows].T).astype(np.float64)
    return float(np.percentile(reach, 90, overwrite_input=True))


def _checked_appearance(colors: ArrayLike, sh: ArrayLike, count: int) -> Array:
    if (colors is None) == (sh is None):
        raise SplatError("Give a Scene either colors (N, 3) or sh (N, (degree + 1)², 3).")
    if sh is None:
        return finite_array("colors", colors, (count, 3))
    sh = finite_array("sh", sh, (count, None, 3))
    counts = [coefficient_count(degree) for degree in range(spec.MAX_SH_DEGREE + 1)]
    if sh.shape[1] not in counts:
        raise SplatError(f"sh must hold one of {counts} coefficients a splat, not {sh.shape[1]}.")
    return sh
