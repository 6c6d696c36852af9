// The part of a splat's colour that depends on the direction it is seen from.

constexpr int SH_TERMS = (SH_DEGREE + 1) * (SH_DEGREE + 1) - 1;

// Bands 1 and up, as halves, term by term with RGB innermost.
struct alignas(16) HigherBands {
  Half2 pairs[SH_DEGREE ? (3 * SH_TERMS + 7) / 8 * 4 : 1];
};

__device__ inline float3 with_higher_bands(float3 base, const HigherBands bands, float3 toward) {
  float inverse_length = rsqrtf(dot(toward, toward));
  float x = toward.x * inverse_length, y = toward.y * inverse_length, z = toward.z * inverse_length;
  float xx = x * x, yy = y * y, zz = z * z;
  const float basis[15] = {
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
  };
  float rgb[3] = {base.x, base.y, base.z};
#pragma unroll
  for (int i = 0; i < 3 * SH_TERMS; i++) {
    float2 pair = to_float2(bands.pairs[i / 2]);
    rgb[i % 3] += basis[i / 3] * (i % 2 ? pair.y : pair.x);
  }
  return {fmaxf(rgb[0], 0), fmaxf(rgb[1], 0), fmaxf(rgb[2], 0)};
}
