"""The page, in headless Chromium."""

import base64
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.agreement import psnr
from tests.nano.needs import need
from tests.viewer.client import PATIENCE, pixels, viewer
from tests.views.shapes import cloud, drifting

WIDTH, HEIGHT = 800, 500
SCENE = cloud(200)
FRONT = gn.Camera.look_at((0, -8, 2), (0, 0, 0), (0, 0, 1), 400, 250, 60)
SIDE = gn.Camera.look_at((8, 0, 2), (0, 0, 0), (0, 0, 1), 300, 250, 60)
SIDE = replace(SIDE, fx=280, fy=250, cx=130.5, cy=140, name="side.png")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "Chromium")
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@contextmanager
def opened(browser, scenes=(SCENE,), cameras=(FRONT, SIDE)):
    """Also checks that the page raises no error, and loads nothing else."""
    errors, requests = [], []
    options = {"viewport": {"width": WIDTH, "height": HEIGHT}, "has_touch": True}
    with viewer(scenes, list(cameras)) as server, browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        page.wait_for_selector("body.sharp")
        yield page
        assert not errors and requests == [server.url]


@pytest.fixture
def page(browser):
    with opened(browser) as page:
        yield page


def picture(page):
    page.wait_for_selector("body.sharp")
    url = page.locator("#picture").evaluate("canvas => canvas.toDataURL()")
    return pixels(base64.b64decode(url.partition(",")[2]))[..., :3]


def assert_shows(page, camera, scene=SCENE):
    expected = gn.Renderer(scene, "numpy").render(camera.fitted(WIDTH, HEIGHT))
    assert expected.std() > 10 and psnr(picture(page), expected) > 40


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def saved_camera(page):
    (camera,) = gn.load_cameras(saved(page, "#save-camera"))
    return camera


def drag(page, start, end, **options):
    page.mouse.move(*start)
    page.mouse.down(**options)
    page.mouse.move(*end, steps=5)
    page.mouse.up(**options)


def go_to_side(page):
    page.click("#next")
    page.wait_for_selector("#cameras:has(option[value='1']:checked)")


def test_the_first_view_and_its_figures(page):
    assert_shows(page, FRONT)
    figures = [page.inner_text(f"#{name}") for name in ("backend", "splats", "visible", "size")]
    assert figures == ["numpy on the CPU", "200", "200", "800×500"]
    assert page.is_hidden("#timeline") and page.is_hidden("#scenes")


def test_dragging_turns_the_scene_with_the_pointer(page):
    drag(page, (300, 200), (560, 230))
    camera = saved_camera(page)
    assert_shows(page, camera)
    x, y, z = camera.position
    assert x < -7 and abs(y) < 1 and z > 3
    assert (
        abs(camera.world_to_camera[0, 2]) < 1e-3
    )  # level, by an up that is estimated from two cameras
    assert page.is_hidden("#probe") and page.input_value("#cameras") == ""


def test_pan_zoom_and_flight(page):
    def moved():
        return FRONT.world_to_camera[:3, :3] @ (saved_camera(page).position - FRONT.position)

    drag(page, (300, 200), (400, 200), button="right")
    np.testing.assert_allclose(moved(), (-100 / (2 * FRONT.fx) * 8.2, 0, 0), atol=0.1)
    page.mouse.move(300, 200)
    page.mouse.wheel(0, -200)
    assert 1 < moved()[2] < 3
    page.keyboard.press("e", delay=500)
    assert moved()[1] < -0.01


