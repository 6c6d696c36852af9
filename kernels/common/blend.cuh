// Blends a batch of up to 32 splats into one tile, or into a strip of two side by side.
// One loop serves both arithmetics. In fp16 it takes twelve instructions a splat.

constexpr int BLENDS_BETWEEN_CHECKS = 8;

// A lane's two pixels during one batch.
template <class Batch>
struct Blending {
  typedef typename Batch::Pair Pair;
  Pair transmittance;
  // Sums start afresh in each batch: an fp16 value near 1 would not notice a faint splat.
  Pair red = {}, green = {}, blue = {};
  Pair before_median = {};  // a count of splats
  int above_cover = 0;      // the same, up to the next check

  // Returns the splat's weight.
  __device__ Pair add(const SplatSample<Pair>& splat) {
    const Pair weight = splat.alpha * transmittance;
    red = mad(weight, splat.red, red);
    green = mad(weight, splat.green, green);
    blue = mad(weight, splat.blue, blue);
    transmittance = mad(weight, Batch::pair(twice(-ALPHA_UNIT)), transmittance);
    return weight;
  }

  __device__ void add_to(Pixels& pixels) const {
    pixels.transmittance = to_float2(transmittance);
    pixels.red = pixels.red + to_float2(red);
    pixels.green = pixels.green + to_float2(green);
    pixels.blue = pixels.blue + to_float2(blue);
  }

#if DEPTH == MEDIAN_DEPTH
  __device__ void note_median(Pixels& pixels, uint slot) const {
    const float2 nth = to_float2(before_median);
    const int2 median = {__shfl_sync(ALL_LANES, int(slot), int(nth.x)),
                         __shfl_sync(ALL_LANES, int(slot), int(nth.y))};
    if (pixels.median.x == NO_MEDIAN && pixels.transmittance.x <= pixels.median_transmittance.x)
      pixels.median.x = median.x;
    if (pixels.median.y == NO_MEDIAN && pixels.transmittance.y <= pixels.median_transmittance.y)
      pixels.median.y = median.y;
  }
#endif
};

// Each lane brings one splat; those from `count` on must be invisible. For expected depth, each
// has also stored its own of the `ray_depths`.
// Returns whether any pixel of the tiles is still open.
template <int TILES, class Batch>
__device__ inline bool blend(Batch& batch, const RayDepth* ray_depths, const Rays* rays,
                             const Lane& lane, uint slot, const Ellipse& ellipse, int count,
                             Pixels* pixels) {
  typedef typename Batch::Pair Pair;
  constexpr int SPLATS = BLENDS_BETWEEN_CHECKS / TILES;
  __syncwarp();
  batch.store(ellipse);
  __syncwarp();

  Blending<Batch> sums[TILES];
  unrolled<TILES>(
      [&](int tile) { sums[tile].transmittance = Batch::pair(pixels[tile].transmittance); });
  bool has_open;
#pragma unroll(Batch::IS_UNROLLED ? 32 : 1)
  for (int first = 0; first < 32; first += SPLATS) {
#if DEPTH == MEDIAN_DEPTH
    Pair median_transmittances[TILES], transmittances[TILES][SPLATS];
    bool is_before_median = false;
    unrolled<TILES>([&](int tile) {
      median_transmittances[tile] = Batch::pair(pixels[tile].median_transmittance);
      is_before_median |= is_any_above(sums[tile].transmittance, median_transmittances[tile]);
    });
    // A long tile's few warps would wait on the vote for longer than it saves.
    const bool is_seeking = FOR_LONG_TILES || __any_sync(ALL_LANES, is_before_median);
#endif
    has_open = false;
    unrolled<TILES>([&](int tile) {
      if (NOTES_COVER &&
          is_right_above(sums[tile].transmittance, Batch::pair(twice(lane.cover_level))))
        sums[tile].above_cover = first + SPLATS;
#pragma unroll
      for (int four = 0; four < SPLATS; four += 4) {
        SplatSample<Pair> samples[4];
        batch.load(lane.in_strip(tile, TILES), first + four, samples);
#pragma unroll
        for (int i = 0; i < 4; i++) {
          const Pair weight = sums[tile].add(samples[i]);
#if DEPTH == EXPECTED_DEPTH
          const float2 depth =
              ray_depths[first + four + i].at(rays[tile], to_float2(samples[i].exponent));
          pixels[tile].weight = pixels[tile].weight + to_float2(weight);
          pixels[tile].depth = mad(to_float2(weight), depth, pixels[tile].depth);
#elif DEPTH == MEDIAN_DEPTH
          transmittances[tile][four + i] = sums[tile].transmittance;
#endif
        }
      }
      has_open |= is_open(sums[tile].transmittance);
    });
#if DEPTH == MEDIAN_DEPTH
    // Most of a tile's splats lie behind all of its medians.
    if (is_seeking) {
      unrolled<TILES>([&](int tile) {
        for (const Pair& transmittance : transmittances[tile])
          sums[tile].before_median = mad(is_above(transmittance, median_transmittances[tile]),
                                         Batch::pair(twice(1)), sums[tile].before_median);
      });
    }
#endif
    if (!__any_sync(ALL_LANES, has_open & (first + SPLATS < count))) break;
  }

  unrolled<TILES>([&](int tile) { sums[tile].add_to(pixels[tile]); });
#if NOTES_COVER
  unrolled<TILES>([&](int tile) {
    const uint last = __shfl_sync(ALL_LANES, slot, min(sums[tile].above_cover, count) - 1);
    if (sums[tile].above_cover) pixels[tile].cover = last;
  });
#endif
#if DEPTH == MEDIAN_DEPTH
  // Also where no splat was sought: rounding to fp16 may itself have brought a pixel to its median.
  bool lacks_median = false;
  unrolled<TILES>([&](int tile) { lacks_median |= pixels[tile].lacks_median(); });
  if (__any_sync(ALL_LANES, lacks_median))
    unrolled<TILES>([&](int tile) { sums[tile].note_median(pixels[tile], slot); });
#endif
  return __any_sync(ALL_LANES, has_open);
}
