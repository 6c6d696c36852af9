import http.client
import itertools
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

import gsplat_nano as gn
from gsplat_nano.viewer.scenes import Drawing, ServedScenes
from gsplat_nano.viewer.session import Session
from tests.agreement import psnr
from tests.io.cameras import files
from tests.viewer.client import PATIENCE, connected, pixels, view, viewer, viewers_renderer
from tests.views.shapes import cloud, with_dome

SCENES = [cloud(300), cloud(300)[::5]]
CAMERAS = [camera.resized(160) for camera in files.ring()]
LONG_ENOUGH = 0.5  # for a frame that should not come


@pytest.fixture
def server():
    with viewer(SCENES, CAMERAS) as listening:
        yield listening


@pytest.fixture
def client(server):
    with connected(server.url) as client:
        yield client


@pytest.fixture
def draws(monkeypatch):
    """Lists the frames begun. Drafts and sharp frames each wait while their gate is shut."""
    draws = SimpleNamespace(serials=[], begun=threading.Semaphore(0))
    draws.drafts, draws.sharp, draw = threading.Event(), threading.Event(), ServedScenes.draw

    def gated(self, view, is_draft=False):
        draws.serials.append(view.serial)
        draws.begun.release()
        (draws.drafts if is_draft else draws.sharp).wait(PATIENCE)
        return draw(self, view, is_draft)

    monkeypatch.setattr(ServedScenes, "draw", gated)
    draws.drafts.set()
    draws.sharp.set()
    return draws


def assert_shows(image, scene, camera):
    assert psnr(image, viewers_renderer(scene).render(camera)) > 38


def status(server, path="/", **headers):
    connection = http.client.HTTPConnection(server.host, server.port, timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize("mode", ["color", "depth", "alpha", "overlap"])
def test_each_mode_shows_what_the_renderer_draws(mode, backend):
    camera = CAMERAS[1]
    with viewer(SCENES, CAMERAS, backend) as server, connected(server.url) as client:
        client.send("view", **view(camera, mode=mode))
        frame, jpeg = client.sharp_frame()
        png = pixels(client.ask("png", **view(camera, mode=mode))[1])
    assert client.hello["scenes"][0]["backend"] == backend and psnr(jpeg, png) > 30

    with viewers_renderer(SCENES[0], backend) as renderer:
        rgb, depth, alpha = renderer.render_rgbd(camera)
        overlap = renderer.render_overlap(camera)
        assert frame["visible"] == renderer.stats.visible
    if mode in ("color", "alpha"):
        assert abs(png - (rgb.astype(int) if mode == "color" else 255 * alpha)).max() <= 1
    else:
        values, lightness = (-depth if mode == "depth" else overlap), png @ (0.3, 0.6, 0.1)
        assert ((lightness == 0) == (values == 0)).all()
        assert np.corrcoef(values[values != 0], lightness[values != 0])[0, 1] > 0.85


def test_two_clients_each_get_their_own_view(server, client):
    with connected(server.url) as other:
        client.send("view", **view(CAMERAS[0]))
        other.send("view", **view(CAMERAS[2], scene=1))
        assert_shows(client.sharp_frame()[1], SCENES[0], CAMERAS[0])
        assert_shows(other.sharp_frame()[1], SCENES[1], CAMERAS[2])


def test_the_count_in_view_is_that_of_the_clients_own_frame(server, client, monkeypatch):
    """The other client asks between this one's sharp frame and its count."""
    render, has_drawn, calls = gn.Renderer.render, threading.Event(), itertools.count()

    def dawdling(self, *arguments):
        image = render(self, *arguments)
        if next(calls) == 1:
            has_drawn.set()
            time.sleep(LONG_ENOUGH)
        return image

    monkeypatch.setattr(gn.Renderer, "render", dawdling)
    away = gn.Camera.look_at((0, 0, 50), (0, 0, 99), (0, 1, 0), 64, 48, 60)
    with connected(server.url) as other:
        client.send("view", **view(away))
        assert has_drawn.wait(PATIENCE)
        other.send("view", **view(CAMERAS[0]))
        assert other.sharp_frame()[0]["visible"] > 100
        assert client.sharp_frame()[0]["visible"] == 0


def test_only_the_newest_view_is_drawn_and_then_nothing(draws, client):
    draws.drafts.clear()
    client.send("view", **view(CAMERAS[0], 0))
    assert draws.begun.acquire(timeout=PATIENCE)
    for serial in range(1, 50):
        client.send("view", **view(CAMERAS[1], serial))
    client.ask("visit", index=0)  # the views before it have been read
    draws.drafts.set()
    assert client.sharp_frame()[0]["serial"] == 49
    time.sleep(LONG_ENOUGH)
    assert draws.serials == [0, 49, 49]


def test_a_slow_sharp_frame_neither_delays_nor_follows_a_newer_view(draws, client):
    draws.sharp.clear()
    client.ask("view", **view(CAMERAS[0], 0))
    assert all(draws.begun.acquire(timeout=PATIENCE) for _ in range(2))
    assert client.ask("view", **view(CAMERAS[1], 1))[0]["serial"] == 1
    draws.sharp.set()
    assert client.sharp_frame()[0]["serial"] == 1


def test_a_sharp_frame_is_given_up_when_the_view_moves(draws, client, monkeypatch):
    finished, packed = [], Drawing.packed

    def recording(self, encoding, sharp):
        finished.extend([self.fields["serial"]] * sharp)
        return packed(self, encoding, sharp=sharp)

    monkeypatch.setattr(Drawing, "packed", recording)
    draws.sharp.clear()
    client.ask("view", **view(CAMERAS[0], 0))
    assert all(draws.begun.acquire(timeout=PATIENCE) for _ in range(2))
    client.ask("view", **view(CAMERAS[1], 1))
    draws.sharp.set()
    assert client.sharp_frame()[0]["serial"] == 1
    assert finished == [1]


def test_frames_do_not_pile_up_for_a_page_that_shows_none(draws, client):
    for serial in range(20):
        client.send("view", **view(CAMERAS[0], serial))
        time.sleep(0.03)
    assert len(draws.serials) <= 4


def test_a_large_view_starts_small_and_sharpens(client):
    camera = CAMERAS[0].resized(960)
    draft = pixels(client.ask("view", **view(camera, scene=1))[1])
    assert draft.shape[1] < 600
    assert_shows(draft, SCENES[1], camera.resized(draft.shape[1]))
    assert_shows(client.sharp_frame()[1], SCENES[1], camera)


def test_a_probe_accounts_for_the_whole_pixel():
    with viewer([cloud(3000)], CAMERAS) as server, connected(server.url) as client:
        probe, _ = client.ask("probe", **view(CAMERAS[0]), x=76, y=51)
    assert probe["others"] and len(probe["splats"]) == 10
    shares = [splat["contribution"] for splat in probe["splats"]]
    assert sum(shares) + probe["others_weight"] + probe["background_weight"] == pytest.approx(1)
    assert (np.diff([splat["depth"] for splat in probe["splats"]]) >= 0).all()


def test_a_sky_dome_does_not_make_an_object_a_room():
    domed = with_dome(cloud(3000), 1000, 80)
    for distance, orbits in (8, True), (0.5, False):
        camera = gn.Camera.look_at((0, -distance, 0), (0, 0, 0), (0, 0, 1), 64, 48, 60)
        with viewer([domed], [camera]) as server, connected(server.url) as client:
            assert client.hello["orbits"] is orbits


def lens(**fields):
    return {**view(CAMERAS[0]), "camera": {**view(CAMERAS[0])["camera"], **fields}}


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("view", lens(width=8000, height=8000), "at most"),
        ("png", lens(width=8000, height=8000), "at most"),
        ("view", lens(fx=float("nan")), "fx"),
        ("view", lens(width=10**400), "width"),
        ("view", lens(camera_to_world={}), "camera_to_world"),
        ("view", {}, "needs a camera"),
        ("view", view(CAMERAS[0], scene=2), "scene"),
        ("view", view(CAMERAS[0], mode=[]), "mode"),
        ("probe", view(CAMERAS[0], x=160, y=0), "x must"),
        ("photograph", {"index": "scene.ply"}, "index"),
        ("photograph", {"index": 0}, "no photograph"),
        ("visit", {"index": -1}, "index"),
        ({}, {}, "kind must"),
    ],
)
def test_a_bad_message_gets_an_error_and_the_session_goes_on(kind, fields, cause, client):
    assert cause in client.ask(kind, **fields)[0]["text"]
    assert client.ask("view", **view(CAMERAS[0]))[0]["kind"] == "frame"


