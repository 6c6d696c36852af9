"""Every dependency has a wheel that each machine can install."""

import subprocess

import pytest

from tests.nano.toolchain import PYTHON
from tests.requirements import requirements


def needed(extra, python, kernel):
    """pip would judge the markers by the machine that it runs on."""
    machine = {"python_version": python, "platform_release": kernel}
    wanted = requirements(extra, "view", "video", "locate")
    return [str(r).split(";")[0] for r in wanted if not r.marker or r.marker.evaluate(machine)]


def download(folder, python, processor, glibc_minor, *arguments):
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, glibc_minor + 1))]
    pip = [PYTHON, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "-d", folder]
    target = [f"--python-version={python}", *(f"--platform={tag}_{processor}" for tag in tags)]
    subprocess.run([*pip, *target, *arguments], check=True)


@pytest.mark.parametrize(
    ("extra", "python", "glibc_minor", "cupy"),
    [
        pytest.param("nano", "3.8", 27, "cupy_cuda102-12.3.0", id="JetPack 4.6"),
        pytest.param("nano", "3.11", 27, "cupy_cuda102-12.3.0", id="JetPack 4.6 with uv"),
        pytest.param("cuda11", "3.8", 31, "cupy_cuda11x-12.3.0", id="JetPack 5"),
        pytest.param("cuda12", "3.10", 35, "cupy_cuda12x", id="JetPack 6"),
        pytest.param("cuda13", "3.12", 39, "cupy_cuda13x", id="JetPack 7"),
    ],
)
def test_dependencies_resolve_from_wheels(tmp_path, extra, python, glibc_minor, cupy):
    download(tmp_path, python, "aarch64", glibc_minor, *needed(extra, python, "5.15.148-tegra"))
    assert list(tmp_path.glob(f"{cupy}*aarch64.whl"))
    assert not list(tmp_path.glob("cuda_toolkit*"))


@pytest.mark.parametrize(
    ("extra", "python"),
    [("cuda11", "3.8"), ("cuda12", "3.8"), ("cuda12", "3.9"), ("cuda13", "3.10")],
)
def test_a_desktop_gets_a_cupy_and_its_compiler(tmp_path, extra, python):
    cuda = [line for line in needed(extra, python, "6.8.0-generic") if line.startswith("cu")]
    assert any("nvrtc" in line for line in cuda)
    assert any("cublas" in line for line in cuda) == (python == "3.8")
    download(tmp_path, python, "x86_64", 31, "--no-deps", *cuda)  # the libraries are gigabytes
    assert list(tmp_path.glob(f"cupy_{extra}x*"))
