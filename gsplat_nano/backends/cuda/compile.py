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

_SPLAT_FILES = ("vector.cuh", "sh.cuh", "motion.cuh", "projection.cuh")
_TILE_FILES = ("bins.cuh", "ray_depth.cuh", "blend.cuh", "tile.cuh")
_FILES_OF_MODULE = {
    "preprocess": (*_SPLAT_FILES, "pack.cu", "start_panel.cu", "preprocess.cu"),
    "sort": (
        *("counting.cuh", "depth_sort.cu"),
        *("bins.cuh", "binning.cu", "tile_masks.cu", "multiprocessors.cu"),
    ),
    "rasterize": (*_TILE_FILES, "output.cuh", "rasterize.cu"),
    "rasterize_long_tiles": (*_TILE_FILES, "output.cuh", "long_tiles.cu"),
    "loss": ("loss.cu",),
    "rasterize_backward": (*_TILE_FILES, "rasterize_backward.cu"),
    "update": (*_SPLAT_FILES, "preprocess_backward.cuh", "update.cu"),
}

# A mode is the kind of depth to draw, or this: unclamped floats, which the gradients can retrace.
TRAINING = "training"
_DEPTH_OF_MODE = {"median": layout.MEDIAN_DEPTH, "expected": layout.EXPECTED_DEPTH}


class Variant(NamedTuple):
    """A module, and the choices made for it at compile time."""

    module: str
    defines: tuple[tuple[str, int], ...] = ()
    warps: int = layout.BLOCK // 32  # in a block of its kernels

    @property
    def block_size(self) -> int:
        return 32 * self.warps


SORT = Variant("sort")
LOSS = Variant("loss")


def preprocess_variant(sh_degree: int, dynamic: bool, with_depth: bool = False) -> Variant:
    defines = ("SH_DEGREE", sh_degree), ("DYNAMIC", int(dynamic)), ("WITH_DEPTH", int(with_depth))
    return Variant("preprocess", defines)


def update_variant(sh_degree: int) -> Variant:
    return Variant(
        "update", preprocess_variant(sh_degree, False).defines, layout.UPDATE_BLOCK // 32
    )


def rasterize_variant(module: str, mode: str | None, halves: bool, warps: int) -> Variant:
    halves = halves and mode != TRAINING
    depth = _DEPTH_OF_MODE.get(mode or "", layout.NO_DEPTH)
    defines = (
        ("DEPTH", depth),
        ("HAS_FAST_HALVES", int(halves)),
        ("TRAINING", int(mode == TRAINING)),
    )
    return Variant(module, defines, warps)


def all_variants() -> list[Variant]:
    degrees = range(spec.MAX_SH_DEGREE + 1)
    drawing = list(product((None, *_DEPTH_OF_MODE), (True, False)))
    return [
        *(preprocess_variant(*choice) for choice in product(degrees, *[(False, True)] * 2)),
        SORT,
        *(rasterize_variant("rasterize", *how, warps) for how in drawing for warps in (1, 2)),
        *(
            rasterize_variant("rasterize_long_tiles", *how, layout.LONG_TILE_WARPS)
            for how in drawing
        ),
        LOSS,
        *(
            rasterize_variant(module, TRAINING, False, warps)
            for module, warps in product(("rasterize", "rasterize_backward"), (1, 2))
        ),
        *map(update_variant, degrees),
    ]


def source(variant: Variant) -> str:
    """One text, because CuPy's cache would not notice a change in an included file."""
    defines = [*variant.defines, ("WARPS", variant.warps)]
    parts = [f"#define {name} {value}" for name, value in defines] + [layout.header()]
    for name in ("intrinsics.cuh", "common.cuh", *_FILES_OF_MODULE[variant.module]):
        parts += [f'#line 1 "{name}"', (_KERNELS / name).read_text(encoding="utf-8")]
    # CuPy writes the text to a file in the locale's encoding. Only comments go beyond ASCII.
    return "\n".join(parts).encode("ascii", "replace").decode()
