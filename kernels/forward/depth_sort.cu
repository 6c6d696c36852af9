// Stage 2: a stable radix sort of the visible splats by depth, nine bits a pass.
//
// Depth is the low part of the (tile, depth) key. It is sorted here, once a splat, before
// binning repeats any splat. Three passes order depths up to 65,536 times the nearest key's. If
// preprocess finds a deeper splat, the host adds a fourth.

constexpr int DIGITS = 1 << DIGIT_BITS;
// Longer batches write longer runs of each digit, but their registers leave room for fewer blocks.
constexpr int SORT_ROUNDS = LONG_BATCHES ? 16 : 12;  // items that a thread holds at once
constexpr int SORT_BATCH = BLOCK * SORT_ROUNDS;
static_assert(DIGITS == 2 * BLOCK, "each thread keeps the books of two digits");
static_assert(SORT_BATCH <= 1 << (32 - RECT_BITS), "LowPass keeps a place beside the rectangle");

// A culled splat's item, and the filling beyond the end. No rectangle has these bits.
__device__ inline bool exists(SortItem item) { return item.high != CULLED; }

// Loads a thread's items, STRIDE apart. Constant offsets from one address cost no arithmetic.
template <int STRIDE, class Pass, int COUNT>
__device__ inline void load_items(Pass pass, uint first, uint end, SortItem (&items)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    items[i] = i * STRIDE < int(end - first) ? pass.load(first, i * STRIDE) : SortItem{0, CULLED};
}

// The first pass reads what preprocess wrote, and drops the culled splats.
struct LowPass {
  const uint* key_of_slot;
  const uint* rect_of_slot;

  __device__ SortItem load(uint first, int offset) const {
    return {__ldg(rect_of_slot + first + offset), __ldg(key_of_slot + first + offset)};
  }
  // Until it is written, an item holds its whole key, and so only its place in the batch.
  __device__ SortItem staged(SortItem item, uint place) const {
    return {item.low << (32 - RECT_BITS) | place, item.high};
  }
  __device__ uint digit(SortItem item) const { return item.high % DIGITS; }
  __device__ SortItem finished(SortItem item, uint batch) const {
    uint place = item.low % (1 << (32 - RECT_BITS));
    return SortItem::of(batch + place, item.low >> (32 - RECT_BITS), item.high >> DIGIT_BITS);
  }
};

struct MiddlePass {
  const SortItem* items;
  uint shift;

  __device__ SortItem load(uint first, int offset) const {
    return read_only((items + first)[offset]);
  }
  __device__ SortItem staged(SortItem item, uint) const { return item; }
  __device__ uint digit(SortItem item) const { return (item.high >> shift) % DIGITS; }
  __device__ SortItem finished(SortItem item, uint) const { return item; }
};

// A SortItem has no room for the top digit, so the rare fourth pass fetches it.
struct TopPass : MiddlePass {
  const uint* key_of_slot;

  __device__ TopPass(const SortItem* items, const uint* keys)
      : MiddlePass{items, 0}, key_of_slot(keys) {}
  __device__ uint digit(SortItem item) const {
    return __ldg(&key_of_slot[item.slot()]) >> 3 * DIGIT_BITS;
  }
};

template <class Pass>
__device__ inline void count_digits(Pass pass, uint count, Counts<DIGITS> counts) {
  __shared__ uint count_of_digit[DIGITS];
  Span span(count, SHORTEST_SORT_SPAN);
  if (span.is_idle()) return;
  count_of_digit[threadIdx.x] = count_of_digit[threadIdx.x + BLOCK] = 0;
  __syncthreads();
  for (uint first = span.begin + threadIdx.x; first < span.end; first += 16 * BLOCK) {
    SortItem items[16];
    load_items<BLOCK>(pass, first, span.end, items);
#pragma unroll
    for (int i = 0; i < 16; i++)
      if (exists(items[i])) atomicAdd(&count_of_digit[pass.digit(items[i])], 1u);
  }
  __syncthreads();
  counts.publish(threadIdx.x, count_of_digit[threadIdx.x]);
  counts.publish(threadIdx.x + BLOCK, count_of_digit[threadIdx.x + BLOCK]);
}

