"""Drives the page in headless Chromium."""

import base64
from contextlib import contextmanager
from dataclasses import replace

import gsplat_nano as gn
from tests.agreement import psnr
from tests.viewer.client import PATIENCE, pixels, viewer, viewers_renderer
from tests.views.shapes import cloud

WIDTH, HEIGHT = 800, 500
SCENE = cloud(200)
FRONT = gn.Camera.look_at((0, -8, 2), (0, 0, 0), (0, 0, 1), 400, 250, 60)
SIDE = gn.Camera.look_at((8, 0, 2), (0, 0, 0), (0, 0, 1), 300, 250, 60)
SIDE = replace(SIDE, fx=280, fy=250, cx=130.5, cy=140, name="side.png")


@contextmanager
def window(browser, size=(WIDTH, HEIGHT), **options):
    """Also checks that no page in it raises an error."""
    errors, viewport = [], {"width": size[0], "height": size[1]}
    with browser.new_context(viewport=viewport, has_touch=True, **options) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert not errors


def show(page, server):
    page.goto(server.url)
    page.wait_for_selector("body.sharp")
    return page


@contextmanager
def opened(browser, scenes=(SCENE,), cameras=(FRONT, SIDE), up=None, **options):
    """Also checks that the page logs no error, and loads nothing else."""
    errors, requests, loads = [], [], []
    with viewer(scenes, list(cameras), up=up) as server, window(browser, **options) as context:
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.on("load", lambda _: loads.append(server.url))
        yield show(page, server)
        assert not errors and requests == loads


def wait_for_notice(page, text):
    page.locator("#notice", has_text=text).wait_for()


def wait_for_camera(page, index):
    """An index of "" is the free view."""
    page.wait_for_selector(f"#cameras:has(option[value='{index}']:checked)")


def touch(page, *stops, timestamp=None):
    """Fingers go down at the first stop, a list of their places, and come up at the last."""
    session = page.context.new_cdp_session(page)
    for step, places in enumerate([*stops, ()]):
        kind = "touchMove" if step and places else "touchStart" if places else "touchEnd"
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        when = {"timestamp": timestamp} if timestamp else {}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, **when})


def picture(page):
    page.wait_for_selector("body.sharp")
    url = page.locator("#picture").evaluate("canvas => canvas.toDataURL()")
    return pixels(base64.b64decode(url.partition(",")[2]))[..., :3]


def assert_shows(page, camera, scene=SCENE):
    expected = viewers_renderer(scene).render(camera.fitted(WIDTH, HEIGHT))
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
