// Stage 5: a warp walks one tile's splats, nearest first, until the tile is opaque.
//
// On a large GPU the frame would wait for its few longest tiles. There a warp that has done its
// fair share of the frame sets its tile aside, and a second kernel gives each such tile a block.

struct alignas(16) LongTile {
  Pixels pixels[32];
  uint index, next_chunk;
};
static_assert(sizeof(LongTile) <= LONG_TILE_BYTES, "the host sizes the buffer");

// No more tiles than there is room for can use this much, however the blends are spread.
__device__ inline int tile_budget(const Frame& frame, const Totals& totals) {
  if (!frame.long_tile_capacity) return NO_BUDGET;
  float windows = float(totals.chunks) * (TILES_PER_BIN / CHUNKS_PER_WINDOW);
  float share = __fdividef(totals.blends + WINDOW_COST * windows, frame.long_tile_capacity);
  return fmaxf(1.001f * share, LEAST_TILE_BUDGET);
}

// A block is one warp, and takes the next tile when it has finished its own.
// Draws nothing if the panel asks too much, and tells the host what it asked either way.
extern "C" __global__ void __launch_bounds__(32, RASTER_BLOCKS_PER_SM) rasterize(const RasterBuffers buffers) {
  __shared__ Workspace space;
  const Frame& __restrict__ frame = *buffers.frame;
  const Totals totals = *buffers.counters;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
    Demand demand = *frame.demand;
    *frame.demand = {demand.blends + totals.blends, max(demand.most_blends, totals.blends), max(demand.most_chunks, totals.chunks)};
  }
  if (totals.chunks > frame.chunk_capacity || totals.blends > frame.blend_limit) return;

  const int budget = tile_budget(frame, totals);
  for (uint index = blockIdx.x; __any_sync(ALL_LANES, index < totals.jobs * TILES_PER_BIN);) {
    const Tile tile(buffers.jobs, index);
    if (__any_sync(ALL_LANES, tile.is_in_panel())) {
      Pixels pixels = blank_pixels();
      uint next_chunk = Walker{buffers, tile, space, false}.walk(tile.job.first_chunk, tile.job.end_chunk, budget, pixels);
      if (__any_sync(ALL_LANES, next_chunk < tile.job.end_chunk)) {
        LongTile& aside = buffers.long_tiles[warp_ticket(&buffers.counters->long_tiles)];
        aside.pixels[lane_id()] = pixels;
        if (lane_id() == 0) aside.index = index, aside.next_chunk = next_chunk;
      } else {
        write_color(tile, frame, pixels);
        if (depth_needs_floats(pixels)) {
          pixels = blank_pixels();
          Walker{buffers, tile, space, true}.walk(tile.job.first_chunk, tile.job.end_chunk, NO_BUDGET, pixels);
        }
        write_depth_and_alpha(tile, frame, pixels);
      }
    }
#if STATIC_TILES
    index += gridDim.x;
#else
    index = gridDim.x + warp_ticket(&buffers.counters->tiles_taken);
#endif
  }
}

#if DEPTH == MEDIAN_DEPTH
// A part's own light at which the whole pixel's falls to a half. Rounded as blending rounds it.
__device__ inline float2 median_light_behind(const Pixels& front) {
  const auto behind = [](float light) { return fminf(__fdividef(FULL_LIGHT / 2 * FULL_LIGHT, light), FULL_LIGHT - 0.5f); };
  return to_float2(to_half2(behind(front.light.x), behind(front.light.y)));
}
#endif

// Lays a part that was blended on its own behind `front`.
__device__ inline void lay_behind(Pixels& front, const Pixels& part) {
  float2 share = front.light * twice(1 / FULL_LIGHT);
#if DEPTH == EXPECTED_DEPTH
  front.depth = mad(share, part.depth, front.depth);
  front.weight = mad(share, part.weight, front.weight);
#elif DEPTH == MEDIAN_DEPTH
  // Only the part's warp can find the median within it, so it is marked as theirs.
  float2 median_light = median_light_behind(front);
  if (front.depth.x == 0 && part.light.x <= median_light.x) front.depth.x = -1;
  if (front.depth.y == 0 && part.light.y <= median_light.y) front.depth.y = -1;
#endif
  front.red = mad(share, part.red, front.red);
  front.green = mad(share, part.green, front.green);
  front.blue = mad(share, part.blue, front.blue);
  front.light = share * part.light;
}

// The block's warps blend a part of the list each, from `first` on, behind `pixels`.
// Every warp ends with the whole result.
__device__ inline void walk_together(const Walker& walker, const Workspace* spaces, uint first, Pixels& pixels) {
  uint chunks = walker.tile.job.end_chunk - first;
  uint begin = first + chunks * warp_id() / LONG_TILE_WARPS, end = first + chunks * (warp_id() + 1) / LONG_TILE_WARPS;
  Pixels part = blank_pixels(), front;
  walker.walk(begin, end, NO_BUDGET, part);
  __syncwarp();
  walker.space.pixels[lane_id()] = part;
  __syncthreads();
#pragma unroll 1
  for (uint warp = 0; warp < LONG_TILE_WARPS; warp++) {
    if (warp == warp_id()) front = pixels;
    lay_behind(pixels, spaces[warp].pixels[lane_id()]);
  }
  __syncthreads();

#if DEPTH == MEDIAN_DEPTH
  // Now that the light reaching the part is known, walk it again for the medians that lie in it.
  Pixels again = blank_pixels();
  again.median_light = median_light_behind(front);
  bool has_first = front.depth.x == 0 && part.light.x <= again.median_light.x;
  bool has_second = front.depth.y == 0 && part.light.y <= again.median_light.y;
  if (!__any_sync(ALL_LANES, has_first | has_second)) return;
  walker.walk(begin, end, NO_BUDGET, again);
  write_channel(walker.buffers.frame->depth, walker.tile, *walker.buffers.frame,
                {has_first ? again.depth.x : -1, has_second ? again.depth.y : -1});
#endif
}

extern "C" __global__ void __launch_bounds__(32 * LONG_TILE_WARPS, 32 / LONG_TILE_WARPS) rasterize_long_tiles(const RasterBuffers buffers) {
  __shared__ Workspace spaces[LONG_TILE_WARPS];
  for (uint slot = blockIdx.x; slot < buffers.counters->long_tiles; slot += gridDim.x) {
    const LongTile& aside = buffers.long_tiles[slot];
    const Tile tile(buffers.jobs, aside.index);
    Pixels pixels = aside.pixels[lane_id()];
    walk_together({buffers, tile, spaces[warp_id()], false}, spaces, aside.next_chunk, pixels);
    if (warp_id() == 0) write_color(tile, *buffers.frame, pixels);
    if (depth_needs_floats(pixels)) {
      pixels = blank_pixels();
      walk_together({buffers, tile, spaces[warp_id()], true}, spaces, tile.job.first_chunk, pixels);
    }
    if (warp_id() == 0) write_depth_and_alpha(tile, *buffers.frame, pixels);
  }
}
