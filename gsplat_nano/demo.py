"""A scene made by code: a floating island with a cherry tree, a pond and a gate.

It is modelled with z up. Sunlight and shadows are baked into the colours, as in a capture.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from .camera import Camera
from .provenance import Provenance
from .scene import Scene
from .support.arrays import Array, ArrayLike, lengths, unit

# To the axes that most captures have, where up is -y.
_TO_SCENE_AXES = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_UP = np.array([0.0, 0, 1])
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)  # successive turns by it never line up

_SUN = np.array([-0.55, -0.45, 0.70])
_SUNLIGHT, _SKYLIGHT = np.array([0.72, 0.63, 0.48]), np.array([0.44, 0.48, 0.62])

_TREE, _GATE, _POND = np.array([-0.62, 0.3]), np.array([1.05, 0.36]), np.array([0.42, -0.45])
_WATER_LEVEL = -0.03


class _Part(NamedTuple):
    """Splats that are round about `axis`: discs when `length` is the smaller, else needles."""

    centre: Array
    axis: ArrayLike
    width: ArrayLike
    length: ArrayLike
    color: ArrayLike
    normal: ArrayLike  # for lighting; zero for what glows
    opacity: ArrayLike = 0.95


def demo_scene() -> Scene:
    """About 66,000 splats, the same on every call."""
    rng = np.random.RandomState(7)  # unlike Generator, its stream is the same in every numpy
    makers = (_ground, _cliffs, _water, _meadow, _stones, _tree, _gate, _fireflies)
    parts = [part for make in makers for part in make(rng)]
    centre, axis, width, length, color, normal, opacity = (
        np.vstack([np.broadcast_to(part[field], (len(part.centre), columns)) for part in parts])
        for field, columns in enumerate((3, 3, 1, 1, 3, 3, 1))
    )
    x, y, z = (unit(axis) @ _TO_SCENE_AXES.T).T
    return Scene(
        means=centre @ _TO_SCENE_AXES.T,
        scales=np.hstack([width, width, length]),
        quats=np.column_stack([1 + z, -y, x, 0 * z]),  # turns z onto the axis
        opacities=opacity[:, 0],
        colors=np.clip(color * _light(centre, normal), 0, 1),
        up=_TO_SCENE_AXES @ _UP,
        provenance=Provenance(source="demo"),
    )


def demo_camera() -> Camera:
    """A 960x540 view of `demo_scene()`."""
    eye, target, up = np.array([(0.7, -5.3, 1.9), (0, 0, 0.43), _UP]) @ _TO_SCENE_AXES.T
    return Camera.look_at(eye, target, up, 960, 540, fov_x=52)


def _light(centre: Array, normal: Array) -> Array:
    """Sky and sun, the sun dimmed by the splats that lie between it and each centre."""
    across = unit(np.cross(_SUN, _UP))
    cells = np.floor(centre @ np.array([across, np.cross(_SUN, across), -_SUN]).T / 0.05)
    cells = (cells - cells.min(axis=0)).astype(int)
    occupied = np.zeros(cells.max(axis=0) + 1)
    occupied[tuple(cells.T)] = 1
    # A surface must not shade itself, so skip the nearest cells.
    layers = occupied.cumsum(axis=2)[cells[:, 0], cells[:, 1], np.maximum(cells[:, 2] - 3, 0)]
    facing = unit(normal)
    sun = np.clip(facing @ _SUN * 0.8 + 0.3, 0, 1) * 0.62**layers
    light = _SKYLIGHT * (1 + 0.2 * facing[:, 2:]) + _SUNLIGHT * sun[:, None]
    return np.where(normal.any(axis=1, keepdims=True), light, 1)


def _height(xy: Array) -> Array:
    x, y = xy.T
    hill = 0.22 * np.exp(-((xy - _TREE) ** 2).sum(axis=-1) / 0.5)
    hollow = 0.26 * np.exp(-((((xy - _POND) / (0.68, 0.46)) ** 2).sum(axis=-1) ** 1.5))
    return 0.06 + hill - hollow + 0.025 * np.sin(3 * x + 1) * np.cos(4 * y)


def _on_ground(xy: Array) -> Array:
    return np.append(xy, _height(xy)[..., None], axis=-1)


def _shore(angle: Array) -> Array:
    """The island's outline."""
    radius = (
        1 + 0.05 * np.sin(3 * angle + 1) + 0.03 * np.sin(7 * angle) + 0.015 * np.sin(17 * angle)
    )
    return np.column_stack([1.85 * radius * np.cos(angle), 1.35 * radius * np.sin(angle)])


def _spread(count: int) -> Array:
    """Points that cover the island evenly, like a sunflower's seeds."""
    nth = np.arange(count) + 0.5
    return _shore(nth * _GOLDEN_ANGLE) * np.sqrt(nth / count)[:, None]


def _greens(rng: np.random.RandomState, xy: Array) -> Array:
    x, y = xy.T
    patches = 0.45 + 0.25 * np.sin(4 * x + 2 * np.sin(3 * y)) + rng.normal(0, 0.12, len(xy))
    return _blend(patches, (0.16, 0.42, 0.17), (0.55, 0.74, 0.22))


