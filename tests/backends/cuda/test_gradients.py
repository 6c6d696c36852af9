"""The kernels' gradients against finite differences of the float64 oracle."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

import gsplat_nano as gn
from gsplat_nano.backends.cuda.backward import blend_weights
from gsplat_nano.backends.cuda.optimizer import Optimizer, Target
from gsplat_nano.backends.cuda.structs import Step
from gsplat_nano.camera import with_stored_pose
from gsplat_nano.quality import metrics
from gsplat_nano.spec import SH_C0
from tests.backends.oracle import oracle
from tests.backends.scenes import camera, random_scene

POSE = gn.Camera.look_at((0.4, -0.3, -0.5), (0, 0, 3), (0.2, -1, 0), 9, 9, 60).world_to_camera
CAMERA = gn.Camera(29, 23, 30, 26, 13.2, 12.4, POSE)
GROUPS = {
    "centre": slice(0, 3),
    "scale": slice(3, 6),
    "turn": slice(6, 9),
    "opacity": slice(9, 10),
    "color": slice(10, 13),
    "bands": slice(13, None),
}


def small_scene(sh_degree):
    """One splat is opaque enough to be capped, one lies beyond the slope's clamp, one is black."""
    rng, count = np.random.default_rng(3), 7
    means, scales = (
        rng.uniform((-1, -0.7, 2), (1, 0.7, 4), (count, 3)),
        rng.uniform(0.08, 0.5, (count, 3)),
    )
    opacities, sh = (
        rng.uniform(0.2, 0.9, count),
        rng.normal(0, 0.12, (count, (sh_degree + 1) ** 2, 3)),
    )
    sh[:, 0] *= 5
    opacities[0], scales[0] = 0.999, (0.9, 1.0, 0.8)
    means[1], scales[1] = (3, 2.5, 2.5), (1, 1.2, 0.8)
    if sh_degree:
        sh[2, 0, 1] = -4
    return gn.Scene(means, scales, rng.normal(size=(count, 4)), opacities, sh=sh)


def nudged(scene, change):
    """The scene in float64, moved by `change`: a row for each splat, laid out as GROUPS."""
    turned = Rotation.from_quat(np.roll(scene.quats, -1, axis=1)) * Rotation.from_rotvec(
        change[:, 6:9]
    )
    sh = scene.sh + change[:, 10:].reshape(scene.sh.shape)
    sh[:, 0] = scene.sh[:, 0] + change[:, 10:13] / SH_C0
    return SimpleNamespace(
        means=scene.means + change[:, :3],
        scales=scene.scales * np.exp(change[:, 3:6]),
        quats=np.roll(turned.as_quat(), 1, axis=1),
        opacities=expit(logit(scene.opacities.astype(float)) + change[:, 9]),
        sh=sh,
        colors=scene.colors,
        has_sh=True,
    )


def ssim_map(x, y):
    def mean(values):
        return gaussian_filter(values, (1.5, 1.5, 0), truncate=5 / 1.5)[5:-5, 5:-5]

    mx, my = mean(x), mean(y)
    light = (2 * mx * my + 0.01**2) / (mx**2 + my**2 + 0.01**2)
    return (
        light
        * (2 * (mean(x * y) - mx * my) + 0.03**2)
        / (mean(x * x + y * y) - mx**2 - my**2 + 0.03**2)
    )


