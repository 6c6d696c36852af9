"""The page, in headless Chromium."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.viewer.scenes import ServedScenes
from tests.agreement import psnr
from tests.cli.test_render import run
from tests.viewer.browser import (
    FRONT,
    SCENE,
    SIDE,
    WIDTH,
    assert_shows,
    drag,
    opened,
    picture,
    saved,
    saved_camera,
    touch,
    wait_for_camera,
    wait_for_notice,
)
from tests.viewer.client import PATIENCE, pixels, viewers_renderer
from tests.views.shapes import drifting


def go_to_side(page):
    page.click("#next")
    wait_for_camera(page, 1)
    page.wait_for_selector("body.sharp")


def held_back(monkeypatch, method):
    """The server runs this method only once the event is set."""
    gate, answer = threading.Event(), getattr(ServedScenes, method)

    def held(*arguments, **options):
        gate.wait(PATIENCE)
        return answer(*arguments, **options)

    monkeypatch.setattr(ServedScenes, method, held)
    return gate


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
    page.wait_for_selector("body.sharp")
    page.keyboard.down("e")
    page.evaluate(
        "async () => { for (let i = 0; i < 5; i++) await new Promise(requestAnimationFrame) }"
    )
    page.keyboard.up("e")
    assert moved()[1] < -0.01


def test_touch(page):
    def swipe(*stops):
        touch(page, *([(x, 250) for x in columns] for columns in stops))

    swipe((350, 450), (325, 475), (300, 500))
    assert np.linalg.norm(saved_camera(page).position) == pytest.approx(8.2 / 2, abs=0.3)
    swipe((300,), (400,), (560,))
    assert saved_camera(page).position[0] < -3
    page.touchscreen.tap(400, 250)
    page.wait_for_selector("#probe")
    assert page.inner_text("#probe-title") == "Pixel 400, 250"


def test_a_click_shows_the_probe_and_a_double_click_centres_it(page):
    camera, renderer = FRONT.resized(WIDTH), viewers_renderer(SCENE)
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
    wait_for_camera(page, "")
    x, y, z, _ = saved_camera(page).world_to_camera @ (*SCENE.means[top.index], 1)
    assert np.hypot(x, y) < 0.25 < z


def test_a_datasets_camera_keeps_its_exact_intrinsics(page):
    go_to_side(page)
    assert_shows(page, SIDE)
    camera = saved_camera(page)
    for name in ("width", "height", "fx", "fy", "cx", "cy", "world_to_camera"):
        np.testing.assert_allclose(getattr(camera, name), getattr(SIDE, name), atol=1e-12)
    png = pixels(saved(page, "#save-png").read_bytes())
    assert (png == viewers_renderer(SCENE).render(SIDE)).all()


def test_a_photograph_lies_exactly_over_its_view(browser, tmp_path):
    photograph = viewers_renderer(SCENE).render(SIDE) * (1, 1, 0)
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
        alpha = viewers_renderer(SCENE[::4]).render_rgbd(camera).alpha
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


def test_indoors_a_drag_looks_around_and_either_way_can_be_chosen(browser):
    inside = gn.Camera.look_at((0, -0.5, 0), (0, 5, 0), (0, 0, 1), 400, 250, 60)
    with opened(browser, cameras=[inside]) as page:
        assert page.inner_text("#drag") == "Look"
        drag(page, (350, 220), (450, 260))
        camera = saved_camera(page)
        np.testing.assert_allclose(camera.position, inside.position, atol=1e-9)
        x, y, z, _ = camera.world_to_camera @ (0, 5, 0, 1)
        np.testing.assert_allclose(camera.fx * np.array([x, y]) / z, (100, 40), atol=2)
        page.click("#drag")
        assert page.inner_text("#drag") == "Orbit"
        drag(page, (350, 220), (450, 220))
        assert np.linalg.norm(saved_camera(page).position - inside.position) > 0.2


def test_one_camera_outside_an_object_orbits_it(browser):
    with opened(browser, cameras=[FRONT]) as page:
        assert page.inner_text("#drag") == "Orbit"
        page.keyboard.press("o")
        drag(page, (350, 220), (450, 220))
        np.testing.assert_allclose(saved_camera(page).position, FRONT.position, atol=1e-9)


def test_a_camera_keeps_its_roll_and_the_free_view_is_level(browser):
    rolled = gn.Camera.look_at((0, -8, 2), (0, 0, 0), (0.5, 0, 1), 400, 250, 60)
    overhead = gn.Camera.look_at((0.2, 0, 8), (0, 0, 0), (0, 1, 0), 400, 250, 60)
    with opened(browser, cameras=[rolled, overhead], up=(0, 0, 1)) as page:
        assert_shows(page, rolled)
        for button in ("left", "right"):
            page.keyboard.press("r")
            page.wait_for_selector("body.sharp")
            drag(page, (350, 220), (400, 240), button=button)
            right, down, _ = saved_camera(page).world_to_camera[:3, :3]
            assert abs(right[2]) < 1e-9 and down[2] < 0
        go_to_side(page)
        drag(page, (350, 220), (360, 220), button="right")
        right = saved_camera(page).world_to_camera[0, :3]
        assert abs(right[2]) < 1e-9 and right[0] > 0.99  # it did not spin


def test_a_saved_camera_renders_the_instant_on_the_screen(browser, tmp_path):
    clip = drifting(SCENE)
    gn.save(clip, tmp_path / "clip.ply")
    with opened(browser, [clip, SCENE], [FRONT, replace(SIDE, time=0.25)]) as page:
        page.fill("#time", "0.6")
        (tmp_path / "cameras.json").write_bytes(saved(page, "#save-camera").read_bytes())
        run(f"render {tmp_path}/clip.ply --cameras {tmp_path}/cameras.json -o {tmp_path}/a.png")
        expected = viewers_renderer(clip).render(FRONT, 0.6)
        assert psnr(pixels((tmp_path / "a.png").read_bytes()), expected) > 45

        go_to_side(page)
        assert page.inner_text("#time-text") == "0.25"
        assert_shows(page, SIDE, clip.at(0.25))

        page.click("#play")
        page.keyboard.press("x")
        page.wait_for_selector("body.sharp")  # so it has stopped playing
        assert page.is_hidden("#timeline") and saved_camera(page).time is None


def test_a_pixels_panel_gives_the_value_of_the_mode_shown(page):
    camera, renderer = FRONT.resized(WIDTH), viewers_renderer(SCENE)
    rgb, depth, alpha = (layer[220] for layer in renderer.render_rgbd(camera))
    for mode, x, value in [  # far enough apart to make no double tap
        ("color", 360, "RGB {} {} {}".format(*rgb[360])),
        ("depth", 450, f"Depth {depth[450]:.2f}"),
        ("depth", 20, "No depth"),
        ("alpha", 480, f"Alpha {alpha[480]:.2f}"),
        ("overlap", 400, f"Overlap {renderer.render_overlap(camera)[220, 400]}"),
    ]:
        page.click(f"#modes [value={mode}]")
        page.mouse.click(x, 220)
        page.wait_for_selector("#probe")
        assert page.inner_text("#probe-value") == value


def test_cameras_count_up_and_no_press_of_next_is_lost(browser, monkeypatch):
    cameras = [replace(SIDE if n == 10 else FRONT, name=f"{n}.jpg") for n in (1, 10, 11, 2)]
    gate = held_back(monkeypatch, "visit")
    gate.set()
    with opened(browser, cameras=cameras) as page:
        names = page.locator("#cameras option").all_text_contents()
        assert names[1:] == ["1.jpg", "2.jpg", "10.jpg", "11.jpg"]
        gate.clear()
        for button in ("#next", "#next", "#next", "#previous"):
            page.click(button)
        wait_for_camera(page, 2)
        gate.set()
        assert_shows(page, SIDE)


def test_pngs_show_that_they_are_being_drawn_and_hold_nothing_up(browser, monkeypatch):
    gate = held_back(monkeypatch, "png")
    with opened(browser) as page:
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        page.click("#save-png")
        wait_for_notice(page, "Drawing a PNG")
        go_to_side(page)
        assert_shows(page, SIDE)
        page.click("#save-png")
        wait_for_notice(page, "Drawing 2 PNGs")
        with page.expect_download(lambda _: len(downloads) == 2):
            gate.set()
        wait_for_notice(page, "Saved view.png, 300×250.")
        assert page.get_attribute("#save-png", "aria-busy") == "false"
        widths = sorted(pixels(file.path().read_bytes()).shape[1] for file in downloads)
        assert widths == [SIDE.width, FRONT.width]


def test_a_slow_frame_is_reported_until_it_comes(page, monkeypatch):
    gate = held_back(monkeypatch, "draw")
    try:
        page.click("#next")
        wait_for_notice(page, "Still drawing")
    finally:
        gate.set()
    assert_shows(page, SIDE)
    assert page.is_hidden("#notice")


def test_a_png_of_the_free_view_has_the_windows_size_in_the_screens_pixels(browser):
    with opened(browser, [SCENE[:20]], size=(500, 320), device_scale_factor=3) as page:
        drag(page, (200, 150), (230, 150))
        assert pixels(saved(page, "#save-png").read_bytes()).shape == (960, 1500, 3)


def test_a_photographs_error_goes_with_its_camera(browser, tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    Image.new("RGB", (300, 250)).save(tmp_path / "good.png")
    cameras = [replace(SIDE, image_path=tmp_path / name) for name in ("bad.png", "good.png")]
    with opened(browser, cameras=cameras) as page:
        page.click("#show-photograph")
        wait_for_notice(page, "not a readable image")
        assert page.get_attribute("#show-photograph", "aria-pressed") == "false"
        page.click("#next")
        assert "readable" not in page.text_content("#notice")
        page.wait_for_selector("#compare")