def _ground(rng: np.random.RandomState) -> Iterator[_Part]:
    xy = _spread(5000)
    centre = _on_ground(xy)
    normal = np.cross(*(_on_ground(xy + step) - centre for step in 0.01 * np.eye(2)))
    sand = _blend((_WATER_LEVEL + 0.05 - centre[:, 2]) / 0.03, _greens(rng, xy), (0.8, 0.72, 0.52))
    yield _Part(centre, normal, 0.028, 0.003, sand, normal)


def _cliffs(rng: np.random.RandomState) -> Iterator[_Part]:
    def surface(angle: Array, down: Array) -> Array:
        crags = np.abs(np.sin(5 * angle + 3 * down)) + 0.5 * np.abs(np.sin(13 * angle - 7 * down))
        ledges = 0.015 * np.sin(34 * down + 2 * np.sin(4 * angle))
        taper = (1 - down**1.6) * (1 - 0.35 * crags * np.minimum(down, 0.3) + ledges)
        rim = _shore(angle)
        return np.column_stack([rim * taper[:, None], _height(rim) * (1 - down) - down])

    nth = np.arange(9000) + 0.5
    angle, down = nth * _GOLDEN_ANGLE, 1 - np.sqrt(nth / len(nth))
    centre = surface(angle, down)
    normal = np.cross(surface(angle, down + 0.002) - centre, surface(angle + 0.002, down) - centre)
    strata = 0.5 + 0.3 * np.sin(30 * centre[:, 2] + 2 * np.sin(3 * angle))
    rock = _blend(strata + rng.normal(0, 0.12, len(nth)), (0.5, 0.34, 0.28), (0.88, 0.68, 0.5))
    yield _Part(centre, normal, 0.028, 0.004, rock, normal + (0, 0, 0.6) * lengths(normal)[:, None])


def _water(rng: np.random.RandomState) -> Iterator[_Part]:
    xy = _spread(14000)
    xy = xy[_height(xy) < _WATER_LEVEL]
    depth = (_WATER_LEVEL - _height(xy)) / 0.16
    ripples = 0.07 * np.sin(42 * lengths(xy - _POND - (0.15, 0))[:, None])
    color = _blend(depth, (0.5, 0.86, 0.84), (0.08, 0.42, 0.72)) + ripples
    yield _Part(np.insert(xy, 2, _WATER_LEVEL, axis=1), _UP, 0.017, 0.002, color, _UP)
    for x, y in rng.uniform(-1, 1, (6, 2)) * (0.42, 0.25) + _POND:
        pad = np.array([x, y, _WATER_LEVEL + 0.012])
        yield _ball(pad, (0.06, 0.06, 0.006), (0.3, 0.62, 0.24), 60)
        yield _ball(pad + 0.02 * _UP, (0.02, 0.02, 0.014), (1.2, 0.95, 1), 20)


def _meadow(rng: np.random.RandomState) -> Iterator[_Part]:
    xy = _spread(9000) + rng.normal(0, 0.012, (9000, 2))
    xy = xy[_height(xy) > _WATER_LEVEL + 0.045]
    lean = _UP + rng.normal(0, 0.3, (len(xy), 3))
    length = rng.uniform(0.008, 0.02, (len(xy), 1))
    yield _Part(_on_ground(xy) + _UP * length, lean, 0.0035, length, 1.15 * _greens(rng, xy), _UP)
    for color in ((1.1, 0.9, 0.2), (1.1, 1.1, 1.05), (0.65, 0.5, 1.1), (1.1, 0.35, 0.3)):
        beds = xy[rng.choice(len(xy), 6)]
        flowers = beds.repeat(22, axis=0) * 0.92 + rng.normal(0, 0.06, (132, 2))
        flowers = flowers[_height(flowers) > _WATER_LEVEL + 0.03]
        yield _Part(_on_ground(flowers) + 0.06 * _UP, _UP, 0.009, 0.006, color, _UP, 1)


def _stones(rng: np.random.RandomState) -> Iterator[_Part]:
    for angle in (0.2, 0.55, 1.9, 2.25, 2.6, 3.7, 5.6):
        xy = _POND + np.array([0.72 * np.cos(angle), 0.5 * np.sin(angle)])
        size = rng.uniform(0.06, 0.11) * np.array([1.25, 1, 0.8])
        yield _ball(_on_ground(xy), size, np.array([0.7, 0.68, 0.66]) * rng.uniform(0.8, 1.1), 220)
    for x, y in ((-1.45, -0.1), (-1.25, 0.62), (0.05, 0.98), (0.3, 1.02), (1.5, -0.3)):
        outward = unit(rng.normal(size=(550, 3)))
        centre = _on_ground(np.array([x, y])) + outward * rng.uniform(0.12, 0.17, (550, 1))
        color = _blend(rng.rand(550), (0.1, 0.36, 0.2), (0.3, 0.6, 0.26))
        leaning = outward + rng.normal(0, 0.4, (550, 3))
        yield _Part(centre + 0.07 * _UP, leaning, 0.016, 0.003, color, leaning)


