// The bookkeeping of a stable counting sort, which the depth sort and the binning share.
//
// Each block owns one span of the input. A first kernel publishes how many of the span's items
// fall in each bucket; a second works out where they go. Counts are also summed over groups of
// spans, so that the second kernel reads few rows and no scan has to run between the two.

// A block's share of the input, in whole units.
struct Span {
  uint begin, end;
  uint spans;  // how many blocks have one

  // The first block always has a span, even an empty one, because it reports the totals.
  __device__ Span(uint count, uint unit, uint most_spans) {
    const uint units = max(1u, ceil_div(count, unit)), each = quotient(units - 1, most_spans) + 1;
    spans = quotient(units - 1, each) + 1;
    begin = blockIdx.x * each * unit, end = min(count, begin + each * unit);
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
    constexpr int IN_FLIGHT = 16 / WIDTH;
    const int own_group = blockIdx.x / SPANS_PER_GROUP, earlier = blockIdx.x % SPANS_PER_GROUP;
    const int groups = ceil_div(spans, SPANS_PER_GROUP);
    const Buckets<WIDTH>* group_row = of_group + threadIdx.x;
    const Buckets<WIDTH>* span_row = of_span + (blockIdx.x - earlier) * BLOCK + threadIdx.x;
    before = total = {};
#pragma unroll 1
    for (int first = 0; first < max(groups, earlier); first += IN_FLIGHT) {
      Buckets<WIDTH> group[IN_FLIGHT] = {}, span[IN_FLIGHT] = {};
      unrolled<IN_FLIGHT>([&](int i) {
        if (i < groups - first) group[i] = read_only(group_row[i * BLOCK]);
        if (i < earlier - first) span[i] = read_only(span_row[i * BLOCK]);
      });
      unrolled<IN_FLIGHT>([&](int i) {
        if (i < own_group - first) before.add(group[i]);
        before.add(span[i]), total.add(group[i]);
      });
      group_row += IN_FLIGHT * BLOCK, span_row += IN_FLIGHT * BLOCK;
    }
  }

 private:
  __device__ static void add_to_row(Buckets<WIDTH>* rows, uint row, const Buckets<WIDTH>& counts) {
    uint64* pairs = (uint64*)&rows[row * BLOCK + threadIdx.x];
#pragma unroll
    for (int i = 0; i < WIDTH / 2; i++)
      atomicAdd(&pairs[i], uint64(counts.of[2 * i + 1]) << 32 | counts.of[2 * i]);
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
