// Turns one splat into an ellipse and an item for the sort.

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
__device__ inline SortItem finish(float3 centre, Body body, const Colors& colors, uint slot,
                                  bool is_spare, const Draw& draw, const PreprocessBuffers& buffers,
                                  uint key_offset = 0) {
  const float3 p = in_camera_axes(centre, draw);
  const float depth = depth_of(centre, draw);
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
  const uint key = key_of(depth, draw) + key_offset;
  if (buffers.key_of_slot) buffers.key_of_slot[slot] = key;
  if (key >> 3 * DIGIT_BITS) buffers.counters->needs_top_digit = 1;
  if (draw.box_corners) count_box(draw, left, top, right, bottom);
  const uint column = uint(left) / BIN, row = uint(top) / BIN;
  const uint rect = draw.first_bin + column + row * 32 + (uint(right) / BIN - column) * 1024 +
                    (uint(bottom) / BIN - row) * 32768;
  return SortItem::unsorted(slot, rect, key);
}

// `low_digits` is in shared memory. It counts the items for the sort's first pass.
__device__ inline void list_item(SortItem item, uint place, Digits* low_digits,
                                 const PreprocessBuffers& buffers) {
  buffers.items[place] = item;
  if (item.exists()) atomicAdd((uint*)low_digits + item.low_digit(), 1u);
}

// Hands on the counts of one batch of slots, and zeroes them.
__device__ inline void publish_counts(Digits* low_digits, uint batch, uint batches_per_span,
                                      const PreprocessBuffers& buffers) {
  const DigitCounts counts = {(Digits*)buffers.first_span_counts,
                              (Digits*)buffers.first_group_counts};
  counts.add(quotient(batch, batches_per_span), low_digits[threadIdx.x]);
  low_digits[threadIdx.x] = {};
}
