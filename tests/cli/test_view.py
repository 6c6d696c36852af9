import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.viewer.launch import _reached_as
from tests.agreement import psnr
from tests.cli.test_render import run
from tests.data import REPOSITORY
from tests.io.cameras import files
from tests.viewer.client import PATIENCE, connected, heed_ctrl_c, pixels, view, viewers_renderer
from tests.views.shapes import cloud


@pytest.fixture
def scene(tmp_path):
    gn.save(cloud(300), tmp_path / "scene.ply")
    gn.save_cameras(files.ring(), tmp_path / "scene.cameras.json")
    return tmp_path / "scene.ply"


@contextmanager
def viewing(*arguments):
    """The command's process, and the address that it printed."""
    with subprocess.Popen(
        [sys.executable, "-m", "gsplat_nano", "view", *arguments, "--port=0", "--backend=numpy"],
        cwd=REPOSITORY,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        try:
            yield process, process.stdout.readline().split()[1]
        finally:
            process.kill()


def test_it_serves_until_ctrl_c(scene, monkeypatch):
    monkeypatch.setenv("USER", "nano")
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 22")
    with viewing(scene, "--near=100") as (process, url):
        port = int(url[len("http://127.0.0.1:") : -1])
        assert f"ssh -N -L {port}:127.0.0.1:{port} nano@192.0.2.7" in process.stdout.readline()
        with connected(url) as client:
            assert client.hello["cameras"] == ["0.jpg", "1.jpg", "2.jpg"]
            client.send("view", **view(files.ring()[0]))
            assert client.sharp_frame()[0]["visible"] == 0  # all are nearer than --near
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0
        assert len(process.stderr.readlines()) == 1  # which cameras it used
    socket.create_server(("127.0.0.1", port)).close()


def test_depth_is_in_the_datasets_units_and_a_saved_camera_fits_the_file(tmp_path):
    original, camera = cloud(300), files.ring()[0].resized(160)
    files.write_json(tmp_path / "data/transforms.json", files.transforms([camera]))
    move = {"transform": np.eye(3, 4).tolist(), "scale": 0.25}
    files.write_json(tmp_path / "dataparser_transforms.json", move)
    export = tmp_path / "splat.ply"
    gn.save(original.transformed(np.diag([0.25, 0.25, 0.25, 1])), export)
    with viewing(export, "--cameras", tmp_path / "data") as (_, url), connected(url) as client:
        at_camera = {**view(camera), "camera": client.ask("visit", index=0)[0]["camera"]}
        probe, _ = client.ask("probe", **{**at_camera, "mode": "depth"}, x=76, y=51)
        (tmp_path / "view.json").write_bytes(client.ask("pose", **at_camera)[1])
    rgb, depth, _ = viewers_renderer(original).render_rgbd(camera)
    assert depth[51, 76] > 1 and probe["value"] == pytest.approx(depth[51, 76], rel=1e-3)
    run(f"render {export} --cameras {tmp_path}/view.json -o {tmp_path}/a.png")
    assert psnr(pixels((tmp_path / "a.png").read_bytes()), rgb) > 45


@pytest.mark.parametrize("options", [[], ["--no-antialias"]])
def test_a_saved_view_draws_again_as_it_was_seen(scene, options, tmp_path):
    camera, saved = files.ring()[1], tmp_path / "saved.json"
    with viewing(scene, *options) as (_, url), connected(url) as client:
        seen = pixels(client.ask("png", **view(camera))[1])
        saved.write_bytes(client.ask("pose", **view(camera))[1])
    trainers = gn.Renderer(gn.load(scene), "numpy").render(camera)
    assert (seen == trainers).all() == bool(options)
    run(f"render {scene} --cameras {saved} -o {tmp_path}/a.png")
    assert (pixels((tmp_path / "a.png").read_bytes()) == seen).all()
    with viewing(scene, "--cameras", saved) as (_, url), connected(url) as client:
        assert (pixels(client.ask("png", **view(camera))[1]) == seen).all()


def test_a_port_in_use(scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = run(f"view {scene} --port {taken.getsockname()[1]}", succeeds=False)
    assert output.endswith("Address already in use. Choose another port or host.\n")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "websockets.asyncio.server", None)
    assert "`view` extra" in run("view", succeeds=False)


@pytest.mark.parametrize("address", ["fe80::2%eth0", "127.0.0.1", ""])
def test_an_address_that_a_phone_cannot_use_gives_way_to_the_name(monkeypatch, address):
    monkeypatch.setenv("SSH_CONNECTION", address and f"{address} 50000 {address} 22")
    assert _reached_as("0.0.0.0") == socket.gethostname()


def test_only_an_ipv4_wildcard_is_reached_at_the_sessions_ipv4_address(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 22")
    names = [*map(_reached_as, ["0.0.0.0", "::", "localhost"])]
    assert names == ["192.0.2.7", socket.gethostname(), "localhost"]


def test_nothing_imports_scipy_while_cuda_starts(scene):
    script = (
        "import sys, gsplat_nano as gn; gn.save(gn.demo_scene()[:300], sys.argv[1]);"
        "gn.find_cameras(gn.load(sys.argv[1])); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, scene], cwd=REPOSITORY, check=True)
