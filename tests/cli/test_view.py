import signal
import socket
import subprocess
import sys

import pytest

import gsplat_nano as gn
from gsplat_nano.viewer.launch import _reached_as
from tests.cli.test_render import run
from tests.data import REPOSITORY
from tests.formats.cameras import files
from tests.viewer.client import PATIENCE, connected, view
from tests.views.shapes import cloud


@pytest.fixture
def scene(tmp_path):
    gn.save(cloud(300), tmp_path / "scene.ply")
    gn.save_cameras(files.ring(), tmp_path / "scene.cameras.json")
    return tmp_path / "scene.ply"


def test_it_serves_until_ctrl_c(scene, monkeypatch):
    monkeypatch.setenv("USER", "nano")
    monkeypatch.setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 22")
    with subprocess.Popen(
        [
            sys.executable,
            "-m",
            "gsplat_nano",
            "view",
            scene,
            "--port=0",
            "--near=100",
            "--backend=numpy",
        ],
        cwd=REPOSITORY,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        try:
            url = process.stdout.readline().split()[1]
            port = int(url[len("http://127.0.0.1:") : -1])
            assert f"ssh -N -L {port}:127.0.0.1:{port} nano@192.0.2.7" in process.stdout.readline()
            with connected(url) as client:
                assert client.hello["cameras"] == ["0.jpg", "1.jpg", "2.jpg"]
                client.send("view", **view(files.ring()[0]))
                assert client.sharp_frame()[0]["visible"] == 0  # all are nearer than --near
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
            assert len(process.stderr.readlines()) == 1  # which cameras it used
        finally:
            process.kill()
    socket.create_server(("127.0.0.1", port)).close()


def test_a_port_in_use(scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = run(f"view {scene} --port {taken.getsockname()[1]}", succeeds=False)
    assert output.endswith("Address already in use. Choose another --port or --host.\n")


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
