// The warp and block idioms that the kernels share.

constexpr uint ALL_LANES = 0xffffffffu;

__device__ inline uint lane_id() { return WARPS == 1 ? threadIdx.x : threadIdx.x % 32; }
__device__ inline uint warp_id() { return threadIdx.x / 32; }
__device__ inline uint lanes_before() { return (1u << lane_id()) - 1; }
__device__ inline uint ceil_div(uint count, uint size) { return (count + size - 1) / size; }

__device__ inline float fast_divide(float a, float b) { return a * fast_reciprocal(b); }
// Integer division is slow. This is exact for a numerator below a million.
__device__ inline uint quotient(uint a, uint b) { return fast_divide(a + 0.5f, b); }
__device__ inline float clamp(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

template <int COUNT, class Visit>
__device__ inline void unrolled(Visit visit) {
#pragma unroll
  for (int i = 0; i < COUNT; i++) visit(i);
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

// The block's first threads copy a piece each.
template <class Record>
__device__ inline void copy_together(Record& target, const Record& source) {
  if (threadIdx.x < sizeof(Record) / sizeof(uint4))
    ((uint4*)&target)[threadIdx.x] = __ldg((const uint4*)&source + threadIdx.x);
}

// The same value. A shuffle stops compilers from working it out again at each use.
template <class T>
__device__ inline T kept(T value) {
  return __shfl_sync(ALL_LANES, value, lane_id());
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

// The sum of `value` over the block's earlier threads, and over all of them. Two calls need a
// barrier between them.
__device__ inline Prefix block_prefix(uint value) {
  __shared__ struct alignas(16) {
    uint of_warp[WARPS];
  } sums;
  uint inclusive = warp_inclusive_sum(value);
  if (lane_id() == 31) sums.of_warp[warp_id()] = inclusive;
  __syncthreads();
  Prefix prefix = {inclusive - value, 0};
#pragma unroll
  for (int warp = 0; warp < WARPS; warp++) {
    if (warp < warp_id()) prefix.before += sums.of_warp[warp];
    prefix.total += sums.of_warp[warp];
  }
  return prefix;
}
