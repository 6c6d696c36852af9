// One warp's work on one tile, or on a strip of two: walking its bin's list.

constexpr uint TILE_WORDS = BLOCK / 32;  // of a chunk's masks
constexpr uint CHUNK_WORDS = sizeof(ChunkMasks) / 4;
constexpr uint CHUNKS_PER_WINDOW = 32 / TILE_WORDS;  // a word of the masks for each lane
constexpr int WINDOW_COST = 16;  // reading a window takes about as long as this many blends
constexpr int NO_BUDGET = 1 << 30;

struct Workspace {
  union {
    Fp32Batch fp32;
#if FP16
    Fp16Batch<2> fp16;  // has room for a single tile's too
#endif
    Pixels pixels[32];
  };
  RayDepth ray_depths[DEPTH == EXPECTED_DEPTH ? 32 : 1];
};

struct Tile {
  BinJob job;
  uint within_bin;
  Point corner;

  __device__ Tile(const BinJob* jobs, uint index)
      : job(read_only(jobs[index / TILES_PER_BIN])),
        within_bin(index % TILES_PER_BIN),
        corner(job.corner + point(within_bin % 8 * TILE, within_bin / 8 * TILE)) {}
  // The tile so many to its right.
  __device__ Tile operator+(int tiles) const {
    Tile other = *this;
    other.within_bin += tiles, other.corner += tiles * TILE;
    return other;
  }
  // That of the strip that it begins.
  __device__ float2 centre(int tiles) const {
    return {kept(x_of(corner) + 0.5f * TILE * tiles), kept(y_of(corner) + 0.5f * TILE)};
  }
  __device__ Point lane_pixel() const { return corner + point(lane_id() % 4 * 2, lane_id() / 4); }
};

// The shuffle tells compilers that all lanes agree.
__device__ inline uint own_warp() { return WARPS == 1 ? 0 : __shfl_sync(ALL_LANES, warp_id(), 0); }

// Each warp starts on a tile of its own, and takes the next free one when it has finished.
__device__ inline uint first_tile() { return blockIdx.x * WARPS + own_warp(); }
__device__ inline uint next_tile(uint* taken) { return gridDim.x * WARPS + warp_ticket(taken); }

// The position of the set bit that has `rank` set bits below it.
__device__ inline uint nth_set_bit(uint word, int rank) {
  int from_top = __popc(word) - rank;
  uint probe = 16;
#pragma unroll
  for (uint step = 8; step > 0; step /= 2)
    probe += __popc(word >> probe) >= from_top ? step : -step;
  return probe - (__popc(word >> probe) < from_top);
}

// Calls take(slot, count) for the chunks' splats that touch the tiles, 32 at a time and a splat
// a lane, until it returns false. Returns the chunk to go on from: `end` or beyond, unless the
// walk stopped because it had used up `budget` blends.
template <int TILES, class Take>
__device__ inline uint for_each_batch(const RasterBuffers& buffers, const Tile& tile, uint chunk,
                                      uint end, int budget, Take take) {
  const uint* words = (const uint*)buffers.masks;
  uint index = (chunk + lane_id() / TILE_WORDS) * CHUNK_WORDS + tile.within_bin * TILE_WORDS +
               lane_id() % TILE_WORDS;
  static_assert(MOST_STRIP_CHUNKS <= CHUNKS_PER_WINDOW, "a strip has one window");
  const auto window = [&] {
    uint word = 0;
    if (index < end * CHUNK_WORDS)
      unrolled<TILES>([&](int tile) { word |= __ldg(words + index + tile * TILE_WORDS); });
    return word;
  };
  uint next_word = window();
  uint pair = chunk * BLOCK;  // a spare lane needs one that exists
  int held = 0;
  while (true) {
    uint word = next_word, first_pair = chunk * BLOCK;
    chunk += CHUNKS_PER_WINDOW, index += CHUNKS_PER_WINDOW * CHUNK_WORDS;
    next_word = window();
    int hits_end = warp_inclusive_sum(__popc(word)), hits = __shfl_sync(ALL_LANES, hits_end, 31);
    budget -= hits + WINDOW_COST;
    bool is_last = TILES > 1 || __any_sync(ALL_LANES, chunk >= end || budget < 0);

    // Lanes that hold no pair from an earlier window take this one's hits, in order.
    int rank = lane_id() - held;
    for (held += hits;; held -= 32, rank += 32) {
      if (!__any_sync(ALL_LANES, held > 0)) break;
      uint owner = lane_that_spans(rank, hits_end), its_word = __shfl_sync(ALL_LANES, word, owner);
      uint bit =
          nth_set_bit(its_word, rank + __popc(its_word) - __shfl_sync(ALL_LANES, hits_end, owner));
      if (uint(rank) < hits) pair = first_pair + 32 * owner + bit;
      if (TILES == 1 && __any_sync(ALL_LANES, held < 32 && !is_last)) break;
      if (!take(__ldg(&buffers.slot_of_pair[pair]), min(held, 32))) return end;
    }
    if (is_last) return chunk;
  }
}

