"""The package works outside the checkout, however it was installed."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from gsplat_nano.backends.cuda.compile import all_variants, source
from tests.data import REPOSITORY

PRINT_KERNELS = """
from gsplat_nano.backends.cuda import compile
print(compile.__file__, *map(compile.source, compile.all_variants()), sep="\\n", end="")
"""


def run(*command, **keywords):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **keywords).stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--quiet", *arguments, "--no-deps")


def wheel(folder):
    pip("wheel", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of what the checkout would commit."""
    files = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY)
    for name in filter(None, files.split("\0")):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init", "--quiet")
    run(*git, "add", "--all")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=test")
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_draws_and_has_every_kernel(tmp_path, monkeypatch, package):
    site = tmp_path / "site"
    pip("install", "--target", site, package(tmp_path / "source"))
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)

    module, kernels = run(sys.executable, "-c", PRINT_KERNELS).split("\n", 1)
    assert module.startswith(str(site))
    assert kernels == "\n".join(map(source, all_variants()))

    run(site / "bin" / "gsplat-nano", "demo", "-o", "demo.png")
    assert np.std(Image.open("demo.png")) > 10


TYPED_PROGRAM = """\
import gsplat_nano as gn
from gsplat_nano import Motion, load

scene = load("scene.ply").cropped((0, 0, 0), (1, 1, 1))
cameras = gn.camera_path(gn.join([scene, scene]), 30, kind="orbit")
with gn.Renderer(scene) as renderer, gn.view(scene, block=False) as viewer:
    gn.save_video(renderer.render_many(cameras), "a.mp4", fps=24)
    frame: gn.RGBD = renderer.render_rgbd(cameras[0])
    motion: Motion = Motion.linear([0, 0, 1])
    renderer.rendr(cameras[0])  # wrong
    text: str = renderer.render(cameras[0])  # wrong
    count: int = viewer.url  # wrong
gn.Rendrer(1).rendr()  # wrong
gn.Renderer(1)  # wrong
gn.load("scene.ply", degree=1)  # wrong
gn.save_video([], "a.mp4", rate=24)  # wrong
"""


def test_mypy_finds_the_mistakes_in_a_users_program(tmp_path, monkeypatch):
    pip("install", "--target", tmp_path / "site", wheel(tmp_path / "source"))
    assert (tmp_path / "site/gsplat_nano/py.typed").is_file()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    found = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    lines = enumerate(TYPED_PROGRAM.splitlines(), 1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, report
