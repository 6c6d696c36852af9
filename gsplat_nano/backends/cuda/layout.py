"""The constants and structs that the host and the kernels share, written once, here."""

from __future__ import annotations

import math
import struct
from typing import Any, NamedTuple, Sequence

import numpy as np

from ... import metrics, spec
from ...arrays import Array

BLOCK = 256  # threads; also the pairs in a chunk
RASTER_WARPS_PER_SM = 32
LONG_TILE_WARPS = 8
PREPROCESS_SPLATS = 1024  # a block

TILE = spec.TILE
BIN = 64
MAX_PANEL = 32 * BIN  # a larger image is drawn in panels
MAX_BINS = (MAX_PANEL // BIN) ** 2

INDEX_BITS = 26
DIGIT_BITS = 9
SORT_ROUNDS = 12  # items that a thread holds at once
SORT_BLOCKS_PER_SM = 3
SHORTEST_SORT_SPAN = 512
SPANS_PER_GROUP = 16
LEAST_TILE_BUDGET = 512
MAX_BINNING_SPAN = 255 * BLOCK  # slots within a span have 16 bits

ELLIPSE_BYTES = 32
DEPTH_TERMS_BYTES = 16
JOB_BYTES = 16
CHUNK_MASK_BYTES = BLOCK * (BIN // TILE) ** 2 // 8
LONG_TILE_BYTES = 32 * 48 + 16
WARP_SLOTS_BYTES = 2 * BLOCK // 32

NO_DEPTH, MEDIAN_DEPTH, EXPECTED_DEPTH = range(3)

# The half-precision stand-in for exp: a cubic, highest power first, then the term added between
# two squarings. Found by a search among halves for the least error, rounding included.
# FAINTEST is where its result turns to zero.
FADE = (0.238037109, -0.539550781, 0.655273438, -0.345703125, 0.0046043396)
FAINTEST = 0.752685547
FAINTNESS_PER_LOG = FAINTEST / math.log(spec.MAX_ALPHA / spec.MIN_ALPHA)

MID_GREY = 0.5  # halves are finest near zero, so colours are held as offsets from this
HALF_COLOR_LIMIT = 1.25  # a larger offset would show a splat's edge, which halves can misplace
LARGEST_HALF = 65504.0

_FORMAT_OF_TYPE = {"uint": "I", "uint64": "Q", "float": "f", "float3": "3f"}


class Struct:
    """A C struct, from declarations such as "float fx, fy" or "const Job* jobs"."""

    def __init__(self, name: str, *declarations: str) -> None:
        self.name = name
        self.fields: dict[str, str] = {}
        for declaration in declarations:
            first, *others = declaration.split(", ")
            kind, first_name = first.rsplit(" ", 1)
            self.fields.update(dict.fromkeys([first_name, *others], kind))
        self._formats = [
            "P" if "*" in kind else _FORMAT_OF_TYPE[kind] for kind in self.fields.values()
        ]
        fields_format = "".join(self._formats)
        self.size = -(-struct.calcsize(fields_format) // 16) * 16
        self.packer = struct.Struct(f"{fields_format}{self.size - struct.calcsize(fields_format)}x")
        self._dtype = np.dtype([("bytes", np.uint8, self.size)])

    def offset(self, field: str) -> int:
        *before, own = self._formats[: list(self.fields).index(field) + 1]
        return struct.calcsize("".join(before) + own) - struct.calcsize(own)

    def by_value(self, values: Sequence[Any]) -> Array:
        """A kernel argument, from the fields' numbers in order."""
        return np.frombuffer(self.packer.pack(*values), self._dtype)

    def declaration(self) -> str:
        fields = "".join(f"  {kind} {name};\n" for name, kind in self.fields.items())
        check = f'static_assert(sizeof({self.name}) == {self.size}, "as the host packs it");'
        return f"struct alignas(16) {self.name} {{\n{fields}}};\n{check}\n"


# What a frame asked for, summed or at its worst over the panels. The host reads it afterwards.
DEMAND = Struct("Demand", "uint64 blends, most_blends", "uint most_chunks")

# What one panel's stages tell one another. A blend is one splat in one tile.
TOTALS = Struct(
    "Totals", "uint64 blends", "uint visible, chunks, jobs, long_tiles, tiles_taken, tiles_retraced"
)

# All that crosses the bus for a panel.
FRAME = Struct(
    "Frame",
    # Outputs; null where not wanted.
    "unsigned char* rgb8",
    "float* rgb32, depth, alpha",
    "int* census",
    "Demand* demand",
    # Limits.
    "uint64 blend_limit",
    "uint chunk_capacity, long_tile_capacity",
    # The panel.
    "uint panel_x, panel_y, panel_width, panel_height",
    # The view: the rows of its rotation, and what float32 loses of the eye's position.
    "float3 right, down, forward, eye, residual",
    "float depth_offset, time",
    "uint width, height",
    "float fx, fy, cx, cy",
    "float least_slope_x, most_slope_x, least_slope_y, most_slope_y",
    "float largest_stretch",  # pixels that a unit can span at depth 1
    # The renderer's settings.
    "float3 background",
    "float near, close, dilation, dilation_reach",
    "uint antialiased",
)

PREPROCESS_BUFFERS = Struct(
    "PreprocessBuffers",
    "const struct Bound* bounds",
    "const struct Body* bodies",
    "const struct Colors* colors",
    "struct Ellipse* ellipses",
    "struct DepthTerms* depth_terms",
    "uint* key_of_splat, rect_of_splat",
    "const Frame* frame",
)

RASTER_BUFFERS = Struct(
    "RasterBuffers",
    "const Frame* frame",
    "Totals* counters",
    "const struct Job* jobs",
    "const struct ChunkMasks* masks",
    "const uint* splat_of_pair",
    "const struct Ellipse* ellipses",
    "const struct DepthTerms* depth_terms",
    "struct LongTile* long_tiles",
)


class Step(NamedTuple):
    """One step of fitting. Rates are Adam's; the loss is a sum over pixels of RGB means."""

    l1_weight: float = 0
    squared_weight: float = 0
    ssim_weight: float = 0
    area_penalty: float = 0
    opacity_penalty: float = 0
    pixel_rate: float = 0  # of a centre, in pixels
    size_rate: float = 0  # and in the splat's own size
    rotation_rate: float = 0
    scale_rate: float = 0
    opacity_rate: float = 0
    color_rate: float = 0
    band_rate: float = 0
    largest_scale: float = 0
    floater_depth: float = 0  # what is nearer than this fades
    floater_fade: float = 0
    least_weight: float = 0  # a splat that shows in fewer pixels than this is left alone
    sh_terms: float = 0  # how many are being learned so far


STEP = Struct("Step", "const unsigned char* photo", "float " + ", ".join(Step._fields))

# Sums over a splat's pixels. h is the loss's derivative by the logarithm of alpha there, and
# u and v are as in blend.cuh's Reach. In those axes the sums stay precise for the thinnest splat.
SCREEN_GRADIENT = Struct(
    "ScreenGradient",
    "float h, hu, hv, huu, huv, hvv",
    "float3 color",
    # Not gradients, but summed the same way.
    "float weight",  # the splat's share of the pixels
    "float pull",  # how hard they pull at its centre, whichever way: high where detail is lacking
)
SCREEN_SUMS = SCREEN_GRADIENT.offset("pull") // 4 + 1

FITTING_BUFFERS = Struct(
    "FittingBuffers",
    "const Frame* frame",
    "const Totals* counters",
    "const Step* step",
    "const struct Ellipse* ellipses",
    "const uint* key_of_splat",
    "struct Bound* bounds",
    "struct Body* bodies",
    "struct Colors* colors",
    "ScreenGradient* screen_gradients",
    "float* exact_colors, moments, ages, pulls",
)
SHAPE_VALUES = 10  # that Adam steps before the colours: centre, log scale, turn, opacity's logit
UPDATE_BLOCK = 128  # its threads need many registers
LOSS_TILE = 16
SSIM_WINDOW = metrics.SSIM_WINDOW


def header() -> str:
    """This module's numbers, the picture's constants and the structs, as CUDA C++."""
    integers = {name: value for name, value in globals().items() if type(value) is int}
    for index, value in enumerate(FADE):
        integers[f"FADE_{index}"] = int(np.full(2, value, np.float16).view(np.uint32)[0])
    floats = {
        "MIN_ALPHA": spec.MIN_ALPHA,
        "MAX_ALPHA": spec.MAX_ALPHA,
        "EXTENT_SIGMAS": spec.EXTENT_SIGMAS,
        "THINNEST_AXIS": spec.THINNEST_AXIS,
        "FADE_START_SIGMAS": spec.FADE_START_SIGMAS,
        "FADE_END_SIGMAS": spec.FADE_END_SIGMAS,
        "HORIZON_RAMP": spec.HORIZON_RAMP,
        "GPU_MIN_TRANSMITTANCE": spec.GPU_MIN_TRANSMITTANCE,
        **{name: value for name, value in globals().items() if type(value) is float},
        "SSIM_SIGMA": metrics.SSIM_SIGMA,
        "SSIM_C1": metrics.SSIM_C1,
        "SSIM_C2": metrics.SSIM_C2,
        "SH_C0": spec.SH_C0,
        "SH_C1": spec.SH_C1,
        **{f"SH_C2_{index}": value for index, value in enumerate(spec.SH_C2)},
        **{f"SH_C3_{index}": value for index, value in enumerate(spec.SH_C3)},
    }
    structs = (DEMAND, TOTALS, FRAME, PREPROCESS_BUFFERS, RASTER_BUFFERS)
    structs_for_fitting = (STEP, SCREEN_GRADIENT, FITTING_BUFFERS)
    return "\n".join(
        [
            "typedef unsigned int uint;",
            "typedef unsigned long long uint64;",
            *(f"#define {name} {value}" for name, value in integers.items()),
            *(f"#define {name} {value!r}f" for name, value in floats.items()),
            *(declared.declaration() for declared in structs + structs_for_fitting),
        ]
    )
