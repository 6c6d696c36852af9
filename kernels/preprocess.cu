// Stage 1: projects each splat to an ellipse, a depth key and a rectangle of bins.

// An opacity of about 40. Beyond it, a row's faintness is too large for halves to hold finely.
constexpr float HALF_FAINTNESS_LIMIT = -0.5f;
// With less dilation a splat can be too sharp for halves.
constexpr float HALF_DILATION_LIMIT = 0.09f;

// A quick test of bounding spheres against the panel, which never fails a visible splat.
struct Frustum {
  // An offset's pixels from the panel's centre, times its depth, are dot(offset, across) and so on.
  float3 across, down, forward, eye, at_eye;
  float half_width, half_height, stretch, near;

  __device__ explicit Frustum(const Frame& frame)
      : forward(frame.forward), eye(frame.eye), stretch(frame.largest_stretch) {
    half_width = 0.5f * frame.panel_width, half_height = 0.5f * frame.panel_height;
    float cx = frame.cx - frame.panel_x - half_width, cy = frame.cy - frame.panel_y - half_height;
    across = frame.fx * frame.right + cx * forward, down = frame.fy * frame.down + cy * forward;
    at_eye = {frame.fx * frame.residual.x + cx * frame.residual.z,
              frame.fy * frame.residual.y + cy * frame.residual.z, frame.residual.z};
    half_width += frame.dilation_reach, half_height += frame.dilation_reach;
    near = 0.5f * frame.near -
           1e-6f * (fabsf(eye.x) + fabsf(eye.y) + fabsf(eye.z));  // depth_of rounds
  }

  __device__ bool may_hold(const Bound& bound) const {
    float3 offset = bound.centre - eye;
    float z = dot(forward, offset, at_eye.z), reach = stretch * bound.radius;
    return (z > near) & (fabsf(dot(across, offset, at_eye.x)) <= half_width * z + reach) &
           (fabsf(dot(down, offset, at_eye.y)) <= half_height * z + reach);
  }
};

__device__ inline void paint(Ellipse& ellipse, float3 color, const Frame& frame) {
  float strength = fmaxf(fabsf(color.x), fmaxf(fabsf(color.y), fabsf(color.z)));
  if (strength > HALF_COLOR_LIMIT || ellipse.faintness < HALF_FAINTNESS_LIMIT ||
      frame.dilation < HALF_DILATION_LIMIT)
    ellipse.c = -ellipse.c;
  ellipse.a_red = to_half2(ellipse.a, color.x);
  ellipse.green_blue = to_half2(color.y, color.z);
}

// The plainest scenes wait on memory, so they gain from more blocks. A Nano holds only two.
constexpr int PREPROCESS_BLOCKS_PER_SM =
    SH_DEGREE == 0 && !DYNAMIC && __CUDA_ARCH__ >= 800 ? (WITH_DEPTH ? 5 : 6) : 2;
constexpr int CULL_ROUNDS = PREPROCESS_SPLATS / BLOCK;

struct alignas(16) Survivor {
  float3 centre;
  uint splat;
};

// Queues those of the block's splats whose bounds may be in view, and marks the rest culled.
__device__ inline void cull(const Bound (&bounds)[CULL_ROUNDS], uint first_splat,
                            const Frustum& frustum, float time, Survivor* survivors, uint* count,
                            uint* key_of_splat) {
  float3 centres[CULL_ROUNDS];
  uint passed[CULL_ROUNDS], passed_count = 0;
#pragma unroll
  for (int i = 0; i < CULL_ROUNDS; i++) {
    const Bound bound = at_time(bounds[i], time);
    centres[i] = bound.centre;
    passed[i] = __ballot_sync(ALL_LANES, frustum.may_hold(bound));
    passed_count += __popc(passed[i]);
  }
  uint slot = __shfl_sync(ALL_LANES, lane_id() == 0 ? atomicAdd(count, passed_count) : 0, 0);
#pragma unroll
  for (int i = 0; i < CULL_ROUNDS; i++) {
    if (passed[i] >> lane_id() & 1)
      survivors[slot + __popc(passed[i] & lanes_before())] = {centres[i], first_splat + i * BLOCK};
    else
      (key_of_splat + first_splat)[i * BLOCK] = CULLED;
    slot += __popc(passed[i]);
  }
}

// Two lanes write each record, so that no memory sector is written in halves.
__device__ inline void store_together(Ellipse* ellipses, uint splat, const Ellipse& ellipse) {
  __shared__ uint4 staged[BLOCK / 32][2][32 + 4];  // padded against bank conflicts
  uint4 halves[2];
  memcpy(halves, &ellipse, sizeof ellipse);
  __syncwarp();
  staged[warp_id()][0][lane_id()] = halves[0], staged[warp_id()][1][lane_id()] = halves[1];
  __syncwarp();
#pragma unroll
  for (uint first = 0; first < 32; first += 16) {
    uint owner = first + lane_id() / 2, half = lane_id() % 2;
    ((uint4*)&ellipses[__shfl_sync(ALL_LANES, splat, owner)])[half] =
        staged[warp_id()][half][owner];
  }
}

