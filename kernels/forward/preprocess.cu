// Stage 1: projects each splat of each draw to an ellipse, a depth key and a rectangle of bins.
// It is the only stage that reads draws.

__device__ inline void paint(Ellipse& ellipse, float3 color, const Draw& draw) {
  if (splat_needs_fp32(ellipse, color, draw.dilation)) ellipse.c = -ellipse.c;
  ellipse.a_red = to_half2(ellipse.a, color.x);
  ellipse.green_blue = to_half2(color.y, color.z);
}

#define IS_PLAIN (SH_DEGREE == 0 && !DYNAMIC)
// The stage waits on memory, so it takes as many blocks as its registers allow. A Nano holds two.
constexpr bool IS_HEAVY = SH_DEGREE > 2 || DYNAMIC;
constexpr int PREPROCESS_BLOCKS_PER_SM = __CUDA_ARCH__ < 800 || IS_HEAVY ? 2 : IS_PLAIN ? 4 : 3;

// Two lanes write each record, so that each memory sector is written whole.
__device__ inline void store_together(Ellipse* ellipses, uint slot, const Ellipse& ellipse) {
  __shared__ uint4 staged[BLOCK / 32][2][32 + 4];  // padded against bank conflicts
  uint4 parts[2];
  memcpy(parts, &ellipse, sizeof ellipse);
  __syncwarp();
  staged[warp_id()][0][lane_id()] = parts[0], staged[warp_id()][1][lane_id()] = parts[1];
  __syncwarp();
#pragma unroll
  for (uint first = 0; first < 32; first += 16) {
    uint owner = first + lane_id() / 2, part = lane_id() % 2;
    ((uint4*)&ellipses[__shfl_sync(ALL_LANES, slot, owner)])[part] = staged[warp_id()][part][owner];
  }
}

// Marks the corners of a box of pixels in a grid of tiles, whose running sums then count the
// boxes on each tile. The word after the grid counts the boxes.
__device__ inline void count_box(const Draw& draw, uint left, uint top, uint right, uint bottom) {
  uint stride = ceil_div(draw.lens.width, TILE) + 1;
  int *above = &draw.box_corners[top / TILE * stride],
      *below = &draw.box_corners[(bottom / TILE + 1) * stride];
  atomicAdd(&above[left / TILE], 1), atomicAdd(&above[right / TILE + 1], -1);
  atomicAdd(&below[left / TILE], -1), atomicAdd(&below[right / TILE + 1], 1);
  atomicAdd(&draw.box_corners[(ceil_div(draw.lens.height, TILE) + 1) * stride], 1);
}

// The whole warp must call it. Spare lanes repeat another's splat.
__device__ inline SortItem finish(const Survivor& survivor, bool is_spare, const Draw& draw,
                                  const PreprocessBuffers& buffers) {
  const uint slot = survivor.slot, splat = slot - draw.slot_offset;
  Body body = at_time(read_only(buffers.bodies[splat]), draw.time);
  const Colors colors = read_only(buffers.colors[splat]);
  const float3 p = in_camera_axes(survivor.centre, draw);
  const float depth = depth_of(survivor.centre, draw);
  const bool is_close = !IS_PARALLEL && depth <= draw.close;
  Projection seen = project(p, draw);
  if (DEPTH != NO_DEPTH)
    buffers.depth_terms[slot] = depth_terms(p, depth, seen.outward, is_close, body, draw);
  if (is_close) guard_close(p, depth, draw, seen, body);
  Splatted flat = splatted(seen, body, draw);
  paint(flat.ellipse, color_seen(colors, view_direction(p, draw)), draw);
#if BENDS_SPLATS
  const BentBox bent(flat.ellipse, draw.lens);
  if (bent.is_bent) {
    flat.ellipse.a = -flat.ellipse.a;
    flat.first = {ceilf(bent.low.x - 0.5f), ceilf(bent.low.y - 0.5f)};
    flat.last = {floorf(bent.high.x - 0.5f), floorf(bent.high.y - 0.5f)};
  }
#endif
  store_together(buffers.ellipses, slot, flat.ellipse);

  const float2 corner = draw.panel_corner;
  float left = fmaxf(flat.first.x - corner.x, 0), top = fmaxf(flat.first.y - corner.y, 0);
  float right = fminf(flat.last.x - corner.x, draw.panel_last.x);
  float bottom = fminf(flat.last.y - corner.y, draw.panel_last.y);
  // A degenerate splat's NaN fails one of the first two tests.
  bool is_visible =
      (fabsf(flat.ellipse.a) + fabsf(flat.ellipse.b) + fabsf(flat.ellipse.c) < 1e15f) &
      (flat.first.x <= flat.last.x) & (left <= right) & (top <= bottom) & (depth > draw.near) &
      (!IS_RADIAL || depth < 1e19f);

  if (!is_visible || is_spare) return SortItem::none();
  const uint key = key_of(depth, draw);
  if (buffers.key_of_slot) buffers.key_of_slot[slot] = key;
  if (key >> 3 * DIGIT_BITS) buffers.counters->needs_top_digit = 1;
  if (draw.box_corners) count_box(draw, left, top, right, bottom);
  const uint column = uint(left) / BIN, row = uint(top) / BIN;
  const uint rect = draw.first_bin + column + row * 32 + (uint(right) / BIN - column) * 1024 +
                    (uint(bottom) / BIN - row) * 32768;
  return SortItem::unsorted(slot, rect, key);
}

