// Stage 2: a stable radix sort of the visible splats by depth, nine bits a pass.
//
// Depth is the low part of the (tile, depth) key. It is sorted here, once a splat, before
// binning repeats any splat. Three passes order depths up to 65,536 times the nearest key's. If
// preprocess finds a deeper splat, the host adds a fourth.

// A warp loads a row of 32 items at once, and holds several rows. Longer batches write longer runs
// of each digit, but their registers leave room for fewer blocks.
constexpr int SORT_ROWS = LONG_BATCHES ? 16 : 12;
constexpr int ROWS_TOGETHER = 4;  // with no branch between them, so that their waits overlap
// The first pass pads the items to whole units, and so the others meet no gaps.
constexpr uint SORT_UNIT = ROWS_TOGETHER * BLOCK;

// Calls visit(i) for i below `count`, which is a multiple of ROWS_TOGETHER.
template <class Visit>
__device__ inline void for_each_held(int count, Visit visit) {
#pragma unroll
  for (int first = 0; first < SORT_ROWS; first += ROWS_TOGETHER) {
    if (first >= count) break;
#pragma unroll
    for (int i = first; i < first + ROWS_TOGETHER; i++) visit(i);
  }
}

// The first pass gathers the rows that preprocess left at the start of each batch of slots.
struct LowPass {
  static constexpr bool HAS_GAPS = true;
  static constexpr uint MOST_BATCHES = (1u << SortItem::PLACE_BITS) / PREPROCESS_SPLATS;
  static_assert(MOST_BATCHES == MAX_FIRST_SPAN, "an item's place must tell its slot");
  const SortItem* items;
  uint* rows_before;  // each batch of the span, in shared memory
  uint first_slot, rows, spans = gridDim.x;

  __device__ LowPass(const SortItem* all, const uint* rows_of_batch, uint batches, uint per_span) {
    __shared__ uint table[BLOCK];
    const uint batch = blockIdx.x * per_span + threadIdx.x;
    const Prefix row =
        block_prefix(threadIdx.x < per_span && batch < batches ? __ldg(&rows_of_batch[batch]) : 0);
    table[threadIdx.x] = row.before;
    __syncthreads();
    first_slot = blockIdx.x * per_span * PREPROCESS_SPLATS;
    items = all + first_slot, rows_before = table, rows = row.total;
  }
  __device__ bool is_idle() const { return blockIdx.x > 0 && rows == 0; }
  __device__ void load(uint first_row, int count, SortItem (&held)[SORT_ROWS]) const {
    const uint row = first_row + lane_id() % 16;  // each lane finds one
    const uint* batch = rows_before;
#pragma unroll
    for (uint step = MOST_BATCHES / 2; step > 0; step /= 2)
      if (batch[step] <= row) batch += step;
    const uint start = uint(batch - rows_before) * PREPROCESS_SPLATS + (row - *batch) * 32;
    for_each_held(count, [&](int i) {
      const uint place = __shfl_sync(ALL_LANES, start, i) + lane_id();
      held[i] = i < int(rows - first_row) ? read_only(items[place]) : SortItem::none();
    });
  }
  __device__ uint digit(SortItem item) const { return item.low_digit(); }
  __device__ SortItem finished(SortItem item) const {
    const uint slot = first_slot + (item.low - first_slot) % (1u << SortItem::PLACE_BITS);
    return {select_bits((1u << SLOT_BITS) - 1, slot, item.low), item.high};
  }
};

// Digit 1 or 2 is in the item. It has no room for digit 3, so the rare fourth pass fetches that.
template <int DIGIT>
struct LaterPass {
  static constexpr bool HAS_GAPS = false;
  Span span;
  const SortItem* items;
  const uint* key_of_slot;
  uint rows = (span.end - span.begin) / 32, spans = span.spans;

  __device__ LaterPass(const SortBuffers& buffers)
      : span(ceil_div(buffers.counters->visible, SORT_UNIT) * SORT_UNIT, SORT_UNIT, gridDim.x),
        items(buffers.source + span.begin),
        key_of_slot(buffers.key_of_slot) {}
  __device__ bool is_idle() const { return span.is_idle(); }
  __device__ void load(uint first_row, int count, SortItem (&held)[SORT_ROWS]) const {
    const SortItem* first = items + 32 * first_row + lane_id();
    for_each_held(count, [&](int i) { held[i] = read_only(first[32 * i]); });
  }
  __device__ uint digit(SortItem item) const {
    if (DIGIT < 3) return (item.high >> (32 - (3 - DIGIT) * DIGIT_BITS) % 32) % DIGITS;
    return item.exists() ? __ldg(&key_of_slot[item.slot()]) >> 3 * DIGIT_BITS : DIGITS - 1;
  }
  __device__ SortItem finished(SortItem item) const { return item; }
};

__device__ inline DigitCounts counts_in(const SortBuffers& buffers) {
  return {(Digits*)buffers.span_counts, (Digits*)buffers.group_counts};
}

// Each warp takes one run of the batch that starts at this row, which keeps the sort stable.
template <class Pass>
__device__ inline int run_from(const Pass& pass, uint row) {
  return min(SORT_ROWS, int(ceil_div(pass.rows - row, SORT_UNIT / 32) * ROWS_TOGETHER));
}

