// Sums several values at once, over a warp or a block.

template <int N>
struct Values {
  float of[N];
};

// Sums COUNT values over the warp, and leaves each sum in one lane's values[0]. Lanes swap half
// their values at each step, so this takes about COUNT shuffles where plain sums take five each.
template <int COUNT, uint STEP = 16>
struct Scatter {
  static constexpr int KEPT = (COUNT + 1) / 2;

  __device__ static void sum(float* values) {
    bool is_upper = lane_id() & STEP;
#pragma unroll
    for (int i = 0; i < KEPT; i++) {
      float low = values[i], high = i + KEPT < COUNT ? values[i + KEPT] : 0;
      values[i] = (is_upper ? high : low) + __shfl_xor_sync(ALL_LANES, is_upper ? low : high, STEP);
    }
    Scatter<KEPT, STEP / 2>::sum(values);
  }

  // Which sum this lane ends with; COUNT or more for none.
  __device__ static int index() {
    int among_kept = Scatter<KEPT, STEP / 2>::index();
    return among_kept >= KEPT ? COUNT : among_kept + (lane_id() & STEP ? KEPT : 0);
  }
};

template <int COUNT>
struct Scatter<COUNT, 0> {
  __device__ static void sum(float*) {}
  __device__ static int index() { return 0; }
};

// Thread i < COUNT returns the sum of the block's values.of[i].
template <int COUNT>
__device__ inline float block_sums(Values<COUNT> values) {
  __shared__ float of_warp[WARPS][COUNT];
  Scatter<COUNT>::sum(values.of);
  const int own = Scatter<COUNT>::index();
  if (own < COUNT) of_warp[warp_id()][own] = values.of[0];
  __syncthreads();
  float sum = 0;
  if (threadIdx.x < COUNT)
    for (int warp = 0; warp < WARPS; warp++) sum += of_warp[warp][threadIdx.x];
  return sum;
}
