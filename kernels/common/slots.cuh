// What the stages hand to one another. Each splat of each draw has a slot, which is its place in
// the frame's buffers. After preprocess, no stage knows more of a splat than its slot.

constexpr uint CULLED = 0xffffffffu;  // in place of a depth key

// Depths below `limit` are squeezed into [limit / 2, limit], which keeps the keys short.
// Positive floats order as their bits do.
__device__ inline uint key_of_depth(float depth, float limit, uint first_key_bits) {
  return __float_as_uint(fmaxf(depth, 0.5f * (depth + limit))) - first_key_bits;
}
__device__ inline float depth_of_key(uint key, float limit, uint first_key_bits) {
  const float squeezed = __uint_as_float(key + first_key_bits);
  return fminf(squeezed, 2 * squeezed - limit);
}

// The bins that a splat's box reaches: the first column and row, then how many more of each.
// Five bits for each, so that the low ten are the first bin's index.
constexpr int RECT_BITS = 20;

// What is sorted: a slot, its rectangle of bins, and the two middle digits of its depth key.
// Carrying the rectangle saves binning a scattered read for every splat.
struct alignas(8) SortItem {
  uint low, high;

  __device__ static SortItem of(uint slot, uint rect, uint digits) {
    return {slot | rect << SLOT_BITS, rect >> (32 - SLOT_BITS) | digits << (32 - 2 * DIGIT_BITS)};
  }
  __device__ uint slot() const { return low & ((1u << SLOT_BITS) - 1); }
  __device__ uint rect() const { return __funnelshift_r(low, high, SLOT_BITS); }
};
static_assert(SLOT_BITS + RECT_BITS + 2 * DIGIT_BITS == 64, "a SortItem is full");

// Such a frame is not drawn. The host makes room, cuts it up or adds a pass to the sort.
__device__ inline bool must_be_redrawn(const Frame& frame, const Totals& totals) {
  return totals.chunks > frame.chunk_capacity || totals.blends > frame.blend_limit ||
         totals.needs_top_digit > frame.sorts_top_digit;
}
