import numpy as np

import gsplat_nano as gn
from gsplat_nano.motion import Motion
from tests.backends.scenes import splats


def wall(z, side=60):
    """A colourful, opaque square, two units across, that faces the z axis."""
    rng = np.random.RandomState(0)
    x, y = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].reshape(2, -1)
    x, y = rng.normal([x, y], 0.2 / side)
    colors = 0.5 + 0.5 * np.sin(np.column_stack([14 * x, 11 * y, 9 * (x + y)]))
    return np.column_stack([x, y, np.full_like(x, z)]), colors


def walls(*depths):
    means, colors = (np.vstack(arrays) for arrays in zip(*map(wall, depths)))
    return splats(means, (0.03, 0.03, 0.002), 0.9, colors)


def facing(z, eye=(0, 0, 0)):
    return gn.Camera.look_at(eye, (0, 0, z), (0, -1, 0), 48, 48, 45)


def moving(scene, peak_time, duration):
    count = len(scene)
    path = np.full((count, 3, 3), 0.01)
    motion = Motion(peak_time, duration, path, np.zeros((count, 4)), np.ones(count))
    return gn.Scene(
        scene.means, scene.scales, scene.quats, scene.opacities, scene.colors, motion=motion
    )
