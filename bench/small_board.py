"""Runs a command as if on a 2 GB board, and then prints its peak memory, in bytes.

    python -m bench.small_board simplify scene.ply -o small.ply

A Jetson's GPU shares the host's memory, so the peak is of the resident set plus CuPy's pool.
"""

import os
import re
import tempfile
import threading
import time
from pathlib import Path

from gsplat_nano import cli
from gsplat_nano.support import memory

FREE_BYTES = 1_500_000_000  # without a desktop
CORES = 4


def host_bytes():
    return 1024 * int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main():
    import cupy

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    pool, peak = cupy.get_default_memory_pool(), [0]
    cupy.zeros(1)
    idle = host_bytes()

    def watch():
        while True:
            peak[0] = max(peak[0], host_bytes() + pool.total_bytes())
            time.sleep(0.001)

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        limit = Path(folder, "memory.max")
        limit.write_text(str(FREE_BYTES))
        memory._LIMITS = ((limit, r"(\d+)", 1),)
        cli.main(standalone_mode=False)
    print(idle, peak[0])


if __name__ == "__main__":
    main()
