// Blends a batch of up to 32 splats into one 8x8 tile. A lane holds two neighbouring pixels.
//
// There is one loop, and two arithmetics for it. fp16 takes both pixels at once, in twelve
// instructions a splat. fp32 serves the cases that precision.py lists.

// Transmittance is stored scaled, so that a pixel is finished once it is below 2. Scenes drawn
// wholly in fp32 may be very bright, so they stop later.
constexpr float FULL_TRANSMITTANCE = 2 / GPU_MIN_TRANSMITTANCE * (FP16 || FOR_BACKWARD ? 1 : 16);
// Alpha is held over ALPHA_UNIT, so that flushing denormal fp16 values drops what is below
// MIN_ALPHA.
constexpr float ALPHA_UNIT = MIN_ALPHA * 16384;
constexpr int SPLATS_BETWEEN_CHECKS = 8;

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

// The same value. A shuffle stops compilers from working it out again at each use.
template <class T>
__device__ inline T kept(T value) {
  return __shfl_sync(ALL_LANES, value, lane_id());
}

// What a lane needs for every batch.
struct Lane {
  uint row = kept(lane_id() / 4);
  // Its two pixels' columns, from the tile's centre.
  Half2 x = {kept(to_half2(lane_id() % 4 * 2 - 3.5f, lane_id() % 4 * 2 - 2.5f).bits)};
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
  static constexpr int UNROLL = 1;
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
struct Fp16Batch {
  typedef Half2 Pair;
  static constexpr int UNROLL = 32 / SPLATS_BETWEEN_CHECKS;
  struct alignas(8) Paint {
    Half2 a_red, green_blue;
  };
  template <class T>
  struct alignas(16) Four {
    T of[4];
  };
  // For each row and splat: a dx + b dy at the row's middle, and the rest of the exponent.
  // Working these out in floats keeps thin splats precise. The padding avoids bank conflicts.
  Four<Half2> rows[TILE][8 + 1];
  Four<Paint> paints[8];

  __device__ static Pair pair(float2 values) { return to_half2(values.x, values.y); }

  __device__ void store(const Ellipse& e) {
    float u = -e.a * e.x - e.b * e.y, v = -e.c * e.y;
#pragma unroll
    for (int row = 0; row < TILE; row++) {
      float v_of_row = v + (row - 3.5f) * e.c;
      ((Half2*)rows[row])[lane_id()] =
          to_half2(u + (row - 3.5f) * e.b, v_of_row * v_of_row + e.exponent);
    }
    ((Paint*)paints)[lane_id()] = {e.a_red, e.green_blue};
  }

  // sm_53 has no fp16 exp. A cubic, squared twice, is within 0.003 of it, rounding included.
  // Clamping the exponent caps alpha, and the last step's flush cuts it off at MIN_ALPHA.
  __device__ static Pair alpha(Pair exponent) {
    Pair p = mad(exponent, Half2{EXP_COEFFICIENT_0}, Half2{EXP_COEFFICIENT_1});
    p = mad(p, exponent, Half2{EXP_COEFFICIENT_2});
    p = mad(p, exponent, Half2{EXP_COEFFICIENT_3});
    p = mad(p, p, Half2{EXP_COEFFICIENT_4});
    return square_flushed(p);
  }

