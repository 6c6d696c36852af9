"""The picture with no projection of splats: each pixel's ray meets each splat in 3D.

It takes only rays and points from the lens, which tests/lenses checks against OpenCV.
"""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from tests.backends.oracle import sh_basis


def ray_oracle(scene, cam, near=0.2, dilation=0.3):
    """An 8-bit picture over black, and its median depth."""
    lens, view = cam.projection, cam.world_to_camera[:3, :3]
    starts = np.nan_to_num(lens.unproject(lens.pixel_centres(), 0.0).T)
    rays = lens.unproject(lens.pixel_centres(), 1.0).T - starts
    has_ray = np.flatnonzero(np.isfinite(rays[:, 2]))
    units = rays[has_ray] / np.linalg.norm(rays[has_ray], axis=1, keepdims=True)
    tree = cKDTree(starts[has_ray] if lens.is_parallel else units)

    centres = cam.in_camera_axes(scene.means).T
    distances = np.linalg.norm(centres, axis=1)
    depths = distances if cam.lens in ("fisheye", "equirectangular") else centres[:, 2]
    axes = view @ Rotation.from_quat(np.roll(scene.quats, -1, axis=1)).as_matrix()
    axes = axes * scene.scales[:, None]
    covariances = axes @ axes.transpose(0, 2, 1) + dilation * _pixel_covariances(
        lens, centres, depths
    )
    reaches = 3.4 * np.sqrt(np.linalg.eigvalsh(covariances)[:, -1])
    colors = scene.colors
    if scene.has_sh:
        toward = (centres / distances[:, None] if not lens.is_parallel else [[0, 0, 1]]) @ view
        basis = np.array(np.broadcast_arrays(*sh_basis(*toward.T), depths)[: scene.sh.shape[1]])
        colors = np.maximum(0, 0.5 + np.einsum("kn,nkc->nc", basis, scene.sh))

    color, transmittance, median = np.zeros((len(rays), 3)), np.ones(len(rays)), np.zeros(len(rays))
    for i in np.argsort(depths, kind="stable"):
        if depths[i] <= near:
            continue
        if lens.is_parallel:
            nearby = tree.query_ball_point(centres[i] * (1, 1, 0), reaches[i])
        else:
            angle = np.arcsin(min(reaches[i] / distances[i], 1))
            chord = 2 * np.sin(angle / 2) if reaches[i] < distances[i] else 2
            nearby = tree.query_ball_point(centres[i] / distances[i], chord)
        pixels = has_ray[nearby]
        precision, offsets = np.linalg.inv(covariances[i]), centres[i] - starts[pixels]
        weighted = rays[pixels] @ precision
        depth = np.maximum((weighted * offsets).sum(1) / (weighted * rays[pixels]).sum(1), 0)
        miss = offsets - depth[:, None] * rays[pixels]
        alpha = np.minimum(0.99, scene.opacities[i] * np.exp(-(miss @ precision * miss).sum(1) / 2))
        alpha[(alpha < 1 / 255) | (depth == 0)] = 0
        before = transmittance[pixels]
        color[pixels] += (alpha * before)[:, None] * colors[i]
        transmittance[pixels] = after = before * (1 - alpha)
        median[pixels[(before > 0.5) & (after <= 0.5)]] = depth[(before > 0.5) & (after <= 0.5)]
    image = np.rint(255 * color.clip(0, 1)).astype(np.uint8)
    return image.reshape(cam.height, cam.width, 3), median.reshape(cam.height, cam.width)


def _pixel_covariances(lens, centres, depths):
    """One square pixel of dilation in 3D, at each centre. It is nothing far outside the picture."""
    with np.errstate(all="ignore"):
        pixels = lens.project(centres.T)
        here = lens.unproject(pixels, depths)
        steps = [
            (lens.unproject(pixels + 1e-4 * step[:, None], depths) - here).T * 1e4
            for step in np.eye(2)
        ]
        is_close = lens.off_centre(centres.T) < 1.3
    steps = np.where(is_close[:, None], np.nan_to_num(steps), 0)
    return np.einsum("sni,snj->nij", steps, steps) + 1e-10 * np.eye(3)
