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

// A lane takes two splats at a time, so that their pairs fill the warp's lanes more evenly.
struct alignas(16) TwoItems {
  SortItem of[2];

  // Marked to leave the cache first, so that the lists' scattered writes can gather there.
  __device__ static TwoItems streamed(const SortItem* first) {
    const uint4 words = __ldcs((const uint4*)first);
    return {{{words.x, words.y}, {words.z, words.w}}};
  }
};

// Calls visit(two, present) for the warp's run of the span, in order. The first `present` exist.
template <class Visit>
__device__ inline void for_each_splat(const SortItem* items, Span span, Visit visit) {
  uint run = 64 * ceil_div(span.end - span.begin, 2 * BLOCK);
  uint i = span.begin + warp_id() * run + 2 * lane_id();
  TwoItems next = {};
  if (i < span.end) next = TwoItems::streamed(&items[i]);
#pragma unroll 1
  for (uint done = 0; done < run; done += 64, i += 64) {
    TwoItems two = next;
    if (i + 64 < span.end) next = TwoItems::streamed(&items[i + 64]);
    visit(two, int(span.end - i));
  }
}

// Most splats lie in one bin, and are counted in the low half of its word. A larger one marks
// the corners of its rectangle in the high halves, whose running sums are then the counts.
extern "C" __global__ void __launch_bounds__(BLOCK)
    count_bins(const SortItem* items, const Frame* frame, const Totals* totals, uint* of_span,
               uint* of_group, WarpStarts* warp_starts) {
  __shared__ uint length[BLOCK / 32][MAX_BINS];
  const uint bins = bin_indices(*frame);
  Span span(totals->visible, BLOCK);
  if (span.is_idle()) return;
  for (uint bin = lane_id(); bin < bins; bin += 32) length[warp_id()][bin] = 0;
  __syncwarp();
  uint* own = length[warp_id()];
  const auto count = [&](SortItem item) {
    const Rect rect(item.rect());
    uint below = rect.first_bin + 32 * rect.rows;
    bool has_right = rect.first_bin % 32 + rect.columns < 32, has_below = below < bins;
    if (rect.area() == 1) {
      atomicAdd(&own[rect.first_bin], 1u);
    } else {
      atomicAdd(&own[rect.first_bin], 1u << 16);
      if (has_right) atomicAdd(&own[rect.first_bin + rect.columns], ~0u << 16);
      if (has_below) atomicAdd(&own[below], ~0u << 16);
      if (has_right && has_below) atomicAdd(&own[below + rect.columns], 1u << 16);
    }
  };
  for_each_splat(items, span, [&](TwoItems two, int present) {
    if (present > 0) count(two.of[0]);
    if (present > 1) count(two.of[1]);
  });
  __syncwarp();
  uint above = 0;
#pragma unroll 2
  for (uint row = 0; row < bins; row += 32) {
    uint word = own[row + lane_id()];
    above += word >> 16;
    own[row + lane_id()] = (word + warp_inclusive_sum(above)) % 65536;
  }
  __syncthreads();
  for (uint bin = threadIdx.x; bin < bins; bin += BLOCK) {
    if (!is_used(bin, *frame)) continue;
    WarpStarts positions;
    uint total = 0;
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++)
      positions.of_warp[warp] = total, total += length[warp][bin];
    warp_starts[blockIdx.x * MAX_BINS + bin] = positions;
    Counts<MAX_BINS>{of_span, of_group}.publish(bin, total);
  }
}

// Lists that would not fit are counted but not written: the host makes room and draws again.
extern "C" __global__ void __launch_bounds__(BLOCK)
    fill_bins(const SortItem* items, const Frame* frame, Totals* totals, uint* of_span,
              uint* of_group, const WarpStarts* warp_starts, BinLists* lists, uint* slot_of_pair) {
  __shared__ unsigned short next_position[BLOCK / 32][MAX_BINS];
  __shared__ uint first_pair[MAX_BINS];  // of this span
  const uint bins = bin_indices(*frame);
  Span span(totals->visible, BLOCK);
  if (span.is_idle()) return;

  uint chunks = 0;
#pragma unroll 1
  for (uint first = 0; first < MAX_BINS; first += BLOCK) {
    uint bin = first + threadIdx.x;
    Prefix pairs = {0, 0};
    if (is_used(bin, *frame)) {
      WarpStarts positions = read_only(warp_starts[blockIdx.x * MAX_BINS + bin]);
      pairs = Counts<MAX_BINS>{of_span, of_group}.prefix(bin, span);
#pragma unroll
      for (int warp = 0; warp < BLOCK / 32; warp++)
        next_position[warp][bin] = positions.of_warp[warp];
    }
    Prefix chunk = first < bins ? block_prefix(ceil_div(pairs.total, BLOCK)) : Prefix{0, 0};
    first_pair[bin] = (chunks + chunk.before) * BLOCK + pairs.before;
    if (blockIdx.x == 0)
      lists->first_chunk[bin] = chunks + chunk.before, lists->length[bin] = pairs.total;
    chunks += chunk.total;
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) totals->chunks = chunks;
  if (chunks > frame->chunk_capacity) return;
  __syncthreads();

  for_each_splat(items, span, [&](TwoItems two, int present) {
    uint area = present > 0 ? Rect(two.of[0].rect()).area() : 0,
         next_area = present > 1 ? Rect(two.of[1].rect()).area() : 0;
    uint pairs_end = warp_inclusive_sum(area + next_area),
         pairs = __shfl_sync(ALL_LANES, pairs_end, 31);
    // A splat's first pair, above its rectangle without the rows.
    uint shape = (pairs_end - next_area - area) << 15 | two.of[0].rect() % 32768;
    uint next_shape = (pairs_end - next_area) << 15 | two.of[1].rect() % 32768;
    uint pair = lane_id();
#pragma unroll 1
    for (uint lanes; (lanes = __ballot_sync(ALL_LANES, pair < pairs)); pair += 32) {
      uint owner = lane_that_spans(pair, pairs_end);
      const auto owners = [&](uint value) { return __shfl_sync(ALL_LANES, value, owner); };
      uint its_shape = owners(shape), slot = owners(two.of[0].slot());
      uint its_next_shape = owners(next_shape), next_slot = owners(two.of[1].slot());
      if (pair >= its_next_shape >> 15) its_shape = its_next_shape, slot = next_slot;
      uint nth = pair - (its_shape >> 15), columns = Rect(its_shape).columns;
      uint row = (nth + 0.5f) * fast_reciprocal(columns);  // integer division is slow
      uint bin = (its_shape + nth + row * (32 - columns)) % MAX_BINS;
      uint position = take_position<BIN_BITS>(next_position[warp_id()], bin, lanes);
      if (pair < pairs) slot_of_pair[first_pair[bin] + position] = slot;
    }
  });
}
