import json

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.backends.cuda import device
from gsplat_nano.board import checks, jetson
from gsplat_nano.cli import main


def doctor():
    """Each check by name. The exit status must agree with them."""
    done = CliRunner().invoke(main, ["doctor", "--json"], catch_exceptions=False)
    result = json.loads(done.stdout)
    statuses = [check["status"] for check in result["checks"]]
    assert done.exit_code == (not result["ok"]) == ("fail" in statuses)
    assert all((check["fix"] is None) == (check["status"] == "ok") for check in result["checks"])
    return {check["name"]: check for check in result["checks"]}


def not_ok():
    return {
        name: f"{check['status']}: {check['found']}. {check['fix']}"
        for name, check in doctor().items()
        if check["status"] != "ok"
    }


@pytest.fixture(autouse=True)
def healthy_software(monkeypatch):
    monkeypatch.setattr(checks, "_installed_cupys", lambda: ["cupy-cuda102 12.3.0"])
    monkeypatch.setattr(checks, "free_bytes", lambda: 3e9)
    monkeypatch.setattr(checks, "_FRAME_HEIGHT", 32)
    small_scene = gn.Scene([[0, 0, 0]], [[1, 1, 1]], [[1, 0, 0, 0]], [0.5], colors=[[1, 1, 1]])
    monkeypatch.setattr(checks, "demo_scene", lambda: small_scene)


@pytest.fixture
def gpu(monkeypatch):
    """Makes "cuda" draw numpy's picture, after passing it through `spoil`."""

    def replace(spoil=lambda image: image, refusal=None):
        class Renderer(gn.Renderer):
            def __init__(self, scene, backend):
                if backend == "cuda" and refusal:
                    raise gn.SplatError(refusal)
                super().__init__(scene, "numpy")
                self.spoil = spoil if backend == "cuda" else np.asarray

            def render(self, camera):
                return self.spoil(super().render(camera))

        monkeypatch.setattr(checks, "Renderer", Renderer)
        monkeypatch.setattr(checks, "kernel_usages", lambda every_variant: [])

    return replace


def test_a_healthy_nano_runs_the_kernels(nano, cuda):
    found = doctor()
    assert {check["status"] for check in found.values()} == {"ok"}
    assert found["JetPack"]["found"] == "4.6 (L4T 32.7.6)"
    assert list(found)[-4:] == ["CuPy", "GPU", "Kernels", "Frame"]


@pytest.mark.parametrize(("options", "local_bytes"), [([], 0), (["--all-kernels"], 24)])
def test_each_kernels_registers_and_local_memory(nano, cuda, monkeypatch, options, local_bytes):
    def usage(gpu, variant, name):
        return len(name), 8 * variant.kind.sh_degree if variant.kind else 0

    monkeypatch.setattr(device.Device, "kernel_usage", usage)
    table = " ".join(CliRunner().invoke(main, ["doctor", *options]).stdout.split())
    assert f" preprocess 10 {local_bytes} bytes " in table
    assert " rasterize 9 0 bytes " in table


def test_a_kernel_that_the_frame_does_not_need_must_still_build(nano, cuda, monkeypatch):
    def refuse(*arguments):
        raise gn.SplatError("CUDA cannot build the kernels")

    monkeypatch.setattr(device.Device, "kernel_usage", refuse)
    assert not_ok()["Other kernels"].startswith("fail: CUDA cannot build")


def test_a_slow_nano_gets_each_fix(nano, gpu, monkeypatch):
    gpu()
    nano.set_power_mode("5W")
    nano.set_clock(76.8, 76.8, 614.4)
    monkeypatch.setattr(checks, "free_bytes", lambda: 4e8)
    power, clock, memory = not_ok().values()
    assert power.startswith("warn: 5W") and power.endswith("sudo nvpmodel -m 0")
    assert clock.startswith("warn: varies, 77-614 MHz") and clock.endswith("sudo jetson_clocks")
    assert memory.startswith("warn: 400 MB free")


@pytest.mark.parametrize("cupys", [[], ["cupy-cuda102 12.3.0", "cupy-cuda12x 12.3.0"]])
def test_a_board_needs_exactly_one_cupy(nano, monkeypatch, cupys):
    monkeypatch.setattr(checks, "_installed_cupys", lambda: cupys)
    assert not_ok()["CuPy"].startswith("fail")


def test_each_cause_of_a_dead_gpu_has_its_fix(nano, gpu, monkeypatch):
    gpu(refusal="CUDA cannot run")
    assert not_ok() == {
        "GPU": "fail: CUDA cannot run. Install CUDA: sudo apt-get install nvidia-jetpack"
    }
    nano.write("usr/local/cuda-10.2/lib64/libnvrtc.so.10.2", "")
    assert "run install.sh" in not_ok()["GPU"]
    nano.write("dev/nvmap", "")
    monkeypatch.setattr(jetson.os, "access", lambda path, mode: "nvmap" not in str(path))
    assert "usermod -aG video" in not_ok()["GPU"]


def test_no_gpu_is_only_a_warning(board, gpu, monkeypatch):
    gpu(refusal="CUDA cannot run")
    monkeypatch.setattr(checks, "has_nvidia_gpu", lambda: False)
    assert not_ok()["GPU"].startswith("warn: none found")
    monkeypatch.setattr(checks, "has_nvidia_gpu", lambda: True)
    assert not_ok()["GPU"].startswith("fail: CUDA cannot run")


def test_a_wrong_picture_fails(nano, gpu):
    gpu(spoil=lambda image: image + 2)
    assert not_ok() == {}
    gpu(spoil=lambda image: image + 3)
    assert not_ok()["Frame"].startswith("fail: differs from numpy's by at most 3/255")


def test_a_failed_launch_is_a_row_of_the_table(nano, gpu):
    def time_out(image):
        raise RuntimeError("cudaErrorLaunchTimeout")

    gpu(spoil=time_out)
    done = CliRunner().invoke(main, ["doctor"])
    assert done.exit_code == 1
    failure, fix = done.stdout.splitlines()[-2:]
    assert failure.split() == ["fail", "Frame", "cudaErrorLaunchTimeout"]
    assert fix.lstrip().startswith("Fix: ")
