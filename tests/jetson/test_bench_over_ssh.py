import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.data import REPOSITORY

AWKWARD = "my 'best' $(touch ran) `touch ran`; \"scene\""


@pytest.fixture
def bench_over_ssh(server, tmp_path):
    def run(*arguments, known_key=server.host_key):
        # -S: the command must work with no package installed.
        command = [sys.executable, "-S", REPOSITORY / "jetson" / "bench-over-ssh"]
        options = ["-F", server.client_config(known_key), "--remote-dir", tmp_path / "far side"]
        return subprocess.run(
            [*command, server.destination, *arguments, *options, "-o", "my results"],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,  # no terminal for ssh to ask questions on
        )

    return run


def test_a_dropped_run_is_finished_by_the_next(bench_over_ssh, server, tmp_path):
    scene, camera = gn.demo_scene(), gn.demo_camera().resized(height=48)
    scene_file, far_side = tmp_path / f"{AWKWARD}.ply", tmp_path / "far side"
    gn.save(scene, scene_file)
    gn.save_cameras([camera], tmp_path / "my cameras.json")
    arguments = (scene_file, "--cameras", "my cameras.json", "--height=48", "--seconds=0.1")

    server.drop_after_bytes = scene_file.stat().st_size // 2
    dropped = bench_over_ssh(*arguments)
    assert dropped.returncode == 1
    assert f"Error: Sending scene/{scene_file.name}: the connection" in dropped.stderr
    assert not list(far_side.rglob("*.ply"))
    assert not (tmp_path / "my results").exists()

    server.drop_after_bytes = float("inf")
    done = bench_over_ssh(*arguments)
    assert done.returncode == 0, done.stderr
    results = tmp_path / "my results"
    assert json.loads((results / "doctor.json").read_text())["ok"]
    bench = json.loads((results / "bench.json").read_text())
    assert bench["splats"] == len(scene)
    picture = np.asarray(Image.open(results / "view.png"), int)
    assert np.abs(picture - gn.Renderer(scene).render(camera)).max() <= 2
    report = (results / "report.md").read_text()
    assert f"**{bench['fps']:.1f}**" in report
    assert "not the published scene" in report
    assert scene_file.name in report
    assert not list(tmp_path.rglob("ran"))

    assert "is in use" in bench_over_ssh(*arguments).stderr
    results.rename(tmp_path / "earlier")
    again = bench_over_ssh(*arguments)
    assert again.returncode == 0, again.stderr
    assert f"Sending scene/{scene_file.name}" not in again.stderr


@pytest.mark.parametrize("known", ["no key", "another key"])
def test_an_unverified_host_gets_nothing(bench_over_ssh, server, tmp_path, known):
    other_key = (server.folder / "user.pub").read_text()
    done = bench_over_ssh(known_key=other_key if known == "another key" else "")
    assert done.returncode == 1
    assert "Host key verification failed" in done.stderr
    assert not (tmp_path / "far side").exists()


def test_a_missing_scene_is_refused_before_connecting(bench_over_ssh, server):
    done = bench_over_ssh("missing.ply")
    assert done.returncode == 2
    assert "missing.ply is not a file" in done.stderr
    assert not (server.folder / "sshd.log").exists()
