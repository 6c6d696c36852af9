"""Real lenses at the benchmark's views, and pinholes that draw as many blends."""

import math
from functools import lru_cache

import numpy as np

import gsplat_nano as gn
from bench.frames import scene_named, views
from gsplat_nano.camera import focal_length
from tests.lenses.cameras import EUROC, TUM_VI

LENSES = ["EuRoC", "fisheye", "panorama", "ortho"]
SIZE = 854, 480
PANORAMA_WIDTH = 904  # 904x452 has about as many pixels
TOLERANCE = 0.02  # of the blends

_FIELDS_OF_VIEW = range(10, 161, 15)  # degrees across
_HALVINGS = 12


@lru_cache(maxsize=None)
def lens_views(name, lens):
    return [_with_lens(lens, view, scene_named(name)) for view in views(name, SIZE)]


def _with_lens(lens, view, scene):
    """A real lens keeps its field of view across."""
    if lens == "panorama":
        return gn.Camera.panorama(PANORAMA_WIDTH, view.camera_to_world)
    if lens == "EuRoC":
        focal, model = 458.654 / 752 * view.width, {"distortion": EUROC}
    elif lens == "fisheye":
        focal, model = 190.978 / 512 * view.width, {"distortion": TUM_VI, "lens": "fisheye"}
    else:  # it spans what the view does at the median depth of its splats
        pixels = view.project(scene.means)
        seen = scene.means[((pixels > 0) & (pixels < (view.width, view.height))).all(axis=1)]
        focal, model = view.fx / np.median(view.in_camera_axes(seen)[2]), {"lens": "orthographic"}
    size = view.width, view.height
    return gn.Camera(*size, focal, focal, world_to_camera=view.world_to_camera, **model)


def stats_of(renderer, cam):
    renderer.render(cam)
    return renderer.stats


def matching_pinhole(renderer, cam):
    """A pinhole at the same pose, whose blends are within TOLERANCE of the camera's.

    It has the benchmark's size if some field of view gives that many. Of several such, it is the
    one that is nearest in visible splats. If none does, the nearest in blends changes its size.
    """
    wanted = stats_of(renderer, cam)

    def pinhole(fov):
        focal = focal_length("fov", fov, SIZE[0])
        return gn.Camera(*SIZE, focal, focal, world_to_camera=cam.world_to_camera)

    def excess(candidate):
        return stats_of(renderer, candidate).pairs / wanted.pairs - 1

    def match_between(made, low, high):
        """Bisection, between two arguments of `made` that give too few blends and too many."""
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if abs(error := excess(made(middle))) <= TOLERANCE / 2:
                break
            low, high = (middle, high) if error < 0 else (low, middle)
        return made(middle)

    errors = {fov: excess(pinhole(fov)) for fov in _FIELDS_OF_VIEW}
    matches = [
        match_between(pinhole, *sorted(ends, key=errors.get))
        for ends in zip(_FIELDS_OF_VIEW, _FIELDS_OF_VIEW[1:])
        if errors[ends[0]] * errors[ends[1]] <= 0
    ]
    if matches:
        return min(matches, key=lambda one: abs(stats_of(renderer, one).visible - wanted.visible))
    nearest = pinhole(min(errors, key=lambda fov: abs(errors[fov])))
    return match_between(lambda power: nearest.resized(round(SIZE[0] * 2**power)), -3, 3)


def field_of_view(pinhole):
    return math.degrees(2 * math.atan(pinhole.width / 2 / pinhole.fx))
