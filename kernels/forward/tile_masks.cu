// Stage 4: finds the tiles that each listed splat really touches, and plans the blending.

// A bin's corner in the image, and those of its tiles that are in the panel.
struct BinArea {
  float x, y, last_row;
  uint columns;  // a bit for each

  __device__ BinArea(uint bin, const Frame& frame) {
    const BinPlace corner(bin, frame.viewports);
    x = frame.panel.x + corner.x, y = frame.panel.y + corner.y;
    last_row = min(8u, ceil_div(frame.panel.height - corner.y, TILE)) - 1;
    columns = (1u << min(8u, ceil_div(frame.panel.width - corner.x, TILE))) - 1;
  }
};

// A chunk's pairs, as a byte for each row of the bin's tiles, with a bit for each column.
struct RowBytes {
  // Against bank conflicts, the bytes of 32 pairs lie in two halves, and each half is padded.
  static constexpr int SECOND_HALF = BLOCK / 2 + 16, STRIDE = 2 * SECOND_HALF;
  alignas(16) unsigned char of_row[8 * STRIDE];
};

// Marks each tile of the bin where the ellipse reaches MIN_ALPHA. `rows` is the pair's byte of row
// 0.
__device__ inline void mark_touched_tiles(const Ellipse& ellipse, const BinArea& bin,
                                          unsigned char* rows) {
  constexpr float SLACK = 0.01f;      // pixels; covers rounding
  constexpr float ROUNDER = 1 << 23;  // adding it leaves the nearest integer in the low bits

  // With t running from -1 to 1 down the ellipse, its sides are at -lean t ± width sqrt(1 - t²),
  // in widths of the bin.
  float radius = fast_sqrt(fmaxf(CUTOFF_EXPONENT + 1e-5f - ellipse.exponent, 1e-5f));
  float height = radius * fast_reciprocal(fmaxf(fabsf(ellipse.c), 1e-12f));
  float inverse_a = fast_reciprocal(fmaxf(ellipse.a, 1e-12f)) * (1.0f / BIN);
  float width = radius * inverse_a, lean = ellipse.b * height * inverse_a;
  float t_of_left_tip = lean * fast_rsqrt(lean * lean + width * width),
        t_per_pixel = fast_reciprocal(height);

  float x = ellipse.x - bin.x, y = ellipse.y - bin.y;
  float first_row = ceilf(8 * __saturatef((y - height - (TILE - 0.5f + SLACK)) * (1.0f / BIN)));
  float last_row = floorf(fminf((y + height - (0.5f - SLACK)) * (1.0f / TILE), bin.last_row));
  // Shifted so that rounding to nearest gives the first column, and the one after the last.
  float left_base = (x - (0.5f * TILE - 0.5f + SLACK)) * (1.0f / BIN);
  float right_base = (x + (0.5f * TILE - 0.5f + SLACK)) * (1.0f / BIN);

  const float t_per_row = TILE * t_per_pixel, t_of_first_pixel = (0.5f - y) * t_per_pixel;
  rows += (__float_as_uint(first_row + ROUNDER) % 16) * RowBytes::STRIDE;
#pragma unroll 1
  for (float row = first_row; row <= last_row; row++, rows += RowBytes::STRIDE) {
    float top = row * t_per_row + t_of_first_pixel, bottom = top + (TILE - 1) * t_per_pixel;
    float t_left = clamp(t_of_left_tip, top, bottom), t_right = clamp(-t_of_left_tip, top, bottom);
    float left = mad_clamped(-width, fast_sqrt(mad_clamped(-t_left, t_left, 1)),
                             fmaf(-lean, t_left, left_base));
    float right = mad_clamped(width, fast_sqrt(mad_clamped(-t_right, t_right, 1)),
                              fmaf(-lean, t_right, right_base));
    uint first = __float_as_uint(8 * left + ROUNDER), after = __float_as_uint(8 * right + ROUNDER);
    *rows =
        __funnelshift_l(0, ALL_LANES, first) & ~__funnelshift_l(0, ALL_LANES, after) & bin.columns;
  }
}

#if BENDS_SPLATS
// Every tile of the bin that the splat's box reaches.
__device__ inline void mark_tiles_in_box(const BentBox& box, const BinArea& bin,
                                         unsigned char* rows) {
  const auto span = [](float low, float high, float last_tile) {
    const float first = fmaxf(floorf(ceilf(low - 0.5f) * (1.0f / TILE)), 0);
    const float last = fminf(floorf((high - 0.5f) * (1.0f / TILE)), last_tile);
    return first <= last ? (2u << int(last)) - (1u << int(first)) : 0;
  };
  const uint columns = span(box.low.x - bin.x, box.high.x - bin.x, 7) & bin.columns;
  const uint in_box = span(box.low.y - bin.y, box.high.y - bin.y, bin.last_row);
#pragma unroll
  for (int row = 0; row < 8; row++)
    if (in_box >> row & 1) rows[row * RowBytes::STRIDE] = columns;
}
#endif

__device__ inline void mark_tiles(const Ellipse& ellipse, const BinArea& bin, const Frame& frame,
                                  unsigned char* rows) {
#if BENDS_SPLATS
  if (ellipse.a < 0) return mark_tiles_in_box(BentBox(ellipse, frame.lens), bin, rows);
#endif
  mark_touched_tiles(ellipse, bin, rows);
}

