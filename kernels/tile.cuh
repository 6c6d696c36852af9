// One warp's work on one tile: walking its bin's list, and writing its pixels.

constexpr uint WORDS_PER_CHUNK = BLOCK / 32;
constexpr uint CHUNKS_PER_WINDOW = 32 / WORDS_PER_CHUNK;  // a word of the masks for each lane
constexpr int WINDOW_COST = 16;  // reading a window takes about as long as this many blends
constexpr int NO_BUDGET = 1 << 30;

union Workspace {
  FloatBatch floats;
#if HAS_FAST_HALVES
  HalfBatch halves;
#endif
  Pixels pixels[32];
};

struct Tile {
  Job job;
  uint within_bin;
  uint x, y;  // its corner in the image

  __device__ Tile(const Job* jobs, uint index)
      : job(read_only(jobs[index / TILES_PER_BIN])), within_bin(index % TILES_PER_BIN),
        x(job.left + within_bin % 8 * TILE), y(job.top + within_bin / 8 * TILE) {}
  __device__ bool is_in_panel() const { return x < job.right && y < job.bottom; }
  __device__ uint pixel_x() const { return x + lane_id() % 4 * 2; }
  __device__ uint pixel_y() const { return y + lane_row(); }
  // How many of the lane's two pixels are in the image.
  __device__ int lane_pixels() const { return pixel_y() < job.bottom ? int(job.right - pixel_x()) : 0; }
};

__device__ inline Pixels blank_pixels() {
  Pixels pixels = {twice(FULL_LIGHT)};
#if DEPTH == MEDIAN_DEPTH
  pixels.median_light = twice(FULL_LIGHT / 2);
#endif
  return pixels;
}

// The position of the set bit that has `rank` set bits below it.
__device__ inline uint nth_set_bit(uint word, int rank) {
  int from_top = __popc(word) - rank;
  uint position = 0;
#pragma unroll
  for (uint step = 16; step > 0; step /= 2)
    if (__popc(word >> (position + step)) >= from_top) position += step;
  return position;
}

struct Walker {
  const RasterBuffers& buffers;
  const Tile& tile;
  Workspace& space;
  bool wants_floats;

  // Blends the pairs that the first `count` lanes hold. Returns whether the tile is still open.
  __device__ bool blend_pairs(uint pair, int count, float2 centre, Pixels& pixels) const {
    uint splat = __ldg(&buffers.splat_of_pair[pair]);
    Ellipse ellipse = read_only(buffers.ellipses[splat]);
    float depth = 0;
    if (DEPTH != NO_DEPTH) depth = __uint_as_float(__ldg(&buffers.key_of_splat[splat]) + __float_as_uint(buffers.frame->near));
    ellipse.x -= centre.x, ellipse.y -= centre.y;
    if (int(lane_id()) >= count) ellipse.faintness = 1 + lane_id();
#if HAS_FAST_HALVES
    // Rounding errors cancel among different splats, but add up among those that look alike here.
    float u = -ellipse.a * ellipse.x - ellipse.b * ellipse.y, v = -ellipse.c * ellipse.y;
    float faintness = u * u + (v * v + ellipse.faintness);
    uint alike = __ballot_sync(ALL_LANES, fabsf(faintness - __shfl_sync(ALL_LANES, faintness, lane_id() + 1)) < 2e-4f);
    if (!__any_sync(ALL_LANES, wants_floats | (ellipse.c < 0) | (__popc(alike) > 1)))
      return blend(space.halves, ellipse, depth, count, pixels);
#endif
    return blend(space.floats, ellipse, depth, count, pixels);
  }

