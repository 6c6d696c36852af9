"""Finds how much host memory a job can use."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from pathlib import Path

# Each is a file, the number in it, and that number's unit. The last two are a container's limit.
_LIMITS = (
    ("/proc/meminfo", r"MemAvailable:\s*(\d+)", 1024),
    ("/sys/fs/cgroup/memory.max", r"(\d+)", 1),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", r"(\d+)", 1),
)


def free_bytes() -> float:
    """The available memory, or infinity if the system does not report it.

    Check it before a large allocation: Linux overcommits, so it kills the process later instead of
    refusing the allocation.
    """
    limits = [math.inf]
    for path, pattern, unit in _LIMITS:
        with suppress(OSError):
            limits += [int(number) * unit for number in re.findall(pattern, Path(path).read_text())]
    with suppress(OSError):  # what is left under `ulimit -v`
        text = Path("/proc/self/limits").read_text() + Path("/proc/self/status").read_text()
        if match := re.search(r"Max address space +(\d+).*VmSize:\s*(\d+)", text, re.DOTALL):
            limits.append(max(0, int(match[1]) - 1024 * int(match[2])))
    return min(limits)
