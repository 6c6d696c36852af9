import numpy as np
import pytest

import gsplat_nano as gn
from tests.backends.scenes import camera, moving_scene, random_scene, splats

pytestmark = pytest.mark.filterwarnings("error")
FAR = gn.transform_matrix(translate=(5e5, 5.4e6, 300))


def rebuilt(scene, **fields):
    return gn.Scene(scene.means, scene.scales, scene.quats, scene.opacities, scene.colors, **fields)


def pair(**fields):
    return [splats([[0, 0, 3]] * 3), rebuilt(splats([[1, 0, 3]]), **fields)]


def dark_sh():
    shape = splats([[0, 0, 1]], 0.1, 0.5)
    return gn.Scene(shape.means, shape.scales, shape.quats, shape.opacities, sh=[[[-9, 0, 1]]])


@pytest.mark.parametrize("time", [0, 0.4, 1])
@pytest.mark.parametrize(
    "scenes",
    [
        [random_scene(90, 1, sh_degree=1), random_scene(90, 2, sh_degree=3), splats([[0, 0, 2]])],
        [dark_sh(), splats([[0.1, 0, 2]], colors=(-1, 1, 2)), random_scene(90)],
        [random_scene(90, 1, sh_degree=2), random_scene(0), moving_scene(90, 2, sh_degree=1)],
    ],
    ids=["degrees", "rgb-and-sh", "motion"],
)
def test_the_picture_is_that_of_the_list(scenes, time):
    joined, apart = (
        gn.Renderer(each, "numpy", near=0.2).render(camera(), time, np.float32)
        for each in (gn.join(iter(scenes)), scenes)
    )
    assert apart.std() > 0.02 and np.abs(joined - apart).max() < 1e-4


def test_surveyed_scenes_keep_their_detail_or_are_refused():
    scenes = [random_scene(90, seed).transformed(FAR) for seed in (1, 2)]
    assert np.abs(gn.join(scenes).means - np.vstack([s.means for s in scenes])).max() < 1e-5
    with pytest.raises(gn.SplatError, match="too far apart"):
        gn.join([random_scene(200), scenes[0]])


@pytest.mark.parametrize(
    ("scenes", "message"),
    [
        (pair(antialiased=True), "scene 2 of 2: antialiasing is turned off"),
        (pair(dilation=0.1), "dilation of 0.1"),
        ([scene.with_up(up) for scene, up in zip(pair(), np.eye(3))], "up direction"),
        ([rebuilt(scene, camera=camera()) for scene in pair()], "camera"),
        ([random_scene(9, sh_degree=1), splats([[0, 0, 2]], colors=(-1, 0, 0))], "below 0"),
    ],
)
def test_what_is_lost_is_named(scenes, message):
    with pytest.warns(gn.SplatWarning, match=message):
        gn.join(scenes)


def test_extras_follow_their_rows():
    with pytest.warns(gn.SplatWarning, match="scene 1 of 2: it gets zeros in the column label"):
        labels = gn.join(pair(extras={"label": np.uint8([7])})).extras["label"]
    assert labels.tolist() == [0, 0, 0, 7] and labels.dtype == np.uint8


def test_shared_settings_and_credits_are_saved(tmp_path):
    credits = (gn.Provenance(comments=(f"by {name}",)) for name in "AB")
    scenes = [rebuilt(s, antialiased=True, provenance=p) for s, p in zip(pair(), credits)]
    gn.save(gn.join(scenes), tmp_path / "both.ply")
    both = gn.load(tmp_path / "both.ply")
    assert both.antialiased and {"by A", "by B"} <= set(both.provenance.comments)


@pytest.mark.parametrize("scenes", [[], ["a.ply"], None])
def test_only_scenes_are_joined(scenes):
    with pytest.raises(gn.SplatError):
        gn.join(scenes)
