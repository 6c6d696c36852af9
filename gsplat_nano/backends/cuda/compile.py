"""Assembles each kernel module's source. CuPy compiles it at first use, and caches it on disk."""

from __future__ import annotations

from functools import lru_cache
from itertools import chain, product
from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np

from ... import spec
from .. import alignment, cuts
from . import constants, precision, structs
from .structs import SplatKind

OPTIONS = ("--std=c++14",)

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, and beside it in a checkout.
_KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

_COMMON = "common/warp.cuh common/vector.cuh common/slots.cuh common/bins.cuh common/precision.cuh"
_SPLATS = """common/sh.cuh common/motion.cuh common/draw.cuh {lens}
    common/ewa.cuh"""
_PROJECTING = f"""{_SPLATS} forward/pack_colors.cu forward/start_frame.cu forward/depth_shape.cuh
    forward/counting.cuh forward/projecting.cuh"""
_NODES = "detail/nodes.cuh detail/cut_share.cuh"
_TILES = """common/cover.cuh common/ray_depth.cuh common/pixels.cuh common/batches.cuh
    common/blend.cuh common/tile.cuh"""
_FILES_OF_MODULE = {
    "preprocess": f"""{_PROJECTING} forward/pack.cu forward/slab_culling.cuh forward/culling.cuh
        forward/preprocess.cu""",
    "preprocess_cut": f"{_PROJECTING} {_NODES} detail/pack_nodes.cu detail/preprocess_cut.cu",
    "choose": f"""common/draw.cuh {{lens}} forward/depth_shape.cuh common/cover.cuh {_NODES}
        detail/choose.cu""",
    "enlarge": "detail/enlarge.cu",
    "sort": """forward/counting.cuh forward/depth_sort.cu forward/binning.cu forward/tile_masks.cu
        forward/slabs.cu forward/blind_pixels.cu forward/multiprocessors.cu""",
    "rasterize": f"{_TILES} forward/output.cuh forward/slab_tiles.cuh forward/rasterize.cu",
    "rasterize_long_tiles": f"""{_TILES} forward/output.cuh forward/slab_tiles.cuh
        forward/long_tiles.cu""",
    "loss": "backward/sums.cuh backward/loss.cu",
    "rasterize_backward": f"{_TILES} backward/sums.cuh backward/rasterize_backward.cu",
    "optimize": f"""{_SPLATS} backward/preprocess_backward.cuh backward/regularisers.cuh
        backward/adam.cuh backward/optimize.cu backward/split.cu backward/sums.cuh
        backward/pose_backward.cu""",
    "align": "align/pyramid.cu align/step.cu",
    "compare": "common/draw.cuh {lens} align/compare.cu",
}
_FILES_OF_LENS = {
    "pinhole": "lenses/perspective.cuh lenses/pinhole.cuh",
    "opencv": "lenses/perspective.cuh lenses/opencv.cuh",
    "fisheye": "lenses/fisheye.cuh",
    "equirectangular": "lenses/equirectangular.cuh",
    "orthographic": "lenses/orthographic.cuh",
}
_BENDING_LENS = "equirectangular"
_DEPTHS = {
    None: constants.NO_DEPTH,
    "median": constants.MEDIAN_DEPTH,
    "expected": constants.EXPECTED_DEPTH,
}


class Variant(NamedTuple):
    """A module, and the choices made for it at compile time."""

    module: str
    warps: int = constants.BLOCK // 32  # in a block of its kernels
    kind: SplatKind | None = None
    lens: str = "pinhole"
    depth: str | None = None
    fp16: bool = False
    for_backward: bool = False  # colours are not clamped, and the background is always added
    long_batches: bool = False  # of the depth sort
    in_slabs: bool = False
    notes_cover: bool = False

    @property
    def block_size(self) -> int:
        return 32 * self.warps

    def __str__(self) -> str:
        chosen = [f"{k}={v}" for k, v in self._asdict().items() if v != self._field_defaults.get(k)]
        return " ".join(chosen)


SORT = Variant("sort")
LOSS = Variant("loss")
ENLARGE = Variant("enlarge")
_ANY_KIND = SplatKind(0, False)  # for modules that only need the lenses' culls to compile


def preprocess_variant(kind: SplatKind, lens: str = "pinhole", depth: str | None = None) -> Variant:
    """Both kinds of depth need the same of preprocess."""
    module = "preprocess_cut" if kind.is_cut else "preprocess"
    return Variant(module, kind=kind, lens=lens, depth=depth and "median")


def choose_variant(lens: str) -> Variant:
    return Variant("choose", kind=_ANY_KIND, lens=lens)


def lens_after_preprocess(lens: str) -> str:
    """The later stages are the same for all lenses that do not bend splats."""
    return lens if lens == _BENDING_LENS else "pinhole"


def long_tile_warps(compute_capability: tuple[int, int]) -> int:
    """Older Jetsons give a block too few registers for more."""
    return 16 if compute_capability >= (7, 0) else 8


