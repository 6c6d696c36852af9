"""How near each filter comes to supersampling, on numpy. It chooses `spec.ANTIALIASED_DILATION`.

    pytest bench/test_filters.py

The truth is the same view with the scene's own filter, drawn four times as wide and averaged down.
Each scene has a found view ("far") and its close-up ("near").
"""

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import psnr
from tests.data import data_scene

SCENES = [
    *(f"scenes/{name}.npz" for name in ("garden", "showroom", "flowers", "bonsai", "garden-50k")),
    *(f"formats/{name}" for name in ("plant.splat", "playbot.ply", "skull.sog")),
    "formats/guitar.compressed.ply",
]
FILTERS = {
    f"{'aa' if antialiased else 'classic'} {dilation}": (antialiased, dilation)
    for antialiased, dilations in ((False, (0.3, 0.1)), (True, (0.3, 0.15, 0.1, 0.05)))
    for dilation in dilations
}
FACTOR = 4
SOLID = 0.98  # the least alpha of a pixel that should not be seen through


def averaged_down(pixels):
    height, width = (side // FACTOR for side in pixels.shape[:2])
    return pixels.reshape(height, FACTOR, width, FACTOR, *pixels.shape[2:]).mean(axis=(1, 3))


@pytest.mark.parametrize("width", [160, 848])
@pytest.mark.parametrize("path", SCENES)
def test_filters(report, path, width):
    scene = data_scene(path)
    views = gn.find_cameras(scene, 2, close_ups=True)
    for distance, view in zip(("far", "near"), views):
        camera = view.resized(width)
        large = gn.Renderer(scene, "numpy").render_rgbd(camera.resized(FACTOR * width))
        rgb, alpha = averaged_down(large.rgb), averaged_down(large.alpha)
        row, is_solid = f"{path.split('/')[1].split('.')[0]}, {distance}", alpha > SOLID
        seen_through = f"Background in solid pixels, in %, {width} wide"
        report(seen_through, row, truth=100 * np.mean(1 - alpha[is_solid]))
        for name, (antialiased, dilation) in FILTERS.items():
            renderer = gn.Renderer(scene, "numpy", antialiased=antialiased, dilation=dilation)
            frame = renderer.render_rgbd(camera)
            report(f"PSNR, {width} wide", row, **{name: psnr(frame.rgb, rgb)})
            report(seen_through, row, **{name: 100 * np.mean(1 - frame.alpha[is_solid])})

        own, chosen = (
            gn.Renderer(s, "numpy").render(camera) for s in (scene, scene.with_antialiasing())
        )
        assert psnr(chosen, rgb) > psnr(own, rgb)