def test_what_is_not_a_message(client):
    for data in ("[" * 3000, b"\xff", "7"):
        client.connection.send(data)
        assert "JSON object" in client.receive()[0]["text"]
    with pytest.raises(ConnectionClosed):
        client.ask("view", padding=" " * 5000)


def test_only_its_own_page_may_connect(server):
    own = f"127.0.0.1:{server.port}"
    with connected(server.url, origin=f"http://{own}") as client:
        assert len(client.hello["cameras"]) == len(CAMERAS)
    for origin in ("http://other.example", "http://127.0.0.1:1", "null", f"http://{own}.example"):
        with pytest.raises(InvalidStatus, match="403"), connected(server.url, origin=origin):
            pass
    assert status(server) == status(server, Host="localhost:9000") == 200
    for host in ("other.example", "localhost.example:80", "localhost1"):
        assert status(server, Host=host, Origin=f"http://{host}") == 403
    assert status(server, "/../server.py") == status(server, "/main.js") == 404


def test_any_other_host_needs_the_token():
    with viewer(SCENES, CAMERAS, host="localhost") as server:
        assert status(server, f"/?token={server.token}") == 200
        assert status(server) == status(server, "/?token=%ff") == 403
        with connected(server.url) as client:
            assert client.hello["kind"] == "hello"
        with pytest.raises(InvalidStatus, match="403"), connected(server.url[:-1]):
            pass


def test_the_pngs_that_a_closed_page_had_queued_are_dropped(draws, monkeypatch):
    has_ended, run = threading.Event(), Session.run

    async def watched(self):
        await run(self)
        has_ended.set()

    monkeypatch.setattr(Session, "run", watched)
    draws.sharp.clear()
    with viewer(SCENES, CAMERAS) as server:
        with connected(server.url) as client:
            client.send("png", **view(CAMERAS[0]))
            assert draws.begun.acquire(timeout=PATIENCE)
            for serial in range(1, 12):
                client.send("png", **view(CAMERAS[0], serial))
            assert all("Not saved" in client.receive()[0]["text"] for _ in range(3))
            assert client.ask("visit", index=1)[0]["index"] == 1
        assert has_ended.wait(PATIENCE)
        draws.sharp.set()
    assert draws.serials == [0]


def test_a_dropped_connection_leaves_nothing_behind(draws, caplog):
    threads = set(threading.enumerate())
    draws.drafts.clear()
    with viewer(SCENES, CAMERAS) as server:
        with connected(server.url) as client:
            client.send("view", **view(CAMERAS[0]))
            assert draws.begun.acquire(timeout=PATIENCE)
            client.connection.close_socket()
        time.sleep(LONG_ENOUGH)
        draws.drafts.set()
        time.sleep(LONG_ENOUGH)
        assert draws.serials == [0]
    assert set(threading.enumerate()) <= threads and not caplog.records
