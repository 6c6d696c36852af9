// Stage 3: lists, for each bin of 64x64 pixels, the splats that may touch it, nearest first.
//
// This is the radix sort's last pass, on the tile part of the key. Each warp takes a run of the
// depth order and expands it into (bin, splat) pairs as it goes, a pair a lane, so that neither a
// huge splat nor a crowded bin holds up a warp. Each list starts on a whole chunk of BLOCK pairs.

constexpr int BIN_BITS = 10;

// For one bin and one span: the slot, within the span, where each warp's pairs begin.
struct alignas(16) WarpSlots {
  unsigned short of_warp[BLOCK / 32];
};
static_assert(sizeof(WarpSlots) == WARP_SLOTS_BYTES, "the host sizes the buffer");

// Calls visit(bin, splat, exists) for the warp's pairs, 32 at a time and in order.
template <class Visit>
__device__ inline void for_each_pair(const SortItem* __restrict__ items, Span span, Visit visit) {
  uint run = 32 * ceil_div(span.end - span.begin, BLOCK);
  uint first = span.begin + warp_id() * run, end = min(span.end, first + run);
  SortItem next = first + lane_id() < end ? items[first + lane_id()] : SortItem{0, 0};
  for (; first < end; first += 32) {
    SortItem item = next;
    if (first + 32 + lane_id() < end) next = items[first + 32 + lane_id()];
    uint rect = item.rect(), columns = rect / 1024 % 32 + 1, rows = rect / 32768 % 32 + 1;
    uint area = first + lane_id() < end ? columns * rows : 0;
    uint pairs_end = warp_inclusive_sum(area), pairs = __shfl_sync(ALL_LANES, pairs_end, 31);
    uint shape = (pairs_end - area) << 16 | rect % 32768;
    for (uint pair = lane_id(); pair - lane_id() < pairs; pair += 32) {
      uint owner = lane_that_spans(pair, pairs_end), its_shape = __shfl_sync(ALL_LANES, shape, owner);
      uint nth = pair - (its_shape >> 16), its_columns = its_shape / 1024 % 32 + 1;
      uint row = (nth + 0.5f) * fast_reciprocal(its_columns);  // integer division is slow
      visit((its_shape + nth + row * (32 - its_columns)) % MAX_BINS, __shfl_sync(ALL_LANES, item.splat(), owner), pair < pairs);
    }
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    count_bins(const SortItem* items, const Frame* frame, const Totals* totals, uint* of_span, uint* of_group,
               WarpSlots* warp_slots) {
  __shared__ uint length[BLOCK / 32][MAX_BINS];
  const uint bins = bin_indices(*frame);
  Span span(totals->visible, BLOCK);
  if (span.is_idle()) return;
  for (uint bin = lane_id(); bin < bins; bin += 32) length[warp_id()][bin] = 0;
  __syncwarp();
  for_each_pair(items, span, [&](uint bin, uint, bool exists) {
    if (exists) atomicAdd(&length[warp_id()][bin], 1u);
  });
  __syncthreads();
  for (uint bin = threadIdx.x; bin < bins; bin += BLOCK) {
    if (!is_in_panel(bin, *frame)) continue;
    WarpSlots slots;
    uint total = 0;
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++) slots.of_warp[warp] = total, total += length[warp][bin];
    warp_slots[blockIdx.x * MAX_BINS + bin] = slots;
    Counts<MAX_BINS>{of_span, of_group}.publish(bin, total);
  }
}

// Lists that would not fit are counted but not written: the host makes room and draws again.
extern "C" __global__ void __launch_bounds__(BLOCK)
    fill_bins(const SortItem* items, const Frame* frame, Totals* totals, uint* of_span, uint* of_group,
              const WarpSlots* warp_slots, BinLists* lists, uint* splat_of_pair) {
  __shared__ unsigned short next_slot[BLOCK / 32][MAX_BINS];
  __shared__ uint first_pair[MAX_BINS];  // of this span
  const uint bins = bin_indices(*frame);
  Span span(totals->visible, BLOCK);
  if (span.is_idle()) return;

  uint chunks = 0;
#pragma unroll 1
  for (uint first = 0; first < MAX_BINS; first += BLOCK) {
    uint bin = first + threadIdx.x;
    Prefix pairs = {0, 0};
    if (is_in_panel(bin, *frame)) {
      WarpSlots slots = read_only(warp_slots[blockIdx.x * MAX_BINS + bin]);
      pairs = Counts<MAX_BINS>{of_span, of_group}.prefix(bin, span);
#pragma unroll
      for (int warp = 0; warp < BLOCK / 32; warp++) next_slot[warp][bin] = slots.of_warp[warp];
    }
    Prefix chunk = first < bins ? block_prefix(ceil_div(pairs.total, BLOCK)) : Prefix{0, 0};
    first_pair[bin] = (chunks + chunk.before) * BLOCK + pairs.before;
    if (blockIdx.x == 0) lists->first_chunk[bin] = chunks + chunk.before, lists->length[bin] = pairs.total;
    chunks += chunk.total;
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) totals->chunks = chunks;
  if (chunks > frame->chunk_capacity) return;
  __syncthreads();

  for_each_pair(items, span, [&](uint bin, uint splat, bool exists) {
    uint slot = take_slot<BIN_BITS>(next_slot[warp_id()], bin, __ballot_sync(ALL_LANES, exists));
    if (exists) splat_of_pair[first_pair[bin] + slot] = splat;
  });
}
