"""The numbers that the host and the kernels share. Each becomes a #define of the same name."""

from __future__ import annotations

import math

from ... import spec

BLOCK = 256  # threads; also the pairs in a chunk
RASTER_WARPS_PER_SM = 28
PREPROCESS_SPLATS = 1024  # a batch, which one block culls at once
CLUSTER_SPLATS = 128  # consecutive ones, which are culled together if they lie together
CULL_MARGIN = 1.0  # pixels; covers the rounding of the frustum's tests

BIN = 64  # pixels a side
TILES_PER_BIN = (BIN // spec.TILE) ** 2
GRID_BINS = 32  # a side
MAX_PANEL = GRID_BINS * BIN  # a larger image is drawn in panels
MAX_BINS = GRID_BINS**2

SLOT_BITS = 26
DIGIT_BITS = 9
SPANS_PER_GROUP = 16
MAX_FIRST_SPAN = 128  # batches
# A bin with so short a list has large splats, or few. It is drawn in strips of two tiles.
MOST_STRIP_CHUNKS = 3  # one less than a power of two, as the jobs are sorted
LEAST_TILE_BUDGET = 512
MAX_BINNING_SPAN = 255 * BLOCK  # positions within a span have 16 bits
SAVED_TILE_BYTES = 32 * 48  # at most; the kernels check it
LONG_TILE_BYTES = SAVED_TILE_BYTES + 16

# Each slab costs a dozen launches and a visit to every open tile. It saves work on hidden splats.
SLAB_GAIN = 1.4  # slabs, for each square root of the splats in view a pixel
MOST_SLABS = 12
DEPTH_CELL_BITS = 19  # slabs are cut at sixteenths of an octave
DEPTH_CELLS = 1 << (3 * DIGIT_BITS - DEPTH_CELL_BITS)

ENLARGED_ROWS = 8  # for each thread

NO_DEPTH, MEDIAN_DEPTH, EXPECTED_DEPTH = range(3)

# The kernels work with a splat's "exponent" at a pixel: its negative log alpha, shifted and scaled
# so that MAX_ALPHA is 0 and MIN_ALPHA is CUTOFF_EXPONENT.
# fp16 has no exp, so (((a x + b)² + c) x + d)² + e, squared, stands in for it.
# A search among fp16 values of a to e found the least error, rounding included.
EXP_COEFFICIENT = (0.488769531, -0.552246094, 0.349365234, -0.345703125, 0.0046043396)
CUTOFF_EXPONENT = 0.754638672  # where the polynomial's result turns to zero
EXPONENT_PER_LOG = CUTOFF_EXPONENT / math.log(spec.MAX_ALPHA / spec.MIN_ALPHA)

MID_GREY = 0.5  # fp16 is finest near zero, so colours are held as offsets from this
LARGEST_FP16 = 65504.0

SHAPE_PARAMETERS = 10  # before the colours: centre, log scale, rotation, and opacity's logit
OPTIMIZE_BLOCK = 128  # its threads need many registers
LOSS_TILE = 16

COMPARE_BLOCK = 64  # alignment's coarse levels have few cells, and its threads many registers
