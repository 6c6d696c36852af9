import os
import subprocess

from tests.data import REPOSITORY
from tests.nano.toolchain import LIBRARIES, PYTHON


def test_host_code_runs_on_the_boards_cupy(tmp_path):
    """The cases need the board's Python, and CUDA 10.2 on the library path from the start."""
    variables = {"LD_LIBRARY_PATH": str(LIBRARIES), "CUPY_CACHE_DIR": str(tmp_path / "kernels")}
    done = subprocess.run(
        [PYTHON, "-m", "pytest", "-q", "--noconftest", "tests/nano/cupy12_cases.py"],
        cwd=REPOSITORY,
        env={**os.environ, **variables},
    )
    assert done.returncode == 0
