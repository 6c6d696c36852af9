"""Levels of detail, at an effort that the tests set. test_pacing.py has the part that is timed."""

from functools import lru_cache, partial

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda.structs import SplatKind, record_structs
from gsplat_nano.backends.pacing import Pacer
from gsplat_nano.backends.reference.enlarge import enlarged
from gsplat_nano.backends.request import Request
from gsplat_nano.io.scenes.prepared import node_gpu_bytes
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path, data_scene
from tests.lenses.cameras import cameras

CAMERA = gn.Camera(96, 64, 90, 90)
LENSES = cameras(96)


def wall(depth, count, seed, size=1.6):
    """Opaque, finely coloured, and facing the origin."""
    rng, spacing = np.random.default_rng(seed), size * depth / count
    grid = (np.indices((count, count)).reshape(2, -1).T - count / 2) * spacing
    means = np.column_stack([grid, depth + rng.normal(0, 0.02 * spacing, len(grid))])
    waves = np.sin(grid @ rng.normal(0, 12 / depth, (2, 3)))
    return gn.Scene(
        means,
        np.tile([0.9 * spacing, 0.8 * spacing, 0.05 * spacing], (len(grid), 1)),
        rng.normal(0, 0.02, (len(grid), 4)) + np.array([1, 0, 0, 0]),
        np.ones(len(grid)),
        0.5 + 0.35 * waves + rng.normal(0, 0.04, waves.shape),
    )


@lru_cache(maxsize=None)
def walls(count=4):
    return gn.prepare(gn.join([wall(2 + index, 64, index) for index in range(count)]))


@pytest.fixture
def paced_on(monkeypatch):
    """paced_on(backend, scenes, splats) gives a Renderer whose effort stays as it is set."""
    monkeypatch.setattr(Pacer, "record", lambda *_: 1)

    def make(backend, scenes, splats, **options):
        renderer = gn.Renderer(scenes, backend, fps=30, **options)
        renderer._backend.pacer.effort = splats + CAMERA.width * CAMERA.height / 6
        return renderer

    return make


@pytest.fixture
def paced(paced_on, backend):
    return partial(paced_on, backend)


def exact(scene):
    return gn.Renderer(scene.with_antialiasing(), "numpy")


def settled(renderer, camera=CAMERA, **options):
    return [renderer.render(camera, **options) for _ in range(5)][-1]


@pytest.mark.parametrize("name", ["garden", "showroom"])
def test_a_still_view_comes_to_use_its_splats(paced_on, name):
    renderer = paced_on("numpy", data_scene(f"scenes/{name}-50k.npz"), 6000)
    for camera in gn.load_cameras(data_path(f"scenes/{name}.cameras.json")):
        settled(renderer, camera.resized(96, 64))
        assert 5000 < renderer.stats.splats < 6600


def test_a_scene_that_fits_is_drawn_whole(paced):
    scene = gn.demo_scene()[::8]
    camera = gn.find_cameras(scene, 1)[0].resized(160)
    renderer, whole = paced(scene, 10 * len(scene)), exact(scene)
    frame, right = renderer.render_rgbd(camera), whole.render_rgbd(camera)
    assert psnr(frame.rgb, right.rgb) > 48
    assert np.mean(np.isclose(frame.depth, right.depth, rtol=2e-3)) > 0.97
    assert renderer.stats.visible == pytest.approx(whole.stats.visible, rel=0.01)


def test_the_effort_is_kept_and_buys_a_better_picture(paced):
    scores = []
    for effort in 1100, 2200, 4400:
        renderer = paced(walls(), effort)
        scores.append(psnr(settled(renderer), exact(walls()).render(CAMERA)))
        assert 0.6 * effort < renderer.stats.visible < 1.1 * effort
    assert scores[0] + 2 < scores[1] < scores[2] - 2


def test_what_is_hidden_costs_little(paced):
    """Three walls behind the first would otherwise take most of the splats."""
    right = exact(walls()).render(CAMERA)
    alone = psnr(settled(paced(walls(1), 1100)), exact(walls(1)).render(CAMERA))
    assert psnr(settled(paced(walls(), 1650)), right) > alone


