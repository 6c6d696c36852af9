import time

import pytest

from gsplat_nano.board.telemetry import Sample, Telemetry, parse, record, summarise
from tests.board import tegrastats
from tests.board.tegrastats import NANO_2GB_BUSY, NANO_IDLE, NANO_THROTTLED, ORIN


@pytest.mark.parametrize(
    ("line", "sample"),
    [
        (NANO_IDLE, Sample(1700, 2.9, 42.5, 0, None)),
        (NANO_THROTTLED, Sample(3100, 7.7, 51, 99, 844)),
        (NANO_2GB_BUSY, Sample(900, None, 37.5, 99, None)),
        (ORIN, Sample(2500, 9.5, 52.25, 80, 1020)),
        (tegrastats.TX2, Sample(800, 6.2, 31, 60, 1300)),
        (tegrastats.AGX_XAVIER, Sample(500, 13, 41, 70, 1377)),
        (tegrastats.AGX_ORIN, Sample(3000, 18.5, 48.25, 95, 930)),
        (tegrastats.AGX_ORIN_JETPACK_7, Sample(9000, 13.5, 51.5, 40, 1300)),
        (tegrastats.THOR_MODULE, Sample(8000, 30, 42.5, None, None)),
        (tegrastats.THOR_KIT_AS_ROOT, Sample(8000, 35, 42.5, None, 1575)),
    ],
)
def test_each_boards_line(line, sample):
    assert parse(line) == sample


def test_summary_passes_over_missing_values():
    samples = [
        Sample(100, None, 40, 50, None),
        Sample(300, 4, 60, 100, 921),
        Sample(200, 6, 50, 90, 921),
    ]
    assert summarise(samples, 921.6) == Telemetry(3, 300, 5, 6, 60, 80, 921, False)


@pytest.mark.parametrize(
    ("percent", "mhz", "full_mhz", "throttled"),
    [
        (99, 844, 921.6, True),
        (99, 614, 614.4, False),  # all that 5W allows
        (30, 230, 921.6, None),  # slowed by the governor
        (99, None, 921.6, None),
        (None, 315, 1575, None),  # a Thor does not print its load
        (99, 844, None, None),
    ],
)
def test_throttling_is_a_busy_gpu_below_its_clock(percent, mhz, full_mhz, throttled):
    assert summarise([Sample(1, 1, 1, percent, mhz)], full_mhz).throttled is throttled


def test_recording_fills_in_the_clock_that_needs_sudo(nano):
    nano.reports("Unknown command: --colour", NANO_2GB_BUSY, NANO_THROTTLED)
    with record() as samples:
        for _ in range(1000):
            if len(samples) == 2:
                break
            time.sleep(0.01)
    assert [sample.gpu_mhz for sample in samples] == [921.6, 844]
