// Stage 5: a warp walks one tile's splats, nearest first, until the tile is opaque.
//
// On a large GPU, or in a slab, the pass would wait for its few longest tiles. There a warp that
// has done its fair share sets its tile aside, and a second kernel gives each such tile a block.

// At most `long_tile_capacity` tiles can pass this budget, however the blends fall.
__device__ inline int tile_budget(const Frame& frame, const Totals& totals) {
  if (!frame.long_tile_capacity) return NO_BUDGET;
  float windows = float(totals.chunks) * (TILES_PER_BIN / CHUNKS_PER_WINDOW);
  float share = __fdividef(totals.blends + WINDOW_COST * windows, frame.long_tile_capacity);
  return fmaxf(1.001f * share, LEAST_TILE_BUDGET);
}

// Fewer warps leave each more registers. Code for older GPUs needs more of them.
constexpr int WARPS_PER_SM_ON_OLD_GPUS[] = {NOTES_COVER ? 20 : RASTER_WARPS_PER_SM,
                                            IN_SLABS ? 16 : 20, 12};
constexpr int WARPS_PER_SM = __CUDA_ARCH__ < 700       ? WARPS_PER_SM_ON_OLD_GPUS[DEPTH]
                             : DEPTH == EXPECTED_DEPTH ? 16
                                                       : RASTER_WARPS_PER_SM;

// A strip shares the work of finding and loading splats between two tiles. That pays for large
// splats in fp16. A bent splat differs from tile to tile.
constexpr bool HAS_STRIPS = FP16 && !BENDS_SPLATS;

// Draws TILES tiles side by side, from this one on.
template <int TILES>
__device__ inline void draw(const RasterBuffers& buffers, uint index, int budget, const Lane& lane,
                            Workspace& space, const Output& output, const SavedTiles& saved) {
  const Tile first(buffers.jobs, index);
  bool is_due[TILES];
  unrolled<TILES>([&](int i) {
    is_due[i] = __any_sync(ALL_LANES, output.has((first + i).corner) && saved.is_due(first + i));
  });
  if (!is_due[0] && !(IN_SLABS && is_due[TILES - 1])) return;
  const BinJob& job = first.job;
  Pixels pixels[TILES];
  unrolled<TILES>([&](int i) { pixels[i] = saved.resume(first + i, is_due[i]); });
  const uint next_chunk = Walker{buffers, lane, first, space, false}.walk<TILES>(
      job.first_chunk, job.end_chunk, budget, pixels);
  if (TILES == 1 && !NOTES_COVER && __any_sync(ALL_LANES, next_chunk < job.end_chunk)) {
    LongTile& aside = buffers.long_tiles[warp_ticket(&buffers.counters->long_tiles)];
    aside.pixels[lane_id()] = pixels[0];
    if (lane_id() == 0) aside.index = index, aside.next_chunk = next_chunk;
    return;
  }
  unrolled<TILES>([&](int i) {
    const Tile tile = first + i;
    if (IN_SLABS && (!is_due[i] || saved.suspend(tile, pixels[i]))) return;
    write_color(tile, output, pixels[i]);
    if (must_blend_again(pixels[i])) {
      pixels[i] = blank_pixels();
      Walker{buffers, lane, tile, space, true}.walk<1>(job.first_chunk, job.end_chunk, NO_BUDGET,
                                                       &pixels[i]);
    }
    write_depth_and_alpha(buffers, tile, output, pixels[i]);
  });
}

// Draws nothing if the frame must be redrawn, and tells the host what it needed either way.
extern "C" __global__ void __launch_bounds__(32 * WARPS, WARPS_PER_SM / WARPS)
    rasterize(const RasterBuffers buffers) {
  __shared__ Workspace spaces[WARPS];
  __shared__ Output output;
  __shared__ SavedTiles saved;
  const Frame& frame = *buffers.frame;
  const Totals totals = *buffers.counters;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
    Demand demand = *frame.demand;
    demand.blends += totals.blends, demand.most_blends = max(demand.most_blends, totals.blends);
    demand.most_chunks = max(demand.most_chunks, totals.chunks);
    demand.needs_top_digit |= totals.needs_top_digit, demand.slabs = totals.slab.count;
    *frame.demand = demand;
  }
  if (must_be_redrawn(frame, totals)) return;

  if (threadIdx.x == 0) output = Output::of(frame);
  if (IN_SLABS && threadIdx.x == 0) saved = SavedTiles::of(frame, totals);
  __syncthreads();
  Workspace& space = spaces[own_warp()];
  const Lane lane = {};
  const int budget = tile_budget(frame, totals);
  // The turns are first single tiles, and then strips.
  const uint singles = (HAS_STRIPS ? totals.jobs_by_tile : totals.jobs) * TILES_PER_BIN;
  uint turn = first_tile();
  for (; __any_sync(ALL_LANES, turn < singles); turn = next_tile(&buffers.counters->tiles_taken))
    draw<1>(buffers, turn, budget, lane, space, output, saved);
  for (; HAS_STRIPS && __any_sync(ALL_LANES, 2 * turn - singles < totals.jobs * TILES_PER_BIN);
       turn = next_tile(&buffers.counters->tiles_taken))
    draw<2>(buffers, 2 * turn - singles, NO_BUDGET, lane, space, output, saved);
}