template <class Pass>
__device__ inline void count_digits(const Pass& pass, const SortBuffers& buffers) {
  __shared__ Digits counts[BLOCK];
  if (pass.is_idle()) return;
  counts[threadIdx.x] = {};
  __syncthreads();
  for (uint row = 0; row < pass.rows; row += SORT_ROWS * BLOCK / 32) {
    const int run = run_from(pass, row);
    SortItem items[SORT_ROWS];
    pass.load(row + warp_id() * run, run, items);
    for_each_held(run, [&](int i) { atomicAdd((uint*)counts + pass.digit(items[i]), 1u); });
  }
  __syncthreads();
  counts_in(buffers).publish(counts[threadIdx.x]);
}

// Sorts a batch at a time in shared memory, so that each digit's items are written side by side.
// Returns the number of items that all blocks write.
template <class Pass>
__device__ inline uint scatter_digits(const Pass& pass, const SortBuffers& buffers) {
  static_assert(DIGITS == 2 * BLOCK, "each thread keeps the books of two digits");
  __shared__ union {
    unsigned short of_warp[BLOCK / 32][DIGITS];  // first a count, then a position in `items`
    uint pair_of_warp[BLOCK / 32][DIGITS / 2];
    uint4 quads[BLOCK / 32][DIGITS / 8];
    SortItem items[SORT_ROWS * BLOCK];
  } shared;
  __shared__ uint2 position_to_output[DIGITS / 2];
  if (pass.is_idle()) return 0;

  SortItem items[SORT_ROWS];
  const auto load = [&](uint row) {
    pass.load(row + warp_id() * run_from(pass, row), run_from(pass, row), items);
  };
  load(0);

  Digits before, total;
  counts_in(buffers).read(pass.spans, before, total);
  const Prefix digits = block_prefix(total.sum());
  uint2 next_output = {digits.before + before.of[0], digits.before + total.of[0] + before.of[1]};

  for (uint row = 0; row < pass.rows; row += SORT_ROWS * BLOCK / 32) {
    const int run = run_from(pass, row);
    const auto exists = [&](int i) { return !Pass::HAS_GAPS || items[i].exists(); };
    unsigned short* of_digit = shared.of_warp[warp_id()];
    shared.quads[warp_id()][lane_id()] = shared.quads[warp_id()][lane_id() + 32] = {0, 0, 0, 0};
    __syncwarp();
    uint positions[SORT_ROWS];
    for_each_held(run, [&](int i) {
      const uint lanes = Pass::HAS_GAPS ? __ballot_sync(ALL_LANES, exists(i)) : ALL_LANES;
      positions[i] = take_position<DIGIT_BITS>(of_digit, pass.digit(items[i]), lanes);
    });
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

    for_each_held(run, [&](int i) { positions[i] += of_digit[pass.digit(items[i])]; });
    __syncthreads();
    for_each_held(run, [&](int i) {
      if (exists(i)) shared.items[positions[i]] = items[i];
    });
    if (row + SORT_ROWS * BLOCK / 32 < pass.rows)
      load(row + SORT_ROWS * BLOCK / 32);  // arrives while this one is written
    __syncthreads();
    for_each_held(run, [&](int i) {
      const uint place = threadIdx.x + i * BLOCK;
      const SortItem item = shared.items[place];
      const uint output = place + ((const uint*)position_to_output)[pass.digit(item)];
      if (!Pass::HAS_GAPS || place < position.total) buffers.target[output] = pass.finished(item);
    });
    __syncthreads();
  }
  return digits.total;
}

// A Nano's shared memory holds two blocks, which leaves each thread more registers.
constexpr int SORT_BLOCKS_PER_SM = __CUDA_ARCH__ < 700 || LONG_BATCHES ? 2 : 3;
#define SORT_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, SORT_BLOCKS_PER_SM)

// Preprocess has counted digit 0.
SORT_KERNEL sort_digit_0(const SortBuffers buffers, const uint* rows_of_batch, uint batches,
                         uint batches_per_span) {
  const uint visible =
      scatter_digits(LowPass(buffers.source, rows_of_batch, batches, batches_per_span), buffers);
  if (blockIdx.x > 0) return;
  if (threadIdx.x == 0) buffers.counters->visible = visible;
  for (uint i = visible + threadIdx.x; i < ceil_div(visible, SORT_UNIT) * SORT_UNIT; i += BLOCK)
    buffers.target[i] = SortItem::none();
}

SORT_KERNEL count_digit_1(const SortBuffers buffers) {
  count_digits(LaterPass<1>(buffers), buffers);
}
SORT_KERNEL sort_digit_1(const SortBuffers buffers) {
  scatter_digits(LaterPass<1>(buffers), buffers);
}
SORT_KERNEL count_digit_2(const SortBuffers buffers) {
  count_digits(LaterPass<2>(buffers), buffers);
}
SORT_KERNEL sort_digit_2(const SortBuffers buffers) {
  scatter_digits(LaterPass<2>(buffers), buffers);
}
SORT_KERNEL count_digit_3(const SortBuffers buffers) {
  count_digits(LaterPass<3>(buffers), buffers);
}
SORT_KERNEL sort_digit_3(const SortBuffers buffers) {
  scatter_digits(LaterPass<3>(buffers), buffers);
}
