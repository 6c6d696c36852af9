"""Small made-up scenes, and a camera at the origin that sees them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.backends.request import Request
from gsplat_nano.motion import Motion


def camera(width=96, height=64):
    return gn.Camera(width, height, fx=width, fy=width)


def pose(translation=(0, 0, 0), rotation_vector=(0, 0, 0), scale=1):
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_rotvec(rotation_vector).as_matrix()
    matrix[:3, 3] = translation
    return matrix


def splats(means, scales=0.1, opacities=0.8, colors=(1, 1, 1)):
    """Unrotated splats. Each value is given once for all, or for each."""
    count = len(means)
    return gn.Scene(
        means,
        np.broadcast_to(scales, (count, 3)),
        np.broadcast_to([1, 0, 0, 0], (count, 4)),
        np.broadcast_to(opacities, count),
        np.broadcast_to(colors, (count, 3)),
    )


def overlapping(count, opacity=0.3, scale=5):
    """Splats that each fill the view, unless they are faint."""
    rng = np.random.default_rng(0)
    return splats(
        rng.uniform((-1, -1, 2), (1, 1, 6), (count, 3)),
        scale,
        opacity,
        rng.uniform(0, 1, (count, 3)),
    )


def floor(step=0.05, half_side=4):
    """Flat splats on a grid in z = 0."""
    line = np.arange(-half_side, half_side + step / 2, step)
    x, y = np.meshgrid(line, line)
    return splats(np.column_stack([x.flat, y.flat, 0 * x.ravel()]), (step, step, 1e-4), 0.95)


def floor_depths(cam):
    """The true depth of z = 0 at each pixel; negative above the horizon."""
    x, y = np.meshgrid(np.arange(cam.width) + 0.5, np.arange(cam.height) + 0.5)
    rays = np.stack([(x - cam.cx) / cam.fx, (y - cam.cy) / cam.fy, np.ones_like(x)], axis=-1)
    return -cam.position[2] / (rays @ cam.camera_to_world[2, :3])


def random_fields(count, seed=0, sh_degree=None, size=0.08, opacity=(0.02, 1.0)):
    """Scene's arguments for a cloud that overflows the view, some of it behind the camera."""
    rng = np.random.default_rng(seed)
    fields = {
        "means": rng.uniform((-3, -2, -0.5), (3, 2, 7), (count, 3)),
        "scales": size * rng.lognormal(0, 0.8, (count, 3)),
        "quats": rng.normal(size=(count, 4)),
        "opacities": rng.uniform(*opacity, count),
    }
    if sh_degree is None:
        return {**fields, "colors": rng.uniform(0, 1, (count, 3))}
    sh = rng.normal(0, 0.25, (count, (sh_degree + 1) ** 2, 3))
    sh[:, 0] *= 4
    return {**fields, "sh": sh}


def random_scene(count, seed=0, **options):
    return gn.Scene(**random_fields(count, seed, **options))


def moving_scene(count, seed=0, **options):
    rng = np.random.default_rng(seed)
    motion = Motion(
        peak_time=rng.uniform(0, 1, count),
        duration=rng.uniform(0.05, 1, count),
        path=rng.normal(0, 1, (count, 3, 3)),
        spin=rng.normal(0, 2, (count, 4)),
        quat_length=np.ones(count),
    )
    return gn.Scene(**random_fields(count, seed, **options), motion=motion)


def two_gaussians():
    """The scene, camera and options whose pixels are worked by hand in docs/picture.md."""
    scene = splats(
        [[0, 0, 5], [0.3, 0, 10]], [[0.1] * 3, [0.3] * 3], [0.6, 0.9], [[1, 0, 0], [0, 0, 1]]
    )
    cam = gn.Camera(100, 100, 100, 100, 50.5, 50.5)
    return scene, cam, {"dilation": 0, "background": (1, 1, 1)}


# Pixel (x, y): the shares of red, blue and the background, then the colour.
WORKED_PIXELS = {
    (50, 50): ((0.600, 0.218, 0.182), (0.782, 0.182, 0.400)),
    (53, 50): ((0.195, 0.725, 0.081), (0.275, 0.081, 0.805)),
    (60, 50): ((0, 0.059, 0.941), (0.941, 0.941, 1.000)),
}


def draw(scene, cam, backend="numpy", **options):
    with gn.Renderer(scene, backend, **options) as renderer:
        return renderer.render(cam)


def least_budget(scene):
    with pytest.raises(gn.SplatError, match="needs at least") as refusal:
        gn.Renderer(scene, "cuda", memory_budget=1)
    return int(str(refusal.value).split("at least ")[1].split(".")[0].replace(",", ""))


def panel_count(renderer, cam):
    """How many parts a CUDA renderer draws the frame in."""
    backend = renderer._backend
    with backend._device:
        frame = backend._start(Request(cam, 0))
        backend._finish()
    return len(frame.passes)
