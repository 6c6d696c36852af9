from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano import renderer as renderer_module
from gsplat_nano.backends.cuda import device
from gsplat_nano.errors import CudaUnavailableError
from tests.agreement import assert_same_picture, levels_apart
from tests.backends.scenes import camera, draw, random_scene, splats

SCENE = random_scene(600)
CAMERAS = [
    gn.Camera.look_at((step / 3, 0, -1), (0, 0, 3), (0, -1, 0), 70 + 9 * step, 50, 60)
    for step in range(5)
]


def test_rgba_over_a_background_is_the_picture_on_that_background(backend):
    rgba = gn.Renderer(SCENE, backend, background=(0.2, 0, 1)).render_rgba(CAMERAS[0])
    alpha = rgba[..., 3:] / 255
    assert rgba.dtype == np.uint8 and 0.1 < alpha.mean() < 0.99
    over_white = np.rint(rgba[..., :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
    expected = gn.Renderer(SCENE, "numpy", background=(1, 1, 1)).render(CAMERAS[0])
    assert levels_apart(over_white, expected).max() <= 2


def test_a_later_frame_never_overwrites_an_earlier_one(backend):
    renderer = gn.Renderer(SCENE, backend)
    for images in ([*map(renderer.render, CAMERAS)], list(renderer.render_many(iter(CAMERAS)))):
        assert len(images) == len(CAMERAS)
        for image, cam in zip(images, CAMERAS):
            assert image.flags.writeable
            assert image.flags.c_contiguous
            assert_same_picture(image, draw(SCENE, cam))
    assert list(renderer.render_many([])) == []


def test_other_frames_may_be_drawn_in_the_middle_of_render_many(backend):
    renderer = gn.Renderer(SCENE, backend)
    for image, cam in zip(renderer.render_many(CAMERAS), CAMERAS):
        assert renderer.stats.coverage == pytest.approx(
            renderer.render_rgbd(cam).alpha.mean(), abs=1e-5
        )
        renderer.render(camera())
        assert_same_picture(image, draw(SCENE, cam))


def test_render_many_gives_the_frames_before_a_bad_camera(backend):
    frames = gn.Renderer(SCENE, backend).render_many([camera(), "front"])
    assert_same_picture(next(frames), draw(SCENE, camera()))
    with pytest.raises(gn.SplatError, match="must be a Camera"):
        next(frames)


def test_threads_may_share_a_renderer(backend):
    renderer = gn.Renderer(SCENE, backend)
    wanted = [renderer.render(cam) for cam in CAMERAS]

    def draw_all(worker):
        return list(renderer.render_many(CAMERAS) if worker % 2 else map(renderer.render, CAMERAS))

    with ThreadPoolExecutor(4) as pool:
        for images in pool.map(draw_all, range(8)):
            assert all(map(np.array_equal, images, wanted))


def test_stats_and_profile(cuda):
    kernels, reference = gn.Renderer(SCENE, cuda), gn.Renderer(SCENE, "numpy")
    assert kernels.stats is reference.stats is None
    for renderer in (kernels, reference):
        renderer.render(camera())
        assert {"preprocess", "rasterize"} < set(renderer.profile(camera()))
    assert kernels.stats.visible == reference.stats.visible > 100
    assert kernels.stats.pairs > kernels.stats.visible
    assert kernels.stats.coverage == pytest.approx(reference.stats.coverage, abs=1e-3)


def test_overlap_counts_the_splats_on_each_tile(backend):
    scene = splats([[0, 0, 2], [0, 0, 3], [0, 0, -1]], [[0.02] * 3, [9] * 3, [9] * 3])
    wanted = np.ones((61, 99), np.int32)
    wanted[24:40, 40:56] = 2
    overlap = gn.Renderer(scene, backend).render_overlap(gn.Camera(99, 61, 99, 99, 48, 32))
    np.testing.assert_array_equal(overlap, wanted, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.render(np.eye(4)), "cam must be a Camera"),
        (lambda r: r.render(camera(), dtype=np.int32), "dtype must be"),
        (lambda r: r.render(camera(), dtype="colour"), "dtype must be"),
        (lambda r: r.render(camera(), time=np.nan), "time must be a finite"),
        (lambda r: r.render_rgbd(camera(), depth="mean"), "depth must be"),
        (lambda r: list(r.render_many(camera())), "list of cameras"),
        (lambda r: list(r.render_many(CAMERAS, [0, 1])), "differ in length"),
    ],
)
def test_a_bad_call_leaves_the_renderer_usable(backend, call, message):
    renderer = gn.Renderer(SCENE, backend)
    with pytest.raises(gn.SplatError, match=message):
        call(renderer)
    assert_same_picture(renderer.render(camera()), draw(SCENE, camera()))


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "opengl"},
        {"background": (255, 255, 255)},
        {"background": (1, 1)},
        {"near": 0},
        {"dilation": -1},
        {"memory_budget": "1GB"},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(gn.SplatError, match=next(iter(options))):
        gn.Renderer(SCENE, **options)


def test_numpy_cannot_leave_an_image_on_the_gpu():
    with pytest.raises(gn.SplatError, match="needs the CUDA back end"):
        gn.Renderer(SCENE, "numpy").render(camera(), on_gpu=True)


def test_closing(backend):
    with gn.Renderer(SCENE, backend) as renderer:
        assert renderer.backend == backend
    renderer.close()
    assert renderer.gpu_bytes == 0
    with pytest.raises(gn.SplatError, match="closed"):
        renderer.render(camera())


@pytest.mark.parametrize("has_gpu", [False, True])
def test_auto_falls_back_and_says_why_once_if_there_is_a_gpu(monkeypatch, recwarn, has_gpu):
    def broken(stream):
        raise CudaUnavailableError("The driver is too old.")

    monkeypatch.setattr(device, "Device", broken)
    monkeypatch.setattr(renderer_module, "has_nvidia_gpu", lambda: has_gpu)
    renderer_module._warn_once.cache_clear()
    assert gn.Renderer(SCENE).backend == gn.Renderer(SCENE).backend == "numpy"
    assert ["too old" in str(warning.message) for warning in recwarn] == [True] * has_gpu
    with pytest.raises(gn.SplatError, match="too old"):
        gn.Renderer(SCENE, "cuda")


@pytest.mark.parametrize("name", ["background", "near", "dilation", "scene"])
def test_a_setting_cannot_be_changed_unnoticed(name):
    with pytest.raises(gn.SplatError, match=f"{name} is fixed"):
        setattr(gn.Renderer(random_scene(5), "numpy"), name, 1)