// Sorts a batch at a time in shared memory, so that each digit's items are written side by side.
// Returns the number of items that all blocks write.
template <class Pass>
__device__ inline uint scatter_digits(Pass pass, uint count, Counts<DIGITS> counts,
                                      SortItem* sorted) {
  __shared__ union {
    unsigned short of_warp[BLOCK / 32][DIGITS];  // first a count, then a position in `items`
    uint pair_of_warp[BLOCK / 32][DIGITS / 2];
    uint4 quads[BLOCK / 32][DIGITS / 8];
    SortItem items[SORT_BATCH];
  } shared;
  __shared__ uint2 position_to_output[DIGITS / 2];
  Span span(count, SHORTEST_SORT_SPAN);
  if (span.is_idle()) return 0;

  // Each warp takes one run of a batch, which keeps the sort stable.
  SortItem items[SORT_ROUNDS];
  uint place;  // of the first, in the batch
  const auto load = [&](uint batch) {
    uint run = 32 * min(uint(SORT_ROUNDS), ceil_div(span.end - batch, BLOCK));
    place = warp_id() * run + lane_id();
    load_items<32>(pass, batch + place, min(span.end, batch + (warp_id() + 1) * run), items);
  };
  load(span.begin);

  Prefix even = counts.prefix(2 * threadIdx.x, span),
         odd = counts.prefix(2 * threadIdx.x + 1, span);
  Prefix digits = block_prefix(even.total + odd.total);
  uint2 next_output = {digits.before + even.before, digits.before + even.total + odd.before};

  for (uint batch = span.begin; batch < span.end; batch += SORT_BATCH) {
    unsigned short* of_digit = shared.of_warp[warp_id()];
    shared.quads[warp_id()][lane_id()] = shared.quads[warp_id()][lane_id() + 32] = {0, 0, 0, 0};
    __syncwarp();
    uint positions[SORT_ROUNDS];
#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (uint lanes = __ballot_sync(ALL_LANES, exists(items[i])))
        positions[i] = take_position<DIGIT_BITS>(of_digit, pass.digit(items[i]), lanes);
    __syncthreads();

    // Two digits' 16-bit counts are added at once, in one word.
    uint pair_before_warp[BLOCK / 32], pair = 0;
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++) {
      pair_before_warp[warp] = pair;
      pair += shared.pair_of_warp[warp][threadIdx.x];
    }
    uint evens = pair & 0xffff, odds = pair >> 16;
    Prefix position = block_prefix(evens + odds);
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++)
      shared.pair_of_warp[warp][threadIdx.x] =
          pair_before_warp[warp] + position.before + ((position.before + evens) << 16);
    position_to_output[threadIdx.x] = {next_output.x - position.before,
                                       next_output.y - position.before - evens};
    next_output = {next_output.x + evens, next_output.y + odds};
    __syncthreads();

#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (exists(items[i])) positions[i] += of_digit[pass.digit(items[i])];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (exists(items[i])) shared.items[positions[i]] = pass.staged(items[i], place + i * 32);
    if (batch + SORT_BATCH < span.end)
      load(batch + SORT_BATCH);  // arrives while this one is written
    __syncthreads();
#pragma unroll 4
    for (uint i = threadIdx.x; i < position.total; i += BLOCK) {
      SortItem item = shared.items[i];
      sorted[i + ((const uint*)position_to_output)[pass.digit(item)]] = pass.finished(item, batch);
    }
    __syncthreads();
  }
  return digits.total;
}

// A Nano's shared memory holds two blocks, which leaves each thread more registers.
constexpr int SORT_BLOCKS_PER_SM = __CUDA_ARCH__ < 700 || LONG_BATCHES ? 2 : 3;
#define SORT_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, SORT_BLOCKS_PER_SM)

SORT_KERNEL count_low_digit(const uint* key_of_slot, uint slots, uint* of_span, uint* of_group) {
  count_digits(LowPass{key_of_slot, key_of_slot}, slots, {of_span, of_group});
}

SORT_KERNEL sort_low_digit(const uint* key_of_slot, const uint* rect_of_slot, uint slots,
                           uint* of_span, uint* of_group, SortItem* sorted, Totals* totals) {
  uint visible =
      scatter_digits(LowPass{key_of_slot, rect_of_slot}, slots, {of_span, of_group}, sorted);
  if (blockIdx.x == 0 && threadIdx.x == 0) totals->visible = visible;
}

__device__ inline MiddlePass middle_pass(const SortItem* items, uint digit) {
  return {items, 32 - (3 - digit) * DIGIT_BITS};
}

SORT_KERNEL count_middle_digit(const SortItem* items, uint digit, const Totals* totals,
                               uint* of_span, uint* of_group) {
  count_digits(middle_pass(items, digit), totals->visible, {of_span, of_group});
}

SORT_KERNEL sort_middle_digit(const SortItem* items, uint digit, const Totals* totals,
                              uint* of_span, uint* of_group, SortItem* sorted) {
  scatter_digits(middle_pass(items, digit), totals->visible, {of_span, of_group}, sorted);
}

SORT_KERNEL count_top_digit(const SortItem* items, const uint* key_of_slot, const Totals* totals,
                            uint* of_span, uint* of_group) {
  count_digits(TopPass(items, key_of_slot), totals->visible, {of_span, of_group});
}

SORT_KERNEL sort_top_digit(const SortItem* items, const uint* key_of_slot, const Totals* totals,
                           uint* of_span, uint* of_group, SortItem* sorted) {
  scatter_digits(TopPass(items, key_of_slot), totals->visible, {of_span, of_group}, sorted);
}
