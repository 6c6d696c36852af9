// Blends a batch of up to 32 splats into one 8x8 tile, or into a strip of two side by side. A lane
// holds two neighbouring pixels of each tile.
//
// There is one loop, and two arithmetics for it. fp16 takes both pixels at once, in twelve
// instructions a splat. fp32 serves the cases that precision.py lists.

// Transmittance is stored scaled, so that a pixel is finished once it is below 2. Scenes drawn
// wholly in fp32 may be very bright, so they stop later.
constexpr float FULL_TRANSMITTANCE = 2 / GPU_MIN_TRANSMITTANCE * (FP16 || FOR_BACKWARD ? 1 : 16);
// Alpha is held over ALPHA_UNIT, so that flushing denormal fp16 values drops what is below
// MIN_ALPHA.
constexpr float ALPHA_UNIT = MIN_ALPHA * 16384;
constexpr int BLENDS_BETWEEN_CHECKS = 8;

constexpr int NO_MEDIAN = -1;

// What a lane knows of its two pixels. Sums are weighted by alpha × transmittance / ALPHA_UNIT.
struct alignas(16) Pixels {
  float2 transmittance;
  float2 red, green, blue;
#if DEPTH == EXPECTED_DEPTH
  float2 depth, weight;
#elif DEPTH == MEDIAN_DEPTH
  int2 median;  // the splat that took the transmittance to `median_transmittance`
  float2 median_transmittance;

  __device__ bool lacks_median() const { return median.x == NO_MEDIAN || median.y == NO_MEDIAN; }
#endif
};

__device__ inline float2 mad(float2 a, float2 b, float2 c) {
  return {a.x * b.x + c.x, a.y * b.y + c.y};
}
__device__ inline float2 operator*(float2 a, float2 b) { return {a.x * b.x, a.y * b.y}; }
__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline float2 is_above(float2 a, float2 b) {
  return {float(a.x > b.x), float(a.y > b.y)};
}
__device__ inline bool is_any_above(float2 a, float2 b) { return a.x > b.x || a.y > b.y; }
#if FP16
__device__ inline bool is_any_above(Half2 a, Half2 b) { return is_above(a, b).bits; }
#endif
__device__ inline float2 to_float2(float2 pair) { return pair; }
__device__ inline float2 twice(float value) { return {value, value}; }
__device__ inline bool is_open(float2 transmittance) {
  return fmaxf(transmittance.x, transmittance.y) >= 2;
}
__device__ inline bool is_open(Half2 transmittance) { return transmittance.bits & 0x40004000; }

// What a lane needs for every batch.
struct Lane {
  uint row = kept(lane_id() / 4);
  // Its two pixels' columns, from the tile's centre.
  Half2 x = {kept(to_half2(lane_id() % 4 * 2 - 3.5f, lane_id() % 4 * 2 - 2.5f).bits)};
  // An instruction has room for one constant. Compilers must not see that this is another.
  Half2 exp_coefficient_0 = {kept(EXP_COEFFICIENT_0 + threadIdx.x / 1024)};

  // The same from the centre of a strip, for one of its tiles.
  __device__ Lane in_strip(int tile, int tiles) const {
#if FP16
    const Half2 one = to_half2(1, 1), shift = to_half2(TILE * (tile - 0.5f), TILE * (tile - 0.5f));
    if (tiles > 1) return {row, mad(x, one, shift), exp_coefficient_0};
#endif
    return *this;
  }
};

// One splat at a lane's two pixels.
template <class Pair>
struct SplatSample {
  Pair alpha, red, green, blue;
  Pair exponent;  // not clamped
};

// One splat at a lane's two pixels, in floats. Their exponent is u² + v² more than the centre's.
struct Falloff {
  float2 u, exponent, alpha;
  float v, of_row;

  __device__ static float alpha_of(float exponent) {
    float alpha =
        fast_exp2(log2f(MAX_ALPHA / ALPHA_UNIT) - 1.442695041f / EXPONENT_PER_LOG * exponent);
    return exponent > CUTOFF_EXPONENT ? 0 : alpha;
  }

  __device__ Falloff(const Ellipse& e, const Lane& lane) {
    float dy = lane.row - 3.5f - e.y;
    u.x = e.a * (to_float2(lane.x).x - e.x) + e.b * dy, u.y = u.x + e.a, v = fabsf(e.c) * dy;
    of_row = v * v + e.exponent;
    exponent = {mad_clamped(u.x, u.x, of_row), mad_clamped(u.y, u.y, of_row)};
    alpha = {alpha_of(exponent.x), alpha_of(exponent.y)};
  }
};

// Each arithmetic has a batch in shared memory. Each lane stores one splat, whose centre is
// given from the tile's centre; then all lanes read every splat, four at a time.
struct Fp32Batch {
  typedef float2 Pair;
  static constexpr bool IS_UNROLLED = false;
  Ellipse ellipses[32];

  __device__ static Pair pair(float2 values) { return values; }

  __device__ void store(const Ellipse& ellipse) { ellipses[lane_id()] = ellipse; }