// As the tile with this centre draws it.
__device__ inline Ellipse tile_ellipse(const RasterBuffers& buffers, uint slot, float2 centre) {
  const Ellipse ellipse = read_only(buffers.ellipses[slot]);
#if BENDS_SPLATS
  if (ellipse.a < 0) return bent_at(ellipse, centre, buffers.frame->lens);
#endif
  return ellipse;
}

// The lane's splat, from the tile's centre. Lanes from `count` on get ones that are invisible.
__device__ inline Ellipse batch_member(const RasterBuffers& buffers, uint slot, int count,
                                       float2 centre) {
  Ellipse ellipse = tile_ellipse(buffers, slot, centre);
  ellipse.x -= centre.x, ellipse.y -= centre.y;
  if (int(lane_id()) >= count) ellipse.exponent = 1 + lane_id();
  return ellipse;
}

struct Walker {
  const RasterBuffers& buffers;
  const Lane& lane;
  const Tile& tile;
  Workspace& space;
  bool wants_fp32;

  // Returns whether the tiles are still open.
  template <int TILES>
  __device__ bool blend_batch(const Rays* rays, uint slot, const Ellipse& ellipse, int count,
                              Pixels* pixels) const {
    if (DEPTH == EXPECTED_DEPTH) {
      __syncwarp();
      space.ray_depths[lane_id()] = RayDepth::of(buffers, *buffers.frame, slot, ellipse.exponent);
    }
#if FP16
    if (!__any_sync(ALL_LANES, wants_fp32 | batch_needs_fp32(ellipse)))
      return blend<TILES>((Fp16Batch<TILES>&)space.fp16, space.ray_depths, rays, lane, slot,
                          ellipse, count, pixels);
#endif
    return blend<TILES>(space.fp32, space.ray_depths, rays, lane, slot, ellipse, count, pixels);
  }

  // Stops once the tiles are opaque, or `wants_more` says no.
  template <int TILES, class WantsMore>
  __device__ uint walk(uint chunk, uint end, int budget, Pixels* pixels,
                       WantsMore wants_more) const {
    const float2 centre = tile.centre(TILES);
    Rays rays[TILES];
    if (DEPTH == EXPECTED_DEPTH)
      unrolled<TILES>([&](int i) { rays[i] = Rays(*buffers.frame, (tile + i).lane_pixel()); });
    return for_each_batch<TILES>(buffers, tile, chunk, end, budget, [&](uint slot, int count) {
      return blend_batch<TILES>(rays, slot, batch_member(buffers, slot, count, centre), count,
                                pixels) &&
             wants_more();
    });
  }
  template <int TILES>
  __device__ uint walk(uint chunk, uint end, int budget, Pixels* pixels) const {
    return walk<TILES>(chunk, end, budget, pixels, [] { return true; });
  }
};

// A tile that one warp began and set aside, for a whole block to finish.
struct alignas(16) LongTile {
  Pixels pixels[32];
  uint index, next_chunk;
};
static_assert(NOTES_COVER || sizeof(LongTile) <= LONG_TILE_BYTES, "the host sizes the buffer");
