import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

import gsplat_nano as gn
from gsplat_nano.viewer import launch
from tests.data import REPOSITORY
from tests.io.cameras import files
from tests.viewer.client import PATIENCE, connected
from tests.views.shapes import cloud

SCENE = cloud(300)


def test_a_program_goes_on_while_it_serves(tmp_path, capsys):
    gn.save(SCENE, tmp_path / "a.ply")
    gn.save_cameras(files.ring(), tmp_path / "a.cameras.json")
    with gn.view(tmp_path / "a.ply", SCENE[:9], port=0, backend="numpy", block=False) as viewer:
        assert viewer.url in capsys.readouterr().out
        with connected(viewer.url) as client:
            assert [scene["splats"] for scene in client.hello["scenes"]] == [len(SCENE), 9]
            assert client.hello["cameras"] == ["0.jpg", "1.jpg", "2.jpg"]
    socket.create_server(("127.0.0.1", int(viewer.url.split(":")[2][:-1]))).close()


def test_a_notebooks_cell_returns_and_can_run_again(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(launch, "_USUAL_PORT", port)
        with gn.view(SCENE, backend="numpy") as viewer:
            assert f":{port}/" not in viewer.url and viewer.url in viewer._repr_html_()
        with pytest.raises(gn.SplatError, match="already in use"):
            gn.view(SCENE, port=port, backend="numpy")


def test_an_open_viewer_does_not_keep_a_program_alive():
    script = "import gsplat_nano as gn; gn.view(gn.demo_scene()[:300], port=0, block=False)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, timeout=PATIENCE
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr
