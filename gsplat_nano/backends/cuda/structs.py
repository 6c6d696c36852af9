"""Every struct that the host and the kernels share. Their C declarations are made from these."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ...geometry.sh import coefficient_count
from ..alignment import MOST_LEVELS
from .constants import BLOCK, MAX_BINS, TILES_PER_BIN
from .cstruct import Struct

# ---- A scene on the GPU: three records for each splat, which pack.cu makes.

QUAT = Struct("Quat", "float w", "float3 xyz", align=4)


class SplatKind(NamedTuple):
    """What the layout of a scene's records depends on."""

    sh_degree: int
    dynamic: bool
    is_cut: bool = False  # its records are the nodes of its hierarchy


# kernels/detail/nodes.cuh says what their words hold.
NODE = Struct("Node", "float3 centre", "uint codes")
CHILDREN = Struct("Children", "uint span", align=4)
SHAPE = Struct("Shape", "uint rotation, scales", align=8)


@lru_cache(maxsize=None)
def record_structs(kind: SplatKind) -> dict[str, Struct]:
    """By the name of their buffer."""
    # Beyond `radius` from the centre, and beyond `lifetime` from its peak, a splat is invisible.
    bound = ["float3 centre", "float radius"]
    body = ["Quat rotation", "float3 scale", "float opacity"]
    if kind.dynamic:
        bound += ["float3 linear", "float peak_time", "float3 quadratic", "float lifetime"]
        bound += ["float3 cubic"]
        body += ["Quat spin", "float peak_time, duration"]
    # The base colour less MID_GREY, then bands 1 and up, term by term with RGB innermost.
    # They are fp16 because a board's memory is too slow to read fp32 in every frame.
    pairs = -(-3 * coefficient_count(kind.sh_degree) // 8) * 4 if kind.sh_degree else 2
    colors = Struct("Colors", f"Half2 pairs[{pairs}]", align=min(16, 4 * pairs))
    if kind.is_cut:
        return {"nodes": NODE, "children": CHILDREN, "shapes": SHAPE, "colors": colors}
    return {"bounds": Struct("Bound", *bound), "bodies": Struct("Body", *body), "colors": colors}


# CLUSTER_SPLATS records: no centre is further from its own than `spread`, and no radius is larger.
CLUSTER = Struct("Cluster", "float3 centre", "float radius, spread")

# One entry of the renderer's list of scenes.
OBJECT = Struct(
    "Object",
    "double origin[3]",
    "uint first_splat",  # among the records of its kind
    "uint first_slot",  # within a layer
    "float radius, dilation",
    "float dilation_reach",  # how far dilation alone can carry a splat, in pixels
    "uint antialiased",
    "uint roots",  # of its hierarchy
)

# One block's part of an object's splats: a batch at `first_splat`, and one at each stride after it.
SHARE = Struct("Share", "uint object, first_splat, end_splat, stride")

# ---- What the host asks for.

POSE = Struct("Pose", "double matrix[16]", align=8)  # 4x4, row by row

LENS = Struct(
    "Lens",
    "uint is_parallel, is_tilted",
    "float2 first_ray, ray_step",  # x and y of the first pixel's ray, and their change each pixel
    "float fx, fy, cx, cy",
    "float2 least_slope, most_slope",  # at which a perspective Jacobian is taken
    "uint width, height",
    "float2 least_seen, most_seen",  # the slopes in the picture
    "float cull_slack",  # how much further a splat may reach than the cull would think
    "float edge",  # the slope or angle beyond which distortion goes on in a straight line
    "float least_cosine, most_sine",  # of the picture's angles from the z axis and the equator
    "uint copies",
    "float coefficients[12], tilt[9]",
    align=8,
)

# The rectangle of the picture that is drawn.
PANEL = Struct("Panel", "uint x, y, width, height", align=4)

# How the views lie side by side in the grid of bins: see bins.cuh.
VIEWPORTS = Struct(
    "Viewports",
    "uint count, across",  # views in all, and in a row
    "uint bins_across, bins_down",  # of each
    "uint used_columns, used_rows",  # of the grid
    align=4,
)

# What the passes of a frame needed, summed or at its worst. The host reads it afterwards.
DEMAND = Struct("Demand", "uint64 blends, most_blends", "uint most_chunks, needs_top_digit, slabs")

# All that crosses the bus for one pass: one panel of one or more views.
FRAME = Struct(
    "Frame",
    # Outputs, from the pass's first view on; null where not wanted.
    "unsigned char* rgb8",
    "float* rgb32, depth, alpha",
    "int* ids",
    # What each tile needs for depth. It follows the outputs, so that few loads fetch both.
    "const float3* rays",  # of each pixel, for a curved lens
    "uint first_key_bits",  # those of the depth whose sort key is zero
    "float squeezed_below",  # as in Settings
    "Lens lens",
    "float near",  # zero lets it follow the size of the posed objects
    "float3 background",
    # What is seen: one view, or else a batch, if `cameras_to_world` is not null.
    "Pose world_to_camera",
    "const Pose* cameras_to_world",
    "const float* times",  # null if all views share `time`
    "float time",
    "uint poses_per_view",  # zero if all views share them
    "const Pose* object_poses",  # null where no object is moved
    "uint slots_per_layer",
    "Panel panel",
    "Viewports viewports",
    # Limits, and what goes back to the host.
    "uint64 blend_limit",
    "uint multiprocessors, chunk_capacity, long_tile_capacity, sorts_top_digit",
    "Demand* demand",
    "int* box_corners",
    # For a view that is drawn in slabs: see slabs.cu.
    "uint slab",
    "uint* open_lanes, open_sums",
    "void* saved_pixels",
    # For scenes that are drawn by cuts: see backends/cuts.py.
    "unsigned short* cover",
    "float threshold",
)

# ---- What the stages hand to one another.

# For culling, in model axes. Each lens gives the fields their exact meaning.
FRUSTUM = Struct(
    "Frustum",
    "float3 across, down, forward, eye, at_eye",
    "float half_width, half_height, stretch, near, seam_angle",
    "float depth_per_spread, radius_per_spread",  # for clusters
)

# One object in one view. start_frame makes the draws, and only preprocess reads them.
# The fields that every splat needs lie together, so that they are read four at a time.
DRAW = Struct(
    "Draw",
    "Frustum frustum",
    # The pose from model axes to camera axes, as rows and a translation.
    "float3 right, down, forward",
    "float3 eye, residual",  # the camera in model axes, and what fp32 loses of it in camera axes
    "float3 translation",
    "float near, close, squeezed_below, dilation",
    "uint antialiased, first_key_bits",
    "uint slot_offset",  # from a splat's place among the records of its kind, to its slot
    # The viewport: `panel` of the picture goes to the bins from `first_bin` on.
    "uint first_bin",
    "float2 panel_corner, panel_last",  # its first pixel, and its last one from there
    "int* box_corners",
    "float time, scale",
    "Lens lens",
    "Panel panel",
    "float dilation_reach",
    "const uint* open_sums",  # null until a slab has been drawn
    "uint copy",  # which of the lens's copies
)

# A splat on the screen. (a, b; 0, c) is the Cholesky factor of its conic, the inverse covariance.
# At offset (dx, dy) from its centre, its exponent is  exponent + (a dx + b dy)² + (c dy)².
ELLIPSE = Struct(
    "Ellipse",
    "float x, y, a, b",
    "float c",  # negative for a splat that needs fp32
    "float exponent",
    "Half2 a_red, green_blue",  # the colour less MID_GREY
)

# The reference's DepthTerms says what they mean. The centre's depth is in the sort key.
DEPTH_TERMS = Struct("DepthTerms", "float3 plane", "Half2 curvature_extent")

# The range of depth keys that a pass draws, and how many such the view has.
SLAB = Struct("Slab", "uint first_key, end_key, count")

# What one pass's stages tell one another. A blend is one splat in one tile.
TOTALS = Struct(
    "Totals",
    "uint64 blends",
    "uint visible, needs_top_digit, chunks",
    "uint jobs, jobs_by_tile",  # the rest are drawn in strips
    "uint long_tiles, tiles_taken, tiles_taken_backward",
    "Slab slab",
)

# For one span of the depth order: where each warp's pairs begin in each bin.
WARP_STARTS = Struct("WarpStarts", f"unsigned short of_warp[{BLOCK // 32}][{MAX_BINS}]")

# Where each bin's (bin, slot) pairs lie. A bin that is not used has an empty list.
BIN_LISTS = Struct("BinLists", f"uint first_chunk[{MAX_BINS}], length[{MAX_BINS}]")

# For each tile of a bin, one bit for each pair of a chunk: does the splat touch the tile?
CHUNK_MASKS = Struct("ChunkMasks", f"uint of_tile[{TILES_PER_BIN}][{BLOCK // 32}]")

# One bin, as rasterize takes it.
JOB = Struct(
    "BinJob",
    "uint first_chunk, end_chunk",
    "uint corner",  # a Point of its view's picture
    "uint first_pixel",  # of its view, in the outputs
)

# ---- Training.


class Step(NamedTuple):
    """One step of training. The loss is a sum over the pixels of RGB means. lr is learning rate."""

    l1_weight: float = 0
    squared_weight: float = 0
    ssim_weight: float = 0
    area_penalty: float = 0
    opacity_penalty: float = 0
    centre_pixel_lr: float = 0  # a centre's learning rate is this many pixels,
    centre_size_lr: float = 0  # plus this share of the splat's own size
    rotation_lr: float = 0
    scale_lr: float = 0
    opacity_lr: float = 0
    color_lr: float = 0
    sh_lr: float = 0
    largest_scale: float = 0
    opacity_decay: float = 0  # as a share of opacity_lr
    floater_depth: float = 0  # what is nearer than this fades
    floater_fade: float = 0
    error_emphasis: float = 0  # in `abs_gradient`, a pixel counts by this power of its error
    least_weight: float = 0  # a splat that shows in fewer pixels than this is left alone
    sh_terms: float = 0  # how many are being learned so far


# By a view's gains; and by a small turn of the scene about the camera, and a shift, in world axes.
VIEW_GRADIENT = Struct("ViewGradient", "float3 gains, turn, shift", align=4)

STEP = Struct(
    "Step",
    "const unsigned char* photo, alpha, mask",  # the last two may be null
    "ViewGradient* view_gradient",  # which the step adds to, unless it is null
    "float3 gains",  # from the scene's red, green and blue to the photograph's
    "float " + ", ".join(Step._fields),
)

# Sums over a splat's pixels. h is the loss's derivative by the logarithm of alpha there, and
# u = a dx + b dy and v = c dy. In those axes the sums stay precise for the thinnest splat.
SCREEN_GRADIENT = Struct(
    "ScreenGradient",
    "float h, hu, hv, huu, huv, hvv",
    "float3 color",
    "float weight",  # not a gradient: the splat's share of the pixels
    "float abs_gradient",  # of its centre, as in AbsGS: high where detail is lacking
)
SCREEN_SUMS = SCREEN_GRADIENT.offset("abs_gradient") // 4 + 1

# ---- Aligning a photograph: see backends/alignment.py.

PYRAMID_LEVEL = Struct(
    "PyramidLevel",
    "float* photograph",
    "float* drawing",
    "float* inverse_depth",  # zero where there is none
    "const float3* rays",
    "const Draw* draw",  # for its lens
    "uint index, width, height, cells_across, cells",
    "float damping",
)

# One cell's part of the normal equations and of the score, or the sum of all cells' parts.
CELL_TERMS = Struct(
    "CellTerms",
    "float hessian[21]",  # the lower triangle, row by row
    "float gradient[6], texture, agreement, inverse_depth",
)

ALIGNMENT_STATE = Struct("AlignmentState", "Quat rotation", "float3 translation")
ALIGNMENT_RESULT = Struct(
    "AlignmentResult", "AlignmentState state", f"CellTerms sums[{MOST_LEVELS}]"
)

# ---- Kernels' arguments. Most fields are the buffer of the same name.

PREPROCESS_BUFFERS = Struct(
    "PreprocessBuffers",
    "const struct Bound* bounds",
    "const struct Body* bodies",
    "const struct Colors* colors",
    "const Cluster* clusters",
    "const Share* shares",
    "const Draw* draws",
    "Ellipse* ellipses",
    "DepthTerms* depth_terms",
    "uint* key_of_slot",  # null unless depth or the sort's fourth pass needs it
    "struct SortItem* items",
    "uint* rows_of_batch, first_span_counts, first_group_counts",
    "Totals* counters",
)

CUT_BUFFERS = Struct(
    "CutBuffers",
    "const Frame* frame",
    "const Object* objects",
    "const Share* shares",
    "const Draw* draws, earlier_draws",
    "Node* nodes",
    "const Children* children",
    "const Shape* shapes",
    "struct SortItem* items, other_items",
    "uint* chosen",  # for each slot, a node
    "uint* cut_counts",  # the histogram of priorities, and then each draw's counts
)

SORT_BUFFERS = Struct(
    "SortBuffers",
    "const struct SortItem* source",
    "struct SortItem* target",
    "uint* span_counts, group_counts",
    "const uint* key_of_slot",
    "Totals* counters",
)

RASTER_BUFFERS = Struct(
    "RasterBuffers",
    "const Frame* frame",
    "Totals* counters",
    "const BinJob* jobs",
    "const ChunkMasks* masks",
    "const uint* slot_of_pair, key_of_slot",
    "const Ellipse* ellipses",
    "const DepthTerms* depth_terms",
    "const int* object_of_batch",
    "struct LongTile* long_tiles",
)

TRAINING_BUFFERS = Struct(
    "TrainingBuffers",
    "const Frame* frame",
    "const Draw* draws",
    "const Totals* counters",
    "const Step* step",
    "const Ellipse* ellipses",
    "Cluster* clusters",
    "struct Bound* bounds",
    "struct Body* bodies",
    "struct Colors* colors",
    "ScreenGradient* screen_gradients",
    "float* exact_colors, moments, step_counts, abs_gradients",
)

SHARED = [value for value in list(globals().values()) if isinstance(value, Struct)]