  __device__ void load(const Lane& lane, int first, SplatSample<Pair> (&samples)[4]) const {
    Four<Half2> row = rows[lane.row][first / 4];
    Four<Paint> paint = paints[first / 4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      Pair u = mad(low_twice(paint.of[i].a_red), lane.x, low_twice(row.of[i]));
      samples[i] = {alpha(mad_clamped(u, u, high_twice(row.of[i]))), high_twice(paint.of[i].a_red),
                    low_twice(paint.of[i].green_blue), high_twice(paint.of[i].green_blue),
                    mad(u, u, high_twice(row.of[i]))};
    }
  }
};
#endif

// Each lane brings one splat; those from `count` on must be invisible. For expected depth, each
// has also stored its own of the `ray_depths`.
// Returns whether any pixel of the tile is still open.
template <class Batch>
__device__ inline bool blend(Batch& batch, const RayDepth* ray_depths, const Rays& rays,
                             const Lane& lane, uint slot, const Ellipse& ellipse, int count,
                             Pixels& pixels) {
  typedef typename Batch::Pair Pair;
  __syncwarp();
  batch.store(ellipse);
  __syncwarp();

  // Sums start afresh in each batch: an fp16 value near 1 would not notice a faint splat.
  const Pair zero = {}, one = Batch::pair(twice(1)),
             less_alpha_unit = Batch::pair(twice(-ALPHA_UNIT));
  Pair transmittance = Batch::pair(pixels.transmittance), red = zero, green = zero, blue = zero;
  Pair before_median = zero;
  bool has_sought = false;
  bool is_any_open = true;
#pragma unroll Batch::UNROLL
  for (int first = 0; first < 32; first += SPLATS_BETWEEN_CHECKS) {
#if DEPTH == MEDIAN_DEPTH
    const Pair median_transmittance = Batch::pair(pixels.median_transmittance);
    // A long tile's few warps would wait on the vote for longer than it saves.
    const bool is_seeking =
        WARPS == LONG_TILE_WARPS ||
        __any_sync(ALL_LANES, is_any_above(transmittance, median_transmittance));
    Pair transmittances[SPLATS_BETWEEN_CHECKS];
#endif
#pragma unroll
    for (int four = 0; four < SPLATS_BETWEEN_CHECKS; four += 4) {
      SplatSample<Pair> samples[4];
      batch.load(lane, first + four, samples);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        Pair weight = samples[i].alpha * transmittance;
        transmittance = mad(weight, less_alpha_unit, transmittance);
        red = mad(weight, samples[i].red, red);
        green = mad(weight, samples[i].green, green);
        blue = mad(weight, samples[i].blue, blue);
#if DEPTH == EXPECTED_DEPTH
        const RayDepth splat = ray_depths[first + four + i];
        const float2 exponent = to_float2(samples[i].exponent);
        const float2 depth = {splat.at(rays.left, rays.is_parallel, exponent.x),
                              splat.at(rays.right, rays.is_parallel, exponent.y)};
        pixels.weight = pixels.weight + to_float2(weight);
        pixels.depth = mad(to_float2(weight), depth, pixels.depth);
#elif DEPTH == MEDIAN_DEPTH
        transmittances[four + i] = transmittance;
#endif
      }
    }
#if DEPTH == MEDIAN_DEPTH
    // Most of a tile's splats lie behind all of its medians.
    if (is_seeking) {
      has_sought = true;
#pragma unroll
      for (int i = 0; i < SPLATS_BETWEEN_CHECKS; i++)
        before_median = mad(is_above(transmittances[i], median_transmittance), one, before_median);
    }
#endif
    is_any_open = __any_sync(ALL_LANES, is_open(transmittance));
    if (!is_any_open || first + SPLATS_BETWEEN_CHECKS >= count) break;
  }

  pixels.transmittance = to_float2(transmittance);
  pixels.red = pixels.red + to_float2(red);
  pixels.green = pixels.green + to_float2(green);
  pixels.blue = pixels.blue + to_float2(blue);
#if DEPTH == MEDIAN_DEPTH
  if (!has_sought) return is_any_open;
  float2 nth = to_float2(before_median);
  int2 median = {__shfl_sync(ALL_LANES, int(slot), int(nth.x)),
                 __shfl_sync(ALL_LANES, int(slot), int(nth.y))};
  if (pixels.median.x == NO_MEDIAN && pixels.transmittance.x <= pixels.median_transmittance.x)
    pixels.median.x = median.x;
  if (pixels.median.y == NO_MEDIAN && pixels.transmittance.y <= pixels.median_transmittance.y)
    pixels.median.y = median.y;
#endif
  return is_any_open;
}