def test_a_jump_leaves_no_hole_and_keeps_the_effort(paced):
    renderer = paced(walls(), 1200)
    away = CAMERA.with_pose(gn.transform_matrix(rotate=(0, 180, 0)))
    inside = CAMERA.with_pose(gn.transform_matrix(translate=(0, 0, 2.5)))
    for before, after in (away, CAMERA), (CAMERA, inside):
        settled(renderer, before)
        assert renderer.render_rgbd(after).alpha.min() > 0.9
        assert renderer.stats.visible < 1.1 * 1200
    assert psnr(settled(renderer, inside), settled(paced(walls(), 1200), inside)) > 30


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_a_jump_is_judged_from_the_largest_object_as_it_is_posed(paced_on, scale):
    renderer = paced_on("numpy", [wall(2, 8, 0, size=0.1), walls()], 1200)

    def request(step=0, turn=0, small_turn=0):
        camera = CAMERA.with_pose(gn.transform_matrix(translate=(scale * step, 0, 0)))
        poses = [gn.transform_matrix(scale=scale, rotate=(0, y, 0)) for y in (small_turn, turn)]
        return Request(camera, 0, np.array(poses))

    renderer.render(CAMERA, poses=request().poses)
    is_jump = renderer._backend._is_jump
    assert not is_jump(request(step=0.01, turn=1, small_turn=90))
    assert is_jump(request(step=1)) and is_jump(request(turn=30))


def test_a_still_view_does_not_flicker(paced):
    """The wall faces the camera, so that its splats tie in depth."""
    flat = wall(2, 64, 0)
    flat = gn.Scene(
        flat.means * (1, 1, 0) + (0, 0, 2), flat.scales, flat.quats, flat.opacities, flat.colors
    )
    renderer = paced(flat, 1200)
    for _ in range(3):
        picture = settled(renderer)
    assert psnr(renderer.render(CAMERA), picture) > 40


@pytest.mark.parametrize("lens", LENSES)
def test_every_lens(paced, lens):
    camera = LENSES[lens]
    right = exact(walls()).render_rgbd(camera)
    assert psnr(paced(walls(), 10**6).render(camera), right.rgb) > 45
    renderer = paced(walls(), 3000)
    frame = [renderer.render_rgbd(camera) for _ in range(3)][-1]
    assert psnr(frame.rgb, right.rgb) > 22
    assert (frame.alpha > right.alpha - 0.5).mean() > 0.995


def test_the_kernels_choose_as_numpy_does(paced_on, any_size_gpu):
    """The kernels' cull is a little wider, and their cover a little deeper."""
    request, counts = Request(CAMERA, 0), []
    for name in any_size_gpu, "numpy":
        backend = paced_on(name, walls(), 2000)._backend._backend
        blind = backend.choose(request, -3, 20_000)
        backend.draw(request, on_gpu=False)
        counts.append((blind.added.sum(), backend.choose(request, -3, 20_000).added.sum()))
    (blind, guided), twin = counts
    assert blind == pytest.approx(twin[0], rel=0.1)
    assert guided == pytest.approx(twin[1], rel=0.25)


def test_objects_moved_scaled_and_dynamic(paced):
    small = wall(2, 32, 7, size=0.3)
    count = len(small)
    motion = gn.Motion(
        np.zeros(count), np.ones(count), np.full((count, 3, 3), 0.05), np.zeros((count, 4))
    )
    moving = gn.Scene(
        small.means, small.scales, small.quats, small.opacities, small.colors, motion=motion
    )
    shiny = gn.Scene(
        small.means, small.scales, small.quats, small.opacities, sh=np.tile(small.sh, (1, 4, 1))
    )
    scenes = [walls(), shiny, moving, shiny]
    poses = [
        np.eye(4),
        gn.transform_matrix(scale=0.5, translate=(-0.3, 0, 0)),
        gn.transform_matrix(translate=(0, 0.2, -0.5)),
        gn.transform_matrix(rotate=(0, 15, 30), scale=0.7),
    ]
    whole = gn.Renderer([scene.with_antialiasing() for scene in scenes], "numpy")
    right = whole.render(CAMERA, 0.5, poses=poses)
    assert psnr(paced(scenes, 10**6).render(CAMERA, 0.5, poses=poses), right) > 45
    assert psnr(settled(paced(scenes, 3000), time=0.5, poses=poses), right) > 27