  __device__ void load(const Lane& lane, int first, SplatSample<Pair> (&samples)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      Ellipse e = ellipses[first + i];
      float2 green_blue = to_float2(e.green_blue);
      const Falloff falloff(e, lane);
      samples[i] = {falloff.alpha, twice(to_float2(e.a_red).y), twice(green_blue.x),
                    twice(green_blue.y), mad(falloff.u, falloff.u, twice(falloff.of_row))};
    }
  }
};

#if FP16
// A splat's colour and `a`. Picking a half of a register is free on sm_53, but later GPUs then
// keep to one of their two fp16 pipes. A strip needs both, and can spare the loads of whole pairs.
template <int TILES>
struct alignas(8) Paint {
  Half2 a_red, green_blue;

  __device__ static Paint of(const Ellipse& e) { return {e.a_red, e.green_blue}; }
  __device__ Half2 red() const { return high_twice(a_red); }
  __device__ Half2 green() const { return low_twice(green_blue); }
  __device__ Half2 blue() const { return high_twice(green_blue); }
};
template <>
struct alignas(16) Paint<2> {
  Half2 a_red, reds, greens, blues;

  __device__ static Paint of(const Ellipse& e) {
    return {e.a_red, high_twice(e.a_red), low_twice(e.green_blue), high_twice(e.green_blue)};
  }
  __device__ Half2 red() const { return reds; }
  __device__ Half2 green() const { return greens; }
  __device__ Half2 blue() const { return blues; }
};

template <int TILES>
struct Fp16Batch {
  typedef Half2 Pair;
  static constexpr bool IS_UNROLLED = true;
  template <class T>
  struct alignas(16) Four {
    T of[4];
  };
  // For each row and splat: a dx + b dy at the row's middle, and the rest of the exponent.
  // Working these out in floats keeps thin splats precise. The padding avoids bank conflicts.
  Four<Half2> rows[TILE][8 + 1];
  Four<Paint<TILES>> paints[8];

  __device__ static Pair pair(float2 values) { return to_half2(values.x, values.y); }

  __device__ void store(const Ellipse& e) {
    float u = -e.a * e.x - e.b * e.y, v = -e.c * e.y, b = e.b;
    if (TILES > 1) {
      // So far from the row's middle, a's rounding would move a thin splat. Rounding all of u alike
      // leaves it in place. The margin keeps this from a vast splat, whose a may round to zero.
      constexpr float MARGIN = 1e-3f;
      const float rounding = fast_divide(to_float2(e.a_red).x + MARGIN, e.a + MARGIN);
      u *= rounding, b *= rounding;
    }
#pragma unroll
    for (int row = 0; row < TILE; row++) {
      float v_of_row = v + (row - 3.5f) * e.c;
      ((Half2*)rows[row])[lane_id()] =
          to_half2(u + (row - 3.5f) * b, v_of_row * v_of_row + e.exponent);
    }
    ((Paint<TILES>*)paints)[lane_id()] = Paint<TILES>::of(e);
  }

  // sm_53 has no fp16 exp. A cubic, squared twice, is within 0.003 of it, rounding included.
  // Clamping the exponent caps alpha, and the last step's flush cuts it off at MIN_ALPHA.
  __device__ static Pair alpha(Pair exponent, const Lane& lane) {
    Pair p = mad(exponent, lane.exp_coefficient_0, Half2{EXP_COEFFICIENT_1});
    p = mad(p, exponent, Half2{EXP_COEFFICIENT_2});
    p = mad(p, exponent, Half2{EXP_COEFFICIENT_3});
    p = mad(p, p, Half2{EXP_COEFFICIENT_4});
    return square_flushed(p);
  }

  __device__ void load(const Lane& lane, int first, SplatSample<Pair> (&samples)[4]) const {
    const Four<Half2> row = rows[lane.row][first / 4];
    const Four<Paint<TILES>> four = paints[first / 4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const Paint<TILES>& paint = four.of[i];
      const Pair u = mad(low_twice(paint.a_red), lane.x, low_twice(row.of[i]));
      samples[i] = {alpha(mad_clamped(u, u, high_twice(row.of[i])), lane), paint.red(),
                    paint.green(), paint.blue(), mad(u, u, high_twice(row.of[i]))};
    }
  }
};
#endif

// A lane's two pixels during one batch.
template <class Batch>
struct Blending {
  typedef typename Batch::Pair Pair;
  Pair transmittance;
  // Sums start afresh in each batch: an fp16 value near 1 would not notice a faint splat.
  Pair red = {}, green = {}, blue = {};
  Pair before_median = {};  // a count of splats

  // Returns the splat's weight.
  __device__ Pair add(const SplatSample<Pair>& splat) {
    const Pair weight = splat.alpha * transmittance;
    transmittance = mad(weight, Batch::pair(twice(-ALPHA_UNIT)), transmittance);
    red = mad(weight, splat.red, red);
    green = mad(weight, splat.green, green);
    blue = mad(weight, splat.blue, blue);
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
#if DEPTH == MEDIAN_DEPTH
  // Also where no splat was sought: rounding to fp16 may itself have brought a pixel to its median.
  bool lacks_median = false;
  unrolled<TILES>([&](int tile) { lacks_median |= pixels[tile].lacks_median(); });
  if (__any_sync(ALL_LANES, lacks_median))
    unrolled<TILES>([&](int tile) { sums[tile].note_median(pixels[tile], slot); });
#endif
  return __any_sync(ALL_LANES, has_open);
}
