"""The picture straight from its definition, in float64, sharing no code with the library."""

import numpy as np
from scipy.spatial.transform import Rotation


def sh_basis(x, y, z):
    return [
        0.28209479177387814,
        -0.4886025119029199 * y,
        0.4886025119029199 * z,
        -0.4886025119029199 * x,
        1.0925484305920792 * x * y,
        -1.0925484305920792 * y * z,
        0.31539156525252005 * (2 * z * z - x * x - y * y),
        -1.0925484305920792 * x * z,
        0.5462742152960396 * (x * x - y * y),
        -0.5900435899266435 * y * (3 * x * x - y * y),
        2.890611442640554 * x * y * z,
        -0.4570457994644658 * y * (4 * z * z - x * x - y * y),
        0.3731763325901154 * z * (2 * z * z - 3 * x * x - 3 * y * y),
        -0.4570457994644658 * x * (4 * z * z - x * x - y * y),
        1.445305721320277 * z * (x * x - y * y),
        -0.5900435899266435 * x * (x * x - 3 * y * y),
    ]


def densest_depth(cam, centre, covariance, pixels):
    """Where each pixel's ray is nearest to the centre by Mahalanobis distance, in camera axes."""
    slopes = (pixels - (cam.cx, cam.cy)) / (cam.fx, cam.fy)
    rays = np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1)
    weighted = rays @ np.linalg.inv(covariance)
    depth = weighted @ centre / (weighted * rays).sum(axis=-1)
    stretch = 1 + 3 * np.sqrt(covariance[2, 2]) / centre[2]
    return np.where(depth > 0, depth, np.inf).clip(centre[2] / stretch, centre[2] * stretch)


def oracle(scene, cam, background=(0, 0, 0), near=0.2, antialiased=False, dilation=0.3):
    """Colour, expected depth, median depth and alpha."""
    view = cam.world_to_camera[:3, :3]
    in_view = scene.means @ view.T + cam.world_to_camera[:3, 3]
    pixels = np.stack(np.meshgrid(np.arange(cam.width), np.arange(cam.height)), axis=-1) + 0.5
    color, light = np.zeros((cam.height, cam.width, 3)), np.ones((cam.height, cam.width))
    depth_sum, median = np.zeros_like(light), np.zeros_like(light)
    for i in np.argsort(in_view[:, 2], kind="stable"):
        x, y, z = in_view[i]
        if z <= near:
            continue
        a = np.clip(
            x / z, -(cam.cx + 0.15 * cam.width) / cam.fx, (1.15 * cam.width - cam.cx) / cam.fx
        )
        b = np.clip(
            y / z, -(cam.cy + 0.15 * cam.height) / cam.fy, (1.15 * cam.height - cam.cy) / cam.fy
        )
        jacobian = np.array([[cam.fx, 0, -cam.fx * a], [0, cam.fy, -cam.fy * b]]) / z
        turn = Rotation.from_quat(np.roll(scene.quats[i], -1)).as_matrix()
        world = turn @ np.diag(scene.scales[i].astype(float) ** 2) @ turn.T
        sharp = jacobian @ view @ world @ view.T @ jacobian.T
        blurred = sharp + dilation * np.eye(2)
        opacity = float(scene.opacities[i])
        if antialiased:
            opacity *= np.sqrt(np.linalg.det(sharp) / np.linalg.det(blurred))
        offset = pixels - (cam.fx * x / z + cam.cx, cam.fy * y / z + cam.cy)
        power = np.einsum("hwi,ij,hwj->hw", offset, np.linalg.inv(blurred), offset)
        alpha = np.minimum(0.99, opacity * np.exp(-power / 2))
        alpha[alpha < 1 / 255] = 0

        rgb = scene.colors[i]
        if scene.has_sh:
            toward = scene.means[i] - cam.position
            basis = sh_basis(*toward / np.linalg.norm(toward))[: scene.sh.shape[1]]
            rgb = np.maximum(0, 0.5 + np.array(basis) @ scene.sh[i])
        depth = densest_depth(cam, in_view[i], view @ world @ view.T, pixels)
        color += (alpha * light)[..., None] * rgb
        depth_sum += alpha * light * depth
        light *= 1 - alpha
        median = np.where((light <= 0.5) & (median == 0), depth, median)
    image = np.clip(color + light[..., None] * background, 0, 1)
    return image, depth_sum / np.maximum(1 - light, 1e-12), median, 1 - light