// A block takes one share of one draw, a batch at a time. It culls the batch, then projects the
// survivors with full warps, and leaves their items in order at the start of the batch's slots.
// The host pads each scene to whole batches with splats that are never visible.
extern "C" __global__ void __launch_bounds__(BLOCK, PREPROCESS_BLOCKS_PER_SM)
    preprocess(const PreprocessBuffers buffers, uint layer_count, uint object_count,
               uint batches_per_span) {
  __shared__ Survivor survivors[PREPROCESS_SPLATS];
  __shared__ Digits low_digits[BLOCK];  // counted for the sort's first pass
  // Neighbouring blocks take one share in different layers, so its records stay in the cache.
  const uint share_index = quotient(blockIdx.x, layer_count),
             layer = blockIdx.x - share_index * layer_count;
  const Share share = read_only(buffers.shares[share_index]);
  low_digits[threadIdx.x] = {};
  const Draw& stored = buffers.draws[layer * object_count + share.object];
  __shared__ Draw shared_draw;
  if (threadIdx.x < sizeof(Draw) / sizeof(uint4))
    ((uint4*)&shared_draw)[threadIdx.x] = __ldg((const uint4*)&stored + threadIdx.x);
  // Registers are quicker, but only the plainest variant has enough of them.
#if IS_PLAIN && IS_PINHOLE
  const Draw draw = read_only(stored);
#else
  const Draw& draw = shared_draw;
#endif
  const Slab slab = IN_SLABS ? buffers.counters->slab : Slab{};

  uint counted_batch = 0;
  const auto publish_counts = [&] {
    const DigitCounts counts = {(Digits*)buffers.first_span_counts,
                                (Digits*)buffers.first_group_counts};
    counts.add(quotient(counted_batch, batches_per_span), low_digits[threadIdx.x]);
    low_digits[threadIdx.x] = {};
  };
  for_each_batch_in_view(share, shared_draw, slab, buffers, [&](uint batch, bool has_own_cluster) {
    __shared__ uint count_of_warp[BLOCK / 32];
    const uint first_slot = batch + draw.slot_offset;
    Survivors own;
    if (has_own_cluster) own.cull(buffers.bounds + batch, first_slot, shared_draw, slab);
    count_of_warp[warp_id()] = own.count;
    __syncthreads();
    const uint end = warp_inclusive_sum<BLOCK / 32>(count_of_warp[lane_id() % (BLOCK / 32)]);
    const uint count = __shfl_sync(ALL_LANES, end, BLOCK / 32 - 1);
    if (has_own_cluster) own.store(survivors + __shfl_sync(ALL_LANES, end, warp_id()) - own.count);
    publish_counts();
    counted_batch = first_slot / PREPROCESS_SPLATS;
    if (threadIdx.x == 0) buffers.rows_of_batch[counted_batch] = ceil_div(count, 32);
    __syncthreads();
    for (uint i = threadIdx.x; __any_sync(ALL_LANES, i < count); i += BLOCK) {
      const SortItem item = finish(survivors[min(i, count - 1)], i >= count, draw, buffers);
      buffers.items[first_slot + i] = item;
      if (item.exists()) atomicAdd((uint*)low_digits + item.low_digit(), 1u);
    }
  });
  __syncthreads();
  publish_counts();
}
