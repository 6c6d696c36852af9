"""The page at a camera that is not a plain pinhole."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.agreement import psnr
from tests.lenses.cameras import cameras
from tests.viewer.browser import (
    SCENE,
    assert_shows,
    drag,
    opened,
    picture,
    saved,
    saved_camera,
    wait_for_camera,
)
from tests.viewer.client import connected, pixels, view, viewer, viewers_renderer

POSE = gn.Camera.look_at((0, -3, 0.5), (0, 0, 0), (0, 0, 1), 8, 8, 60).camera_to_world
NAMES = ["barrel", "fisheye", "panorama", "orthographic"]


@pytest.mark.parametrize("name", NAMES)
def test_a_camera_keeps_its_lens_until_it_is_left(browser, tmp_path, name):
    camera = replace(cameras(600)[name].with_pose(POSE), image_path=tmp_path / "photograph.png")
    drawn = viewers_renderer(SCENE).render(camera)
    Image.fromarray(drawn * np.uint8([1, 1, 0])).save(camera.image_path)
    with opened(browser, cameras=[camera], up=(0, 0, 1)) as page:
        assert (pixels(saved(page, "#save-png").read_bytes()) == drawn).all()
        kept = saved_camera(page)
        assert (kept.lens, kept.distortion, kept.fx) == (camera.lens, camera.distortion, camera.fx)

        page.click("#show-photograph")
        page.wait_for_selector("#compare")
        left = np.s_[130:230, 100:375]
        splats, screen = picture(page)[left], pixels(page.screenshot())[left]
        assert splats.std() > 10 and screen[..., 2].max() < 40
        assert psnr(screen[..., :2], splats[..., :2]) > 35

        drag(page, (200, 150), (210, 150))
        wait_for_camera(page, "")
        free = saved_camera(page)
        assert free.projection.name == "pinhole" and 0.4 < free.fx / free.width < 2
        assert_shows(page, free)


@pytest.mark.parametrize("name", NAMES)
def test_a_probed_point_lies_on_its_pixels_ray(name):
    camera = cameras(96)[name].with_pose(POSE)
    frame = viewers_renderer(SCENE).render_rgbd(camera)
    y, x = np.argwhere(frame.alpha > 0.5)[0].tolist()
    with viewer([SCENE], [camera]) as server, connected(server.url) as client:
        probe, _ = client.ask("probe", **view(camera), x=x, y=y)
    np.testing.assert_allclose(255 * np.array(probe["rgb"]), frame.rgb[y, x], atol=1)
    np.testing.assert_allclose(camera.project([probe["point"]]), [[x + 0.5, y + 0.5]], atol=1e-6)
