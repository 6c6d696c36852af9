"""A stream confined to two multiprocessors, the fewest that CUDA grants.

There, as on a Nano's single multiprocessor, time depends on the instruction count. It is a
green context, which belongs to this process and changes no setting of the card. Needs CUDA 12.5.
"""

import ctypes
from functools import lru_cache

MULTIPROCESSORS = 2

_RESOURCE_BYTES = 144
_SM_RESOURCE = _IGNORE_COSCHEDULING = _DEFAULT_STREAM = _NON_BLOCKING = 1


@lru_cache(maxsize=None)
def slice_stream():
    import cupy

    from gsplat_nano.backends.cuda.device import Device
    from gsplat_nano.backends.cuda.pipeline import usable_multiprocessors

    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    cupy.cuda.Device().synchronize()  # starts the driver
    gpu, ref = cupy.cuda.Device().id, ctypes.byref
    whole, part = (ctypes.create_string_buffer(_RESOURCE_BYTES) for _ in range(2))
    description, context, handle = (ctypes.c_void_p() for _ in range(3))
    call("cuDeviceGetDevResource", gpu, whole, _SM_RESOURCE)
    one_part = ref(ctypes.c_uint(1))
    call(
        "cuDevSmResourceSplitByCount",
        part,
        one_part,
        whole,
        None,
        _IGNORE_COSCHEDULING,
        MULTIPROCESSORS,
    )
    call("cuDevResourceGenerateDesc", ref(description), part, 1)
    call("cuGreenCtxCreate", ref(context), description, gpu, _DEFAULT_STREAM)
    call("cuGreenCtxStreamCreate", ref(handle), context, _NON_BLOCKING, 0)
    stream = cupy.cuda.ExternalStream(handle.value)

    device = Device(stream)
    with device:
        assert usable_multiprocessors(device) == MULTIPROCESSORS, "the kernels left the slice"
    return stream
