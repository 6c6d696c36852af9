"""A stand-in for the device layer that runs the real kernel sources on the CPU."""

import ctypes
import hashlib
import subprocess
import tempfile
import threading
import time
import weakref
from functools import lru_cache
from pathlib import Path

import numpy as np

from gsplat_nano.backends.cuda.compile import source
from gsplat_nano.board.kernels import kernel_names

_SHIM = Path(__file__).with_name("cuda.h")
_FLAGS = "-std=c++17 -O2 -march=native -ffp-contract=off -fno-strict-aliasing -fno-math-errno"
_FLAGS += " -fcf-protection=none -fno-gnu-unique -Wl,-Bsymbolic -shared -fPIC"
_GUARD = 256  # bytes on each side of an allocation
_POISON = 0xCD


@lru_cache(maxsize=None)
def _library(variant):
    exports = (f"EXPORT({name})" for name in kernel_names(variant))
    text = "\n".join([_SHIM.read_text(), source(variant), *exports])
    cache = Path.home() / ".cache" / "gsplat-nano" / "cpu-kernels"
    path = cache / f"{hashlib.sha256((_FLAGS + text).encode()).hexdigest()}.so"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            built = Path(folder, "kernels.so")
            command = ["g++", *_FLAGS.split(), "-x", "c++", "-", "-o", built]
            subprocess.run(command, input=text.encode(), check=True)
            built.replace(path)
    return ctypes.CDLL(str(path))


class _DeviceArray(np.ndarray):
    def get(self):
        return np.array(self)


class CpuDevice:
    name = "CPU stand-in"
    compute_capability = (5, 3)
    multiprocessors = 1
    resident_blocks = 32
    memory_bytes = 2 << 30  # before its own arrays; a test may set another size
    _lock = threading.RLock()  # a module's fibers and shared memory are global

    def __init__(self, stream=None):
        self._allocations = weakref.WeakValueDictionary()

    def __enter__(self):
        self._lock.acquire()

    def __exit__(self, *error):
        self._lock.release()

    def free_memory(self):
        return max(0, self.memory_bytes - sum(map(len, self._allocations.values())))

    def release_unused_memory(self):
        pass

    def empty(self, shape, dtype):
        """Full of rubbish, and between guards that `synchronize` checks."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = np.full(size + 2 * _GUARD, _POISON, np.uint8)
        self._allocations[id(memory)] = memory
        return memory[_GUARD : _GUARD + size].view(dtype).reshape(shape).view(_DeviceArray)

    @staticmethod
    def address(array):
        return array.ctypes.data

    def upload(self, array):
        on_device = self.empty(array.shape, array.dtype)
        on_device[...] = array
        return on_device

    def fill_zero(self, array):
        array.fill(0)

    def download(self, array, overtake=False, out=None):
        if out is None:
            return array.get()
        out[...] = array
        return out

    def mailbox(self, size):
        memory = np.full(size, _POISON, np.uint8)
        return memory, self.address(memory)

    def kernel(self, variant, name):
        launch = getattr(_library(variant), f"launch_{name}")

        def run(blocks, *arguments):
            values = (
                np.uint64(self.address(a)) if isinstance(a, _DeviceArray) else a for a in arguments
            )
            packed = b"".join(value.tobytes() for value in values)
            launch(blocks, variant.block_size, packed, ctypes.c_size_t(len(packed)))

        return run

    def kernel_usage(self, variant, name):
        return 0, 0  # a CPU build has no such figures

    def record(self, work):
        return work

    def synchronize(self):
        for memory in self._allocations.values():
            assert (memory[:_GUARD] == _POISON).all(), "a kernel wrote before a buffer"
            assert (memory[-_GUARD:] == _POISON).all(), "a kernel wrote past a buffer"

    def time(self, steps):
        marks = [time.perf_counter()]
        for step in steps:
            step()
            marks.append(time.perf_counter())
        return (1e3 * np.diff(marks)).tolist()
