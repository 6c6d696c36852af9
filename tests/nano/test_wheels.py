"""Every dependency has a wheel that each board can install."""

import subprocess

import pytest

from tests.data import REPOSITORY
from tests.nano.toolchain import PYTHON


@pytest.mark.parametrize(
    ("extra", "python", "glibc_minor", "cupy"),
    [
        pytest.param("nano", "3.8", 27, "cupy_cuda102-12.3.0", id="JetPack 4.6"),
        pytest.param("nano", "3.11", 27, "cupy_cuda102-12.3.0", id="JetPack 4.6 with uv"),
        pytest.param("cuda11", "3.8", 31, "cupy_cuda11x-12.3.0", id="JetPack 5"),
        pytest.param("cuda12", "3.10", 35, "cupy_cuda12x", id="JetPack 6"),
    ],
)
def test_dependencies_resolve_from_wheels(tmp_path, extra, python, glibc_minor, cupy):
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc_minor + 1))]
    download = [PYTHON, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    target = [f"--python-version={python}", *(f"--platform={tag}_aarch64" for tag in tags)]
    subprocess.run(
        [*download, *target, "-d", tmp_path, f"{REPOSITORY}[{extra},view,video]"], check=True
    )
    assert list(tmp_path.glob(f"{cupy}*aarch64.whl"))
