// Stage 3: lists, for each bin of 64x64 pixels, the splats that may touch it, nearest first.
//
// This is the radix sort's last pass, on the tile part of the key. Each warp takes a run of the
// depth order and expands it into (bin, splat) pairs as it goes, a pair a lane, so that neither a
// huge splat nor a crowded bin holds up a warp. Each list starts on a whole chunk of BLOCK pairs.

constexpr int BIN_BITS = 10;

struct Rect {
  uint first_bin, columns, rows;

  __device__ explicit Rect(uint bits)
      : first_bin(bits % 1024), columns(bits / 1024 % 32 + 1), rows(bits / 32768 % 32 + 1) {}
  __device__ uint area() const { return columns * rows; }
};

typedef Buckets<BINS_PER_THREAD> Bins;
typedef Counts<BINS_PER_THREAD> BinCounts;

// The grid suits a view of every splat. Each span has a cost of its own, so fewer get fewer.
__device__ inline Span binning_span(const Frame& frame, const Totals& totals) {
  const uint wanted = max(12 * frame.multiprocessors, totals.visible / 16384);
  return Span(totals.visible, 64, min(wanted, gridDim.x));
}

// Marked to leave the cache first, so that the lists' scattered writes can gather there.
__device__ inline TwoItems streamed(const SortItem* first) {
  const uint4 words = __ldcs((const uint4*)first);
  return {{{words.x, words.y}, {words.z, words.w}}};
}

// Calls visit(two, present) for the warp's run of the span, in order. The first `present` exist.
// A lane takes two splats at a time, so that their pairs fill the warp's lanes more evenly.
template <class Visit>
__device__ inline void for_each_splat(const SortItem* items, Span span, Visit visit) {
  const uint run = 2 * ceil_div(span.end - span.begin, 2 * BLOCK / 32);
  const uint first = span.begin + warp_id() * run, end = min(span.end, first + run);
  items += first + 2 * lane_id();
  int present = end - first - 2 * lane_id();
  TwoItems next = {};
  if (present > 0) next = streamed(items);
#pragma unroll 1
  for (; __any_sync(ALL_LANES, present > 0); present -= 64) {
    const TwoItems two = next;
    if (items += 64, present > 64) next = streamed(items);
    visit(two, present);
  }
}

// Most splats lie in one bin, and are counted in the low half of its word. A larger one marks
// the corners of its rectangle in the high halves, whose running sums are then the counts.
extern "C" __global__ void __launch_bounds__(BLOCK)
    count_bins(const SortItem* items, const Frame* frame, const Totals* totals, Bins* of_span,
               Bins* of_group, WarpStarts* warp_starts) {
  __shared__ Bins lengths[BLOCK / 32][BLOCK];
  const uint bins = bin_indices(*frame);
  const Span span = binning_span(*frame, *totals);
  if (span.is_idle()) return;
  Bins* own = lengths[warp_id()];
#pragma unroll 1
  for (uint first = 0; first < bins; first += 4 * 32) own[first / 4 + lane_id()] = {};
  __syncwarp();
  const auto count = [&](SortItem item) {
    const Rect rect(item.rect());
    uint *above = (uint*)own + rect.first_bin, *below = above + 32 * rect.rows;
    // Apart, since later GPUs merge the lanes that add 1 to the same word.
    if (rect.columns + rect.rows == 2) return void(atomicAdd(above, 1u));
    const bool has_right = rect.first_bin % 32 + rect.columns < 32;
    const bool has_below = rect.first_bin + 32 * rect.rows < bins;
    atomicAdd(above, 1u << 16);
    if (has_right) atomicAdd(above + rect.columns, ~0u << 16);
    if (has_below) atomicAdd(below, ~0u << 16);
    if (has_right & has_below) atomicAdd(below + rect.columns, 1u << 16);
  };
  for_each_splat(items, span, [&](TwoItems two, int present) {
    if (present > 0) count(two.of[0]);
    if (present > 1) count(two.of[1]);
  });
  __syncwarp();
  uint above = 0;
#pragma unroll 1
  for (uint first = 0; first < bins; first += 4 * 32) {
    uint *column = (uint*)own + first + lane_id(), words[4];
#pragma unroll
    for (int row = 0; row < 4; row++) words[row] = column[32 * row];
#pragma unroll
    for (int row = 0; row < 4; row++) {
      above += words[row] >> 16;
      column[32 * row] = (words[row] + warp_inclusive_sum(above)) % 65536;
    }
  }
  __syncthreads();

  if (!is_used(BINS_PER_THREAD * threadIdx.x, *frame)) return;
  Bins total = {};
#pragma unroll
  for (int warp = 0; warp < BLOCK / 32; warp++) {
    ((uint2*)warp_starts[blockIdx.x].of_warp[warp])[threadIdx.x] = {
        total.of[0] | total.of[1] << 16, total.of[2] | total.of[3] << 16};
    total.add(lengths[warp][threadIdx.x]);
  }
  BinCounts{of_span, of_group}.publish(total);
}

