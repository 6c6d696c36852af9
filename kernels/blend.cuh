// Blends a batch of up to 32 splats into one 8x8 tile. A lane holds two neighbouring pixels.
//
// There is one loop, and two arithmetics for it. Halves take both pixels at once, in twelve
// instructions a splat. Floats serve the batches, and the GPUs, that halves do not suit.

// `light` is transmittance scaled so that a pixel is open while its light is 2 or more.
// Scenes drawn wholly in floats may be very bright, so they stop later.
constexpr float FULL_LIGHT = 2 / GPU_MIN_TRANSMITTANCE * (HAS_FAST_HALVES || TRAINING ? 1 : 16);
// Alpha is held over ALPHA_UNIT, so that flushing denormal halves drops what is below MIN_ALPHA.
constexpr float ALPHA_UNIT = MIN_ALPHA * 16384;
constexpr int SPLATS_BETWEEN_CHECKS = 8;

constexpr int NO_MEDIAN = -1;

// What a lane knows of its two pixels. Sums are weighted by alpha × light / ALPHA_UNIT.
struct alignas(16) Pixels {
  float2 light;
  float2 red, green, blue;
#if DEPTH == EXPECTED_DEPTH
  float2 depth, weight;
#elif DEPTH == MEDIAN_DEPTH
  int2 median;  // the splat that took the light to `median_light`
  float2 median_light;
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
#if HAS_FAST_HALVES
__device__ inline bool is_any_above(Half2 a, Half2 b) { return is_above(a, b).bits; }
#endif
__device__ inline float2 to_float2(float2 pair) { return pair; }
__device__ inline float2 twice(float value) { return {value, value}; }
__device__ inline bool is_open(float2 light) { return fmaxf(light.x, light.y) >= 2; }
__device__ inline bool is_open(Half2 light) { return light.bits & 0x40004000; }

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
struct Layer {
  Pair alpha, red, green, blue;
  Pair faintness;  // not clamped
};

// One splat at a lane's two pixels, in floats. Their faintness is u² + v² more than the centre's.
struct Reach {
  float2 u, faintness, alpha;
  float v, of_row;

  __device__ static float alpha_of(float faintness) {
    float alpha =
        fast_exp2(log2f(MAX_ALPHA / ALPHA_UNIT) - 1.442695041f / FAINTNESS_PER_LOG * faintness);
    return faintness > FAINTEST ? 0 : alpha;
  }

  __device__ Reach(const Ellipse& e, const Lane& lane) {
    float dy = lane.row - 3.5f - e.y;
    u.x = e.a * (to_float2(lane.x).x - e.x) + e.b * dy, u.y = u.x + e.a, v = fabsf(e.c) * dy;
    of_row = v * v + e.faintness;
    faintness = {mad_clamped(u.x, u.x, of_row), mad_clamped(u.y, u.y, of_row)};
    alpha = {alpha_of(faintness.x), alpha_of(faintness.y)};
  }
};

// Each arithmetic has a batch in shared memory. Each lane stores one splat, whose centre is
// given from the tile's centre; then all lanes read every splat, four at a time.
struct FloatBatch {
  typedef float2 Pair;
  static constexpr int UNROLL = 1;
  Ellipse ellipses[32];

  __device__ static Pair pair(float2 values) { return values; }

  __device__ void store(const Ellipse& ellipse) { ellipses[lane_id()] = ellipse; }

  __device__ void load(const Lane& lane, int first, Layer<Pair> (&layers)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      Ellipse e = ellipses[first + i];
      float2 green_blue = to_float2(e.green_blue);
      const Reach reach(e, lane);
      layers[i] = {reach.alpha, twice(to_float2(e.a_red).y), twice(green_blue.x),
                   twice(green_blue.y), mad(reach.u, reach.u, twice(reach.of_row))};
    }
  }
};

