import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import scene_named, with_sh
from bench.gpu_slice import slice_stream
from tests.gpu import has_gpu

_ROWS = pytest.StashKey()


@pytest.fixture
def cupy():
    if not has_gpu():
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.fixture(params=["slice", "whole"])
def gpu(request):
    return request.param


@pytest.fixture
def stream(cupy, gpu):
    return slice_stream() if gpu == "slice" else cupy.cuda.Stream(non_blocking=True)


@pytest.fixture(scope="session")
def large_ply(tmp_path_factory):
    """A PLY of 175 MB, the usual size of a trained room."""
    path = tmp_path_factory.mktemp("large") / "large.ply"
    gn.save(with_sh(scene_named("showroom")[:706_000]), path)
    return path


@pytest.fixture
def report(request):
    """report(table, row, column=value, ...) adds to the tables that are printed at the end."""

    def add(table, row, **columns):
        request.config.stash.setdefault(_ROWS, {}).setdefault(table, {}).setdefault(row, {}).update(
            columns
        )

    return add


def pytest_terminal_summary(terminalreporter, config):
    for table, rows in config.stash.get(_ROWS, {}).items():
        columns = list(dict.fromkeys(name for row in rows.values() for name in row))
        ratios = [name for name in columns if name.startswith("vs_")]
        if ratios:
            logs = {
                name: [np.log(row[name]) for row in rows.values() if name in row] for name in ratios
            }
            rows["geometric mean"] = {name: np.exp(np.mean(logs[name])) for name in ratios}
        terminalreporter.section(table)
        terminalreporter.line(" " * 26 + "".join(f"{name:>12}" for name in columns))
        for title, row in rows.items():
            cells = (f"{row[name]:12.4g}" if name in row else " " * 12 for name in columns)
            terminalreporter.line(f"{title:26}" + "".join(cells))
