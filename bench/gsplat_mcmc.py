"""Trains with gsplat's library and its MCMC strategy, at the settings of its example trainer."""

import math
from functools import lru_cache

import gsplat
import numpy as np
import torch
from scipy.spatial import cKDTree

import gsplat_nano as gn
from gsplat_nano.geometry.sh import dc_of_color

RATES = {
    "means": 1.6e-4,
    "scales": 5e-3,
    "quats": 1e-3,
    "opacities": 5e-2,
    "sh0": 2.5e-3,
    "shN": 1.25e-4,
}


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float32, device="cuda")


@lru_cache(maxsize=None)
def blur_matrix(side):
    """A Gaussian window on each row."""
    offsets = np.arange(side) - np.arange(5, side - 5)[:, None]
    windows = np.exp(-0.5 * (offsets / 1.5) ** 2) * (np.abs(offsets) <= 5)
    return tensor(windows / windows.sum(axis=1, keepdims=True))


def ssim(x, y):
    """Its example uses the fused-ssim package, which is somewhat faster but needs a build."""
    moments = torch.cat([x, y, x * x + y * y, x * y], dim=3)[0].permute(2, 0, 1)
    blurred = blur_matrix(x.shape[1]) @ moments @ blur_matrix(x.shape[2]).T
    mx, my, squares, product = blurred.split(3)
    levels = mx * mx + my * my
    light = (2 * mx * my + 0.01**2) / (levels + 0.01**2)
    return (light * (2 * (product - mx * my) + 0.03**2) / (squares - levels + 0.03**2)).mean()


def train(dataset, splats, steps):
    # Its noise and penalties assume cameras about one unit from the scene's centre.
    eyes = np.array([cam.position for cam in dataset.cameras])
    unit = np.median(np.linalg.norm(eyes - np.median(dataset.points, axis=0), axis=1))
    extent = 1.1 * np.linalg.norm(eyes - eyes.mean(axis=0), axis=1).max() / unit
    points, count = dataset.points / unit, len(dataset.points)
    spacing = np.sqrt((cKDTree(points).query(points, 4)[0][:, 1:] ** 2).mean(axis=1)).clip(1e-6)
    torch.manual_seed(0)
    start = {
        "means": points,
        "scales": np.log(0.1 * spacing)[:, None].repeat(3, axis=1),
        "quats": np.random.default_rng(0).random((count, 4)),
        "opacities": np.zeros(count),
        "sh0": dc_of_color(dataset.point_colors)[:, None],
        "shN": np.zeros((count, 15, 3)),
    }
    params = torch.nn.ParameterDict(
        {name: torch.nn.Parameter(tensor(start[name])) for name in start}
    )
    optimizers = {
        name: torch.optim.Adam([params[name]], RATES[name], eps=1e-15, fused=True) for name in RATES
    }
    # It grows by 5% at a time, so it refines often enough to reach the budget half way.
    every = int(
        np.clip((steps / 2 - 500) * math.log(1.05) / math.log(max(splats / count, 1.1)), 1, 100)
    )
    strategy = gsplat.MCMCStrategy(
        cap_max=splats, refine_stop_iter=steps * 5 // 6, refine_every=every
    )
    state = strategy.initialize_state()

    views = []
    for cam, image in zip(dataset.cameras, dataset.images):
        pose = cam.world_to_camera.copy()
        pose[:3, 3] /= unit
        intrinsics = [[cam.fx, 0, cam.cx], [0, cam.fy, cam.cy], [0, 0, 1]]
        views.append(
            (tensor([pose]), tensor([intrinsics]), cam.width, cam.height, tensor([image / 255]))
        )
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(views)) for _ in range(steps // len(views) + 1)])

    for step in range(steps):
        *view, photo = views[order[step]]
        scales, opacities = params["scales"].exp(), params["opacities"].sigmoid()
        sh = torch.cat([params["sh0"], params["shN"]], dim=1)
        image, _, info = gsplat.rasterization(
            params["means"],
            params["quats"],
            scales,
            opacities,
            sh,
            *view,
            sh_degree=min(step // 1000, 3),
            packed=False,
        )
        loss = 0.8 * (image - photo).abs().mean() + 0.2 * (1 - ssim(image, photo))
        (loss + 0.01 * opacities.mean() + 0.01 * scales.mean()).backward()
        rate = optimizers["means"].param_groups[0]["lr"] = (
            RATES["means"] * extent * 0.01 ** (step / steps)
        )
        for optimizer in optimizers.values():
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        strategy.step_post_backward(params, optimizers, state, step, info, lr=rate)

    final = {name: value.detach().cpu().numpy() for name, value in params.items()}
    sh = np.concatenate([final["sh0"], final["shN"]], axis=1)
    opacities = 1 / (1 + np.exp(-final["opacities"].astype(float)))
    return gn.Scene(
        unit * final["means"], unit * np.exp(final["scales"]), final["quats"], opacities, sh=sh
    )
