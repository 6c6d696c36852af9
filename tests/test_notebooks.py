import base64
import io
import pickle
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from gsplat_nano import preview
from tests.agreement import psnr
from tests.backends.scenes import camera, random_scene

SCENE, MARKUP = random_scene(200), "<script>x</script>"


@pytest.fixture
def ipython(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))


def pictures(thing):
    html = thing._repr_html_()
    assert MARKUP not in html
    files = map(base64.b64decode, re.findall(r'base64,([^"]+)', html))
    return [np.asarray(Image.open(io.BytesIO(file))) for file in files]


def test_a_program_that_only_imports_ipython_gets_plain_arrays(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: None))
    renderer = gn.Renderer(SCENE, "numpy")
    arrays = renderer.render(camera()), *renderer.render_rgbd(camera())
    assert {type(each) for each in (*arrays, *renderer.render_many([camera()]))} == {np.ndarray}


def test_a_picture_shows_itself_and_computes_as_an_array(ipython, backend):
    image = gn.Renderer(SCENE, backend).render(camera())
    assert np.array_equal(Image.open(io.BytesIO(image[2:9]._repr_png_())), image[2:9])
    assert image[0]._repr_png_() is None and image[0, 0]._repr_png_() is None
    for result in (image / 2, image.sum(axis=2), pickle.loads(pickle.dumps(image))):
        assert type(result) is np.ndarray
    assert type(image.max()) is np.uint8 and isinstance(image.mean(), float)


def test_frames_batches_and_comparisons_show_their_pictures():
    renderer = gn.Renderer(SCENE, "numpy")
    frame = renderer.render_rgbd(camera())
    rgb, _, alpha = pictures(frame)
    assert psnr(rgb, frame.rgb) > 30 and np.abs(alpha - 255 * frame.alpha).mean() < 3
    batch = renderer.render_batch(camera(), [np.eye(4)] * 20, outputs=("rgb", "ids"))
    assert len(pictures(batch)) == 2 * 8
    scores = gn.compare(SCENE[::2], SCENE, [replace(camera(), name=MARKUP)], backend="numpy")
    assert len(pictures(scores)) == 1 and "&lt;script" in scores._repr_html_()


def test_a_scene_shows_its_facts_as_text():
    arrays = SCENE.means, SCENE.scales, SCENE.quats, SCENE.opacities, SCENE.colors
    scene = gn.Scene(*arrays, extras={MARKUP: np.ones(200)}, provenance=gn.Provenance(MARKUP))
    assert pictures(scene)[0].std() > 10 and "200 splats" in scene._repr_html_()
    assert not pictures(scene[:0])


def test_a_large_scenes_preview_is_drawn_from_a_sample(monkeypatch):
    drawn = []

    def renderer(scene, backend):
        drawn.append(len(scene))
        return gn.Renderer(scene, backend)

    whole = preview.preview(gn.demo_scene())
    monkeypatch.setattr(preview, "_DRAWN_SPLATS", 10_000)
    monkeypatch.setattr(preview, "Renderer", renderer)
    assert psnr(preview.preview(gn.demo_scene()), whole) > 20 and drawn[0] < 10_500
