import subprocess
import sys
from unittest.mock import Mock

import pytest

from gsplat_nano.backends.cuda import driver
from tests.data import REPOSITORY

NO_DEVICE = 100

NEW_PROCESS = """
import ctypes
from gsplat_nano.backends.cuda.driver import starting_driver

with starting_driver():
    pass
flags, is_active = ctypes.c_uint(), ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, *map(ctypes.byref, (flags, is_active)))
import gsplat_nano as gn
print(is_active.value, gn.Renderer(gn.demo_scene(), "cuda").render(gn.demo_camera()).any())
"""


@pytest.mark.parametrize(
    ("has_cupy", "state", "init", "contexts"),
    [(True, 3, 0, 1), (False, 3, 0, 0), (True, 0, 0, 0), (True, 3, NO_DEVICE, 0)],
    ids=["first use", "no CuPy", "CUDA in use", "no GPU"],
)
def test_a_context_is_made_only_if_it_will_be_used(monkeypatch, has_cupy, state, init, contexts):
    cuda = Mock(**{"cuCtxGetCurrent.return_value": state, "cuInit.return_value": init})
    monkeypatch.setattr(driver.ctypes, "CDLL", lambda _: cuda)
    monkeypatch.setattr(driver, "find_spec", lambda _: has_cupy)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with driver.starting_driver():
        pass
    assert cuda.cuDevicePrimaryCtxRetain.call_count == contexts


def test_a_new_process_draws_in_the_context_made_for_it(cupy):
    output = subprocess.check_output([sys.executable, "-c", NEW_PROCESS], cwd=REPOSITORY, text=True)
    assert output.split() == ["1", "True"]
