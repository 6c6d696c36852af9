// Stage 1: projects each splat to an ellipse, a depth key and a rectangle of bins.

// Colours beyond this make a splat's edge, which halves can misplace by a pixel, visible.
constexpr float HALF_COLOR_LIMIT = 1.25f;
// With less dilation a splat can be too sharp for halves.
constexpr float HALF_DILATION_LIMIT = 0.09f;
constexpr float LARGEST_HALF = 65504;

// Rounded step by step as numpy rounds it, so that both back ends sort alike.
__device__ inline float depth_of(float3 centre, const Frame& frame) {
  float xy = __fadd_rn(__fmul_rn(frame.forward.x, centre.x), __fmul_rn(frame.forward.y, centre.y));
  return __fadd_rn(__fadd_rn(xy, __fmul_rn(frame.forward.z, centre.z)), frame.depth_offset);
}

// Subtracting the eye first keeps the precision of splats near a camera that is far from zero.
__device__ inline float3 in_camera_axes(float3 centre, const Frame& frame) {
  float3 offset = centre - frame.eye;
  return float3{dot(frame.right, offset), dot(frame.down, offset), dot(frame.forward, offset)} +
         frame.residual;
}

// A quick test of the bounding sphere, which never fails a visible splat.
__device__ inline bool may_be_visible(Bound bound, const Frame& frame) {
  float3 p = in_camera_axes(bound.centre, frame);
  float half_width = 0.5f * frame.panel_width, half_height = 0.5f * frame.panel_height;
  float off_x = fabsf(frame.fx * p.x + (frame.cx - frame.panel_x - half_width) * p.z);
  float off_y = fabsf(frame.fy * p.y + (frame.cy - frame.panel_y - half_height) * p.z);
  float reach = frame.largest_stretch * bound.radius;
  return (depth_of(bound.centre, frame) > frame.near) &
         (off_x <= (half_width + frame.dilation_reach) * p.z + reach) &
         (off_y <= (half_height + frame.dilation_reach) * p.z + reach);
}

struct Projection {
  Ellipse ellipse;   // without its colour
  float2 first, last;  // the box of pixels that it can reach, unclipped
};

__device__ inline Projection project(float3 p, const Body& body, const Frame& frame) {
  float inverse_z = __fdividef(1, p.z);
  float slope_x = p.x * inverse_z, slope_y = p.y * inverse_z;
  float x = frame.fx * slope_x + frame.cx, y = frame.fy * slope_y + frame.cy;
  slope_x = clamp(slope_x, frame.least_slope_x, frame.most_slope_x);
  slope_y = clamp(slope_y, frame.least_slope_y, frame.most_slope_y);
  float3 along_x = frame.fx * inverse_z * body.scale *
                   unrotated(body.rotation, frame.right - slope_x * frame.forward);
  float3 along_y = frame.fy * inverse_z * body.scale *
                   unrotated(body.rotation, frame.down - slope_y * frame.forward);

  float xx = dot(along_x, along_x), xy = dot(along_x, along_y), yy = dot(along_y, along_y);
  float3 normal = cross(along_x, along_y);  // xx yy - xy² would cancel for long thin splats
  float sharp_det = dot(normal, normal);
  float det = sharp_det + frame.dilation * (xx + yy + frame.dilation);
  xx += frame.dilation, yy += frame.dilation;
  float inverse_area = rsqrtf(det), inverse_height = rsqrtf(yy);
  float opacity = body.opacity;
  if (frame.antialiased) opacity *= fminf(fast_sqrt(sharp_det) * inverse_area, 1);

  const float unit = sqrtf(0.5f * FAINTNESS_PER_LOG);
  float log_headroom = __logf(opacity * (1 / MIN_ALPHA));  // negative gives an empty box
  float2 reach = {fast_sqrt(2 * log_headroom * xx), fast_sqrt(2 * log_headroom * yy)};
  float shear = unit * inverse_area * inverse_height;
  return {{x, y, shear * yy, -shear * xy, unit * inverse_height,
           FAINTEST - FAINTNESS_PER_LOG * log_headroom},
          {ceilf(x - reach.x - 0.5f), ceilf(y - reach.y - 0.5f)},
          {floorf(x + reach.x - 0.5f), floorf(y + reach.y - 0.5f)}};
}

__device__ inline void paint(Ellipse& ellipse, float3 color, const Frame& frame) {
  color = color - float3{MID_GREY, MID_GREY, MID_GREY};
  float strength = fmaxf(fabsf(color.x), fmaxf(fabsf(color.y), fabsf(color.z)));
  if (strength > HALF_COLOR_LIMIT || frame.dilation < HALF_DILATION_LIMIT) ellipse.c = -ellipse.c;
  if (strength > LARGEST_HALF) color = __fdividef(LARGEST_HALF, strength) * color;
  ellipse.a_red = to_half2(ellipse.a, color.x);
  ellipse.green_blue = to_half2(color.y, color.z);
}

