// The bookkeeping of a stable counting sort, which the depth sort and the binning share.
//
// Each block owns one span of the input. A first kernel publishes how many of the span's items
// fall in each bucket; a second works out where they go. Counts are also summed over groups of
// spans, so that the second kernel reads few rows and no scan has to run between the two.

struct Span {
  uint begin, end;
  uint spans;  // how many blocks have one

  // The first block always has a span, even an empty one, because it reports the totals.
  __device__ Span(uint count, uint shortest) {
    uint length = max(shortest, ceil_div(ceil_div(count, gridDim.x), BLOCK) * BLOCK);
    spans = max(1u, ceil_div(count, length));
    begin = blockIdx.x * length;
    end = min(count, begin + length);
  }
  __device__ bool is_idle() const { return blockIdx.x >= spans; }
};

template <int BUCKETS>
struct Counts {
  uint* of_span;
  uint* of_group;  // zeroed at the start of each frame

  __device__ void publish(uint bucket, uint count) const {
    of_span[blockIdx.x * BUCKETS + bucket] = count;
    if (count) atomicAdd(&of_group[blockIdx.x / SPANS_PER_GROUP * BUCKETS + bucket], count);
  }

  // The bucket's items in the spans before this block's, and in all spans.
  __device__ Prefix prefix(uint bucket, Span span) const {
    uint own_group = blockIdx.x / SPANS_PER_GROUP;
    Prefix prefix = {0, 0};
#pragma unroll
    for (uint i = 0; i < SPANS_PER_GROUP - 1; i++) {
      uint earlier = own_group * SPANS_PER_GROUP + i;
      if (earlier < blockIdx.x) prefix.before += __ldg(&of_span[earlier * BUCKETS + bucket]);
    }
    for (uint first = 0; first * SPANS_PER_GROUP < span.spans; first += 8) {
#pragma unroll  // eight loads in flight
      for (uint group = first; group < first + 8; group++) {
        bool exists = group * SPANS_PER_GROUP < span.spans;
        uint count = exists ? __ldg(&of_group[group * BUCKETS + bucket]) : 0;
        prefix.total += count;
        if (group < own_group) prefix.before += count;
      }
    }
    return prefix;
  }
};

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
  lanes &= lanes_with_same<5>(bucket) & lanes_with_same<BITS - 5>(bucket / 32);
  uint position = next_position[bucket] + __popc(lanes & lanes_before());
  __syncwarp();
  if (lanes >> lane_id() == 1) next_position[bucket] = position + 1;  // the last of its bucket
  __syncwarp();
  return position;
}