def test_a_small_effort_lowers_the_resolution(paced):
    camera = CAMERA.resized(301)
    renderer, right = paced(walls(), 2500), exact(walls()).render_rgbd(camera)
    frame = renderer.render_rgbd(camera)
    assert renderer._backend._last.camera.width < 200
    assert [(each.shape, each.dtype) for each in frame] == [
        (each.shape, each.dtype) for each in right
    ]
    assert psnr(frame.rgb, right.rgb) > 24
    np.testing.assert_allclose(frame.depth, right.depth, rtol=0.05)
    assert psnr(renderer.render(camera, dtype=np.float32), right.rgb) > 24


@pytest.mark.parametrize("kind", ["bytes", "floats", "alpha", "depth"])
def test_the_kernels_enlarge_as_numpy_does(cuda, kind):
    from gsplat_nano.backends.cuda import device, enlarge

    image = np.random.default_rng(0).random((37, 150, 3), np.float32)
    image = {"bytes": (255 * image).astype(np.uint8), "floats": image}.get(
        kind, image[..., 0].copy()
    )
    gpu, size = device.Device(), (301, 53, kind == "depth")
    with gpu:
        result = gpu.download(enlarge.enlarged(gpu, gpu.upload(image), *size))
    differs = np.abs(result.astype(float) - enlarged(image, *size)) > (
        1 if kind == "bytes" else 1e-4
    )
    assert differs.mean() <= (0.03 if kind == "depth" else 0)  # a tie may go either way


def test_the_other_calls(paced):
    renderer, whole = paced(walls(), 2000), exact(walls())
    assert renderer.render_overlap(CAMERA).sum() < whole.render_overlap(CAMERA).sum()
    assert renderer.probe(CAMERA, 40, 30).splats == whole.probe(CAMERA, 40, 30).splats
    assert renderer.profile(CAMERA)["choose"] > 0
    assert len(list(renderer.render_many([CAMERA] * 3))) == 3
    assert renderer.render_rgba(CAMERA)[..., 3].min() > 230
    with pytest.raises(gn.SplatError, match="without fps"):
        renderer.render_batch(CAMERA, [np.eye(4)])
    renderer.close()
    with pytest.raises(gn.SplatError, match="closed"):
        renderer.render(CAMERA)


@pytest.mark.parametrize("count", [0, 1, 40])
def test_tiny_scenes(paced, count):
    scene = walls()[2080 : 2080 + count]
    np.testing.assert_allclose(
        paced(scene, 2000).render(CAMERA), exact(scene).render(CAMERA), atol=3
    )


def test_transparent_padding_at_the_camera(paced):
    """Its nodes have no radius and no depth."""
    zeros = np.zeros((4000, 3))
    padding = gn.Scene(zeros, zeros, np.ones((4000, 4)), zeros[:, 0], zeros)
    renderer = paced([walls(1), padding], 3000)
    assert psnr(settled(renderer), exact(walls(1)).render(CAMERA)) > 40


def test_the_cut_grows_within_the_memory_budget(paced_on, cuda, monkeypatch):
    monkeypatch.setattr("gsplat_nano.backends.cuda.records._FIRST_ROOM", 1024)
    free = paced_on(cuda, walls(), 10**6)
    budget = free._backend._backend._pipeline.buffers._least_bytes(1) + 200_000
    free.render(CAMERA)
    limited = paced_on(cuda, walls(), 10**6, memory_budget=budget)
    assert limited.render_rgbd(CAMERA).alpha.min() > 0.9
    assert limited.stats.visible < free.stats.visible
    assert limited.gpu_bytes <= budget + CAMERA.width * CAMERA.height  # the cover