def allows_slabs(lens: str, depth: str | None) -> bool:
    """A bent splat may leave its box, and expected depth may need a tile's whole list twice."""
    return lens != _BENDING_LENS and depth != "expected"


def optimize_variant(sh_degree: int) -> Variant:
    return Variant("optimize", constants.OPTIMIZE_BLOCK // 32, SplatKind(sh_degree, False))


def align_variants(lens: str) -> tuple[Variant, Variant]:
    """The module that all lenses share, and the lens's own."""
    return Variant("align"), Variant("compare", constants.COMPARE_BLOCK // 32, _ANY_KIND, lens)


def all_variants(compute_capability: tuple[int, int] = (5, 3)) -> list[Variant]:
    degrees, either = range(spec.MAX_SH_DEGREE + 1), (False, True)
    kinds = [SplatKind(*kind) for kind in product(degrees, either)]
    later_lenses = "pinhole", _BENDING_LENS
    rasterizers = (
        ("rasterize", 1),
        ("rasterize", 2),
        ("rasterize_long_tiles", long_tile_warps(compute_capability)),
    )

    def preprocessing(kinds: Iterable[SplatKind]) -> list[Variant]:
        choices = product(kinds, _FILES_OF_LENS, (None, "median"))
        return [preprocess_variant(*choice) for choice in choices]

    rasterizing = [
        Variant(module, warps, lens=lens, depth=depth, fp16=fp16)
        for lens, (module, warps) in product(later_lenses, rasterizers)
        for depth, fp16 in product(_DEPTHS, (True, False))
    ]
    drawing = preprocessing(kinds) + rasterizing
    return [
        *drawing,
        *preprocessing(SplatKind(degree, False, is_cut=True) for degree in degrees),
        *(each._replace(notes_cover=True) for each in rasterizing if each.module == "rasterize"),
        *map(choose_variant, _FILES_OF_LENS),
        ENLARGE,
        *(each._replace(in_slabs=True) for each in drawing if allows_slabs(each.lens, each.depth)),
        *(SORT._replace(lens=lens) for lens in later_lenses),
        SORT._replace(long_batches=True),
        LOSS,
        *(
            Variant(module, warps, for_backward=True)
            for module, warps in product(("rasterize", "rasterize_backward"), (1, 2))
        ),
        *map(optimize_variant, degrees),
        *dict.fromkeys(chain(*map(align_variants, _FILES_OF_LENS))),
    ]


def source(variant: Variant) -> str:
    """One text, because CuPy's cache would not notice a change in an included file."""
    bends_splats = variant.lens == _BENDING_LENS
    choices = {
        "IS_PINHOLE": variant.lens == "pinhole",
        "BENDS_SPLATS": bends_splats,
        "WARPS": variant.warps,
        "DEPTH": _DEPTHS[variant.depth],
        "FP16": variant.fp16,
        "FOR_LONG_TILES": variant.module == "rasterize_long_tiles",
        "FOR_BACKWARD": variant.for_backward,
        "IN_SLABS": variant.in_slabs,
        "NOTES_COVER": variant.notes_cover,
        "LONG_BATCHES": variant.long_batches,
    }
    records = []
    if variant.kind:
        choices.update(SH_DEGREE=variant.kind.sh_degree, DYNAMIC=variant.kind.dynamic)
        plain = variant.kind._replace(is_cut=False)  # a node is unpacked into these
        records = [struct.source() for struct in structs.record_structs(plain).values()]
    files = f"{_COMMON} {'lenses/bending.cuh' * bends_splats} {_FILES_OF_MODULE[variant.module]}"
    parts = [
        *(f"#define {name} {int(value)}" for name, value in choices.items()),
        _file("common/intrinsics.cuh"),
        _shared_declarations(),
        *records,
        *map(_file, files.format(lens=_FILES_OF_LENS[variant.lens]).split()),
    ]
    # CuPy writes the text to a file in the locale's encoding. Only comments go beyond ASCII.
    return "\n".join(parts).encode("ascii", "replace").decode()


def _file(name: str) -> str:
    return f'#line 1 "{name}"\n' + (_KERNELS / name).read_text(encoding="utf-8")


@lru_cache(maxsize=None)
def _shared_declarations() -> str:
    modules = spec, alignment, cuts, constants, precision, structs
    numbers = {name: value for module in modules for name, value in vars(module).items()}
    # Each is a pair of equal fp16 values, as its bits.
    pairs = np.repeat(constants.EXP_COEFFICIENT, 2).astype(np.float16).view(np.uint32).tolist()
    for name, values in ("EXP_COEFFICIENT", pairs), ("SH_C2", spec.SH_C2), ("SH_C3", spec.SH_C3):
        numbers.update({f"{name}_{index}": value for index, value in enumerate(values)})
    return "\n".join(
        [
            "typedef unsigned int uint;",
            "typedef unsigned long long uint64;",
            *(
                f"#define {name} {value!r}{'f' * isinstance(value, float)}"
                for name, value in numbers.items()
                if type(value) in (int, float) and not name.startswith("_")
            ),
            *(struct.source() for struct in structs.SHARED),
        ]
    )
