// The bookkeeping of a stable counting sort, which the depth sort and the binning share.
//
// Each block owns one span of the input. A first kernel publishes how many of the span's items
// fall in each bucket; a second works out where they go. Counts are also summed over groups of
// spans, so that the second kernel reads few rows and no scan has to run between the two.

// An even share of the input, in whole units.
struct Span {
  uint begin, end;
  uint spans;  // how many blocks have one

  // The first block always has a span, even an empty one, because it reports the totals.
  __device__ Span(uint count, uint unit) {
    const uint units = ceil_div(count, unit);
    spans = max(1u, min(units, gridDim.x));
    const float each = fmaxf(fast_divide(units, spans), 1);  // integer division is slow
    begin = unit * uint(blockIdx.x * each);
    end = blockIdx.x + 1 < spans ? unit * uint((blockIdx.x + 1) * each) : count;
  }
  __device__ bool is_idle() const { return blockIdx.x >= spans; }
};

// A row has a count for each bucket. Each thread keeps the books of WIDTH neighbouring buckets.
template <int WIDTH>
struct alignas(4 * WIDTH) Buckets {
  uint of[WIDTH];

  __device__ void add(const Buckets& other) {
#pragma unroll
    for (int i = 0; i < WIDTH; i++) of[i] += other.of[i];
  }
  __device__ uint sum() const {
    uint sum = 0;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) sum += of[i];
    return sum;
  }
};

template <int WIDTH>
struct Counts {
  Buckets<WIDTH>* of_span;
  Buckets<WIDTH>* of_group;  // zeroed at the start of each frame

  // For the block that counted the whole span.
  __device__ void publish(const Buckets<WIDTH>& counts) const {
    of_span[blockIdx.x * BLOCK + threadIdx.x] = counts;
    if (counts.sum()) add_to_row(of_group, blockIdx.x / SPANS_PER_GROUP, counts);
  }

  // For a block that counted a part of it. The span's row must have been zeroed too.
  __device__ void add(uint span, const Buckets<WIDTH>& counts) const {
    if (counts.sum())
      add_to_row(of_span, span, counts), add_to_row(of_group, span / SPANS_PER_GROUP, counts);
  }

  // The buckets' items in the spans before this block's, and in all spans.
  __device__ void read(uint spans, Buckets<WIDTH>& before, Buckets<WIDTH>& total) const {
    const int own_group = blockIdx.x / SPANS_PER_GROUP;
    before = total = {};
    for_each_row(of_group, ceil_div(spans, SPANS_PER_GROUP), [&](int group, Buckets<WIDTH> row) {
      if (group < own_group) before.add(row);
      total.add(row);
    });
    for_each_row(of_span + own_group * SPANS_PER_GROUP * BLOCK, blockIdx.x % SPANS_PER_GROUP,
                 [&](int, Buckets<WIDTH> row) { before.add(row); });
  }

 private:
  __device__ static void add_to_row(Buckets<WIDTH>* rows, uint row, const Buckets<WIDTH>& counts) {
    uint64* pairs = (uint64*)&rows[row * BLOCK + threadIdx.x];
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i++)
      atomicAdd(&pairs[i], uint64(counts.of[2 * i + 1]) << 32 | counts.of[2 * i]);
  }

  // Loads several at once, and so also visits some rows of zeros.
  template <class Visit>
  __device__ static void for_each_row(const Buckets<WIDTH>* rows, int count, Visit visit) {
    constexpr int IN_FLIGHT = 8;
    rows += threadIdx.x;
#pragma unroll 1
    for (int first = 0; first < count; first += IN_FLIGHT, rows += IN_FLIGHT * BLOCK) {
      Buckets<WIDTH> loaded[IN_FLIGHT] = {};
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++)
        if (i < count - first) loaded[i] = read_only(rows[i * BLOCK]);
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) visit(first + i, loaded[i]);
    }
  }
};

constexpr int DIGITS = 1 << DIGIT_BITS;
typedef Buckets<DIGITS / BLOCK> Digits;
typedef Counts<DIGITS / BLOCK> DigitCounts;

// The lanes that share this one's low BITS bits, five at most. sm_53 has no match instruction.
// Lane i works out who holds the value i, which takes one logic instruction a bit.
template <int BITS>
__device__ inline uint lanes_with_same(uint value) {
  uint holders = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < BITS; bit++)
    holders &= lanes_with_bit(value, 1u << bit) ^ ((lane_id() >> bit & 1) - 1);
  return __shfl_sync(ALL_LANES, holders, value);
}

// Gives each of the warp's items the next position of its bucket, in the order of the lanes.
// `lanes` are those that hold an item.
template <int BITS>
__device__ inline uint take_position(unsigned short* next_position, uint bucket, uint lanes) {
  const uint first = next_position[bucket];
  lanes &= lanes_with_same<5>(bucket) & lanes_with_same<BITS - 5>(bucket / 32);
  const uint position = first + __popc(lanes & lanes_before());
  __syncwarp();
  if (lanes >> lane_id() == 1) next_position[bucket] = position + 1;  // the last of its bucket
  __syncwarp();
  return position;
}
