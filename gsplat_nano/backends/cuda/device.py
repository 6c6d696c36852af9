"""The GPU, as far as the renderer needs it."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from typing import Any, Callable, Sequence

import numpy as np

from ...errors import CudaUnavailableError, GpuFullError, SplatError
from ...support.arrays import Array
from ...support.memory import free_bytes
from .compile import OPTIONS, Variant, source
from .startup import start_cuda

DeviceArray = Any  # a cupy.ndarray
Work = Callable[[], None]  # queues launches on the stream

_HOST_ALLOC_MAPPED = 2

# While a stream is being captured, it must take no other renderer's launches.
_LOCK_OF_STREAM: dict[tuple[int, int], threading.RLock] = defaultdict(threading.RLock)


class Device:
    """The current GPU, and one stream on it. Use it only inside `with device:`, which locks it."""

    def __init__(self, stream: Any = None) -> None:
        try:
            cupy = start_cuda()
            self._gpu = cupy.cuda.Device()
            properties = cupy.cuda.runtime.getDeviceProperties(self._gpu.id)
            self._side_stream = cupy.cuda.Stream(non_blocking=True)
        except ModuleNotFoundError as error:
            raise CudaUnavailableError(
                f"CUDA needs CuPy ({error}). On a machine with an NVIDIA GPU, install.sh installs "
                "it, as does the extra that suits the GPU: nano, cuda11, cuda12 or cuda13."
            ) from error
        except Exception as error:  # a CuPy built for another numpy raises almost anything
            cause = error.__cause__ or error  # CuPy wraps a missing library in a page of advice
            raise CudaUnavailableError(f"CUDA cannot run: {cause}") from error
        if stream is not None and not hasattr(stream, "begin_capture"):
            raise SplatError(f"stream must be a CuPy stream, not {stream!r}.")
        self._cupy, self._pool = cupy, cupy.get_default_memory_pool()
        self._stream = stream or cupy.cuda.get_current_stream()
        self._lock = _LOCK_OF_STREAM[self._gpu.id, self._stream.ptr]
        self._modules: dict[Variant, Any] = {}
        self._shares_host_memory = bool(properties["integrated"])
        self.name: str = properties["name"].decode()
        self.compute_capability: tuple[int, int] = (properties["major"], properties["minor"])
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.resident_blocks: int = properties.get("maxBlocksPerMultiProcessor", 32)  # CUDA 11 on

    def __enter__(self) -> None:
        self._lock.acquire()
        self._gpu.__enter__()
        self._stream.__enter__()

    def __exit__(self, *error: object) -> None:
        self._stream.__exit__(*error)
        self._gpu.__exit__(*error)
        self._lock.release()

    def owns(self, array: DeviceArray) -> bool:
        return bool(array.device.id == self._gpu.id)

    def free_memory(self) -> int:
        """The bytes that could be allocated now."""
        # On a Jetson, CUDA counts the page cache as taken, though Linux gives it up when asked.
        free = free_bytes() if self._shares_host_memory else math.inf
        if math.isinf(free):
            free = self._gpu.mem_info[0]
        limit = self._pool.get_limit() or math.inf  # as set by CUPY_GPU_MEMORY_LIMIT
        return int(max(0, min(free + self._pool.free_bytes(), limit - self._pool.used_bytes())))

    def release_unused_memory(self) -> None:
        self._pool.free_all_blocks(self._stream)

    def empty(self, shape: int | tuple[int, ...], dtype: type) -> DeviceArray:
        pooled = self._pool.total_bytes()
        try:
            array = self._cupy.ndarray(shape, dtype)
        except MemoryError:
            megabytes = np.prod(shape) * np.dtype(dtype).itemsize / 1e6
            raise GpuFullError(
                f"The GPU has no room for another {megabytes:,.0f} MB. Free some of its memory, "
                "or use fewer splats, a lower sh_degree or smaller pictures."
            ) from None
        # The pool keeps what was too small, so pictures that grow would fill a board's memory.
        if self._pool.total_bytes() > pooled:
            self.release_unused_memory()
        return array

    @staticmethod
    def address(array: DeviceArray) -> int:
        return array.data.ptr

    def upload(self, array: Array) -> DeviceArray:
        on_device = self.empty(array.shape, array.dtype.type)
        on_device.set(array)  # cupy.asarray would keep a pinned copy
        self.synchronize()
        return on_device

    def fill_zero(self, array: DeviceArray) -> None:
        array.data.memset_async(0, array.nbytes, self._stream)

    def download(
        self, array: DeviceArray, overtake: bool = False, out: Array | None = None
    ) -> Array:
        """Waits for the work queued so far, unless the array is finished and may `overtake` it."""
        stream = self._side_stream if overtake else self._stream
        on_host = array.get(stream, out=np.empty(array.shape, array.dtype) if out is None else out)
        stream.synchronize()  # CuPy 12 does not
        return on_host

    def mailbox(self, size: int) -> tuple[Array, int]:
        """Host bytes that kernels can write, and their address. Reading them needs no copy."""
        cuda = self._cupy.cuda
        memory = cuda.PinnedMemoryPointer(cuda.PinnedMemory(size, _HOST_ALLOC_MAPPED), 0)
        return np.frombuffer(memory, np.uint8, size), memory.ptr

    def kernel(self, variant: Variant, name: str) -> Callable[..., None]:
        """A function of (blocks, *arguments) that queues the kernel."""
        function, block = self._function(variant, name), (variant.block_size,)
        return lambda blocks, *arguments: function((blocks,), block, arguments)

    def kernel_usage(self, variant: Variant, name: str) -> tuple[int, int]:
        """A thread's registers and bytes of local memory, as this GPU's driver assembled it."""
        attributes = self._function(variant, name).attributes
        return attributes["num_regs"], attributes["local_size_bytes"]

    def _function(self, variant: Variant, name: str) -> Any:
        try:
            if variant not in self._modules:
                self._modules[variant] = self._load(variant)
            return self._modules[variant].get_function(name)
        except Exception as error:  # CuPy's compile, driver and loader errors share no base
            raise CudaUnavailableError(f"CUDA cannot build the kernels: {error}") from error

    def _load(self, variant: Variant) -> Any:
        return self._cupy.RawModule(code=source(variant), options=OPTIONS)

    def record(self, work: Work) -> Work:
        """The same work as one graph launch or, where capture fails, as it was."""
        # The default stream cannot be captured, but it can launch another stream's graph.
        stream = self._stream if self._stream.ptr else self._side_stream
        try:
            with stream:
                stream.begin_capture()
                try:
                    work()
                finally:
                    graph = stream.end_capture()
        except RuntimeError:
            return work
        return graph.launch

    def synchronize(self) -> None:
        self._stream.synchronize()

    def time(self, steps: Sequence[Work]) -> list[float]:
        """Runs the steps, and gives the milliseconds that the GPU spent on each."""
        events = [self._stream.record()]
        for step in steps:
            step()
            events.append(self._stream.record())
        self.synchronize()
        return [self._cupy.cuda.get_elapsed_time(*pair) for pair in zip(events, events[1:])]