// Pair i of 32 keeps its bytes here, so that turning them leaves it at bit i.
__device__ inline uint byte_of_pair(uint i) {
  return i / 32 * 16 + i % 4 * 4 + i % 8 / 4 * RowBytes::SECOND_HALF + i % 32 / 8;
}

// Turns one row's bytes of 32 pairs into a word for each of its tiles, and clears them.
// Returns the number of blends.
__device__ inline uint turn_row(RowBytes& bytes, uint row, uint word, ChunkMasks& masks) {
  uint4* first = (uint4*)&bytes.of_row[row * RowBytes::STRIDE] + word;
  uint4* second = first + RowBytes::SECOND_HALF / 16;
  const uint4 halves[2] = {*first, *second};
  *first = *second = {0, 0, 0, 0};
  uint words[8], blends = 0;
  memcpy(words, halves, sizeof words);
  // Four 8x8 matrices of bits are transposed at once, by swapping their corners.
#pragma unroll
  for (int step = 0; step < 3; step++) {
    const uint run = 1 << step, low_runs = ~0u / ((1 << run) + 1);
#pragma unroll
    for (uint i = 0; i < 8; i++) {
      if (i & run) continue;
      const uint upper = words[i], lower = words[i + run];
      words[i] = select_bits(low_runs, upper, lower << run);
      words[i + run] = select_bits(low_runs, upper >> run, lower);
    }
  }
#pragma unroll
  for (int column = 0; column < 8; column++)
    masks.of_tile[8 * row + column][word] = words[column], blends += __popc(words[column]);
  return blends;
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
  const auto class_of = [](uint length) { return __clz(2 * ceil_div(length, BLOCK) + 1); };
  uint length[BINS_PER_THREAD], position[BINS_PER_THREAD];
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    uint bin = threadIdx.x + i * BLOCK;
    length[i] = lists.length[bin];
    if (has_job(bin)) position[i] = atomicAdd(&jobs_in_class[class_of(length[i])], 1u);
  }
  __syncthreads();
  uint class_end = warp_inclusive_sum(jobs_in_class[lane_id()]);
  const uint all = __shfl_sync(ALL_LANES, class_end, 31);
  // A large GPU has too many warps for a small picture's strips.
  const bool has_strips = all * TILES_PER_BIN > 3 * RASTER_WARPS_PER_SM * frame.multiprocessors;
  if (threadIdx.x == class_of(MOST_STRIP_CHUNKS * BLOCK) - 1)
    totals->jobs = all, totals->jobs_by_tile = has_strips ? class_end : all;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++) {
    uint bin = threadIdx.x + i * BLOCK;
    uint class_start =
        __shfl_sync(ALL_LANES, class_end - jobs_in_class[lane_id()], class_of(length[i]));
    if (!has_job(bin)) continue;
    const BinPlace place(bin, frame.viewports);
    jobs[class_start + position[i]] = {lists.first_chunk[bin],
                                       lists.first_chunk[bin] + ceil_div(length[i], BLOCK),
                                       point(frame.panel.x + place.x, frame.panel.y + place.y),
                                       place.view * frame.lens.width * frame.lens.height};
  }
}

// The first block plans the jobs. Each of the others takes a run of chunks, and a thread a pair.
extern "C" __global__ void __launch_bounds__(BLOCK, 6)
    mask_tiles(const Frame* __restrict__ frame, const BinLists* __restrict__ lists,
               const uint* __restrict__ slot_of_pair, const Ellipse* ellipses, Totals* totals,
               ChunkMasks* masks, BinJob* jobs) {
  __shared__ RowBytes bytes[2];  // two in turn need only one barrier
  uint chunks = totals->chunks;
  if (chunks > frame->chunk_capacity) return;
  if (blockIdx.x == 0) return plan_jobs(*frame, *lists, totals, jobs);
  // The grid suits a view of every splat. With fewer, short runs only serve to fill the GPU.
  const uint blocks = min(max(18 * frame->multiprocessors, chunks / 16), gridDim.x - 1);
  uint run = ceil_div(chunks, blocks), chunk = (blockIdx.x - 1) * run,
       end = min(chunks, chunk + run);
  if (chunk >= end) return;

  uint blends = 0, next_slot = slot_of_pair[chunk * BLOCK + threadIdx.x];
  for (uint i = threadIdx.x; i < sizeof bytes / sizeof(uint4); i += BLOCK)
    ((uint4*)bytes)[i] = {0, 0, 0, 0};
  __syncthreads();
  const uint own_byte = kept(byte_of_pair(threadIdx.x));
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
      if (pair < end_pair)
        mark_tiles(read_only(ellipses[slot]), area, *frame, bytes[chunk % 2].of_row + own_byte);
      __syncthreads();
      // Two warps are enough for this, and the warps take turns.
      if (warp_id() / 2 == chunk % 4)
        blends += turn_row(bytes[chunk % 2], threadIdx.x / 8 % 8, threadIdx.x % 8, masks[chunk]);
    }
  }
  blends = block_prefix(blends).total;
  if (threadIdx.x == 0) atomicAdd(&totals->blends, uint64(blends));
}
