// A batch of 32 splats in shared memory, and each splat's alpha and colour at a lane's pixels.
//
// There are two arithmetics. fp16 takes both pixels at once. fp32 serves the cases that
// precision.py lists.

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

  // The power is 2^-126 at MIN_ALPHA, so that flushing denormal floats makes the cut.
  __device__ static float alpha_of(float exponent) {
    constexpr float LOG2_PER_EXPONENT = 1.442695041f / EXPONENT_PER_LOG;
    constexpr float LEAST_NORMAL_FLOAT = 1.175494351e-38f;
    return fast_exp2((LOG2_PER_EXPONENT * CUTOFF_EXPONENT - 126) - LOG2_PER_EXPONENT * exponent) *
           (MIN_ALPHA / ALPHA_UNIT / LEAST_NORMAL_FLOAT);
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
    p = mad(p, p, Half2{EXP_COEFFICIENT_2});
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
