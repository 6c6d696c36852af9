"""Small scenes made of boxes, with z up."""

import numpy as np

import gsplat_nano as gn
from gsplat_nano.motion import Motion


def box(low, high, color, spacing, faces=range(6)):
    """Flat splats on the faces -x, +x, -y, +y, -z, +z, as rows of centre, scales and colour."""
    rng = np.random.RandomState(0)
    low, high = np.array(low, float), np.array(high, float)
    rows = []
    for face in faces:
        axis = face // 2
        count = int(np.delete(high - low, axis).prod() / spacing**2)
        centres = rng.uniform(low, high, (count, 3))
        centres[:, axis] = (low, high)[face % 2][axis]
        scales = np.where(np.arange(3) == axis, 0.05, np.full((count, 3), 0.9)) * spacing
        rows.append(
            np.hstack([centres, scales, np.multiply(color, rng.uniform(0.8, 1, (count, 1)))])
        )
    return np.vstack(rows)


def scene_of(*boxes):
    centres, scales, colors = np.hsplit(np.vstack(boxes), 3)
    quats = np.tile([1.0, 0, 0, 0], (len(centres), 1))
    return gn.Scene(centres, scales, quats, np.full(len(centres), 0.95), colors)


ROOM_SIZE = (6, 5, 2.6)


def room():
    """Closed on all sides, and as finely made outside as inside."""
    return scene_of(
        box((0, 0, 0), ROOM_SIZE, (0.9, 0.85, 0.8), 0.06, faces=[0, 1, 2, 3, 5]),
        box((0, 0, 0), ROOM_SIZE, (0.5, 0.35, 0.2), 0.06, faces=[4]),
        box((0.2, 1, 0), (1.1, 3, 0.8), (0.8, 0.2, 0.2), 0.05, faces=[0, 1, 2, 3, 5]),
        box((3.5, 3.5, 0), (5, 4.5, 0.7), (0.2, 0.3, 0.8), 0.05, faces=[0, 1, 2, 3, 5]),
    )


def statue():
    """A column on a patch of lawn."""
    return scene_of(
        box((-1.5, -1.5, 0), (1.5, 1.5, 0), (0.2, 0.6, 0.2), 0.03, faces=[5]),
        box((-0.2, -0.2, 0), (0.2, 0.2, 1.5), (1, 0, 0), 0.025, faces=[0, 1, 2, 3, 5]),
    )


def cloud(count=5000):
    """A solid ball of round splats, with no up at all."""
    rng = np.random.RandomState(0)
    colors = rng.uniform(0.3, 1, (count, 3))
    return scene_of(np.hstack([rng.normal(size=(count, 3)), np.full((count, 3), 0.12), colors]))


def drifting(scene):
    """It moves two units along x during the clip."""
    count = len(scene)
    path = np.zeros((count, 3, 3))
    path[:, 0, 0] = 2
    motion = Motion(
        path=path,
        quat_length=np.ones(count),
        spin=np.zeros((count, 4)),
        peak_time=np.zeros(count),
        duration=np.full(count, 100),
    )
    arrays = scene.means, scene.scales, scene.quats, scene.opacities, scene.colors
    return gn.Scene(*arrays, motion=motion)


def with_dome(scene, count, radii, keep=lambda directions: directions):
    """Round splats on a sphere about the scene, as phone apps add for the sky."""
    directions = np.random.RandomState(0).normal(size=(count, 3))
    directions = keep(directions / np.linalg.norm(directions, axis=1, keepdims=True))
    radius = radii * scene.radius
    sky = (
        np.median(scene.means, axis=0) + radius * directions,
        np.full((count, 3), 2.5 * radius / count**0.5),
        np.tile([1, 0, 0, 0], (count, 1)),
        np.full(count, 0.9),
        np.tile([0, 0, 1], (count, 1)),
    )
    arrays = scene.means, scene.scales, scene.quats, scene.opacities, scene.colors
    return gn.Scene(*map(np.concatenate, zip(arrays, sky)))


def predicted(scene, camera, stored=None):
    """A splat for each pixel that `camera` sees, in its frame, as a network would predict."""
    frame = gn.Renderer(scene, "numpy").render_rgbd(camera)
    rows, columns = np.nonzero(frame.depth)
    depths = frame.depth[rows, columns]
    x, y = (columns + 0.5 - camera.cx) / camera.fx, (rows + 0.5 - camera.cy) / camera.fy
    return gn.Scene(
        np.column_stack([x * depths, y * depths, depths]),
        np.outer(depths / camera.fx, [0.7] * 3),
        np.tile([1, 0, 0, 0], (len(depths), 1)),
        np.full(len(depths), 0.95),
        frame.rgb[rows, columns] / 255,
        camera=stored,
    )
