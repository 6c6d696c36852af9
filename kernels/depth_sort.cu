// Stage 2: a stable radix sort of the visible splats by depth, nine bits a pass.
//
// Depth is the low part of the (tile, depth) key. It is sorted here, once a splat, before
// binning repeats any splat. Three passes order depths up to 65,536 times the near plane, and the
// host adds a fourth for frames that reach further.

constexpr int DIGITS = 1 << DIGIT_BITS;
constexpr int SORT_BATCH = BLOCK * SORT_ROUNDS;
static_assert(DIGITS == 2 * BLOCK, "each thread keeps the books of two digits");
static_assert(SORT_BATCH <= 1 << (32 - RECT_BITS), "LowPass keeps a batch position by the rect");

// A culled splat's item, and the filling beyond the end. No rectangle has these bits.
__device__ inline bool exists(SortItem item) { return item.high != CULLED; }

template <class Pass>
__device__ inline SortItem load_before(uint end, Pass pass, uint i, uint batch) {
  return i < end ? pass.load(i, batch) : SortItem{0, CULLED};
}

// The first pass reads what preprocess wrote, and drops the culled splats.
struct LowPass {
  const uint* key_of_splat;
  const uint* rect_of_splat;

  __device__ SortItem load(uint splat, uint batch) const {
    return {__ldg(&rect_of_splat[splat]) << (32 - RECT_BITS) | (splat - batch), __ldg(&key_of_splat[splat])};
  }
  __device__ uint digit(SortItem item) const { return item.high % DIGITS; }
  __device__ SortItem finished(SortItem item, uint batch) const {
    uint position = item.low % (1 << (32 - RECT_BITS));
    return SortItem::of(batch + position, item.low >> (32 - RECT_BITS), item.high >> DIGIT_BITS);
  }
};

struct MiddlePass {
  const SortItem* items;
  uint shift;

  __device__ SortItem load(uint i, uint) const {
    uint2 item = __ldg((const uint2*)&items[i]);
    return {item.x, item.y};
  }
  __device__ uint digit(SortItem item) const { return (item.high >> shift) % DIGITS; }
  __device__ SortItem finished(SortItem item, uint) const { return item; }
};

// A SortItem has no room for the top digit, so the rare fourth pass fetches it.
struct TopPass : MiddlePass {
  const uint* key_of_splat;

  __device__ TopPass(const SortItem* items, const uint* keys) : MiddlePass{items, 0}, key_of_splat(keys) {}
  __device__ uint digit(SortItem item) const { return __ldg(&key_of_splat[item.splat()]) >> 3 * DIGIT_BITS; }
};

template <class Pass>
__device__ inline void count_digits(Pass pass, uint count, Counts<DIGITS> counts) {
  __shared__ uint count_of_digit[DIGITS];
  Span span(count, SHORTEST_SORT_SPAN);
  if (span.is_idle()) return;
  count_of_digit[threadIdx.x] = count_of_digit[threadIdx.x + BLOCK] = 0;
  __syncthreads();
  for (uint first = span.begin + threadIdx.x; first < span.end; first += 8 * BLOCK) {
    SortItem items[8];
#pragma unroll
    for (int i = 0; i < 8; i++) items[i] = load_before(span.end, pass, first + i * BLOCK, 0);
#pragma unroll
    for (int i = 0; i < 8; i++)
      if (exists(items[i]))
        atomicAdd(&count_of_digit[pass.digit(items[i])], 1u);
  }
  __syncthreads();
  counts.publish(threadIdx.x, count_of_digit[threadIdx.x]);
  counts.publish(threadIdx.x + BLOCK, count_of_digit[threadIdx.x + BLOCK]);
}

