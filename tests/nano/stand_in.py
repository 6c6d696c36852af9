"""A Nano's CUDA driver and runtime, in Python, under the real CuPy 12.3.

Memory is zeroed host memory and kernels do nothing. A call that the board would refuse fails.
"""

import ctypes
import inspect
import itertools
import re
import struct
import subprocess
import traceback
from collections import Counter
from ctypes import c_float, c_int, c_size_t, c_uint, c_void_p
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from tests.nano import sm_53
from tests.nano.toolchain import assemble, board_ptx

OUT_OF_MEMORY, CAPTURE_UNSUPPORTED, UNKNOWN_ERROR = 2, 900, 999
MEMORY_BYTES = 4 << 30
FREE_BYTES = 2 << 30
MAX_ARGUMENTS = 11  # cuLaunchKernel's
NOT_YET_COPIED = 0xAB
MS_BETWEEN_EVENTS = 1.0

# By their numbers in cudaDeviceAttr.
MAX_THREADS, MAX_SHARED, WARP_SIZE, PROCESSORS, WATCHDOG, INTEGRATED = 1, 8, 10, 16, 17, 18
MAJOR, MINOR = 75, 76
LOCAL_BYTES, REGISTERS = 3, 4  # in CUfunction_attribute
ATTRIBUTES = {
    MAX_THREADS: sm_53.MAX_BLOCK_THREADS,
    MAX_SHARED: sm_53.MAX_SHARED_BYTES,
    WARP_SIZE: 32,
    PROCESSORS: 1,
    WATCHDOG: 1,
    INTEGRATED: 1,
    MAJOR: 5,
    MINOR: 3,
}

cached_assemble = lru_cache(maxsize=None)(assemble)


def put(address, kind, value):
    kind.from_address(address).value = value


