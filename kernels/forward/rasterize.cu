// Stage 5: a warp walks one tile's splats, nearest first, until the tile is opaque.
//
// On a large GPU the frame would wait for its few longest tiles. There a warp that has done its
// fair share of the frame sets its tile aside, and a second kernel gives each such tile a block.

// At most `long_tile_capacity` tiles can pass this budget, however the blends fall.
__device__ inline int tile_budget(const Frame& frame, const Totals& totals) {
  if (!frame.long_tile_capacity) return NO_BUDGET;
  float windows = float(totals.chunks) * (TILES_PER_BIN / CHUNKS_PER_WINDOW);
  float share = __fdividef(totals.blends + WINDOW_COST * windows, frame.long_tile_capacity);
  return fmaxf(1.001f * share, LEAST_TILE_BUDGET);
}

// Fewer warps leave each more registers. Code for older GPUs needs more of them.
constexpr bool IS_LEAN = DEPTH == NO_DEPTH || (DEPTH == MEDIAN_DEPTH && __CUDA_ARCH__ >= 700);
constexpr bool IS_FAIRLY_LEAN = DEPTH == MEDIAN_DEPTH && FP16 && !BENDS_SPLATS;
constexpr int WARPS_PER_SM = IS_LEAN ? RASTER_WARPS_PER_SM : IS_FAIRLY_LEAN ? 24 : 16;

// Draws nothing if the frame must be redrawn, and tells the host what it needed either way.
extern "C" __global__ void __launch_bounds__(32 * WARPS, WARPS_PER_SM / WARPS)
    rasterize(const RasterBuffers buffers) {
  __shared__ Workspace spaces[WARPS];
  __shared__ Output output;
  const Frame& frame = *buffers.frame;
  const Totals totals = *buffers.counters;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
    Demand demand = *frame.demand;
    demand.blends += totals.blends, demand.most_blends = max(demand.most_blends, totals.blends);
    demand.most_chunks = max(demand.most_chunks, totals.chunks);
    demand.needs_top_digit |= totals.needs_top_digit;
    *frame.demand = demand;
  }
  if (must_be_redrawn(frame, totals)) return;

  if (threadIdx.x == 0) output = Output::of(frame);
  __syncthreads();
  Workspace& space = spaces[own_warp()];
  const Lane lane = {};
  const int budget = tile_budget(frame, totals);
  for (uint index = first_tile(); __any_sync(ALL_LANES, index < totals.jobs * TILES_PER_BIN);) {
    const Tile tile(buffers.jobs, index);
    if (__any_sync(ALL_LANES, output.has(tile.corner))) {
      Pixels pixels = blank_pixels();
      uint next_chunk = Walker{buffers, lane, tile, space, false}.walk(
          tile.job.first_chunk, tile.job.end_chunk, budget, pixels);
      if (__any_sync(ALL_LANES, next_chunk < tile.job.end_chunk)) {
        LongTile& aside = buffers.long_tiles[warp_ticket(&buffers.counters->long_tiles)];
        aside.pixels[lane_id()] = pixels;
        if (lane_id() == 0) aside.index = index, aside.next_chunk = next_chunk;
      } else {
        write_color(tile, output, pixels);
        if (must_blend_again(pixels)) {
          pixels = blank_pixels();
          Walker{buffers, lane, tile, space, true}.walk(tile.job.first_chunk, tile.job.end_chunk,
                                                        NO_BUDGET, pixels);
        }
        write_depth_and_alpha(buffers, tile, output, pixels);
      }
    }
    index = next_tile(&buffers.counters->tiles_taken);
  }
}
