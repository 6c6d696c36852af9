"""What a lens costs, beside a pinhole that draws as many blends. The target is a cost of 1.15.

    pytest bench/test_lenses.py

The lenses are those of the EuRoC and TUM VI datasets (the fisheye spans 154 degrees), a panorama
and an orthographic camera. Each view has a pinhole of its own: see `matching_pinhole`. Columns that
start with pin_ are the pinholes'. A cost is the lens's time over theirs.

Blends and visible splats are in thousands. pin_pixels is the pinholes' pixels over the lens's: it
is 1 unless no field of view matched. A pinhole may match in blends and still see far fewer splats,
so read the two together. `floor` is the cost if only sorting and binning were slower than the
pinhole's. Those stages are the same code for every lens, and their time follows the splats in view.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, SCENES, frame_ms, on_gpu, scene_named
from bench.lenses import (
    LENSES,
    TOLERANCE,
    field_of_view,
    lens_views,
    matching_pinhole,
    stats_of,
)
from tests.agreement import assert_same_picture

ROUNDS = {"whole": 25, "slice": 3}


@lru_cache(maxsize=None)
def references(name):
    """The first view through each lens."""

    def draw(lens):
        return gn.Renderer(scene_named(name), "numpy", near=NEAR).render(lens_views(name, lens)[0])

    with ThreadPoolExecutor() as threads:
        return dict(zip(LENSES, threads.map(draw, LENSES)))


@lru_cache(maxsize=None)
def pinholes(name):
    """For each lens, those that match its views. The search runs once, on the whole GPU."""
    with gn.Renderer(scene_named(name), "cuda", near=NEAR) as renderer:
        return {
            lens: [matching_pinhole(renderer, cam) for cam in lens_views(name, lens)]
            for lens in LENSES
        }


def work(renderer, cameras):
    """Thousands of blends in each view, and of visible splats."""
    stats = [stats_of(renderer, cam) for cam in cameras]
    return np.array([(each.pairs, each.visible) for each in stats]).T / 1e3


def sorting_ms(renderer, cameras):
    stages = [renderer.profile(cam) for cam in cameras]
    return np.mean([each["depth sort"] + each["binning"] for each in stages])


def pixels(cameras):
    return sum(cam.width * cam.height for cam in cameras)


@pytest.mark.parametrize("name", SCENES)
def test_lenses(report, stream, gpu, name):
    with gn.Renderer(scene_named(name), "cuda", near=NEAR, stream=stream) as renderer:
        outputs = {
            "rgb": on_gpu(renderer),
            "rgbd": lambda cam: renderer.render_rgbd(cam, on_gpu=True),
        }
        for lens in LENSES:
            cameras, matches = lens_views(name, lens), pinholes(name)[lens]
            assert_same_picture(renderer.render(cameras[0]), references(name)[lens])
            assert_same_picture(renderer.render_rgbd(cameras[0]).rgb, references(name)[lens])
            blends, visible = work(renderer, cameras)
            pin_blends, pin_visible = work(renderer, matches)
            np.testing.assert_allclose(pin_blends, blends, rtol=TOLERANCE)

            row = {}
            for output, draw in outputs.items():
                ms, pin_ms = (
                    frame_ms(draw, each, rounds=ROUNDS[gpu], still=True)
                    for each in (cameras, matches)
                )
                row.update({output: ms, f"pin_{output}": pin_ms, f"{output}_cost": ms / pin_ms})
            more_sorting = sorting_ms(renderer, cameras) - sorting_ms(renderer, matches)
            row["floor"] = 1 + more_sorting / row["pin_rgb"]
            report(
                f"{gpu}, {lens}, ms",
                name,
                **row,
                blends=blends.mean(),
                pin_blends=pin_blends.mean(),
                visible=visible.mean(),
                pin_visible=pin_visible.mean(),
                pin_fov=np.mean([*map(field_of_view, matches)]),
                pin_pixels=pixels(matches) / pixels(cameras),
            )
