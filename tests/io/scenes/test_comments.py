import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.provenance import Provenance
from tests.io.scenes.samples import ply_bytes, random_columns, random_scene, written

BRUSH = "Exported from Brush"


def tagged(folder, *comments):
    return gn.load(written(folder, ply_bytes(random_columns(), comments=comments)))


def saved_and_loaded(scene, path):
    gn.save(scene, path)
    return gn.load(path)


@pytest.mark.parametrize(
    ("comments", "antialiased", "dilation"),
    [
        ([], False, 0.3),
        (["splatrendermode: MIP"], True, 0.3),
        (["SplatRenderMode: mip", "SplatRenderMode: default"], False, 0.3),
        (["postshot.anti_aliasing=1"], True, 0.3),
        (["postshot.anti_aliasing=0"], False, 0.3),
        ([BRUSH, "SplatRenderMode: mip"], True, 0.1),
        ([BRUSH, "SplatRenderMode: default"], False, 0.3),
        ([BRUSH, "SplatRenderMode: mip", "gsplat-nano dilation: 0.3"], True, 0.3),
        (["gsplat-nano dilation: nan"], False, 0.3),
    ],
)
@pytest.mark.parametrize("name", ["out.ply", "out.compressed.ply"])
def test_the_filter_follows_the_file_and_is_kept(tmp_path, comments, antialiased, dilation, name):
    scene = tagged(tmp_path, *comments)
    for each in (scene, saved_and_loaded(scene[::2].transformed(np.eye(4)), tmp_path / name)):
        assert (each.antialiased, each.dilation) == (antialiased, dilation)


@pytest.mark.parametrize(
    ("comment", "up"),
    [
        ("Vertical Axis: z", [0, 0, 1]),
        ("Vertical axis: y", [0, -1, 0]),
        ("Vertical axis: 0 3 4", [0, 0.6, 0.8]),
        ("Vertical axis: 0 0 0", None),
        ("Vertical axis: sideways", None),
    ],
)
def test_up(tmp_path, comment, up):
    scene = tagged(tmp_path, comment)
    assert scene.up is None if up is None else np.allclose(scene.up, up)


def test_stale_tags_are_rewritten_and_other_comments_kept(tmp_path):
    scene = tagged(tmp_path, "Vertical Axis: z", "SH degree: 3", "Offset: 1 2 3")
    again = saved_and_loaded(scene.transformed(np.diag([1, -1, -1, 1])), tmp_path / "out.ply")
    assert again.up.tolist() == [0, 0, -1]
    assert again.provenance.comments == ("Offset: 1 2 3", "Vertical axis: 0.0 0.0 -1.0")


def test_provenance_survives_without_the_folder(tmp_path):
    columns = random_columns()
    columns["x"][0] = np.nan
    with pytest.warns(gn.SplatWarning):
        scene = gn.load(written(tmp_path, ply_bytes(columns), "private/first.ply"), sh_degree=0)
    second = saved_and_loaded(scene[:10], tmp_path / "second.compressed.ply")
    assert saved_and_loaded(second, tmp_path / "third.ply").provenance == Provenance(
        source=str(tmp_path / "third.ply"),
        format="PLY",
        original="first.ply (PLY)",
        dropped={"an invalid position": 1},
        steps=("lowered SH degree 1 to 0", "kept 10 of 19 splats"),
    )
    assert b"private" not in (tmp_path / "third.ply").read_bytes()


def test_a_name_cannot_break_the_header(tmp_path):
    provenance = Provenance("café\nend_header\n.ply", "PLY", comments=("a\rb", "x" * 5000))
    again = saved_and_loaded(random_scene(provenance=provenance), tmp_path / "out.ply")
    assert again.provenance.original == r"caf\xe9\nend header\n.ply (PLY)"
    assert len(again) == 300
