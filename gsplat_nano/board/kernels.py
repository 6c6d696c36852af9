"""Asks the driver how many registers and how much local memory each kernel uses on this GPU."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

from ..backends.cuda import device
from ..backends.cuda.compile import Variant, all_variants, source

_KERNEL = r'^(?:extern "C" __global__ void|SORT_KERNEL)\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)'


@dataclass(frozen=True)
class KernelUsage:
    """The resources that one thread of a kernel uses."""

    name: str
    registers: int
    local_bytes: int  # spilled registers, and arrays that could not live in registers


def kernel_names(variant: Variant) -> list[str]:
    return re.findall(_KERNEL, source(variant), re.MULTILINE | re.DOTALL)


def kernel_usages(every_variant: bool = False) -> list[KernelUsage]:
    """The usage in each module's simplest variant, or the maximum over every variant."""
    gpu, usages = device.Device(), defaultdict(list)
    variants = all_variants(gpu.compute_capability)
    if not every_variant:
        modules = [variant.module for variant in variants]
        variants = [variants[modules.index(module)] for module in dict.fromkeys(modules)]
    with gpu:
        for variant in variants:
            for name in kernel_names(variant):
                usages[name].append(gpu.kernel_usage(variant, name))
    return [KernelUsage(name, *map(max, zip(*found))) for name, found in usages.items()]
