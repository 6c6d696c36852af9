// Stage 4: finds the tiles that each listed splat really touches, and plans the blending.

// A bin's corner in the image, and those of its tiles that are in the panel.
struct BinArea {
  float x, y, last_row;
  uint columns;  // a bit for each, repeated for four rows

  __device__ BinArea(uint bin, const Frame& frame) {
    const BinPlace corner(bin, frame.viewports);
    x = frame.panel.x + corner.x, y = frame.panel.y + corner.y;
    last_row = min(8u, ceil_div(frame.panel.height - corner.y, TILE)) - 1;
    columns = ((1u << min(8u, ceil_div(frame.panel.width - corner.x, TILE))) - 1) * 0x01010101u;
  }
};

// Bit 8 × row + column is set for each tile of the bin where the ellipse reaches MIN_ALPHA.
__device__ inline uint64 touched_tiles(const Ellipse& ellipse, const BinArea& bin) {
  constexpr float SLACK = 0.01f;      // pixels; covers rounding
  constexpr float ROUNDER = 1 << 23;  // adding it leaves the nearest integer in the low bits

  // With t running from -1 to 1 down the ellipse, its sides are at -lean t ± width sqrt(1 - t²),
  // in widths of the bin.
  float radius = fast_sqrt(fmaxf(CUTOFF_EXPONENT + 1e-5f - ellipse.exponent, 1e-5f));
  float height = radius * fast_reciprocal(fmaxf(fabsf(ellipse.c), 1e-12f));
  float inverse_a = fast_reciprocal(fmaxf(ellipse.a, 1e-12f)) * (1.0f / BIN);
  float width = radius * inverse_a, lean = ellipse.b * height * inverse_a;
  float t_of_left_tip = lean * rsqrtf(lean * lean + width * width),
        t_per_pixel = fast_reciprocal(height);

  float x = ellipse.x - bin.x, y = ellipse.y - bin.y;
  float first_row = ceilf(8 * __saturatef((y - height - (TILE - 0.5f + SLACK)) * (1.0f / BIN)));
  float last_row = floorf(fminf((y + height - (0.5f - SLACK)) * (1.0f / TILE), bin.last_row));
  // Shifted so that rounding to nearest gives the first column, and the one after the last.
  float left_base = (x - (0.5f * TILE - 0.5f + SLACK)) * (1.0f / BIN);
  float right_base = (x + (0.5f * TILE - 0.5f + SLACK)) * (1.0f / BIN);

  uint64 tiles = 0;
#pragma unroll 1
  for (float row = last_row; row >= first_row; row--) {
    float top = (row * TILE + (0.5f - y)) * t_per_pixel, bottom = top + (TILE - 1) * t_per_pixel;
    float t_left = clamp(t_of_left_tip, top, bottom), t_right = clamp(-t_of_left_tip, top, bottom);
    float left =
        mad_clamped(-width, fast_sqrt(mad_clamped(-t_left, t_left, 1)), left_base - lean * t_left);
    float right = mad_clamped(width, fast_sqrt(mad_clamped(-t_right, t_right, 1)),
                              right_base - lean * t_right);
    uint first = __float_as_uint(8 * left + ROUNDER), after = __float_as_uint(8 * right + ROUNDER);
    tiles =
        tiles << 8 | (__funnelshift_l(0, ALL_LANES, first) & ~__funnelshift_l(0, ALL_LANES, after));
  }
  return (tiles << 8 * uint(first_row) % 64) & (uint64(bin.columns) << 32 | bin.columns);
}

#if BENDS_SPLATS
// Every tile of the bin that the splat's box reaches.
__device__ inline uint64 tiles_in_box(const BentBox& box, const BinArea& bin) {
  const auto span = [](float low, float high, float last_tile) {
    const float first = fmaxf(floorf(ceilf(low - 0.5f) * (1.0f / TILE)), 0);
    const float last = fminf(floorf((high - 0.5f) * (1.0f / TILE)), last_tile);
    return first <= last ? (2u << int(last)) - (1u << int(first)) : 0;
  };
  const uint columns = span(box.low.x - bin.x, box.high.x - bin.x, 7) & bin.columns;
  const uint rows = span(box.low.y - bin.y, box.high.y - bin.y, bin.last_row);
  uint64 tiles = 0;
#pragma unroll
  for (int row = 0; row < 8; row++) tiles |= uint64(rows >> row & 1 ? columns : 0) << 8 * row;
  return tiles;
}
#endif

__device__ inline uint64 tiles_of(const Ellipse& ellipse, const BinArea& bin, const Frame& frame) {
#if BENDS_SPLATS
  if (ellipse.a < 0) return tiles_in_box(BentBox(ellipse, frame.lens), bin);
#endif
  return touched_tiles(ellipse, bin);
}