#if HAS_FAST_HALVES
struct HalfBatch {
  typedef Half2 Pair;
  static constexpr int UNROLL = 32 / SPLATS_BETWEEN_CHECKS;
  struct alignas(8) Paint {
    Half2 a_red, green_blue;
  };
  template <class T>
  struct alignas(16) Four {
    T of[4];
  };
  // For each row and splat: a dx + b dy at the row's middle, and the rest of the faintness.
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
          to_half2(u + (row - 3.5f) * e.b, v_of_row * v_of_row + e.faintness);
    }
    ((Paint*)paints)[lane_id()] = {e.a_red, e.green_blue};
  }

  // sm_53 has no half exp. A cubic, squared twice, is within 0.003 of it, rounding included.
  // Clamping the faintness caps alpha, and the last step's flush cuts it off at MIN_ALPHA.
  __device__ static Pair alpha(Pair faintness) {
    Pair p = mad(faintness, Half2{FADE_0}, Half2{FADE_1});
    p = mad(p, faintness, Half2{FADE_2});
    p = mad(p, faintness, Half2{FADE_3});
    p = mad(p, p, Half2{FADE_4});
    return square_flushed(p);
  }

  __device__ void load(const Lane& lane, int first, Layer<Pair> (&layers)[4]) const {
    Four<Half2> row = rows[lane.row][first / 4];
    Four<Paint> paint = paints[first / 4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      Pair u = mad(low_twice(paint.of[i].a_red), lane.x, low_twice(row.of[i]));
      layers[i] = {alpha(mad_clamped(u, u, high_twice(row.of[i]))), high_twice(paint.of[i].a_red),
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
__device__ inline bool blend(Batch& batch, const RayDepth* ray_depths, const Lane& lane, uint splat,
                             const Ellipse& ellipse, int count, Pixels& pixels) {
  typedef typename Batch::Pair Pair;
  __syncwarp();
  batch.store(ellipse);
  __syncwarp();

  // Sums start afresh in each batch: a half near 1 would not notice a faint splat.
  const Pair zero = {}, one = Batch::pair(twice(1)),
             less_alpha_unit = Batch::pair(twice(-ALPHA_UNIT));
  Pair light = Batch::pair(pixels.light), red = zero, green = zero, blue = zero;
  Pair before_median = zero;
  bool is_any_open = true;
#pragma unroll Batch::UNROLL
  for (int first = 0; first < 32; first += SPLATS_BETWEEN_CHECKS) {
#if DEPTH == MEDIAN_DEPTH
    const Pair median_light = Batch::pair(pixels.median_light);
    const bool is_seeking = __any_sync(ALL_LANES, is_any_above(light, median_light));
    Pair lights[SPLATS_BETWEEN_CHECKS];
#endif
#pragma unroll
    for (int four = first; four < first + SPLATS_BETWEEN_CHECKS; four += 4) {
      Layer<Pair> layers[4];
      batch.load(lane, four, layers);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        Pair weight = layers[i].alpha * light;
        light = mad(weight, less_alpha_unit, light);
        red = mad(weight, layers[i].red, red);
        green = mad(weight, layers[i].green, green);
        blue = mad(weight, layers[i].blue, blue);
#if DEPTH == EXPECTED_DEPTH
        const RayDepth ray = ray_depths[four + i];
        const float2 x = to_float2(lane.x), faintness = to_float2(layers[i].faintness);
        const float y = lane.row - 3.5f;
        pixels.weight = pixels.weight + to_float2(weight);
        pixels.depth =
            mad(to_float2(weight), {ray.at(x.x, y, faintness.x), ray.at(x.y, y, faintness.y)},
                pixels.depth);
#elif DEPTH == MEDIAN_DEPTH
        lights[four - first + i] = light;
#endif
      }
    }
#if DEPTH == MEDIAN_DEPTH
    // Most of a tile's splats lie behind all of its medians.
    if (is_seeking) {
#pragma unroll
      for (int i = 0; i < SPLATS_BETWEEN_CHECKS; i++)
        before_median = mad(is_above(lights[i], median_light), one, before_median);
    }
#endif
    is_any_open = __any_sync(ALL_LANES, is_open(light));
    if (!is_any_open || first + SPLATS_BETWEEN_CHECKS >= count) break;
  }

  pixels.light = to_float2(light);
  pixels.red = pixels.red + to_float2(red);
  pixels.green = pixels.green + to_float2(green);
  pixels.blue = pixels.blue + to_float2(blue);
#if DEPTH == MEDIAN_DEPTH
  float2 nth = to_float2(before_median);
  int2 median = {__shfl_sync(ALL_LANES, int(splat), int(nth.x)),
                 __shfl_sync(ALL_LANES, int(splat), int(nth.y))};
  if (pixels.median.x == NO_MEDIAN && pixels.light.x <= pixels.median_light.x)
    pixels.median.x = median.x;
  if (pixels.median.y == NO_MEDIAN && pixels.light.y <= pixels.median_light.y)
    pixels.median.y = median.y;
#endif
  return is_any_open;
}