// What a pair needs to know of its splat.
struct alignas(8) Expansion {
  uint shape;  // the splat's first pair, above its rectangle without the rows
  uint slot;

  __device__ static Expansion of(SortItem item, uint first_pair) {
    return {first_pair << 15 | item.rect() % 32768, item.slot()};
  }
  __device__ uint first_pair() const { return shape >> 15; }
};

// Lists that would not fit are counted but not written: the host makes room and draws again.
extern "C" __global__ void __launch_bounds__(BLOCK, 4)
    fill_bins(const SortItem* items, const Frame* frame, Totals* totals, Bins* of_span,
              Bins* of_group, const WarpStarts* warp_starts, BinLists* lists, uint* slot_of_pair) {
  __shared__ WarpStarts next_position;
  __shared__ Bins first_pairs[BLOCK];  // of this span
  const Span span = binning_span(*frame, *totals);
  if (span.is_idle()) return;

  Bins before = {}, total = {}, chunks;
  if (is_used(BINS_PER_THREAD * threadIdx.x, *frame)) {
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++)
      ((uint2*)next_position.of_warp[warp])[threadIdx.x] =
          __ldg((const uint2*)warp_starts[blockIdx.x].of_warp[warp] + threadIdx.x);
    BinCounts{of_span, of_group}.read(span.spans, before, total);
  }
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) chunks.of[i] = ceil_div(total.of[i], BLOCK);
  Prefix chunk = block_prefix(chunks.sum());
  Bins first_chunks;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    first_chunks.of[i] = chunk.before, before.of[i] += chunk.before * BLOCK;
    chunk.before += chunks.of[i];
  }
  first_pairs[threadIdx.x] = before;
  if (blockIdx.x == 0) {
    ((Bins*)lists->first_chunk)[threadIdx.x] = first_chunks;
    ((Bins*)lists->length)[threadIdx.x] = total;
    if (threadIdx.x == 0) totals->chunks = chunk.total;
  }
  if (chunk.total > frame->chunk_capacity) return;
  __syncthreads();

  // Integer division is slow. Lane i holds what divides by i + 1, for any count of bins.
  const uint divider = kept(uint(fast_divide(1 << 20, lane_id() + 1)) + 2);
  for_each_splat(items, span, [&](TwoItems two, int present) {
    const uint area = present > 0 ? Rect(two.of[0].rect()).area() : 0;
    const uint next_area = present > 1 ? Rect(two.of[1].rect()).area() : 0;
    const uint pairs_end = warp_inclusive_sum(area + next_area);
    const uint pairs = __shfl_sync(ALL_LANES, pairs_end, 31);
    const Expansion first = Expansion::of(two.of[0], pairs_end - next_area - area),
                    second = Expansion::of(two.of[1], pairs_end - next_area);
    uint pair = lane_id();
#pragma unroll 1
    for (uint lanes; (lanes = __ballot_sync(ALL_LANES, pair < pairs)); pair += 32) {
      const uint owner = lane_that_spans(pair, pairs_end);
      const auto owners = [&](Expansion own) {
        return Expansion{__shfl_sync(ALL_LANES, own.shape, owner),
                         __shfl_sync(ALL_LANES, own.slot, owner)};
      };
      const Expansion earlier = owners(first), later = owners(second);
      const Expansion splat = pair >= later.first_pair() ? later : earlier;
      const uint nth = pair - splat.first_pair(), last_column = splat.shape >> 10;
      const uint row = nth * __shfl_sync(ALL_LANES, divider, last_column) >> 20;
      const uint bin = (splat.shape + nth + row * (~last_column % 32)) % MAX_BINS;
      const uint position = take_position<BIN_BITS>(next_position.of_warp[warp_id()], bin, lanes);
      if (pair < pairs) slot_of_pair[((const uint*)first_pairs)[bin] + position] = splat.slot;
    }
  });
}
