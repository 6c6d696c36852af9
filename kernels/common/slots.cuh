// What the stages hand to one another. Each splat of each draw has a slot, which is its place in
// the frame's buffers. After preprocess, no stage knows more of a splat than its slot.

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

  // Until the first pass, the key's low digit stands in for the slot's top bits. That pass knows
  // them from where the item lies.
  static constexpr int PLACE_BITS = SLOT_BITS - DIGIT_BITS;

  __device__ static SortItem unsorted(uint slot, uint rect, uint key) {
    return {select_bits((1u << PLACE_BITS) - 1, slot,
                        select_bits((1u << SLOT_BITS) - 1, key << PLACE_BITS, rect << SLOT_BITS)),
            rect >> (32 - SLOT_BITS) | key >> DIGIT_BITS << (32 - 2 * DIGIT_BITS)};
  }
  // It sorts last, and no rectangle has these bits.
  __device__ static SortItem none() { return {~0u, ~0u}; }
  __device__ bool exists() const { return high != ~0u; }
  __device__ uint low_digit() const { return (low >> PLACE_BITS) % (1 << DIGIT_BITS); }
  __device__ uint slot() const { return low & ((1u << SLOT_BITS) - 1); }
  __device__ uint rect() const { return __funnelshift_r(low, high, SLOT_BITS); }
};
static_assert(SLOT_BITS + RECT_BITS + 2 * DIGIT_BITS == 64, "a SortItem is full");

struct alignas(16) TwoItems {
  SortItem of[2];
};

// Such a frame is not drawn. The host makes room, cuts it up or adds a pass to the sort.
__device__ inline bool must_be_redrawn(const Frame& frame, const Totals& totals) {
  return totals.chunks > frame.chunk_capacity || totals.blends > frame.blend_limit ||
         totals.needs_top_digit > frame.sorts_top_digit;
}