// A block culls its splats by their bounds, then projects the survivors with full warps.
// As the frame's first kernel it also hands `frame` on to the others, and zeroes their counters.
extern "C" __global__ void __launch_bounds__(BLOCK)
    preprocess(const Frame frame, const PreprocessBuffers buffers) {
  const auto bound_of = [&](uint splat) { return at_time(read_only(buffers.bounds[splat]), frame.time); };
  __shared__ uint survivors[PREPROCESS_SPLATS];
  __shared__ uint survivor_count;

  uint thread = blockIdx.x * BLOCK + threadIdx.x;
  for (uint i = thread; i < buffers.counter_words; i += gridDim.x * BLOCK) buffers.counters[i] = 0;
  if (thread == 0) *buffers.frame = frame;
  if (threadIdx.x == 0) survivor_count = 0;
  __syncthreads();

  // The host pads the scene to whole blocks with splats that are never visible.
  uint first_splat = blockIdx.x * PREPROCESS_SPLATS + threadIdx.x;
  uint passed[PREPROCESS_SPLATS / BLOCK], passed_count = 0;
#pragma unroll
  for (int i = 0; i < PREPROCESS_SPLATS / BLOCK; i++) {
    passed[i] = __ballot_sync(ALL_LANES, may_be_visible(bound_of(first_splat + i * BLOCK), frame));
    passed_count += __popc(passed[i]);
  }
  uint slot = lane_id() == 0 ? atomicAdd(&survivor_count, passed_count) : 0;
  slot = __shfl_sync(ALL_LANES, slot, 0);
#pragma unroll
  for (int i = 0; i < PREPROCESS_SPLATS / BLOCK; i++) {
    uint splat = first_splat + i * BLOCK;
    if (passed[i] >> lane_id() & 1)
      survivors[slot + __popc(passed[i] & lanes_before())] = splat;
    else
      buffers.key_of_splat[splat] = CULLED;
    slot += __popc(passed[i]);
  }
  __syncthreads();

  const uint count = survivor_count;
  for (uint first = 32 * warp_id(); first < count; first += BLOCK) {
    uint splat = survivors[min(first + lane_id(), count - 1)];
    Bound bound = bound_of(splat);
    Body body = at_time(read_only(buffers.bodies[splat]), bound, frame.time);
    float3 p = in_camera_axes(bound.centre, frame);
    Projection seen = project(p, body, frame);

    float left = fmaxf(seen.first.x - frame.panel_x, 0), top = fmaxf(seen.first.y - frame.panel_y, 0);
    float right = fminf(seen.last.x - frame.panel_x, frame.panel_width - 1);
    float bottom = fminf(seen.last.y - frame.panel_y, frame.panel_height - 1);
    // A degenerate splat's NaN fails one of the first two tests.
    bool is_visible = (seen.ellipse.a + fabsf(seen.ellipse.b) + seen.ellipse.c < 1e15f) & (seen.first.x <= seen.last.x) &
                      (left <= right) & (top <= bottom);

    if (SH_DEGREE > 0 && is_visible) {
      float3 toward = p.x * frame.right + p.y * frame.down + p.z * frame.forward;
      body.color = with_higher_bands(body.color, read_only(buffers.higher_bands[splat]), toward);
    }
    paint(seen.ellipse, body.color, frame);
#if PAIRED
    __shared__ Ellipse staged[BLOCK];
    __syncwarp();
    staged[threadIdx.x] = seen.ellipse;
    __syncwarp();
#pragma unroll
    for (uint half = lane_id(); half < lane_id() + 64; half += 32)
      ((uint4*)&buffers.ellipses[__shfl_sync(ALL_LANES, splat, half / 2)])[half % 2] = ((const uint4*)&staged[32 * warp_id()])[half];
#else
    buffers.ellipses[splat] = seen.ellipse;
#endif

    // Positive floats order as their bits do.
    uint key = __float_as_uint(depth_of(bound.centre, frame)) - __float_as_uint(frame.near);
    buffers.key_of_splat[splat] = is_visible ? key : CULLED;
    uint column = uint(left) / BIN, row = uint(top) / BIN;
    buffers.rect_of_splat[splat] = column + row * 32 + (uint(right) / BIN - column) * 1024 + (uint(bottom) / BIN - row) * 32768;
    if (frame.visible && is_visible && first + lane_id() < count) atomicAdd(frame.visible, 1u);
  }
}