// Sorts a batch at a time in shared memory, so that each digit's items are written side by side.
// Returns the number of items that all blocks write.
template <class Pass>
__device__ inline uint scatter_digits(Pass pass, uint count, Counts<DIGITS> counts, SortItem* sorted) {
  __shared__ union {
    unsigned short of_warp[BLOCK / 32][DIGITS];  // first a count, then a slot in `items`
    uint pair_of_warp[BLOCK / 32][DIGITS / 2];
    uint4 quads[BLOCK / 32][DIGITS / 8];
    SortItem items[SORT_BATCH];
  } shared;
  __shared__ uint2 slot_to_output[DIGITS / 2];
  Span span(count, SHORTEST_SORT_SPAN);
  if (span.is_idle()) return 0;

  // Each warp takes one run of a batch, which keeps the sort stable.
  SortItem items[SORT_ROUNDS];
  const auto load = [&](uint batch) {
    uint run = 32 * min(uint(SORT_ROUNDS), ceil_div(span.end - batch, BLOCK));
    uint first = batch + warp_id() * run + lane_id();
    uint end = min(span.end, batch + (warp_id() + 1) * run);
#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++) items[i] = load_before(end, pass, first + i * 32, batch);
  };
  load(span.begin);

  Prefix even = counts.prefix(2 * threadIdx.x, span), odd = counts.prefix(2 * threadIdx.x + 1, span);
  Prefix digits = block_prefix(even.total + odd.total);
  uint2 next_output = {digits.before + even.before, digits.before + even.total + odd.before};

  for (uint batch = span.begin; batch < span.end; batch += SORT_BATCH) {
    unsigned short* of_digit = shared.of_warp[warp_id()];
    shared.quads[warp_id()][lane_id()] = shared.quads[warp_id()][lane_id() + 32] = {0, 0, 0, 0};
    __syncwarp();
    uint slots[SORT_ROUNDS];
#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (uint lanes = __ballot_sync(ALL_LANES, exists(items[i])))
        slots[i] = take_slot<DIGIT_BITS>(of_digit, pass.digit(items[i]), lanes);
    __syncthreads();

    // Two digits' 16-bit counts are added at once, in one word.
    uint pair_before_warp[BLOCK / 32], pair = 0;
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++) {
      pair_before_warp[warp] = pair;
      pair += shared.pair_of_warp[warp][threadIdx.x];
    }
    uint evens = pair & 0xffff, odds = pair >> 16;
    Prefix slot = block_prefix(evens + odds);
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++)
      shared.pair_of_warp[warp][threadIdx.x] = pair_before_warp[warp] + slot.before + ((slot.before + evens) << 16);
    slot_to_output[threadIdx.x] = {next_output.x - slot.before, next_output.y - slot.before - evens};
    next_output = {next_output.x + evens, next_output.y + odds};
    __syncthreads();

#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (exists(items[i])) slots[i] += of_digit[pass.digit(items[i])];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SORT_ROUNDS; i++)
      if (exists(items[i])) shared.items[slots[i]] = items[i];
    if (batch + SORT_BATCH < span.end) load(batch + SORT_BATCH);  // arrives while this one is written
    __syncthreads();
#pragma unroll 4
    for (uint i = threadIdx.x; i < slot.total; i += BLOCK) {
      SortItem item = shared.items[i];
      sorted[i + ((const uint*)slot_to_output)[pass.digit(item)]] = pass.finished(item, batch);
    }
    __syncthreads();
  }
  return digits.total;
}

#define SORT_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, SORT_BLOCKS_PER_SM)

SORT_KERNEL count_low_digit(const uint* key_of_splat, uint splats, uint* of_span, uint* of_group) {
  count_digits(LowPass{key_of_splat, key_of_splat}, splats, {of_span, of_group});
}

SORT_KERNEL sort_low_digit(const uint* key_of_splat, const uint* rect_of_splat, uint splats, uint* of_span,
                           uint* of_group, SortItem* sorted, Totals* totals) {
  uint visible = scatter_digits(LowPass{key_of_splat, rect_of_splat}, splats, {of_span, of_group}, sorted);
  if (blockIdx.x == 0 && threadIdx.x == 0) totals->visible = visible;
}

__device__ inline MiddlePass middle_pass(const SortItem* items, uint digit) {
  return {items, 32 - (3 - digit) * DIGIT_BITS};
}

SORT_KERNEL count_middle_digit(const SortItem* items, uint digit, const Totals* totals, uint* of_span, uint* of_group) {
  count_digits(middle_pass(items, digit), totals->visible, {of_span, of_group});
}

SORT_KERNEL sort_middle_digit(const SortItem* items, uint digit, const Totals* totals, uint* of_span, uint* of_group,
                              SortItem* sorted) {
  scatter_digits(middle_pass(items, digit), totals->visible, {of_span, of_group}, sorted);
}

SORT_KERNEL count_top_digit(const SortItem* items, const uint* key_of_splat, const Totals* totals, uint* of_span,
                            uint* of_group) {
  count_digits(TopPass(items, key_of_splat), totals->visible, {of_span, of_group});
}

SORT_KERNEL sort_top_digit(const SortItem* items, const uint* key_of_splat, const Totals* totals, uint* of_span,
                           uint* of_group, SortItem* sorted) {
  scatter_digits(TopPass(items, key_of_splat), totals->visible, {of_span, of_group}, sorted);
}
