import pytest

from jetson.report import report

DOCTOR = {"checks": [{"name": "Board", "status": "ok", "found": "Nano", "fix": None}]}
VIEW = {"name": "00001", "width": 863, "height": 480, "visible": 1, "coverage": 1, "median_ms": 125}
NANO = {"model": "Jetson Nano", "is_nano": True, "power_mode": "MAXN"}
BENCH = {
    **{"scene": "train.ply", "splats": 741_883, "sh_degree": 3, "views": [VIEW]},
    **{"backend": "cuda", "device": "NVIDIA Tegra X1", "jetson": NANO, "telemetry": None},
    **{"fps": 8, "median_ms": 125, "p95_ms": 130, "frames": 40, "stages_ms": {"rasterize": 100}},
}


def caveats(**changes):
    lines = report(DOCTOR, {**BENCH, **changes}).splitlines()
    return [line for line in lines if line.startswith("- ")]


def test_the_run_stands_beside_the_published_ones():
    text = report(DOCTOR, BENCH)
    for row in ("741,883 | 863x480 | **8.0**", "742,000 | 863x480 | 2.7", "50,000 | 863x480 | 17"):
        assert row in text
    (caveat,) = caveats()
    assert 'only if it is "train"' in caveat


@pytest.mark.parametrize(
    ("changes", "caveat"),
    [
        ({"splats": 300_000}, "not the published scene"),
        ({"views": [{**VIEW, "width": 640}]}, "size is not the published one"),
        ({"jetson": {**NANO, "is_nano": False}}, "not a Jetson Nano"),
        ({"jetson": None}, "not a Jetson Nano"),
        ({"target_fps": 30, "in_time": 1, "max_splats": 9, "psnr": 30}, "fewer splats and pixels"),
        ({"backend": "numpy"}, "drawn by the CPU"),
    ],
)
def test_each_difference_is_said(changes, caveat):
    assert caveat in "".join(caveats(**changes))


def test_a_name_stays_text():
    text = report(DOCTOR, {**BENCH, "scene": "a\n\n<b>bold</b>\x1b[2J.ply"})
    (line,) = (line for line in text.splitlines() if "<b>" in line)
    assert line.startswith("    Scene")
    assert "\x1b" not in text
