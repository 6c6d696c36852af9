"""The checks of `doctor`. Each reports what it found, and how to fix it if it is wrong."""

from __future__ import annotations

import math
import platform
import re
from dataclasses import asdict, dataclass
from importlib import metadata
from time import perf_counter
from typing import Any, Iterator, Literal

import numpy as np

from .. import __version__
from ..demo import demo_camera, demo_scene
from ..errors import SplatError
from ..renderer import Renderer, has_nvidia_gpu
from ..support.memory import free_bytes
from .jetson import Jetson, find_jetson, gpu_is_forbidden, has_cuda
from .kernels import kernel_usages

_COMFORTABLE_BYTES = 1e9  # to load and draw a full capture
_FRAME_HEIGHT = 120  # small, because numpy draws the frame too, perhaps on a slow CPU
_MAX_LEVELS_APART = 2
_REINSTALL = "Delete .venv and run install.sh, which picks the CuPy for this machine."
_AVOID_GPU = "Report the output of doctor --json. Until it is fixed, draw with --backend numpy."


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail"]
    found: str
    fix: str | None = None


def examine(every_variant: bool = False) -> dict[str, Any]:
    """Runs the checks. If the GPU works, also lists each kernel's registers and local memory."""
    checks, kernels = run_checks(), []
    if any(check.name == "Kernels" for check in checks):
        try:
            kernels = kernel_usages(every_variant)
        except SplatError as error:
            checks.append(Check("Other kernels", "fail", str(error), _AVOID_GPU))
    return {
        "ok": all(check.status != "fail" for check in checks),
        "checks": [*map(asdict, checks)],
        "kernels": [*map(asdict, kernels)],
    }


def run_checks() -> list[Check]:
    jetson = find_jetson()
    versions = (
        f"gsplat-nano {__version__}, Python {platform.python_version()}, numpy {np.__version__}"
    )
    return [
        *(_board(jetson) if jetson else [Check("Board", "ok", _other_machine())]),
        _memory(),
        Check("Software", "ok", versions),
        *_drawing(jetson),
    ]


def _other_machine() -> str:
    return f"not a Jetson: {platform.system()} on {platform.machine()}"


def _board(jetson: Jetson) -> Iterator[Check]:
    yield Check("Board", "ok", jetson.model)

    if jetson.jetpack:
        yield Check("JetPack", "ok", f"{jetson.jetpack} (L4T {jetson.l4t})")
    else:
        fix = "Use JetPack 4.6 on a Nano or TX2, 5 on a Xavier, 6 or 7 on an Orin, or 7 on a Thor."
        yield Check("JetPack", "warn", f"unknown (L4T {jetson.l4t})", fix)

    if jetson.power_mode is None:
        yield Check("Power mode", "warn", "unknown", "Read it with: sudo nvpmodel -q")
    elif jetson.is_nano and jetson.power_mode != "MAXN":
        fix = "With a supply that gives 10 W or more: sudo nvpmodel -m 0"
        yield Check("Power mode", "warn", f"{jetson.power_mode}, which slows the GPU", fix)
    else:
        yield Check("Power mode", "ok", jetson.power_mode)

    clock, fix = jetson.gpu_clock, "For steady frame times until the next boot: sudo jetson_clocks"
    if clock is None:
        yield Check("GPU clock", "warn", "unknown", fix)
    elif clock.locked:
        yield Check("GPU clock", "ok", f"locked at {clock.highest:.0f} MHz")
    else:
        yield Check("GPU clock", "warn", f"varies, {clock.lowest:.0f}-{clock.highest:.0f} MHz", fix)


def _memory() -> Check:
    free = free_bytes()
    found = f"{free / 1e6:,.0f} MB free" if math.isfinite(free) else "unknown"
    if free < _COMFORTABLE_BYTES:
        fix = "Close other programs, or the desktop: sudo systemctl isolate multi-user.target"
        return Check("Memory", "warn", f"{found}, too little for a large scene", fix)
    return Check("Memory", "ok", found)


def _drawing(jetson: Jetson | None) -> Iterator[Check]:
    """Stops at the first failure, since each step needs the one before."""
    has_gpu, cupys = bool(jetson) or has_nvidia_gpu(), _installed_cupys()
    if len(cupys) == 1:
        yield Check("CuPy", "ok", cupys[0])
    elif has_gpu:
        yield Check("CuPy", "fail", " and ".join(cupys) or "not installed", _REINSTALL)
        return

    scene, camera = demo_scene(), demo_camera().resized(height=_FRAME_HEIGHT)
    expected = Renderer(scene, "numpy").render(camera).astype(int)
    start = perf_counter()
    try:
        renderer = Renderer(scene, "cuda")
    except SplatError as error:
        if has_gpu:
            yield Check("GPU", "fail", str(error), _fix_for_gpu(jetson))
        else:
            fix = "If there is an NVIDIA GPU, install its driver and run install.sh again."
            yield Check("GPU", "warn", "none found; numpy drew a frame on the CPU", fix)
        return
    yield Check("GPU", "ok", str(renderer.device_name))
    yield Check("Kernels", "ok", f"compiled or loaded in {perf_counter() - start:.1f} s")

    try:
        with renderer:
            difference = np.abs(renderer.render(camera) - expected).max()
    except (RuntimeError, MemoryError, SplatError) as error:  # CuPy raises the first two
        yield Check("Frame", "fail", str(error), _AVOID_GPU)
        return
    found = f"differs from numpy's by at most {difference}/255"
    if difference > _MAX_LEVELS_APART:
        yield Check("Frame", "fail", found, _AVOID_GPU)
    else:
        yield Check("Frame", "ok", found)


def _installed_cupys() -> list[str]:
    packages = {f"{found.metadata['Name']} {found.version}" for found in metadata.distributions()}
    return sorted(name for name in packages if re.match(r"cupy([-_]cuda\w+)? ", name))


def _fix_for_gpu(jetson: Jetson | None) -> str:
    if jetson is None:
        return f"Check that nvidia-smi works. {_REINSTALL}"
    if gpu_is_forbidden():
        return "Run this, then log in again: sudo usermod -aG video $USER"
    if not has_cuda():
        return "Install CUDA: sudo apt-get install nvidia-jetpack"
    return _REINSTALL
