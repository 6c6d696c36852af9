import pytest

import gsplat_nano as gn
from tests.formats.samples import assert_refused, ply_bytes, random_columns, written, zip_bytes


def with_splats(count):
    return ply_bytes(random_columns(count))


@pytest.mark.parametrize(
    "pattern",
    ["point_cloud/iteration_{}/point_cloud.ply", "ply/point_cloud_{}.ply", "export_{}.ply"],
)
def test_the_last_checkpoint_is_found_on_disk_and_in_an_archive(tmp_path, monkeypatch, pattern):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    counts = {"7000": 7, "30000": 30, "best": 1}
    files = {f"run[1]/{pattern.format(step)}": with_splats(n) for step, n in counts.items()}
    files["run[1]/input.ply"] = files[f"other/{pattern.format(90000)}"] = with_splats(2)
    for name, data in files.items():
        written(tmp_path, data, name)
    (tmp_path / "run[1]/point_cloud/iteration_40000").mkdir(parents=True)  # never finished
    archive = written(tmp_path, zip_bytes(files), "models.zip")
    for source in (tmp_path / "run[1]", f"{archive}::run[1]"):
        scene = gn.load(source)
        assert len(scene) == 30
        assert scene.provenance.source.endswith(pattern.format(30000))


def test_a_lone_scene_is_found_but_none_is_guessed(tmp_path):
    assert_refused(tmp_path, "holds no scene")
    written(tmp_path, with_splats(3), "splat.ply")
    written(tmp_path, b"left by macOS", "._splat.ply")
    assert len(gn.load(tmp_path)) == 3
    written(tmp_path, with_splats(4), "other.ply")
    assert_refused(tmp_path, r"several scene files \(other.ply, splat.ply\)")
