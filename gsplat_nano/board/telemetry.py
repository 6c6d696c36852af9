"""Power, temperature and throttling, from the `tegrastats` program of a Jetson."""

from __future__ import annotations

import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import mean
from typing import Callable, Iterable, Iterator

from .jetson import gpu_clock

_INTERVAL_MS = 250

# The frequency governor lowers the clock of a GPU that is partly idle. A low clock on a GPU this
# busy means thermal or power throttling.
_BUSY_PERCENT = 90
_FULL_SPEED_SHARE = 0.95

# The module's power is the sum of a group of rails: the first group that tegrastats reports in
# full.
_INPUT_RAILS = (
    ("POM_5V_IN",),  # Nano
    ("VDD_IN",),  # TX2, Xavier NX, Orin NX and Orin Nano
    ("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"),  # AGX Xavier
    ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"),  # AGX Orin; the last includes the memory's rail
    ("VIN",),  # Thor's developer kit, carrier board included
    ("VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"),  # Thor on another carrier
)


@dataclass(frozen=True)
class Sample:
    """One line of tegrastats. Each board leaves some values out."""

    ram_mb: float | None
    watts: float | None  # the whole module's input
    celsius: float | None  # the hottest sensor
    gpu_percent: float | None
    gpu_mhz: float | None


@dataclass(frozen=True)
class Telemetry:
    samples: int
    peak_ram_mb: float | None
    mean_watts: float | None
    peak_watts: float | None
    peak_celsius: float | None
    mean_gpu_percent: float | None
    mean_gpu_mhz: float | None
    throttled: bool | None  # None if the GPU was never busy, or its load or clock is unknown


def parse(line: str) -> Sample:
    def number(pattern: str) -> float | None:
        found = re.search(pattern, line)
        return int(found[1]) if found else None

    # PMIC's temperature is a constant, and a sensor that is off reads -256.
    temperatures = re.findall(r"\b(?!PMIC)\w+@([\d.]+)C\b", line)
    return Sample(
        ram_mb=number(r"\bRAM (\d+)/"),
        watts=_watts(line),
        celsius=max(map(float, temperatures), default=None),
        gpu_percent=number(r"GR3D_FREQ (\d+)%"),
        gpu_mhz=number(r"GR3D_FREQ (?:\d+%)?@\[?(\d+)"),
    )


def _watts(line: str) -> float | None:
    milliwatts = dict(re.findall(r"(\w+) (\d+)(?:mW|/)", line))
    for rails in _INPUT_RAILS:
        if all(rail in milliwatts for rail in rails):
            return sum(int(milliwatts[rail]) for rail in rails) / 1000
    return None


def summarise(samples: list[Sample], full_mhz: float | None) -> Telemetry:
    """`full_mhz` is the highest GPU clock that the power mode allows."""

    def over(field: str, reduce: Callable[[list[float]], float]) -> float | None:
        known = [getattr(sample, field) for sample in samples if getattr(sample, field) is not None]
        return reduce(known) if known else None

    busy = [s.gpu_mhz for s in samples if s.gpu_mhz and (s.gpu_percent or 0) >= _BUSY_PERCENT]
    return Telemetry(
        samples=len(samples),
        peak_ram_mb=over("ram_mb", max),
        mean_watts=over("watts", mean),
        peak_watts=over("watts", max),
        peak_celsius=over("celsius", max),
        mean_gpu_percent=over("gpu_percent", mean),
        mean_gpu_mhz=over("gpu_mhz", mean),
        throttled=min(busy) < _FULL_SPEED_SHARE * full_mhz if busy and full_mhz else None,
    )


@contextmanager
def record() -> Iterator[list[Sample]]:
    """A list that grows while the block runs, or stays empty where there is no tegrastats."""
    samples: list[Sample] = []
    if not shutil.which("tegrastats"):
        yield samples
        return
    command = ["tegrastats", "--interval", str(_INTERVAL_MS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        reader = threading.Thread(target=_collect, args=(process.stdout, samples))
        reader.start()
        try:
            yield samples
        finally:
            process.kill()
            reader.join()


def _collect(lines: Iterable[str], samples: list[Sample]) -> None:
    for sample in map(parse, lines):
        if sample.ram_mb is None:
            continue  # an error message, not a measurement
        # Without sudo, tegrastats leaves the clock out.
        clock = None if sample.gpu_mhz else gpu_clock()
        samples.append(replace(sample, gpu_mhz=clock.now) if clock else sample)