@pytest.mark.parametrize(
    ("sh_degree", "weights"), [(0, (1, 0, 0)), (1, (0, 1, 0)), (2, (0, 0, 1)), (3, (0.5, 2, 0.3))]
)
def test_every_gradient(cuda, sh_degree, weights):
    scene, (l1, squared, ssim) = small_scene(sh_degree), weights
    drawn = oracle(scene, CAMERA)[0]
    assert drawn.max() < 1
    # Never near the drawing, where the absolute error has its corner.
    gaps = np.random.default_rng(0).uniform(0.03, 0.3, drawn.shape)
    photo = np.rint(255 * np.where(drawn > 0.33, drawn - gaps, drawn + gaps)).astype(np.uint8)
    assert ssim_map(drawn, photo / 255).mean() == pytest.approx(
        metrics.ssim(drawn, photo), abs=1e-4
    )

    def loss(change):
        image, wanted = oracle(nudged(scene, change), CAMERA)[0], photo / 255
        errors = l1 * np.abs(image - wanted) + squared * (image - wanted) ** 2
        return (errors.sum() + ssim * (1 - ssim_map(image, wanted)).sum()) / 3

    optimizer = Optimizer(scene, [CAMERA], [photo])
    optimizer.step(0, Step(l1, squared, ssim, largest_scale=10, sh_terms=16))
    with optimizer._device:
        found = optimizer._passes.download("moments")[0].T / (1 - 0.9)  # Adam's first mean

    nudges = 1e-7 * np.eye(found.size).reshape(-1, *found.shape)
    wanted = np.reshape([(loss(nudge) - loss(-nudge)) / 2e-7 for nudge in nudges], found.shape)
    for name, columns in GROUPS.items():
        if wanted[:, columns].size:
            # Colours are drawn from fp16, which are good to 5e-4.
            scale = np.abs(wanted[:, columns]).max()
            assert scale > 1e-3
            np.testing.assert_allclose(
                found[:, columns], wanted[:, columns], rtol=2e-3, atol=1e-3 * scale, err_msg=name
            )


@pytest.mark.parametrize("has_alpha", [False, True])
def test_the_gradients_by_gains_and_pose_under_a_mask(cuda, monkeypatch, has_alpha):
    monkeypatch.setattr("random.Random.random", lambda _: 0.7)
    scene, rng, gains = small_scene(0), np.random.default_rng(0), np.array([0.8, 1.1, 0.9])
    photo, alpha = rng.integers(1, 100, (23, 29, 3), np.uint8), rng.integers(100, 256, (23, 29))
    mask, background = rng.random((23, 29)) < 0.7, 0.7 * has_alpha
    behind = background * (1 - alpha[..., None] / 255)

    def exposed(change):
        motion = np.eye(4)
        motion[:3, :3] = turn = Rotation.from_rotvec(change[3:6]).as_matrix()
        motion[:3, 3] = CAMERA.position - turn @ CAMERA.position + change[6:]
        image, *_, cover = oracle(scene, with_stored_pose(CAMERA, POSE @ motion))
        image = image + background * (1 - cover[..., None])
        return (gains + change[:3]) * (image - behind) + behind

    wanted = np.where(mask[..., None], photo / 255 + behind, exposed(np.zeros(9)))

    def loss(change):
        image = np.where(mask[..., None], exposed(change), wanted)
        return (np.sum((image - wanted) ** 2) + 0.3 * (1 - ssim_map(image, wanted)).sum()) / 3

    target = Target(photo, alpha.astype(np.uint8) if has_alpha else None, mask)
    cameras = [CAMERA.with_pose(np.eye(4))] * 2
    with closing(Optimizer(scene, cameras, [photo, target])) as optimizer:
        optimizer.correct_views(np.array([gains] * 2), np.array([POSE] * 2))
        for view in (0, 1):
            optimizer.step(
                view, Step(0, 1, 0.3, largest_scale=10, sh_terms=1), with_view_gradient=view == 1
            )
        unasked, found = optimizer.take_view_gradients().view(np.float32).reshape(2, 9)
    assert not unasked.any()
    differences = np.array([(loss(nudge) - loss(-nudge)) / 2e-7 for nudge in 1e-7 * np.eye(9)])
    np.testing.assert_allclose(found, differences, rtol=2e-3, atol=1e-3 * np.abs(differences).max())


def test_blend_weights_are_the_splats_shares_of_the_pixels(any_size_gpu):
    scene, cam = random_scene(60, size=0.15), camera(24, 16)
    renderer, wanted = gn.Renderer(scene, "numpy"), np.zeros(len(scene))
    for y, x in np.ndindex(16, 24):
        for splat in renderer.probe(cam, x, y).splats:
            wanted[splat.index] += splat.contribution
    np.testing.assert_allclose(blend_weights(scene, [cam, cam]), 2 * wanted, rtol=1e-3, atol=0.02)
