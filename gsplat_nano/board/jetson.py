"""Reads a Jetson's model, JetPack version, power mode and GPU clock. None of it needs sudo."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")

_JETPACK_OF_L4T = {
    "32.4": "4.4",
    "32.5": "4.5",
    "32.6": "4.6",
    "32.7": "4.6",
    "34": "5",
    "35": "5",
    "36": "6",
    "38": "7",
    "39": "7.2",
}

_GPU_NODES = ("57000000.*", "17000000.*", "gpu-gpc-0")  # on a Nano; from TX2 to Orin; on a Thor


@dataclass(frozen=True)
class GpuClock:
    """In MHz. The power mode sets `highest`, and jetson_clocks raises `lowest` to it."""

    now: float
    lowest: float
    highest: float

    @property
    def locked(self) -> bool:
        return self.lowest == self.highest


@dataclass(frozen=True)
class Jetson:
    model: str
    is_nano: bool  # or a TX1, which is the same chip; never an Orin Nano
    l4t: str
    jetpack: str | None
    power_mode: str | None
    gpu_clock: GpuClock | None


def find_jetson() -> Jetson | None:
    """This machine, if it is a Jetson."""
    release = _read("etc/nv_tegra_release")
    version = re.search(r"R(\d+) .*REVISION: (\d+)([.\d]*)", release)
    if not version:
        return None
    major, minor, patch = version.groups()
    return Jetson(
        model=_read("proc/device-tree/model").rstrip("\0") or "Jetson",
        is_nano="BOARD: t210" in release,
        l4t=f"{major}.{minor}{patch}",
        jetpack=_JETPACK_OF_L4T.get(f"{major}.{minor}") or _JETPACK_OF_L4T.get(major),
        power_mode=_power_mode(),
        gpu_clock=gpu_clock(),
    )


def gpu_clock() -> GpuClock | None:
    for folder in (
        found for name in _GPU_NODES for found in ROOT.glob(f"sys/class/devfreq/{name}")
    ):
        hertz = [_read(folder / f"{name}_freq") for name in ("cur", "min", "max")]
        if all(hertz):
            return GpuClock(*(int(value) / 1e6 for value in hertz))
    return None


def gpu_is_forbidden() -> bool:
    """Whether the user lacks access to the GPU. A new user is not in the group `video`."""
    return any(not os.access(node, os.R_OK | os.W_OK) for node in ROOT.glob("dev/nvmap"))


def has_cuda() -> bool:
    """Whether CUDA is installed. Some JetPack images come without it."""
    return any(ROOT.glob("usr/local/cuda*/lib64/libnvrtc.so*"))


def _power_mode() -> str | None:
    if not shutil.which("nvpmodel"):
        return None
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True).stdout
    mode = re.search(r"NV Power Mode: *(.*\S)", answer)
    return mode[1] if mode else None


def _read(path: str | Path) -> str:
    """The file's text, or "" if it is missing or unreadable, as many are inside a container."""
    try:
        return (ROOT / path).read_text()
    except OSError:
        return ""