// Turns the warp's 32x32 bit matrix: bit j of lane i's result is bit i of lane j's word.
__device__ inline uint warp_transpose(uint word) {
  uint low_runs = 0x0000ffffu;
#pragma unroll
  for (uint run = 16; run > 0; run /= 2) {
    bool is_upper = lane_id() & run;
    uint other = __shfl_xor_sync(ALL_LANES, word, run);
    other = __funnelshift_l(other, other, is_upper ? 32 - run : run);
    word = select_bits(is_upper ? low_runs : ~low_runs, other, word);
    low_runs ^= low_runs << (run / 2);
  }
  return word;
}

// Makes the bins' jobs, the longest first, so that no warp starts a long one as the rest finish.
__device__ inline void plan_jobs(const Frame& frame, const BinLists& lists, Totals* totals,
                                 BinJob* jobs) {
  __shared__ uint jobs_in_class[32];
  if (threadIdx.x < 32) jobs_in_class[threadIdx.x] = 0;
  __syncthreads();
  const auto has_job = [&](uint bin) {
    return is_used(bin, frame) && BinPlace(bin, frame.viewports).view < frame.viewports.count;
  };
  uint length[BINS_PER_THREAD], position[BINS_PER_THREAD];
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    uint bin = threadIdx.x + i * BLOCK;
    length[i] = lists.length[bin];
    if (has_job(bin)) position[i] = atomicAdd(&jobs_in_class[__clz(length[i] | 1)], 1u);
  }
  __syncthreads();
  uint class_end = warp_inclusive_sum(jobs_in_class[lane_id()]);
  if (threadIdx.x == 31) totals->jobs = class_end;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    uint bin = threadIdx.x + i * BLOCK;
    uint class_start =
        __shfl_sync(ALL_LANES, class_end - jobs_in_class[lane_id()], __clz(length[i] | 1));
    if (!has_job(bin)) continue;
    const BinPlace place(bin, frame.viewports);
    jobs[class_start + position[i]] = {lists.first_chunk[bin],
                                       lists.first_chunk[bin] + ceil_div(length[i], BLOCK),
                                       point(frame.panel.x + place.x, frame.panel.y + place.y),
                                       place.view * frame.lens.width * frame.lens.height};
  }
}

// The first block plans the jobs. Each of the others takes a run of chunks, and a thread a pair.
extern "C" __global__ void __launch_bounds__(BLOCK)
    mask_tiles(const Frame* __restrict__ frame, const BinLists* __restrict__ lists,
               const uint* __restrict__ slot_of_pair, const Ellipse* ellipses, Totals* totals,
               ChunkMasks* masks, BinJob* jobs) {
  __shared__ uint words[2][BLOCK / 32][TILES_PER_BIN + 4];  // padded against bank conflicts
  uint chunks = totals->chunks;
  if (chunks > frame->chunk_capacity) return;
  if (blockIdx.x == 0) return plan_jobs(*frame, *lists, totals, jobs);
  uint run = ceil_div(chunks, gridDim.x - 1), chunk = (blockIdx.x - 1) * run,
       end = min(chunks, chunk + run);
  if (chunk >= end) return;

  uint blends = 0, next_slot = slot_of_pair[chunk * BLOCK + threadIdx.x];
  while (chunk < end) {
    // The chunk's bin is the last that starts at or before it.
    uint bin = 32 * top_bit(__ballot_sync(ALL_LANES, lists->first_chunk[32 * lane_id()] <= chunk));
    bin += top_bit(__ballot_sync(ALL_LANES, lists->first_chunk[bin + lane_id()] <= chunk));
    const BinArea area(bin, *frame);
    const uint end_pair = lists->first_chunk[bin] * BLOCK + lists->length[bin];
#pragma unroll 1
    for (uint end_of_bin = min(end, ceil_div(end_pair, BLOCK)); chunk < end_of_bin; chunk++) {
      uint pair = chunk * BLOCK + threadIdx.x, slot = next_slot;
      if (chunk + 1 < end) next_slot = slot_of_pair[pair + BLOCK];
      uint64 tiles = pair < end_pair ? tiles_of(read_only(ellipses[slot]), area, *frame) : 0;
      blends += __popcll(tiles);
      auto& turned = words[chunk % 2];  // two in turn need only one barrier
      turned[warp_id()][lane_id()] = warp_transpose(uint(tiles));
      turned[warp_id()][lane_id() + 32] = warp_transpose(uint(tiles >> 32));
      __syncthreads();
      uint tile = threadIdx.x / 8, warp = threadIdx.x % 8;
      masks[chunk].of_tile[tile][warp] = turned[warp][tile];
      masks[chunk].of_tile[tile + 32][warp] = turned[warp][tile + 32];
    }
  }
  blends = block_prefix(blends).total;
  if (threadIdx.x == 0) atomicAdd(&totals->blends, uint64(blends));
}
