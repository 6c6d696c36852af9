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
