// When the blend leaves fp16 for fp32. precision.py lists every case, with its reason and limit.

// Preprocess marks such a splat by making its ellipse's c negative.
__device__ inline bool splat_needs_fp32(const Ellipse& ellipse, float3 color, float dilation) {
  float strength = fmaxf(fabsf(color.x), fmaxf(fabsf(color.y), fabsf(color.z)));
  return strength > FP16_MAX_COLOR || ellipse.exponent < FP16_MIN_EXPONENT ||
         dilation < FP16_MIN_DILATION;
}

// Bending can make a splat as sharp as too little dilation does.
__device__ inline bool bent_splat_needs_fp32(const Ellipse& ellipse) {
  return ellipse.c < 0 || ellipse.a * ellipse.a > 0.5f * EXPONENT_PER_LOG / FP16_MIN_DILATION;
}

// Each lane brings one ellipse of the batch, placed from the tile's centre. The batch needs fp32
// if any lane says so.
__device__ inline bool batch_needs_fp32(const Ellipse& ellipse) {
  float u = -ellipse.a * ellipse.x - ellipse.b * ellipse.y, v = -ellipse.c * ellipse.y;
  float exponent = u * u + (v * v + ellipse.exponent);
  float next = __shfl_sync(ALL_LANES, exponent, lane_id() + 1);
  uint alike = __ballot_sync(ALL_LANES, fabsf(exponent - next) < FP16_ALIKE_EXPONENTS);
  return (ellipse.c < 0) | (__popc(alike) > 1);
}

// Each lane brings two finished pixels. `clear` is the value that stands for a transmittance of 1.
__device__ inline bool expected_depth_needs_fp32(float2 transmittance, float clear) {
  return __any_sync(ALL_LANES,
                    fmaxf(transmittance.x, transmittance.y) > (1 - FP16_MIN_COVERAGE) * clear);
}
