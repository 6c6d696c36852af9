"""Drafts on a slow machine or link, and sharp frames when memory is short."""

import threading
import time

import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.backends import footprint, paced
from gsplat_nano.backends.pacing import Pacer
from gsplat_nano.cli import main
from gsplat_nano.viewer import renderers, session
from gsplat_nano.viewer.scenes import Drawing, ServedScenes
from gsplat_nano.views import viewpoints_of
from tests.agreement import psnr
from tests.backends.test_cuts import CAMERA, walls
from tests.viewer.client import PATIENCE, connected, pixels, view, viewer, viewers_renderer
from tests.views.shapes import cloud, drifting

LARGE = CAMERA.resized(240)
PLAIN = walls()[:]


@pytest.fixture
def slow(monkeypatch):
    """Every exact frame is late, and a cut has time for 1,000 splats."""
    monkeypatch.setattr(renderers, "DRAFT_FPS", 1e6)
    monkeypatch.setattr(renderers, "_LEAST_EFFORT", 1800)
    monkeypatch.setattr(paced, "Pacer", slow_pacer)


def slow_pacer(fps, leaves):
    pacer = Pacer(fps, leaves)
    pacer.effort = 1800
    return pacer


def served(*scenes, backend="numpy", **options):
    return ServedScenes(scenes, viewpoints_of(scenes[0], [CAMERA], (0, -1, 0)), backend, **options)


def drawn(scenes, is_draft, **fields):
    return scenes.draw(scenes.view_of(view(LARGE, **fields)), is_draft)


@pytest.mark.parametrize("mode", ["color", "depth", "alpha", "overlap"])
def test_a_prepared_scenes_drafts_are_small_cuts_and_it_sharpens_exactly(slow, backend, mode):
    with viewer([walls()], [CAMERA], backend) as server, connected(server.url) as client:
        draft = pixels(client.ask("view", **view(LARGE, mode=mode))[1])
        frame, sharp = client.sharp_frame()
    assert sharp.shape[1] == LARGE.width and (draft.shape[1] < 100 or mode == "overlap")
    with viewers_renderer(walls(), backend) as exact:
        right = exact.render(LARGE)
        assert frame["visible"] == exact.stats.visible
        if mode == "color":
            assert psnr(sharp, right) > 38
            assert 20 < psnr(draft, exact.render(LARGE.resized(draft.shape[1]))) < 35


def test_a_slow_scene_is_prepared_while_its_drafts_go_on(slow, backend, monkeypatch):
    gate, prepare = threading.Event(), renderers.prepare
    monkeypatch.setattr(
        renderers, "prepare", lambda *a, **k: gate.wait(PATIENCE) and prepare(*a, **k)
    )
    scenes = served(PLAIN, backend=backend)
    assert not any(drawn(scenes, is_draft=True).is_paced for _ in range(3))
    gate.set()
    scenes._renderers[0]._preparing.result(PATIENCE)
    draft, sharp = drawn(scenes, is_draft=True), drawn(scenes, is_draft=False)
    scenes.close()
    assert draft.is_paced and draft.values.shape[1] < 100
    assert (sharp.values == viewers_renderer(PLAIN, backend).render(LARGE)).all()


@pytest.mark.parametrize("reason", ["quick", "dynamic", "no memory"])
def test_other_scenes_are_not_prepared(slow, monkeypatch, reason):
    prepared = []
    monkeypatch.setattr(renderers, "prepare", lambda *a, **k: prepared.append(a))
    if reason == "quick":
        monkeypatch.setattr(renderers, "DRAFT_FPS", 1e-3)
    if reason == "no memory":
        monkeypatch.setattr(footprint, "_SHARE_OF_FREE", 0)
    scenes = served(drifting(cloud(50)) if reason == "dynamic" else cloud(50))
    for is_draft in True, False, True:
        assert not drawn(scenes, is_draft).is_paced
    scenes.close()
    assert not prepared