def test_the_trainers_filter_can_be_kept(paced):
    scene = gn.demo_scene()[::8]
    camera = gn.find_cameras(scene, 1)[0].resized(48)
    picture = paced(scene, 10**6, antialiased=False).render(camera)
    assert psnr(picture, gn.Renderer(scene, "numpy").render(camera)) > 48
    assert psnr(picture, exact(scene).render(camera)) < 35


@pytest.mark.parametrize("name", LENSES)
def test_a_probe_finds_every_splat_by_way_of_the_hierarchy(name):
    pose = np.diag([0.5, 0.5, 0.5, 1])[None] + np.eye(4, k=3) * 0.2
    renderer, whole, camera = gn.Renderer(walls(), "numpy", fps=30), exact(walls()), LENSES[name]
    pixels = np.random.default_rng(0).integers(0, (camera.width, camera.height), (12, 2))
    for x, y in [(camera.width // 2, camera.height // 2), *pixels]:
        found, right = (each.probe(camera, x, y, poses=pose).splats for each in (renderer, whole))
        assert [splat.index for splat in found] == [splat.index for splat in right]
    (rows,) = renderer._backend.splats_near(Request(CAMERA, 0), 40, 30)
    assert 0 < len(rows) < len(walls()) / 10


def test_a_probe_reaches_as_far_as_a_wide_filter():
    scene, options = walls(1), {"antialiased": False, "dilation": 100}
    specks = gn.Scene(
        scene.means, scene.scales / 100, scene.quats, scene.opacities / 100, scene.colors
    )
    found, right = (
        gn.Renderer(specks, "numpy", fps=fps, **options).probe(CAMERA, 40, 30) for fps in (30, None)
    )
    assert found == right


def test_stats_say_what_there_was_time_for(paced):
    renderer = paced(walls(), 1100)
    image, stats = settled(renderer, CAMERA.resized(400)), renderer.stats
    assert image.shape[1] == 400 > 2 * stats.width
    assert stats.height == CAMERA.resized(stats.width).height
    assert 0.9 * stats.visible < stats.splats < 1.5 * stats.visible


@pytest.mark.parametrize(("most_splats", "least_db"), [(np.inf, 48), (4000, 30)])
def test_an_unhurried_frame_is_full_and_leaves_the_pace_alone(paced, most_splats, least_db):
    renderer, camera = paced(walls(), 1100), CAMERA.resized(200)
    settled(renderer, camera)
    before = renderer.stats
    with renderer._backend.unhurried(most_splats):
        assert psnr(renderer.render(camera), exact(walls()).render(camera)) > least_db
        assert renderer.stats.width == 200 and renderer.stats.splats < 1.1 * most_splats
    renderer.render(camera)
    assert renderer.stats.width == before.width
    assert renderer.stats.splats < 1.3 * before.splats
    settled(renderer, camera)  # the last one's cover was the full frame's
    assert renderer.stats.splats == pytest.approx(before.splats, rel=0.1)


@pytest.mark.parametrize(("radius", "beyond"), [(2e-9, 0.1), (5e8, 10)])
def test_a_gpu_draws_any_radius_within_its_limits_and_refuses_others(
    cuda, paced_on, radius, beyond
):
    def of_radius(radius):
        return walls().transformed(gn.transform_matrix(scale=radius / walls().radius))

    scene = of_radius(radius)
    assert psnr(paced_on(cuda, scene, 1e6).render(CAMERA), exact(scene).render(CAMERA)) > 48
    with pytest.raises(gn.SplatError, match="radius"):
        paced_on(cuda, of_radius(radius * beyond), 1e6)


@pytest.mark.parametrize("sh_degree", range(4))
def test_the_loader_knows_what_a_node_takes_on_a_gpu(sh_degree):
    records = record_structs(SplatKind(sh_degree, dynamic=False, is_cut=True))
    assert node_gpu_bytes(sh_degree) == sum(struct.size for struct in records.values())
