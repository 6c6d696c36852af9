"""Plants floaters in a scene's empty space, of the kinds that training leaves there."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

import gsplat_nano as gn

# Empty space is this far from every centre of the scene, in radii, and clear of a floater's body.
CLEARANCE = 0.03


class Kind(NamedTuple):
    """Each pair is a range, sampled on a log scale. Lengths are in radii of the scene."""

    size: tuple  # a splat's largest scale
    opacity: tuple = (0.3, 1)
    splats: tuple = (1, 1)  # in a clump
    spread: tuple = (0.002, 0.01)  # the sigma of a clump's centres
    thinness: tuple = (0.4, 1)  # the other two scales, over the largest
    places: int = 200


KINDS = {
    "specks": Kind((0.0005, 0.004)),
    "blobs": Kind((0.004, 0.02)),
    "haze": Kind((0.02, 0.06), opacity=(0.02, 0.2), places=60),
    "clumps": Kind((0.001, 0.008), opacity=(0.1, 1), splats=(3, 30), places=40),
    "large": Kind((0.02, 0.06), places=60),
    "needles": Kind((0.01, 0.05), thinness=(0.02, 0.2)),
    "clouds": Kind((0.004, 0.02), (0.03, 0.4), splats=(20, 100), spread=(0.01, 0.025), places=12),
    "swarm": Kind((0.001, 0.01), opacity=(0.05, 1), places=3000),
}


def planted(scene, kind, seed=0):
    """The scene and its floaters, which the extra column `planted` marks."""
    rng = np.random.default_rng(seed)

    def between(bounds, shape):
        return np.exp(rng.uniform(*np.log(bounds), shape))

    counts = between(kind.splats, kind.places).round().astype(int)
    sizes = between(kind.size, kind.places) * scene.radius
    spreads = between(kind.spread, kind.places) * scene.radius * (counts > 1)
    clearances = np.maximum(CLEARANCE * scene.radius, 3 * sizes) + 2 * spreads
    place, total = np.arange(kind.places).repeat(counts), counts.sum()
    offsets = rng.standard_normal((total, 3)) * spreads[place, None]
    shapes = np.column_stack([np.ones(total), between(kind.thinness, (total, 2))])
    like_the_scene = scene.colors[rng.integers(len(scene), size=total)].clip(0, 1)
    floaters = gn.Scene(
        _empty_places(scene, clearances, rng)[place] + offsets,
        shapes * sizes[place, None],
        rng.standard_normal((total, 4)),
        between(kind.opacity, total),
        np.where(place[:, None] % 2, like_the_scene, rng.random((total, 3))),
        antialiased=scene.antialiased,
        dilation=scene.dilation,
    )
    return gn.join([marked(scene, False), marked(floaters, True)])


def marked(scene, is_planted):
    return scene._derive("marked", extras={"planted": np.full(len(scene), is_planted, np.uint8)})


def _empty_places(scene, clearances, rng):
    """A third each: in the scene's core, in a box round most of it, and in one twice as wide."""
    box = np.arange(len(clearances)) % 3
    low, high = np.percentile(scene.means, [[10, 1, 1], [90, 99, 99]], axis=0)[:, box]
    tree = KDTree(scene.means, balanced_tree=False)
    widths = np.where(box == 2, 2.0, 1.0)
    places, wanted = np.empty((len(clearances), 3)), np.arange(len(clearances))
    while len(wanted):
        offsets = rng.uniform(-0.5, 0.5, (len(wanted), 3)) * widths[wanted, None]
        places[wanted] = (low + high)[wanted] / 2 + offsets * (high - low)[wanted]
        wanted = wanted[tree.query(places[wanted])[0] < clearances[wanted]]
        widths[wanted] *= 1.02  # a small box may have no room
    return places
