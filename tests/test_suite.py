"""The suite itself: what it leaves untested must not pass unnoticed."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.data import REPOSITORY

PASSING = "def test_it():\n    pass"
SKIPPING = {
    "in a test": "def test_it():\n    pytest.importorskip('absent_reader')",
    "in a module": f"pytest.importorskip('absent_reader')\n{PASSING}",
    "by a mark": f"@pytest.mark.skip('needs absent_reader')\n{PASSING}",
}


@pytest.fixture
def run(tmp_path):
    """Runs one test with this suite's settings, on a machine whose CuPy is broken."""
    shutil.copy(REPOSITORY / "conftest.py", tmp_path)
    (tmp_path / "cases").mkdir()
    shutil.copy(REPOSITORY / "tests/conftest.py", tmp_path / "cases")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --import-mode=importlib")
    (tmp_path / "cupy.py").write_text("raise ValueError('numpy.dtype size changed')")
    (tmp_path / "nvidia-smi").touch(0o755)

    def run(test, *options, ci=""):
        (tmp_path / "cases/test_it.py").write_text(f"import pytest\n{test}")
        (tmp_path / "cases/test_other.py").write_text(PASSING)
        variables = {"CI": ci, "PATH": str(tmp_path), "PYTHONPATH": str(REPOSITORY)}
        command = [sys.executable, "-m", "pytest", "-q", "cases", *options]
        return subprocess.run(
            command, cwd=tmp_path, env={**os.environ, **variables}, capture_output=True, text=True
        )

    return run


def test_a_broken_cupy_beside_a_gpu_is_said_aloud(run):
    done = run(PASSING)
    assert done.returncode == 0
    assert "THIS MACHINE HAS A GPU" in done.stdout
    assert "numpy.dtype size changed" in done.stdout


def test_require_gpu_stops_the_run(run):
    done = run(PASSING, "--require-gpu")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "numpy.dtype size changed" in done.stderr


@pytest.mark.parametrize("how", SKIPPING)
def test_a_skip_fails_in_ci(run, how):
    done = run(SKIPPING[how], ci="true")
    assert done.returncode
    assert "CI may not skip this" in done.stdout


@pytest.mark.parametrize(("ci", "options"), [("", []), ("true", ["--may-skip=absent_reader"])])
def test_a_skip_passes_elsewhere_or_when_allowed(run, ci, options):
    done = run(SKIPPING["in a test"], *options, ci=ci)
    assert done.returncode == 0
    assert "1 skipped" in done.stdout
