// What the stages hand to one another, and the warp and block idioms that they share.

constexpr uint ALL_LANES = 0xffffffffu;
constexpr uint CULLED = 0xffffffffu;  // in place of a depth key

// A splat on the screen. At offset (dx, dy) from its centre its faintness is
//   faintness + (a dx + b dy)² + (c dy)²,
// a logarithm of alpha, scaled so that 0 is MAX_ALPHA and FAINTEST is MIN_ALPHA.
struct alignas(16) Ellipse {
  float x, y, a, b;
  float c;  // negative for a splat that half precision would draw badly
  float faintness;
  Half2 a_red, green_blue;  // the colour less MID_GREY
};
static_assert(sizeof(Ellipse) == ELLIPSE_BYTES, "the host sizes the buffer");

// At (dx, dy) pixels from a splat's centre, which is m standard deviations of its ellipse:
//   w = 1 + tilt_x dx + tilt_y dy
//   depth = z w / (w² + curvature m²), held between z / (1 + extent) and z (1 + extent)
struct alignas(16) DepthTerms {
  float z, tilt_x, tilt_y;
  Half2 curvature_extent;
};
static_assert(sizeof(DepthTerms) == DEPTH_TERMS_BYTES, "the host sizes the buffer");

// The bins that a splat's box reaches: the first column and row, then how many more of each.
// Five bits for each, so that the low ten are the first bin's index.
constexpr int RECT_BITS = 20;

// What is sorted: a splat's index, its rectangle of bins, and the two middle digits of its depth
// key. Carrying the rectangle saves binning a scattered read for every splat.
struct alignas(8) SortItem {
  uint low, high;

  __device__ static SortItem of(uint splat, uint rect, uint digits) {
    return {splat | rect << INDEX_BITS,
            rect >> (32 - INDEX_BITS) | digits << (32 - 2 * DIGIT_BITS)};
  }
  __device__ uint splat() const { return low & ((1u << INDEX_BITS) - 1); }
  __device__ uint rect() const { return __funnelshift_r(low, high, INDEX_BITS); }
};
static_assert(INDEX_BITS + RECT_BITS + 2 * DIGIT_BITS == 64, "a SortItem is full");

__device__ inline uint lane_id() { return WARPS == 1 ? threadIdx.x : threadIdx.x % 32; }
__device__ inline uint warp_id() { return threadIdx.x / 32; }
__device__ inline uint lanes_before() { return (1u << lane_id()) - 1; }
__device__ inline uint ceil_div(uint count, uint size) { return (count + size - 1) / size; }

__device__ inline float clamp(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

template <int BYTES>
struct Load;
template <>
struct Load<8> {
  typedef uint2 Type;
};
template <>
struct Load<16> {
  typedef uint4 Type;
};

// Reads a record that the kernel never writes, in the widest loads that suit it.
template <class Record>
__device__ inline Record read_only(const Record& stored) {
  typedef typename Load<alignof(Record)>::Type Piece;
  Piece pieces[sizeof(Record) / sizeof(Piece)];
#pragma unroll
  for (int i = 0; i < sizeof(Record) / sizeof(Piece); i++)
    pieces[i] = __ldg((const Piece*)&stored + i);
  Record record;
  memcpy(&record, pieces, sizeof record);
  return record;
}

// Such a panel is not drawn: the host makes room, or cuts it up.
__device__ inline bool is_too_much(const Frame& frame, const Totals& totals) {
  return totals.chunks > frame.chunk_capacity || totals.blends > frame.blend_limit;
}

// Takes one number from the counter for the whole warp. Compilers wrap an atomicAdd in more code.
__device__ inline uint warp_ticket(uint* counter) {
  return __shfl_sync(ALL_LANES, lane_id() == 0 ? atomicInc(counter, ~0u) : 0, 0);
}

// The first lane whose `end` is beyond `position`, given ends that never decrease.
__device__ inline uint lane_that_spans(int position, int end) {
  uint probe = 15;
#pragma unroll
  for (uint step = 8; step > 0; step /= 2)
    probe += __shfl_sync(ALL_LANES, end, probe) <= position ? step : -step;
  return probe + (__shfl_sync(ALL_LANES, end, probe) <= position);
}

struct Prefix {
  uint before, total;
};

// The sum of `value` over the block's earlier threads, and over all of them.
__device__ inline Prefix block_prefix(uint value) {
  __shared__ uint sum_of_warp[BLOCK / 32];
  uint inclusive = warp_inclusive_sum(value);
  __syncthreads();  // the previous call's sums may still be being read
  if (lane_id() == 31) sum_of_warp[warp_id()] = inclusive;
  __syncthreads();
  Prefix prefix = {inclusive - value, 0};
#pragma unroll
  for (int warp = 0; warp < BLOCK / 32; warp++) {
    if (warp < warp_id()) prefix.before += sum_of_warp[warp];
    prefix.total += sum_of_warp[warp];
  }
  return prefix;
}
