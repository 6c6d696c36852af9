"""Assembles each kernel module's source. CuPy compiles it at first use, and caches it on disk."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import NamedTuple

from ... import spec
from . import layout

OPTIONS = ("--std=c++14",)

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, and beside it in a checkout.
_KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

_TILE_FILES = ("bins.cuh", "blend.cuh", "tile.cuh", "output.cuh")
_FILES_OF_MODULE = {
    "preprocess": ("vector.cuh", "sh.cuh", "motion.cuh", "start_panel.cu", "preprocess.cu"),
    "sort": (
        "counting.cuh",
        "depth_sort.cu",
        "bins.cuh",
        "binning.cu",
        "tile_masks.cu",
        "multiprocessors.cu",
    ),
    "rasterize": (*_TILE_FILES, "rasterize.cu"),
    "rasterize_long_tiles": (*_TILE_FILES, "long_tiles.cu"),
}
_DEPTH_MODES = {
    None: layout.NO_DEPTH,
    "median": layout.MEDIAN_DEPTH,
    "expected": layout.EXPECTED_DEPTH,
}


class Variant(NamedTuple):
    """A module, and the choices made for it at compile time."""

    module: str
    defines: tuple[tuple[str, int], ...] = ()


SORT = Variant("sort")


def preprocess_variant(sh_degree: int, dynamic: bool) -> Variant:
    return Variant("preprocess", (("SH_DEGREE", sh_degree), ("DYNAMIC", int(dynamic))))


def rasterize_variant(
    depth: str | None, compute_capability: tuple[int, int], kernel: str = "rasterize"
) -> Variant:
    # Before sm_53 there is no half arithmetic, and sm_61 (GeForce 10) has it at 1/64 speed.
    halves = compute_capability >= (5, 3) and compute_capability != (6, 1)
    return Variant(kernel, (("DEPTH", _DEPTH_MODES[depth]), ("HAS_FAST_HALVES", int(halves))))


def all_variants() -> list[Variant]:
    degrees = range(spec.MAX_SH_DEGREE + 1)
    return [
        *(preprocess_variant(degree, dynamic) for degree in degrees for dynamic in (False, True)),
        SORT,
        *(
            rasterize_variant(*choice)
            for choice in product(
                _DEPTH_MODES, ((5, 3), (6, 1)), ("rasterize", "rasterize_long_tiles")
            )
        ),
    ]


def source(variant: Variant) -> str:
    """One text, because CuPy's cache would not notice a change in an included file."""
    defines = [*variant.defines, ("ONE_WARP", int(block_size(variant.module) == 32))]
    parts = [f"#define {name} {value}" for name, value in defines] + [layout.header()]
    for name in ("intrinsics.cuh", "common.cuh", *_FILES_OF_MODULE[variant.module]):
        parts += [f'#line 1 "{name}"', (_KERNELS / name).read_text(encoding="utf-8")]
    # CuPy writes the text to a file in the locale's encoding. Only comments go beyond ASCII.
    return "\n".join(parts).encode("ascii", "replace").decode()


def block_size(kernel_name: str) -> int:
    sizes = {"rasterize": 32, "rasterize_long_tiles": 32 * layout.LONG_TILE_WARPS}
    return sizes.get(kernel_name, layout.BLOCK)