  // Blends the chunks' splats that touch the tile, 32 at a time. Returns the chunk to go on from:
  // `end` or beyond, unless the walk stopped because it had used up `budget` blends.
  __device__ uint walk(uint chunk, uint end, int budget, Pixels& pixels) const {
    const float2 centre = {tile.x + 0.5f * TILE, tile.y + 0.5f * TILE};
    const uint lane_chunk = lane_id() / WORDS_PER_CHUNK;
    const uint* words = &buffers.masks[chunk + lane_chunk].of_tile[tile.within_bin][lane_id() % WORDS_PER_CHUNK];
    uint next_word = chunk + lane_chunk < end ? __ldg(words) : 0;
    uint pair = chunk * BLOCK;  // a spare lane needs one that exists
    int held = 0;
    while (true) {
      uint word = next_word, first_pair = chunk * BLOCK;
      chunk += CHUNKS_PER_WINDOW, words += CHUNKS_PER_WINDOW * sizeof(ChunkMasks) / 4;
      next_word = chunk + lane_chunk < end ? __ldg(words) : 0;
      int hits_end = warp_inclusive_sum(__popc(word)), hits = __shfl_sync(ALL_LANES, hits_end, 31);
      budget -= hits + WINDOW_COST;
      bool is_last = __any_sync(ALL_LANES, chunk >= end || budget < 0);

      // Lanes that hold no pair from an earlier window take this one's hits, in order.
      int rank = lane_id() - held;
      for (held += hits;; held -= 32, rank += 32) {
        if (!__any_sync(ALL_LANES, held > 0)) break;
        uint owner = lane_that_spans(rank, hits_end), its_word = __shfl_sync(ALL_LANES, word, owner);
        uint bit = nth_set_bit(its_word, rank + __popc(its_word) - __shfl_sync(ALL_LANES, hits_end, owner));
        if (uint(rank) < hits) pair = first_pair + 32 * owner + bit;
        if (__any_sync(ALL_LANES, held < 32 && !is_last)) break;
        if (!blend_pairs(pair, min(held, 32), centre, pixels)) return end;
      }
      if (is_last) return chunk;
    }
  }
};

__device__ inline void write_color(const Tile& tile, const Frame& frame, const Pixels& pixels) {
  if (tile.lane_pixels() <= 0) return;
  const auto finished = [&](float2 sum, float background) {
    float2 behind = mad(pixels.light, twice((background - MID_GREY) * (1 / FULL_LIGHT)), twice(MID_GREY));
    float2 value = mad(sum, twice(ALPHA_UNIT / FULL_LIGHT), behind);
    return float2{__saturatef(value.x), __saturatef(value.y)};
  };
  float2 red = finished(pixels.red, frame.background.x), green = finished(pixels.green, frame.background.y),
         blue = finished(pixels.blue, frame.background.z);
  const float values[6] = {red.x, green.x, blue.x, red.y, green.y, blue.y};
  // Adding 2^23 leaves the nearest integer in the low byte.
  const auto level = [&](int i) { return __float_as_uint(__fadd_rn(__fmul_rn(values[i], 255), 1 << 23)); };

  uint first = 3 * (tile.pixel_y() * frame.width + tile.pixel_x());
  if (frame.rgb8 && frame.width % 2 == 0) {
#pragma unroll
    for (int i = 0; i < 3; i++) ((unsigned short*)&frame.rgb8[first])[i] = level(2 * i) + (level(2 * i + 1) << 8);
    return;
  }
#pragma unroll
  for (int i = 0; i < 6; i++) {
    if (i >= 3 * tile.lane_pixels()) break;
    if (frame.rgb8) frame.rgb8[first + i] = level(i);
    if (frame.rgb32) frame.rgb32[first + i] = values[i];
  }
}

// Writes one channel. A negative value is left for another warp to write.
__device__ inline void write_channel(float* image, const Tile& tile, const Frame& frame, float2 values) {
  uint pixel = tile.pixel_y() * frame.width + tile.pixel_x();
  if (tile.lane_pixels() > 0 && values.x >= 0) image[pixel] = values.x;
  if (tile.lane_pixels() > 1 && values.y >= 0) image[pixel + 1] = values.y;
}

__device__ inline void write_depth_and_alpha(const Tile& tile, const Frame& frame, const Pixels& pixels) {
  if (frame.alpha) write_channel(frame.alpha, tile, frame, mad(pixels.light, twice(-1 / FULL_LIGHT), twice(1)));
#if DEPTH == EXPECTED_DEPTH
  float2 inverse_weight = {fast_reciprocal(fmaxf(pixels.weight.x, 1e-9f)), fast_reciprocal(fmaxf(pixels.weight.y, 1e-9f))};
  write_channel(frame.depth, tile, frame, pixels.depth * inverse_weight);
#elif DEPTH == MEDIAN_DEPTH
  write_channel(frame.depth, tile, frame, pixels.depth);
#endif
}

// The expected depth of a nearly empty pixel hangs on its faintest splats, which halves misjudge.
__device__ inline bool depth_needs_floats(const Pixels& pixels) {
  return DEPTH == EXPECTED_DEPTH && HAS_FAST_HALVES &&
         __any_sync(ALL_LANES, fmaxf(pixels.light.x, pixels.light.y) > 0.8f * FULL_LIGHT);
}