class Nano:
    """Each method named cu* is the C function of that name. Unannotated arguments are pointers."""

    def __init__(self):
        self.calls = Counter()
        self.faults = []
        self.can_capture = True
        self.cached_bytes = 0  # Linux's page cache: CUDA does not call it free, but can have it
        self.launch_streams = []  # of every kernel or graph that ran
        self.device_memory = {}
        self._pinned_memory = {}
        self._downloads = []  # asynchronous, and not waited for
        self._capturing = set()
        self._handles = itertools.count(0x1000)
        self._objects = {}

    def call(self, name, arguments):
        self.calls[name] += 1
        try:
            function = getattr(self, name.replace("_v2", ""))
            kinds = [
                c_size_t if parameter.annotation is parameter.empty else parameter.annotation
                for parameter in inspect.signature(function).parameters.values()
            ]
            return function(*(kind(arguments[i]).value for i, kind in enumerate(kinds))) or 0
        except Exception:
            self.faults.append(f"{name}: {traceback.format_exc()}")
            return UNKNOWN_ERROR

    def _create(self, out):
        handle = next(self._handles)
        put(out, c_void_p, handle)
        return handle

    def _accept(self):
        pass

    def _zero(self, out):
        put(out, c_int, 0)

    # The device

    cudaSetDevice = cudaGetLastError = cuCtxSetCurrent = _accept
    cudaGetDevice = cuCtxGetDevice = _zero

    def cuCtxGetCurrent(self, out):
        put(out, c_void_p, 1)

    def cudaGetDeviceCount(self, out):
        put(out, c_int, 1)

    def cudaRuntimeGetVersion(self, out):
        put(out, c_int, 10020)

    cudaDriverGetVersion = cudaRuntimeGetVersion

    def cudaDeviceGetAttribute(self, out, attribute: c_int):
        put(out, c_int, ATTRIBUTES[attribute])

    def cudaGetDeviceProperties(self, out):
        properties = struct.pack(
            "288sQ64xii20xiii312x",  # CUDA 10.2's cudaDeviceProp
            b"NVIDIA Tegra X1",
            MEMORY_BYTES,
            *(ATTRIBUTES[key] for key in (MAJOR, MINOR, PROCESSORS, WATCHDOG, INTEGRATED)),
        )
        ctypes.memmove(out, properties, len(properties))

    def cuGetErrorName(self, error: c_int, out):
        put(out, ctypes.c_char_p, b"CUDA_ERROR_UNKNOWN")

    cuGetErrorString = cuGetErrorName

    # Memory

    def free_bytes(self):
        return FREE_BYTES - sum(map(len, self.device_memory.values()))

    def _allocate(self, blocks, out, size):
        assert not self._capturing, "memory cannot be allocated during a capture"
        if size > self.free_bytes():
            return OUT_OF_MEMORY
        block = ctypes.create_string_buffer(size)
        blocks[ctypes.addressof(block)] = block
        put(out, c_void_p, ctypes.addressof(block))

    @staticmethod
    def _holds(blocks, address, size):
        return any(0 <= address - start <= len(block) - size for start, block in blocks.items())

    def cudaMemGetInfo(self, free, total):
        put(free, c_size_t, max(0, self.free_bytes() - self.cached_bytes))
        put(total, c_size_t, MEMORY_BYTES)

    def cudaMalloc(self, out, size):
        return self._allocate(self.device_memory, out, size)

    def cudaHostAlloc(self, out, size):
        return self._allocate(self._pinned_memory, out, size)

    def cudaFree(self, address):
        self._finish_downloads()
        if address:
            del self.device_memory[address]

    def cudaFreeHost(self, address):
        self._finish_downloads()
        del self._pinned_memory[address]

    def cudaMemset(self, target, value: c_int, size):
        assert self._holds(self.device_memory, target, size), "outside device memory"
        ctypes.memset(target, value, size)

    cudaMemsetAsync = cudaMemset

    def cudaMemcpy(self, target, source, size):
        on_device = (self._holds(self.device_memory, address, size) for address in (target, source))
        assert any(on_device), "outside device memory"
        ctypes.memmove(target, source, size)

    def cudaMemcpyAsync(self, target, source, size):
        if not self._holds(self._pinned_memory, target, size):
            return self.cudaMemcpy(target, source, size)
        ctypes.memset(target, NOT_YET_COPIED, size)
        self._downloads.append((target, source, size))

    def _finish_downloads(self):
        while self._downloads:
            self.cudaMemcpy(*self._downloads.pop(0))

    # Streams, events and graphs

    def cudaStreamSynchronize(self, stream):
        assert stream not in self._capturing, "a stream cannot be waited for during its capture"
        self._finish_downloads()

    def cudaEventCreateWithFlags(self, out):
        self._create(out)

    def cudaEventElapsedTime(self, out):
        put(out, c_float, MS_BETWEEN_EVENTS)

    cudaStreamCreate = cudaStreamCreateWithFlags = cudaGraphInstantiate = cudaEventCreateWithFlags
    cudaDeviceSynchronize = cudaEventSynchronize = cudaEventQuery = _finish_downloads
    cudaEventRecord = cudaEventDestroy = cudaStreamWaitEvent = cudaStreamDestroy = _accept
    cudaGraphDestroy = cudaGraphExecDestroy = _accept

    def cudaStreamBeginCapture(self, stream):
        if not (self.can_capture and stream):
            return CAPTURE_UNSUPPORTED
        self._capturing.add(stream)

    def cudaStreamIsCapturing(self, stream, out):
        put(out, c_int, stream in self._capturing)

    def cudaStreamEndCapture(self, stream, out):
        self._capturing.remove(stream)
        self._create(out)

    def cudaGraphLaunch(self, graph, stream):
        self.launch_streams.append(stream)

    # Kernels

    cuModuleUnload = _accept

    def cuModuleLoadData(self, out, ptx):
        self._objects[self._create(out)] = cached_assemble(ctypes.string_at(ptx).decode()).kernels

    def cuModuleGetFunction(self, out, module, name):
        self._objects[self._create(out)] = self._objects[module][ctypes.string_at(name).decode()]

    def cuFuncGetAttribute(self, out, attribute: c_int, function):
        kernel = self._objects[function]
        known = {LOCAL_BYTES: kernel.stack_bytes, REGISTERS: kernel.registers}
        put(out, c_int, known.get(attribute, 0))

    def cuLaunchKernel(
        self,
        function,
        blocks: c_uint,
        blocks_y: c_uint,
        blocks_z: c_uint,
        threads: c_uint,
        threads_y: c_uint,
        threads_z: c_uint,
        dynamic_shared_bytes: c_uint,
        stream,
    ):
        assert (blocks_y, blocks_z, threads_y, threads_z, dynamic_shared_bytes) == (1, 1, 1, 1, 0)
        sm_53.assert_can_launch(self._objects[function], threads, blocks)
        if stream not in self._capturing:
            self.launch_streams.append(stream)


def _functions_that_cupy_calls():
    libraries = Path(find_spec("cupy_backends").origin).parent.glob("cuda/api/*.so")
    symbols = subprocess.check_output(
        ["nm", "--dynamic", "--undefined-only", *libraries], text=True
    )
    return set(re.findall(r" (cu(?:da)?[A-Z]\w+)", symbols))


def _compile_as_the_board(source, options=(), *_):
    options = [option for option in options if option != "-ftz=true"]
    return board_ptx(source, options).encode(), None


def install(folder):
    """Puts a Nano under CuPy, which must not have been imported yet."""
    nano = Nano()
    # The real runtime's words for an error need no driver.
    names = _functions_that_cupy_calls() - {"cudaGetErrorName", "cudaGetErrorString"}
    # On x86-64 it is harmless to read more integer arguments than the caller passed.
    arguments = [f"a{i}" for i in range(MAX_ARGUMENTS)]
    source = "int (*call)(const char*, long*);\n" + "".join(
        f"int {name}(long {', long '.join(arguments)})"
        f' {{ return call("{name}", (long[]){{{", ".join(arguments)}}}); }}\n'
        for name in names
    )
    path = folder / "libcuda.so.1"
    command = ["gcc", "-xc", "-", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)  # global: it shadows libcudart too
    nano.callback = ctypes.CFUNCTYPE(c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_long))(
        lambda name, values: nano.call(name.decode(), values)
    )
    c_void_p.in_dll(library, "call").value = ctypes.cast(nano.callback, c_void_p).value

    from cupy.cuda import compiler

    compiler.compile_using_nvrtc = _compile_as_the_board
    compiler._preprocess = lambda *_: ""  # compiles an empty file, only to key the cache
    return nano