def _tree(rng: np.random.RandomState) -> Iterator[_Part]:
    def grow(start: Array, heading: Array, length: float, radius: float) -> Iterator[_Part]:
        end = start + heading * length
        yield _rod(start, end, radius, 0.68 * radius, (0.42, 0.27, 0.22))
        if radius < 0.03:
            outward = unit(rng.normal(size=(420, 3)))
            centre = end + outward * rng.uniform(0.3, 1, (420, 1)) * (0.2, 0.2, 0.12)
            shade = 0.55 + 0.35 * outward[:, 2] + rng.normal(0, 0.2, 420)
            color = _blend(shade, (1.25, 0.52, 0.62), (1.35, 1.02, 1.0))
            yield _Part(centre, rng.normal(size=(420, 3)), 0.012, 0.004, color, outward)
        if radius > 0.02:
            side = unit(np.cross(heading, rng.normal(size=3)))
            for turn in np.arange(3) * 2 * np.pi / 3:
                away = side * np.cos(turn) + np.cross(heading, side) * np.sin(turn)
                bent = unit((heading + rng.uniform(0.7, 1) * away) * (1, 1, 0.8) + 0.1 * _UP)
                yield from grow(end, bent, length * rng.uniform(0.7, 0.9), 0.56 * radius)

    yield from grow(_on_ground(_TREE) - 0.03 * _UP, unit(np.array([0.15, 0, 1])), 0.52, 0.09)
    fallen = _on_ground(_TREE + rng.normal(0, 0.3, (260, 2)))
    fallen[:, 2] += 0.04 + rng.uniform(0, 0.9, 260) ** 6
    yield _Part(fallen, _UP + rng.normal(0, 0.5, (260, 3)), 0.008, 0.003, (1.3, 0.8, 0.85), _UP)


def _gate(rng: np.random.RandomState) -> Iterator[_Part]:
    red, black = (1.05, 0.24, 0.12), (0.24, 0.23, 0.28)
    foot, across = _on_ground(_GATE), unit(np.array([1, -0.25, 0]))

    def at(offset: float, height: float) -> Array:
        return foot + offset * across + height * _UP

    yield _rod(at(-0.4, 0.58), at(0.4, 0.58), 0.022, 0.022, red)
    yield _rod(at(0, 0.58), at(0, 0.73), 0.018, 0.018, red)
    for side in (-1, 1):
        yield _rod(at(0.3 * side, -0.03), at(0.3 * side, 0.1), 0.044, 0.044, black)
        yield _rod(at(0.3 * side, 0.1), at(0.27 * side, 0.74), 0.035, 0.03, red)
        for height, reach, color in ((0.73, 0.43, red), (0.775, 0.49, black)):
            curve = [at(side * x, height + 0.25 * x * x) for x in np.linspace(0, reach, 4)]
            yield from (_rod(a, b, 0.025, 0.025, color) for a, b in zip(curve, curve[1:]))
        lamp = at(0.14 * side, 0.49)
        yield _ball(lamp, (0.035, 0.035, 0.048), (1, 0.85, 0.5), 70)._replace(normal=0)
        yield _Part(lamp[None], _UP, 0.07, 0.07, (1, 0.7, 0.3), 0, 0.4)


def _fireflies(rng: np.random.RandomState) -> Iterator[_Part]:
    centre = np.column_stack([_spread(40) * 1.15, rng.uniform(0.2, 1.3, 40)])
    yield _Part(centre, _UP, 0.005, 0.005, (1, 0.97, 0.7), 0, 1)
    yield _Part(centre, _UP, 0.02, 0.02, (1, 0.8, 0.3), 0, 0.25)


def _ball(centre: Array, radii: ArrayLike, color: ArrayLike, count: int) -> _Part:
    nth = np.arange(count) + 0.5
    z, angle = 1 - 2 * nth / count, nth * _GOLDEN_ANGLE
    ring = np.sqrt(1 - z * z)
    outward = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), z])
    width = 2 * max(radii) / count**0.5
    return _Part(
        centre + outward * radii, outward / radii, width, width / 6, color, outward / radii
    )


def _rod(start: Array, end: Array, radius: float, end_radius: float, color: ArrayLike) -> _Part:
    width = min(0.009, 0.45 * radius)
    count = int(3.5 * radius * np.linalg.norm(end - start) / width**2)
    nth = np.arange(count)[:, None] + 0.5
    along, angle = nth / count, nth * _GOLDEN_ANGLE
    side = unit(np.cross(end - start, (0.3, 0.9, 0.1)))
    outward = side * np.cos(angle) + unit(np.cross(end - start, side)) * np.sin(angle)
    centre = start + along * (end - start) + outward * (radius + along * (end_radius - radius))
    return _Part(centre, outward, width, width / 5, color, outward)


def _blend(share: Array, start: ArrayLike, end: ArrayLike) -> Array:
    return start + np.clip(share, 0, 1)[:, None] * np.subtract(end, start)
