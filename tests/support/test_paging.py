import re
import sys
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.support.paging import (
    every_nth,
    mapped_bytes,
    paged_slices,
    release_pages,
    take_rows,
    temporary_array,
)
from gsplat_nano.views.samples import Sampler
from tests.views.shapes import cloud


def resident_bytes(folder):
    """Of the files in the folder that this process has mapped."""
    pattern = rf"{re.escape(str(folder))}/.*?^Rss: +(\d+)"
    found = re.findall(pattern, Path("/proc/self/smaps").read_text(), re.DOTALL | re.MULTILINE)
    return 1024 * sum(map(int, found))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_mapped_file_is_read_without_staying_in_memory(tmp_path):
    np.arange(6_000_000, dtype="u4").tofile(tmp_path / "numbers")
    with (tmp_path / "numbers").open("rb") as file:
        numbers = mapped_bytes(file).view("u4").reshape(-1, 3)
    total = most = 0
    for rows in paged_slices(numbers):
        total += int(numbers[rows].sum(dtype="u8"))
        most = max(most, resident_bytes(tmp_path))
    assert total == 6_000_000 * 5_999_999 // 2
    assert 0 < most < numbers.nbytes / 3

    rows = np.arange(0, len(numbers), 1000)
    np.testing.assert_array_equal(take_rows(numbers, rows)[:, 0], 3 * rows)
    np.testing.assert_array_equal(every_nth(numbers, 1000)[:, 0], 3 * rows)
    assert resident_bytes(tmp_path) == 0


def test_a_temporary_array_keeps_its_values_and_has_no_name(tmp_path):
    array = temporary_array(tmp_path, 5000, np.dtype((np.float32, 3)))
    assert array.shape == (5000, 3) and not array.any()
    array[:] = 7
    release_pages(array)
    assert (array == 7).all()
    assert not list(tmp_path.iterdir())
    assert temporary_array(tmp_path, (0, 3), np.float32).shape == (0, 3)


def test_changes_to_other_arrays_are_never_released(tmp_path):
    (tmp_path / "zeros").write_bytes(bytes(10_000))
    arrays = [np.zeros(10_000, "u1"), np.memmap(tmp_path / "zeros", mode="c")]
    for rows in paged_slices(*arrays, size=4096):
        for array in arrays:
            array[rows] = 1
    assert all(array.all() for array in arrays)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_finding_views_and_the_summary_leave_a_prepared_file_on_disk(tmp_path):
    scene = gn.prepare(cloud(20_000))
    gn.save(scene, tmp_path / "scene.npz")
    mapped = gn.load(tmp_path / "scene.npz")
    (found,), (expected,) = gn.find_cameras(mapped, 1), gn.find_cameras(scene, 1)
    np.testing.assert_allclose(found.position, expected.position, rtol=1e-4)
    assert mapped.summary()["core_extent"] == scene.summary()["core_extent"]
    assert resident_bytes(tmp_path) < mapped.nbytes / 4
    Sampler(mapped)
    assert resident_bytes(tmp_path) < mapped.nbytes / 4
