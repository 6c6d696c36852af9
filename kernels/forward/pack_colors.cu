// `appearance` holds RGB colours, or else SH coefficients. A thread makes two fp16 values.
// Row i goes to `places[i]`, or stays in its place if that is null.
extern "C" __global__ void __launch_bounds__(BLOCK)
    pack_colors(const float* appearance, const uint* places, Colors* colors, uint splats,
                uint has_sh) {
  constexpr uint PAIRS = sizeof(Colors) / sizeof(Half2);
  const uint thread = blockIdx.x * BLOCK + threadIdx.x;
  const uint splat = thread / PAIRS, pair = thread % PAIRS;
  if (splat >= splats) return;
  const auto value = [&](uint i) {
    float given = i < COLOR_VALUES ? appearance[splat * COLOR_VALUES + i] : 0;
    if (i < 3) given = has_sh ? SH_C0 * given : given - MID_GREY;
    // Where there are higher bands, it is their sum that stops at black.
    return clamp(given, has_sh && SH_DEGREE == 0 ? -MID_GREY : -LARGEST_FP16, LARGEST_FP16);
  };
  colors[places ? places[splat] : splat].pairs[pair] =
      to_half2(value(2 * pair), value(2 * pair + 1));
}
