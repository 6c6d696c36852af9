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
constexpr int CULL_ROUNDS = PREPROCESS_SPLATS / BLOCK;
static_assert(CULL_ROUNDS == 4, "a thread marks four keys in one store");

struct alignas(16) Survivor {
  float3 centre;
  uint slot;
};

// Queues those of the block's splats whose bounds may be in view.
__device__ inline void cull(const Bound (&bounds)[CULL_ROUNDS], uint first_slot,
                            const Frustum frustum, float time, Survivor* survivors, uint* count) {
  float3 centres[CULL_ROUNDS];
  uint passed[CULL_ROUNDS], passed_count = 0;
#pragma unroll
  for (int i = 0; i < CULL_ROUNDS; i++) {
    const Bound bound = at_time(bounds[i], time);
    centres[i] = bound.centre;
    passed[i] = __ballot_sync(ALL_LANES, may_hold(frustum, bound));
    passed_count += __popc(passed[i]);
  }
  uint next = __shfl_sync(ALL_LANES, lane_id() == 0 ? add_to_shared(count, passed_count) : 0, 0);
#pragma unroll
  for (int i = 0; i < CULL_ROUNDS; i++) {
    if (passed[i] >> lane_id() & 1)
      survivors[next + __popc(passed[i] & lanes_before())] = {centres[i], first_slot + i * BLOCK};
    next += __popc(passed[i]);
  }
}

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

// The whole warp must call it. Spare lanes repeat another's splat. Returns the sort key.
__device__ inline uint finish(const Survivor& survivor, bool is_spare, const Draw& draw,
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

  const uint key =
      is_visible ? key_of_depth(depth, draw.squeezed_below, draw.first_key_bits) : CULLED;
  buffers.key_of_slot[slot] = key;
  uint column = uint(left) / BIN, row = uint(top) / BIN;
  buffers.rect_of_slot[slot] = draw.first_bin + column + row * 32 +
                               (uint(right) / BIN - column) * 1024 +
                               (uint(bottom) / BIN - row) * 32768;
  if (draw.box_corners && is_visible && !is_spare) count_box(draw, left, top, right, bottom);
  return key;
}

// A block takes one share of one draw, a batch at a time. It culls the batch by the splats' bounds,
// then projects the survivors with full warps. The host pads each scene to whole batches with
// splats that are never visible.
extern "C" __global__ void __launch_bounds__(BLOCK, PREPROCESS_BLOCKS_PER_SM)
    preprocess(const PreprocessBuffers buffers, uint layer_count, uint object_count) {
  __shared__ Survivor survivors[PREPROCESS_SPLATS];
  __shared__ uint queued;  // in all batches so far
  // Neighbouring blocks take one share in different layers, so its records stay in the cache.
  const uint share_index = blockIdx.x / layer_count, layer = blockIdx.x - share_index * layer_count;
  const Share share = read_only(buffers.shares[share_index]);
  if (threadIdx.x == 0) queued = 0;
  const Draw& stored = buffers.draws[layer * object_count + share.object];
  // Registers are quicker, but only the plainest variant has enough of them.
#if IS_PLAIN && IS_PINHOLE
  const Draw draw = read_only(stored);
#else
  __shared__ Draw draw;
  if (threadIdx.x < sizeof(Draw) / sizeof(uint4))
    ((uint4*)&draw)[threadIdx.x] = __ldg((const uint4*)&stored + threadIdx.x);
#endif
  uint finished = 0;
  int deepest_key = 0;  // CULLED is negative
  for (uint batch = share.first_splat; batch < share.end_splat; batch += share.stride) {
    Bound bounds[CULL_ROUNDS];
#pragma unroll
    for (int i = 0; i < CULL_ROUNDS; i++)
      bounds[i] = read_only((buffers.bounds + batch + threadIdx.x)[i * BLOCK]);
    __syncthreads();
    // Marking all as culled takes one store. The survivors' keys then replace theirs.
    const uint first_slot = batch + draw.slot_offset;
    ((uint4*)(buffers.key_of_slot + first_slot))[threadIdx.x] = {CULLED, CULLED, CULLED, CULLED};
    cull(bounds, first_slot + threadIdx.x, draw.frustum, draw.time, survivors - finished, &queued);
    __syncthreads();
    const uint count = queued - finished;
    for (uint first = 32 * warp_id(); first < count; first += BLOCK) {
      const Survivor survivor = survivors[min(first + lane_id(), count - 1)];
      deepest_key =
          max(deepest_key, int(finish(survivor, first + lane_id() >= count, draw, buffers)));
    }
    finished += count;
  }
  if (deepest_key >= 1 << 3 * DIGIT_BITS) buffers.counters->needs_top_digit = 1;
}