def test_closing_stops_the_preparing_of_every_scene(slow, monkeypatch):
    begun = threading.Semaphore(0)

    def endless(scene, progress):
        begun.release()
        for _ in range(100 * PATIENCE):
            progress(1)
            time.sleep(0.01)

    monkeypatch.setattr(renderers, "prepare", endless)
    threads, scenes = set(threading.enumerate()), served(cloud(50), cloud(60))
    for index in 0, 0, 1, 1:
        drawn(scenes, is_draft=True, scene=index)
    assert begun.acquire(timeout=PATIENCE)
    scenes.close()
    assert not begun.acquire(blocking=False) and set(threading.enumerate()) <= threads


def test_without_room_for_an_exact_renderer_the_sharp_frame_is_a_cut(slow, backend, monkeypatch):
    spare = footprint.exact_bytes(walls(), backend) / 2
    for module in footprint, renderers:
        monkeypatch.setattr(module, "spare_bytes", lambda backend: spare)
    scenes, right = served(walls(), backend=backend), viewers_renderer(walls())
    held = scenes._renderers[0]
    assert held._sharp.fps and (held._sharp is held.draft or backend == "numpy")
    drafts = [drawn(scenes, is_draft) for is_draft in (True, False, True)]
    sharp = drafts.pop(1)
    assert psnr(sharp.values, right.render(LARGE)) > 38
    assert [draft.values.shape[1] < 100 for draft in drafts] == [True, True]
    probe = scenes.probe({**view(LARGE), "x": 99, "y": 70}).fields
    assert probe["rgb"] == pytest.approx(right.probe(LARGE, 99, 70).rgb)
    scenes.close()


@pytest.mark.parametrize("antialias", [True, False])
def test_drafts_and_a_saved_view_have_the_filter_that_was_seen(antialias, tmp_path):
    scene = gn.prepare(cloud(300)._derive("trained", antialiased=True, dilation=3.0))
    camera = gn.Camera.look_at((0, -8, 2), (0, 0, 0), (0, 0, 1), 96, 64, 60)
    scenes = served(scene, antialias=antialias)
    draft = scenes.draw(scenes.view_of(view(camera)), is_draft=True).values
    seen = pixels(scenes.png(view(camera)).file)
    (tmp_path / "cameras.json").write_bytes(scenes.pose(view(camera)).file)
    scenes.close()
    gn.save(scene, tmp_path / "scene.npz")
    line = f"render {tmp_path}/scene.npz --cameras {tmp_path}/cameras.json -o {tmp_path}/a.png"
    CliRunner().invoke(main, [*line.split(), "--backend=numpy"], catch_exceptions=False)
    assert psnr(pixels((tmp_path / "a.png").read_bytes()), seen) > 50 < psnr(draft, seen)


@pytest.mark.parametrize(
    ("stage", "least", "most"), [(None, 960, 960), ("encoder", 300, 500), ("link", 300, 500)]
)
@pytest.mark.parametrize("scene", [cloud(20), gn.prepare(cloud(20))], ids=["plain", "prepared"])
def test_a_slow_encoder_or_link_gets_smaller_drafts(monkeypatch, scene, stage, least, most):
    """On a pretended clock, where the slow stage manages 30 frames a second at 480x320."""
    now, packed = [0.0], Drawing.packed

    def spend(image, frames):
        now[0] += frames / 30 * image.shape[0] * image.shape[1] / (480 * 320)

    def slowly_packed(drawing, *arguments, **fields):
        spend(drawing.values, stage == "encoder")
        return packed(drawing, *arguments, **fields)

    monkeypatch.setattr(Drawing, "packed", slowly_packed)
    for module in session, renderers, paced:
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    monkeypatch.setattr(session, "_REST_SECONDS", PATIENCE)
    with viewer([scene], [CAMERA]) as server, connected(server.url) as client:
        for serial in range(8):
            client.send("view", **view(CAMERA.resized(960), serial))
            draft = pixels(client.receive(confirm=False)[1])
            spend(draft, session._MAX_UNSHOWN * (stage == "link"))
            client.send("shown")
            client.ask("ping")  # the confirmation has been read
    assert least <= draft.shape[1] <= most
