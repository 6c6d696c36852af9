"""What the page does when it is reloaded, or its server stops, restarts or freezes."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.viewer import session
from tests.viewer.browser import (
    FRONT,
    SCENE,
    SIDE,
    assert_shows,
    drag,
    opened,
    picture,
    saved_camera,
    show,
    wait_for_camera,
    wait_for_notice,
    window,
)
from tests.viewer.client import PATIENCE, viewer
from tests.views.shapes import drifting

CAMERAS = [FRONT, SIDE]


@pytest.fixture
def tab(browser):
    with window(browser) as context:
        yield context.new_page()


def dragged(page):
    drag(page, (300, 200), (400, 230))
    return saved_camera(page)


def assert_is_at(page, camera):
    page.wait_for_selector("body.sharp")
    np.testing.assert_allclose(
        saved_camera(page).world_to_camera, camera.world_to_camera, atol=1e-9
    )


def test_a_reload_keeps_the_view(browser):
    with opened(browser, [SCENE, drifting(SCENE)]) as page:
        page.click("#next")
        page.wait_for_selector("body.sharp")
        page.reload()
        assert_shows(page, SIDE)
        wait_for_camera(page, 1)

        for key in "x2o":
            page.keyboard.press(key)
        page.fill("#time", "0.6")
        camera, before = dragged(page), picture(page)
        page.reload()
        assert (picture(page) == before).all() and page.inner_text("#drag") == "Look"
        assert_is_at(page, camera)


def test_a_restart_with_another_background_or_scene_keeps_the_pose(tab, tmp_path):
    with viewer([SCENE, SCENE], CAMERAS) as server:
        show(tab, server).keyboard.press("x")
        camera = dragged(tab)
    wait_for_notice(tab, "was stopped")
    assert tab.is_disabled("#save-png")

    with viewer([SCENE, SCENE], CAMERAS, port=server.port, background=(1, 1, 1)):
        wait_for_notice(tab, "was restarted. Your view is kept")
        assert picture(tab)[0, 0].min() > 250
        assert_is_at(tab, camera)

    gn.save(SCENE[::2], tmp_path / "half.ply")
    others = [replace(SIDE, name="other")]
    with viewer([gn.load(tmp_path / "half.ply")], others, port=server.port, up=(0, 0, 1)):
        wait_for_notice(tab, "restarted with another scene")
        assert_shows(tab, saved_camera(tab), SCENE[::2])
        np.testing.assert_allclose(saved_camera(tab).position, camera.position)
        tab.keyboard.press("r")
        assert_shows(tab, SIDE, SCENE[::2])


def test_a_new_token_is_explained_and_the_new_address_has_the_pose(tab):
    with viewer([SCENE], CAMERAS, host="localhost") as server:
        camera = dragged(show(tab, server))
    with viewer([SCENE], CAMERAS, host="localhost", port=server.port) as server:
        wait_for_notice(tab, "new token")
        assert_is_at(show(tab.context.new_page(), server), camera)
        assert_is_at(show(tab, server), camera)
        assert_shows(show(tab.context.new_page(), server), FRONT)  # a later page has its own view


def test_a_frozen_server_is_reported_until_it_answers(page, monkeypatch):
    thawed, read = threading.Event(), session.read_message
    monkeypatch.setattr(session, "read_message", lambda data: thawed.wait(PATIENCE) and read(data))
    try:
        page.click("#next")
        wait_for_notice(page, "not answering")
    finally:
        thawed.set()
    assert_shows(page, SIDE)
    assert page.is_hidden("#notice")