def test_touch(page):
    session = page.context.new_cdp_session(page)

    def swipe(*stops):
        for step, columns in enumerate([*stops, ()]):
            kind = "touchMove" if step and columns else "touchStart" if columns else "touchEnd"
            points = [{"x": x, "y": 250, "id": i} for i, x in enumerate(columns)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe((350, 450), (325, 475), (300, 500))
    assert np.linalg.norm(saved_camera(page).position) == pytest.approx(8.2 / 2, abs=0.3)
    swipe((300,), (400,), (560,))
    assert saved_camera(page).position[0] < -3
    page.touchscreen.tap(400, 250)
    page.wait_for_selector("#probe")
    assert page.inner_text("#probe-title") == "Pixel 400, 250"


def test_a_click_shows_the_probe_and_a_double_click_centres_it(page):
    camera, renderer = FRONT.resized(WIDTH), gn.Renderer(SCENE, "numpy")
    probe = renderer.probe(camera, 450, 220)
    top = max(probe.splats, key=lambda splat: splat.contribution)
    page.mouse.click(450, 220)
    page.wait_for_selector("#probe")
    rows = [row.split() for row in page.locator("#shares tr").all_inner_texts()]
    assert sum(float(row[-1][:-1]) for row in rows) == pytest.approx(100, abs=0.6)
    assert [f"#{top.index}", f"{top.contribution:.1%}"] in [[row[0], row[-1]] for row in rows]
    widths = page.locator("#shares i").evaluate_all("bars => bars.map(bar => bar.offsetWidth)")
    assert np.argmax(widths) == np.argmax([float(row[-1][:-1]) for row in rows])

    page.click("#close-probe")
    page.mouse.dblclick(450, 220)
    page.wait_for_selector("#cameras:has(option[value='']:checked)")
    x, y, z, _ = saved_camera(page).world_to_camera @ (*SCENE.means[top.index], 1)
    assert np.hypot(x, y) < 0.25 < z


def test_a_datasets_camera_keeps_its_exact_intrinsics(page):
    go_to_side(page)
    assert_shows(page, SIDE)
    camera = saved_camera(page)
    for name in ("width", "height", "fx", "fy", "cx", "cy", "world_to_camera"):
        np.testing.assert_allclose(getattr(camera, name), getattr(SIDE, name), atol=1e-12)
    png = pixels(saved(page, "#save-png").read_bytes())
    assert (png == gn.Renderer(SCENE, "numpy").render(SIDE)).all()


def test_a_photograph_lies_exactly_over_its_view(browser, tmp_path):
    photograph = gn.Renderer(SCENE, "numpy").render(SIDE) * (1, 1, 0)
    Image.fromarray(photograph.astype(np.uint8)).save(tmp_path / "side.png")
    cameras = FRONT, replace(SIDE, image_path=tmp_path / "side.png")
    with opened(browser, cameras=cameras) as page:
        assert page.is_hidden("#show-photograph")
        go_to_side(page)
        page.click("#show-photograph")
        page.wait_for_selector("#compare")
        drag(page, (400, 150), (370, 150))
        splats = picture(page)[130:220]
        screen = pixels(page.screenshot())[130:220, :, :3]
        assert psnr(screen[:, 345:365, :2], splats[:, 345:365, :2]) > 30
        assert screen[:, 345:365, 2].max() < 30 < screen[:, 375:395, 2].max()
        drag(page, (200, 150), (250, 150))
        page.wait_for_selector("#compare", state="hidden")


def test_modes_and_scenes_switch_at_one_pose(browser):
    with opened(browser, (SCENE, SCENE[::4])) as page:
        drag(page, (300, 200), (400, 200))
        camera = saved_camera(page)
        page.click("#scenes button >> nth=1")
        assert_shows(page, camera, SCENE[::4])
        assert page.inner_text("#splats") == "50"
        page.click("text=Alpha >> visible=true")
        alpha = gn.Renderer(SCENE[::4], "numpy").render_rgbd(camera).alpha
        assert psnr(picture(page)[..., 0], 255 * alpha) > 40
        page.keyboard.press("2")
        picture(page)
        assert page.inner_text("#legend-title") == "Depth"
        assert float(page.inner_text("#legend-low")) > 8 > float(page.inner_text("#legend-high"))


def test_scrubbing_and_playing(browser):
    clip = drifting(SCENE)
    with opened(browser, [clip]) as page:
        box = page.locator("#time").bounding_box()
        middle = box["y"] + box["height"] / 2
        drag(page, (box["x"] + 5, middle), (box["x"] + 0.5 * box["width"], middle))
        time = float(page.input_value("#time"))
        assert 0.45 < time < 0.55
        assert_shows(page, FRONT, clip.at(time))
        page.click("#play")
        page.wait_for_selector("#time-text:text-matches('0.[6-9]')")
        page.click("#play")
        picture(page)
        assert_shows(page, FRONT, clip.at(float(page.input_value("#time"))))
        assert float(page.inner_text("#fps")) > 0


def test_text_from_files_stays_text(browser, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    gn.save(SCENE, tmp_path / f"{name}.ply")
    with opened(
        browser, [gn.load(tmp_path / f"{name}.ply")] * 2, [replace(FRONT, name=name)]
    ) as page:
        assert page.inner_text("#name") == page.inner_text("#scenes button") == f"{name}.ply"
        assert name in page.inner_text("#cameras") and page.locator("img").count() == 0