// Marks the corners of a box of pixels in a grid of tiles, whose running sums then count the
// boxes on each tile. The word after the grid counts the boxes.
__device__ inline void take_census(const Frame& frame, uint left, uint top, uint right,
                                   uint bottom) {
  uint stride = ceil_div(frame.width, TILE) + 1;
  int *above = &frame.census[top / TILE * stride],
      *below = &frame.census[(bottom / TILE + 1) * stride];
  atomicAdd(&above[left / TILE], 1), atomicAdd(&above[right / TILE + 1], -1);
  atomicAdd(&below[left / TILE], -1), atomicAdd(&below[right / TILE + 1], 1);
  atomicAdd(&frame.census[(ceil_div(frame.height, TILE) + 1) * stride], 1);
}

// The whole warp must call it. Spare lanes repeat another's splat.
__device__ inline void finish(const Survivor& survivor, bool is_spare, const Frame& frame,
                              const PreprocessBuffers& buffers) {
  Body body = at_time(read_only(buffers.bodies[survivor.splat]), frame.time);
  const Colors colors = read_only(buffers.colors[survivor.splat]);
  float3 p = in_camera_axes(survivor.centre, frame);
  float depth = depth_of(survivor.centre, frame);
  bool is_close = depth <= frame.close;
  float2 slope = clamped_slope(p, frame);
  if (is_close) guard_close(p, frame, body, slope);
  Projection seen = project(p, slope, body, frame);
  paint(seen.ellipse, color_seen(colors, in_world_axes(p, frame)), frame);
  store_together(buffers.ellipses, survivor.splat, seen.ellipse);
  if (WITH_DEPTH)
    buffers.depth_terms[survivor.splat] = DepthShape(p, body, frame).terms(p.z, is_close);

  float left = fmaxf(seen.first.x - frame.panel_x, 0), top = fmaxf(seen.first.y - frame.panel_y, 0);
  float right = fminf(seen.last.x - frame.panel_x, frame.panel_width - 1);
  float bottom = fminf(seen.last.y - frame.panel_y, frame.panel_height - 1);
  // A degenerate splat's NaN fails one of the first two tests.
  bool is_visible = (seen.ellipse.a + fabsf(seen.ellipse.b) + fabsf(seen.ellipse.c) < 1e15f) &
                    (seen.first.x <= seen.last.x) & (left <= right) & (top <= bottom) &
                    (depth > frame.near);

  buffers.key_of_splat[survivor.splat] =
      is_visible ? sort_bits(depth, frame) - sort_bits(frame.near, frame) : CULLED;
  uint column = uint(left) / BIN, row = uint(top) / BIN;
  buffers.rect_of_splat[survivor.splat] =
      column + row * 32 + (uint(right) / BIN - column) * 1024 + (uint(bottom) / BIN - row) * 32768;
  if (frame.census && is_visible && !is_spare) take_census(frame, left, top, right, bottom);
}

// A block culls a batch of splats by their bounds, then projects the survivors with full warps.
// The host pads the scene to whole batches with splats that are never visible.
extern "C" __global__ void __launch_bounds__(BLOCK, PREPROCESS_BLOCKS_PER_SM)
    preprocess(const PreprocessBuffers buffers, uint splats) {
  __shared__ Survivor survivors[PREPROCESS_SPLATS];
  __shared__ uint queued;  // in all batches so far
  if (threadIdx.x == 0) queued = 0;
  const Frame frame = read_only(*buffers.frame);
  const Frustum frustum(frame);
  uint finished = 0;
  for (uint batch = blockIdx.x * PREPROCESS_SPLATS; batch < splats;
       batch += gridDim.x * PREPROCESS_SPLATS) {
    Bound bounds[CULL_ROUNDS];
#pragma unroll
    for (int i = 0; i < CULL_ROUNDS; i++)
      bounds[i] = read_only((buffers.bounds + batch + threadIdx.x)[i * BLOCK]);
    __syncthreads();
    cull(bounds, batch + threadIdx.x, frustum, frame.time, survivors - finished, &queued,
         buffers.key_of_splat);
    __syncthreads();
    const uint count = queued - finished;
    for (uint first = 32 * warp_id(); first < count; first += BLOCK) {
      const Survivor survivor = survivors[min(first + lane_id(), count - 1)];
      finish(survivor, first + lane_id() >= count, frame, buffers);
    }
    finished += count;
  }
}
