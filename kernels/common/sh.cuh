// A splat's colour, and how it depends on the direction that it is seen from.

constexpr int COLOR_VALUES = 3 * (SH_DEGREE + 1) * (SH_DEGREE + 1);

template <class T>
struct Basis {
  T of_term[16];
};

// At a unit direction. T is float, or a number that carries its gradient.
template <class T>
__device__ inline Basis<T> sh_basis(T x, T y, T z) {
  T xx = x * x, yy = y * y, zz = z * z;
  return {{
      T{1},
      -SH_C1 * y,
      SH_C1 * z,
      -SH_C1 * x,
      SH_C2_0 * x * y,
      -SH_C2_0 * y * z,
      SH_C2_1 * (2 * zz - xx - yy),
      -SH_C2_0 * x * z,
      SH_C2_2 * (xx - yy),
      -SH_C3_0 * y * (3 * xx - yy),
      SH_C3_1 * x * y * z,
      -SH_C3_2 * y * (4 * zz - xx - yy),
      SH_C3_3 * z * (2 * zz - 3 * xx - 3 * yy),
      -SH_C3_2 * x * (4 * zz - xx - yy),
      SH_C3_4 * z * (xx - yy),
      -SH_C3_0 * x * (xx - 3 * yy),
  }};
}

// Less MID_GREY.
__device__ inline float3 color_seen(const Colors colors, float3 toward) {
  toward = rsqrtf(dot(toward, toward)) * toward;
  const Basis<float> basis = sh_basis(toward.x, toward.y, toward.z);
  float rgb[3];
#pragma unroll
  for (int i = 0; i < COLOR_VALUES; i++) {
    float2 pair = to_float2(colors.pairs[i / 2]);
    float value = i % 2 ? pair.y : pair.x;
    rgb[i % 3] = i < 3 ? value : rgb[i % 3] + basis.of_term[i / 3] * value;
  }
  // A colour with no higher bands was clamped as it was packed, if it should be.
  if (SH_DEGREE == 0) return {rgb[0], rgb[1], rgb[2]};
  return {clamp(rgb[0], -MID_GREY, LARGEST_FP16), clamp(rgb[1], -MID_GREY, LARGEST_FP16),
          clamp(rgb[2], -MID_GREY, LARGEST_FP16)};
}
