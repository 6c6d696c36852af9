"""With the real pycolmap."""

import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.training.poses import estimate_poses
from tests.training.poses.captures import walk

pycolmap = pytest.importorskip("pycolmap")


def test_the_poses_of_rendered_pictures_are_recovered(tmp_path, capfd):
    truth, images = walk(8)
    for index, image in enumerate([*images, np.full((90, 120, 3), 200, np.uint8)]):
        gn.save_image(image, tmp_path / f"my photos/café {index}.png")
    reports = []
    with pytest.warns(gn.SplatWarning, match=r"1 of 9 photographs .* café 8.png \(plain or dark"):
        found = estimate_poses(
            tmp_path / "my photos", tmp_path / "set", progress=lambda *call: reports.append(call)
        )
    assert capfd.readouterr() == ("", "")
    assert {("Finding features", 9, 9), ("Matching pictures", 1, 1)} <= set(reports)

    dataset = gn.load_dataset(found)
    assert (dataset.cameras[3].name, len(dataset)) == ("café 3.png", 8)
    assert len(dataset.points) > 200 and dataset.point_colors.std() > 0.1
    assert found.cameras[0].fx == pytest.approx(truth[0].fx, rel=0.03)
    ours, true = (
        np.array([cameras[0].world_to_camera @ camera.camera_to_world for camera in cameras])
        for cameras in (found.cameras, truth)
    )
    turns = Rotation.from_matrix(ours[:, :3, :3] @ true[:, :3, :3].swapaxes(1, 2))
    assert np.degrees(turns.magnitude()).max() < 1
    paths = [each[:, :3, 3] / np.linalg.norm(each[-1, :3, 3]) for each in (ours, true)]
    np.testing.assert_allclose(*paths, atol=0.02)
    assert all(camera.world_to_camera[1, 1] > 0.9 for camera in found.cameras)  # -y is up


@pytest.mark.parametrize("fault", ["turned", "left out"])
def test_poses_that_fail_the_matches_are_passed_over(tmp_path, monkeypatch, fault):
    from gsplat_nano.training.poses.worker import mapping, matching

    monkeypatch.chdir(tmp_path)
    (tmp_path / "pictures").mkdir()
    options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_frames_per_rig=6, num_points3D=80)
    with pycolmap.Database.open(matching.DATABASE) as database:
        right = pycolmap.synthesize_dataset(options, database)
    wrong = pycolmap.Reconstruction(right)
    if fault == "turned":
        nudge = pycolmap.Rigid3d(pycolmap.Rotation3d([0.05, 0.05, 0]), [0, 0, 0])
        wrong.frame(2).rig_from_world = nudge * wrong.frame(2).rig_from_world
    else:
        wrong.deregister_frame(2)

    monkeypatch.setattr(mapping, "_map_incrementally", lambda *_: {0: wrong})
    (model,), coverage, agreement = mapping.best_attempt(6, matching.strong_matches()[1], threads=1)
    assert model is not wrong and coverage == 1 and agreement > 0.99


def test_ctrl_c_stops_colmap_and_leaves_nothing(photos, tmp_path, monkeypatch):
    def interrupt(stage, *_):
        if stage == "Finding features":
            raise KeyboardInterrupt

    workers, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: workers.append(start(*a, **k)) or workers[-1]
    )
    with pytest.raises(KeyboardInterrupt):
        estimate_poses(photos, tmp_path / "set", progress=interrupt)
    assert workers[0].returncode < 0 and list(tmp_path.iterdir()) == [photos]
