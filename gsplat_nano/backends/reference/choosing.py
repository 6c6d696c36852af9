"""Chooses cuts in numpy, as backends/cuts.py defines them."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple, Sequence

import numpy as np

from ... import spec
from ...hierarchy import Hierarchy
from ...lenses import Lens
from ...scene import Scene, splat_arrays
from ...support.arrays import Array
from .. import cuts
from ..cuts import Choice
from ..draws import Draw, SceneObject, draws_of
from ..request import Request
from ..settings import Settings

_TINY = np.finfo(np.float32).tiny
_TAPS = np.array([1j**turns * (1 + 1j * cuts.TAP_TURN) for turns in range(4)])[:, None]


class Cover(NamedTuple):
    depths: Array  # (cells down, cells across, samples), as the sort has them
    draws: list[Draw]  # that it was drawn with


class _Spheres(NamedTuple):
    """Nodes in camera axes."""

    centres: Array  # (3, N)
    radii: Array

    @classmethod
    def of(cls, means: Array, radii: Array, draw: Draw) -> _Spheres:
        linear = draw.model_to_camera[:, :3]
        return cls(linear @ means.T + draw.model_to_camera[:, 3:], _scale(draw) * radii)

    def clamped_depths(self, lens: Lens) -> Array:
        """Above zero, even for a node with no radius."""
        return np.maximum(lens.depth(self.centres), cuts.NEAREST_RADIUS * self.radii).clip(_TINY)


class Chooser:
    """It drops no node. Those that seem out of view are only left whole, and not counted."""

    def __init__(self, objects: Sequence[SceneObject], settings: Settings) -> None:
        self._whole, self._settings = objects, settings
        self._is_split = [
            np.zeros(len(o.hierarchy.errors if o.hierarchy else ()), bool) for o in objects
        ]
        self.objects = list(objects)  # with each hierarchy's cut in place of its scene
        self.cover: Cover | None = None

    @np.errstate(all="ignore")
    def choose(self, request: Request, threshold: float, room: int) -> Choice:
        draws = draws_of(self._whole, request, self._settings)
        count, is_complete, added = 0, True, np.zeros(cuts.PRIORITY_BINS)
        for index, (each, draw) in enumerate(zip(self._whole, draws)):
            if each.hierarchy is None:
                continue
            if threshold == -np.inf:
                self.objects[index], count = each, count + len(each.scene)
                continue
            draw = draw._replace(lens=request.camera.projection)
            nodes, in_view = self._walk(index, draw, threshold, room, added)
            count += in_view
            is_complete &= in_view <= max(room, len(each.hierarchy.roots))
            if is_complete:
                cut = _splats_of(each.scene, each.hierarchy, np.sort(nodes))
                self.objects[index] = each._replace(scene=cut)
        return Choice(threshold, count, is_complete, added, room)

    def _walk(
        self, index: int, draw: Draw, threshold: float, room: int, added: Array
    ) -> tuple[Array, int]:
        """The cut's nodes, and how many of them are in view. It stops once that is past `room`."""
        scene, hierarchy = draw.scene, self._whole[index].hierarchy
        assert hierarchy is not None
        waiting, cut, count = hierarchy.roots.astype(np.intp), [], 0
        moved = _distance_moved(self.cover.draws[index], draw) if self.cover else 0.0
        while len(waiting):
            if count + len(waiting) > 2 * max(room, len(hierarchy.roots)):
                return waiting, count + len(waiting)
            is_inner = waiting >= len(scene)
            leaves, inner = waiting[~is_inner], waiting[is_inner] - len(scene)
            means = _rows(scene, hierarchy, "local_means", leaves, inner)
            extents = spec.EXTENT_SIGMAS * reduce(np.maximum, scene.scales.take(leaves, axis=0).T)
            is_in_view = _in_view(means, np.concatenate([extents, hierarchy.radii[inner]]), draw)

            seen = inner[is_in_view[len(leaves) :]]
            priorities = self._priorities(index, draw, hierarchy, seen, moved)
            split = seen[priorities > threshold]
            self._is_split[index][inner], self._is_split[index][split] = False, True
            count += int(np.count_nonzero(is_in_view)) - len(split)
            cut += [leaves, len(scene) + inner[~self._is_split[index][inner]]]

            waiting = hierarchy.children_of(split)
            is_counted = priorities > threshold - cuts.LOOK_AHEAD
            first, end = (hierarchy.first_child[seen[is_counted] + step] for step in (0, 1))
            bins = (priorities[is_counted] - cuts.LEAST_PRIORITY) * cuts.BINS_PER_PRIORITY
            bins = bins.clip(0, cuts.PRIORITY_BINS - 1).astype(np.intp)
            added += np.bincount(bins, end - first - 1, cuts.PRIORITY_BINS)
        return np.concatenate([waiting, *cut]), count

    def _priorities(
        self, index: int, draw: Draw, hierarchy: Hierarchy, inner: Array, moved: float
    ) -> Array:
        means, radii = hierarchy.local_means.take(inner, axis=0), hierarchy.radii[inner]
        lens = draw.lens
        depths = 1 if lens.is_parallel else _Spheres.of(means, radii, draw).clamped_depths(lens)
        pixels = lens.fx * lens.fy * (_scale(draw) / depths) ** 2
        share = (
            cuts.UNKNOWN_SHARE
            if self.cover is None
            else self._share_shown(index, means, radii, moved)
        )
        errors = np.maximum(hierarchy.errors[inner], _TINY)
        return (
            np.log2(errors)
            + np.log2(pixels * share)
            + cuts.HYSTERESIS * self._is_split[index][inner]
        )

    def _share_shown(self, index: int, means: Array, radii: Array, moved: float) -> Array:
        assert self.cover is not None
        earlier = self.cover.draws[index]
        lens, spheres = earlier.lens, _Spheres.of(means, radii, earlier)
        depths, inverse_depths = lens.depth(spheres.centres), 1 / spheres.clamped_depths(lens)
        pixels = spheres.radii * lens.fx * (1 if lens.is_parallel else inverse_depths)
        centres = np.nan_to_num(lens.linearised(spheres.centres)[0])
        offsets = _TAPS * np.maximum(cuts.TAP_RADIUS * pixels, cuts.LEAST_TAP_PIXELS)
        x, y = (
            (centre + offset).clip(0, size - 1).astype(np.intp) // cuts.COVER_CELL
            for centre, offset, size in zip(centres, (offsets.real, offsets.imag), lens.size[:, 0])
        )
        fronts = np.maximum(depths - cuts.FRONT_RADIUS * spheres.radii, earlier.near)
        fronts = self._settings.sort_depth(fronts.astype(np.float32))
        cells = self.cover.depths.reshape(-1, cuts.COVER_SAMPLES)
        is_behind = cells.take(y * self.cover.depths.shape[1] + x, axis=0) >= fronts[:, None]
        behind = is_behind.sum(axis=0, dtype=np.uint8) @ np.ones(cuts.COVER_SAMPLES)
        shown = (behind / (len(_TAPS) * cuts.COVER_SAMPLES)) ** 2

        was_in_view = (depths > earlier.near) & _is_near(centres, cuts.COVER_MARGIN + pixels, lens)
        doubt = (
            cuts.HIDDEN_SHARE
            + (pixels / cuts.CERTAIN_PIXELS) ** 2
            + cuts.PARALLAX_GAIN * (moved * inverse_depths) ** 2
        )
        return np.minimum(np.where(was_in_view, shown, cuts.UNKNOWN_SHARE) + doubt, 1)


