import gzip
import struct

import numpy as np
import pytest

from tests.io.scenes.samples import assert_refused, image_bytes, spz_bytes, written, zip_bytes

KSPLAT = struct.pack("<BB2x4I", 0, 1, 1, 1, 9, 9).ljust(4096, b"\0")
NOISE = np.random.default_rng(0).bytes(640)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.ksplat", NOISE, "is a .ksplat"),
        ("a.splat", KSPLAT, "is a .ksplat"),
        ("a.LCC", b'{"version": "5.0", "totalSplats": 9}', "LCC"),
        ("data.bin", NOISE, "LCC"),
        ("a.spz", gzip.decompress(spz_bytes(2)), "SPZ that is not gzipped"),
        ("b.spz", gzip.decompress(spz_bytes(3)), "SPZ that is not gzipped"),
        ("a.mov", b"\0\0\0\x14ftypqt  " + NOISE, "a video"),
        ("a.heic", b"\0\0\0\x18ftypheic" + NOISE, "a picture"),
        ("sh0.webp", image_bytes(np.zeros((2, 2, 3), "u1")), "meta.json beside it"),
        ("step-29999.ckpt", zip_bytes({"archive/data.pkl": NOISE}), "training checkpoint"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c" + NOISE, "not a zip"),
        ("a.las", b"LASF" + NOISE, "point cloud"),
        ("cameras.bin", NOISE, "COLMAP"),
        ("a.ply", bytes(1000), "never finished"),
        ("a.dat", NOISE, r"^[^\\]* is in no scene format[^\\]*$"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_named_for_what_it_is(tmp_path, name, data, message):
    assert_refused(written(tmp_path, data, name), message)
