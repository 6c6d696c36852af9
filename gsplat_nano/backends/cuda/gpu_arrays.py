"""Takes in the GPU arrays of CuPy, PyTorch, JAX or any library with the CUDA array interface."""

from __future__ import annotations

from typing import Any

import numpy as np

from .startup import start_cuda


def is_on_gpu(values: object) -> bool:
    return hasattr(values, "__cuda_array_interface__")


def on_host(values: Any) -> Any:
    """A copy of a GPU array. Anything else is left as it is."""
    return start_cuda().asarray(values).get() if is_on_gpu(values) else values


def finished_doubles(values: Any) -> Any:
    """A contiguous float64 CuPy array that any stream may read. It is copied only if it must be."""
    cupy = start_cuda()
    array = cupy.asarray(values, np.float64, order="C")
    cupy.cuda.get_current_stream().synchronize()
    return array