def _in_view(means: Array, radii: Array, draw: Draw) -> Array:
    """Roughly."""
    lens, (centres, radii) = draw.lens, _Spheres.of(means, radii, draw)
    if not lens.is_radial:
        centres[2] += radii  # there, a sphere is nearest to the middle of the picture
    pixels, jacobians = lens.linearised(centres)
    is_near = _is_near(pixels, radii * np.linalg.norm(jacobians, axis=1), lens)
    depths = lens.depth(centres)
    return (is_near | (lens.is_radial & (depths < 2 * radii))) & (depths > 0)


def _is_near(pixels: Array, margin: Array, lens: Lens) -> Array:
    """To the picture."""
    return (np.abs(pixels - lens.size / 2) < lens.size / 2 + margin).all(axis=0)


def _scale(draw: Draw) -> float:
    return float(np.linalg.norm(draw.model_to_camera[0, :3]))


def _distance_moved(earlier: Draw, draw: Draw) -> float:
    """By the camera, relative to the object."""
    return float(np.linalg.norm(_eye(draw) - _eye(earlier))) * _scale(earlier)


def _eye(draw: Draw) -> Array:
    """In model axes."""
    return -np.linalg.solve(draw.model_to_camera[:, :3], draw.model_to_camera[:, 3])


def _splats_of(scene: Scene, hierarchy: Hierarchy, nodes: Array) -> Scene:
    """`nodes` ascend."""
    leaves, inner = np.split(nodes, [np.searchsorted(nodes, len(scene))])
    if len(leaves) == len(scene):
        return scene
    inner = inner - len(scene)
    fields = {name: _rows(scene, hierarchy, name, leaves, inner) for name in splat_arrays(scene)}
    return scene._derive("chose a cut", **fields, extras={})


def _rows(scene: Scene, hierarchy: Hierarchy, field: str, leaves: Array, inner: Array) -> Array:
    """The leaves' and then the inner nodes'. `take` is several times quicker than indexing."""
    parts = (scene, leaves), (hierarchy, inner)
    return np.concatenate([getattr(owner, field).take(rows, axis=0) for owner, rows in parts])
