// A warp draws an 8x8 tile, and each lane holds two neighbouring pixels of it.

// Transmittance is stored scaled, so that a pixel is finished once it is below 2. Scenes drawn
// wholly in fp32 may be very bright, so they stop later.
constexpr float FULL_TRANSMITTANCE = 2 / GPU_MIN_TRANSMITTANCE * (FP16 || FOR_BACKWARD ? 1 : 16);
// Alpha is held over ALPHA_UNIT, so that flushing denormal fp16 values drops what is below
// MIN_ALPHA.
constexpr float ALPHA_UNIT = MIN_ALPHA * 16384;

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
#if NOTES_COVER
  uint cover;  // the last splat that its right pixel met above its level, roughly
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
// For values that are not negative. Where the right ones are equal, it may say either.
__device__ inline bool is_right_above(float2 a, float2 b) { return a.y > b.y; }
__device__ inline bool is_right_above(Half2 a, Half2 b) { return a.bits > b.bits; }
__device__ inline float2 to_float2(float2 pair) { return pair; }
__device__ inline float2 twice(float value) { return {value, value}; }
__device__ inline bool is_open(float2 transmittance) {
  return fmaxf(transmittance.x, transmittance.y) >= 2;
}
__device__ inline bool is_open(Half2 transmittance) { return transmittance.bits & 0x40004000; }

__device__ inline Pixels blank_pixels() {
  Pixels pixels = {twice(FULL_TRANSMITTANCE)};
#if DEPTH == MEDIAN_DEPTH
  pixels.median = {NO_MEDIAN, NO_MEDIAN},
  pixels.median_transmittance = twice(FULL_TRANSMITTANCE / 2);
#endif
  return pixels;
}

// What a lane needs for every batch.
struct Lane {
  uint row = kept(lane_id() / 4);
  // Its two pixels' columns, from the tile's centre.
  Half2 x = {kept(to_half2(lane_id() % 4 * 2 - 3.5f, lane_id() % 4 * 2 - 2.5f).bits)};
  // An instruction has room for one constant. Compilers must not see that this is another.
  Half2 exp_coefficient_0 = {kept(EXP_COEFFICIENT_0 + threadIdx.x / 1024)};
  float cover_level = NOTES_COVER ? kept(FULL_TRANSMITTANCE * own_cover_level()) : 0;

  // The same from the centre of a strip, for one of its tiles.
  __device__ Lane in_strip(int tile, int tiles) const {
#if FP16
    const Half2 one = to_half2(1, 1), shift = to_half2(TILE * (tile - 0.5f), TILE * (tile - 0.5f));
    if (tiles > 1) return {row, mad(x, one, shift), exp_coefficient_0, cover_level};
#endif
    return *this;
  }
};
