import builtins
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from gsplat_nano.backends.cuda import startup
from tests.data import REPOSITORY

NO_DEVICE = 100

NEW_PROCESS = """
import ctypes
from gsplat_nano.backends.cuda.startup import start_cuda

start_cuda()
flags, is_active = ctypes.c_uint(), ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, *map(ctypes.byref, (flags, is_active)))
import gsplat_nano as gn
print(is_active.value, gn.Renderer(gn.demo_scene(), "cuda").render(gn.demo_camera()).any())
"""


@contextmanager
def without_cupy():
    """Importing the real one a second time would not be safe."""

    def refuse_cupy(name, *others, real=builtins.__import__):
        if name == "cupy":
            raise ImportError(name)
        return real(name, *others)

    with patch("builtins.__import__", refuse_cupy), pytest.raises(ImportError):
        yield


@pytest.mark.parametrize(
    ("has_cupy", "state", "init", "contexts"),
    [(True, 3, 0, 1), (False, 3, 0, 0), (True, 0, 0, 0), (True, 3, NO_DEVICE, 0)],
    ids=["first use", "no CuPy", "CUDA in use", "no GPU"],
)
def test_a_context_is_made_only_if_it_will_be_used(monkeypatch, has_cupy, state, init, contexts):
    cuda = Mock(**{"cuCtxGetCurrent.return_value": state, "cuInit.return_value": init})
    monkeypatch.setattr(startup.ctypes, "CDLL", lambda _: cuda)
    monkeypatch.setattr(startup, "find_spec", lambda _: has_cupy)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with without_cupy():
        startup.start_cuda()
    assert cuda.cuDevicePrimaryCtxRetain.call_count == contexts


@pytest.mark.parametrize(
    ("cupy_version", "loaded"),
    [
        ("12.3.0", ["libnvrtc.so.12", "libcublas.so.12"]),
        ("13.6.0", ["libnvrtc.so.12"]),
        ("14.2.0", []),
    ],
)
def test_an_older_cupy_is_given_the_libraries_in_wheels(
    tmp_path, monkeypatch, cupy_version, loaded
):
    (tmp_path / f"cupy_cuda12x-{cupy_version}.dist-info").mkdir()
    for name in ("cuda_nvrtc/lib/libnvrtc.so.12", "cublas/lib/libcublas.so.12"):
        (tmp_path / "nvidia" / name).parent.mkdir(parents=True)
        (tmp_path / "nvidia" / name).touch()
    load = Mock(side_effect=OSError)
    monkeypatch.setattr(startup.ctypes, "CDLL", load)
    monkeypatch.setattr(startup, "find_spec", lambda _: True)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with without_cupy():
        startup.start_cuda()
    paths = [Path(call.args[0]) for call in load.call_args_list]
    assert [path.name for path in paths if tmp_path in path.parents] == loaded


def test_a_new_process_draws_in_the_context_made_for_it(cupy):
    output = subprocess.check_output([sys.executable, "-c", NEW_PROCESS], cwd=REPOSITORY, text=True)
    assert output.split() == ["1", "True"]
