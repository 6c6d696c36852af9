// Stage 6, on large GPUs and in slabs: a block finishes each tile that rasterize set aside.

#if DEPTH == MEDIAN_DEPTH
// A part's own transmittance at which the whole pixel's falls to a half. Rounded as blending rounds
// it.
__device__ inline float2 median_transmittance_behind(const Pixels& front) {
  const auto behind = [](float transmittance) {
    return fminf(__fdividef(FULL_TRANSMITTANCE / 2 * FULL_TRANSMITTANCE, transmittance),
                 FULL_TRANSMITTANCE * (1 - 0.5f / 1024));
  };
  return to_float2(to_half2(behind(front.transmittance.x), behind(front.transmittance.y)));
}
#endif

// Lays a part that was blended on its own behind `front`.
__device__ inline void lay_behind(Pixels& front, const Pixels& part) {
  float2 share = front.transmittance * twice(1 / FULL_TRANSMITTANCE);
#if DEPTH == EXPECTED_DEPTH
  front.depth = mad(share, part.depth, front.depth);
  front.weight = mad(share, part.weight, front.weight);
#elif DEPTH == MEDIAN_DEPTH
  // Only the part's warp can find the median within it, so it is marked as theirs.
  float2 median_transmittance = median_transmittance_behind(front);
  if (front.median.x == NO_MEDIAN && part.transmittance.x <= median_transmittance.x)
    front.median.x = ANOTHERS_MEDIAN;
  if (front.median.y == NO_MEDIAN && part.transmittance.y <= median_transmittance.y)
    front.median.y = ANOTHERS_MEDIAN;
#endif
  front.red = mad(share, part.red, front.red);
  front.green = mad(share, part.green, front.green);
  front.blue = mad(share, part.blue, front.blue);
  front.transmittance = share * part.transmittance;
}

// Cuts the tile's chunks from `first` on into parts of about equal work, and gives the warp its
// own. A tile's splats crowd at a few depths, so equal numbers of chunks would not do.
__device__ inline uint2 own_part(const RasterBuffers& buffers, const Tile& tile, uint first) {
  __shared__ uint begin_of_warp[WARPS + 1];
  const uint end = tile.job.end_chunk, each = ceil_div(end - first, 32 * WARPS);
  const uint own_first = min(first + threadIdx.x * each, end), own_end = min(own_first + each, end);
  uint work = 0;
  for (uint chunk = own_first; chunk < own_end; chunk++) {
    const uint4* words = (const uint4*)buffers.masks[chunk].of_tile[tile.within_bin];
    const uint4 a = __ldg(words), b = __ldg(words + 1);
    work += WINDOW_COST / CHUNKS_PER_WINDOW + __popc(a.x) + __popc(a.y) + __popc(a.z) +
            __popc(a.w) + __popc(b.x) + __popc(b.y) + __popc(b.z) + __popc(b.w);
  }
  const Prefix prefix = block_prefix(work);
  const uint per_warp = prefix.total / WARPS + 1;
  if (threadIdx.x <= WARPS) begin_of_warp[threadIdx.x] = end;
  __syncthreads();
  for (uint warp = ceil_div(prefix.before, per_warp); warp * per_warp < prefix.before + work;
       warp++)
    begin_of_warp[warp] = own_first;
  __syncthreads();
  return {begin_of_warp[warp_id()], begin_of_warp[warp_id() + 1]};
}

// The block's warps blend a part of the list each, from `first` on, behind `pixels`.
// Every warp ends with the whole result.
__device__ inline void walk_together(const Walker& walker, const Workspace* spaces,
                                     const Output& output, uint first, Pixels& pixels) {
  const uint2 chunks = own_part(walker.buffers, walker.tile, first);
  const uint begin = chunks.x, end = chunks.y;
  Pixels part = blank_pixels(), front;
  walker.walk<1>(begin, end, NO_BUDGET, &part);
#if DEPTH == MEDIAN_DEPTH
  part.median = {NO_MEDIAN, NO_MEDIAN};  // unused, and the compiler can now leave out the search
#endif
  __syncwarp();
  walker.space.pixels[lane_id()] = part;
  __syncthreads();
#pragma unroll 1
  for (uint warp = 0; warp < WARPS; warp++) {
    if (warp == warp_id()) front = pixels;
    lay_behind(pixels, spaces[warp].pixels[lane_id()]);
  }
  __syncthreads();

#if DEPTH == MEDIAN_DEPTH
  // Now that the transmittance reaching the part is known, walk it again for the medians that lie
  // in it.
  Pixels again = blank_pixels();
  again.median_transmittance = median_transmittance_behind(front);
  if (front.median.x != NO_MEDIAN || part.transmittance.x > again.median_transmittance.x)
    again.median.x = ANOTHERS_MEDIAN;
  if (front.median.y != NO_MEDIAN || part.transmittance.y > again.median_transmittance.y)
    again.median.y = ANOTHERS_MEDIAN;
  const auto is_seeking = [&] { return __any_sync(ALL_LANES, again.lacks_median()); };
  if (!is_seeking()) return;
  walker.walk<1>(begin, end, NO_BUDGET, &again, is_seeking);
  write_median(walker.buffers, *output.frame, walker.tile, output, again.median);
#endif
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, 1)
    rasterize_long_tiles(const RasterBuffers buffers) {
  __shared__ Workspace spaces[WARPS];
  const Lane lane = {};
  for (uint position = blockIdx.x; position < buffers.counters->long_tiles; position += gridDim.x) {
    const LongTile& aside = buffers.long_tiles[position];
    const Output output = Output::of(*buffers.frame);
    const Tile tile(buffers.jobs, aside.index);
    Pixels pixels = aside.pixels[lane_id()];
    walk_together({buffers, lane, tile, spaces[warp_id()], false}, spaces, output, aside.next_chunk,
                  pixels);
    if (warp_id() == 0 && SavedTiles::of(*buffers.frame, *buffers.counters).suspend(tile, pixels))
      continue;
    if (warp_id() == 0) write_color(tile, output, pixels);
    if (must_blend_again(pixels)) {
      pixels = blank_pixels();
      walk_together({buffers, lane, tile, spaces[warp_id()], true}, spaces, output,
                    tile.job.first_chunk, pixels);
    }
    if (warp_id() == 0) write_depth_and_alpha(buffers, tile, output, pixels);
  }
}
