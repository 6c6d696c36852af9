// The backward pass of rasterize: walks each tile again, and sums each splat's gradient over the
// pixels.
//
// It goes front to back: what lies behind a splat is the finished pixel less what has been passed.

struct PixelTrace {
  float3 gradient;  // of the loss, by the pixel's colour
  float emphasis;   // how much the pixel counts towards a split
  float transmittance;
  float behind;  // the colour still to come, dotted with the gradient

  __device__ PixelTrace(const float* image, const float4* gradients, uint index, bool exists) {
    float4 loaded = exists ? gradients[index] : float4{0, 0, 0, 0};
    gradient = {loaded.x, loaded.y, loaded.z}, emphasis = loaded.w, transmittance = 1;
    const float* rgb = &image[exists ? 3 * index : 0];
    behind = shade({rgb[0] - MID_GREY, rgb[1] - MID_GREY, rgb[2] - MID_GREY});
  }

  __device__ float shade(float3 color) const {
    return color.x * gradient.x + color.y * gradient.y + color.z * gradient.z;
  }

  // Passes one splat, and adds to its sums.
  __device__ void pass(const Ellipse& e, float3 color, float alpha, bool is_capped, float u,
                       float v, ScreenGradient& sums) {
    float weight = alpha * transmittance, own = weight * shade(color);
    transmittance -= weight, behind -= own;
    float h = is_capped ? 0 : own - behind * alpha * fast_reciprocal(1 - alpha), hu = h * u,
          hv = h * v;
    sums.h += h, sums.hu += hu, sums.hv += hv;
    sums.huu += hu * u, sums.huv += hu * v, sums.hvv += hv * v;
    sums.color.x += weight * gradient.x, sums.color.y += weight * gradient.y,
        sums.color.z += weight * gradient.z;
    sums.weight += weight;
    sums.abs_gradient += emphasis * (fabsf(e.a * hu) + fabsf(e.b * hu + fabsf(e.c) * hv));
  }
};

extern "C" __global__ void __launch_bounds__(32 * WARPS, 24 / WARPS)
    rasterize_backward(const RasterBuffers buffers, const float4* pixel_gradients,
                       ScreenGradient* screen_gradients) {
  __shared__ struct {
    Ellipse ellipses[32];
    uint slots[32];
  } batches[WARPS];
  auto& batch = batches[own_warp()];
  const Frame& frame = *buffers.frame;
  if (must_be_redrawn(frame, *buffers.counters)) return;
  const Point last = last_pixel(frame.panel);
  const Lane lane = {};
  const int own_sum = Scatter<SCREEN_SUMS>::index();

  for (uint index = first_tile();
       __any_sync(ALL_LANES, index < buffers.counters->jobs * TILES_PER_BIN);
       index = next_tile(&buffers.counters->tiles_taken_backward)) {
    const Tile tile(buffers.jobs, index);
    if (!__any_sync(ALL_LANES, is_within(tile.corner, last))) continue;
    const Point pixel = tile.lane_pixel();
    const uint first = y_of(pixel) * frame.lens.width + x_of(pixel);
    PixelTrace left(frame.rgb32, pixel_gradients, first, is_within(pixel, last)),
        right(frame.rgb32, pixel_gradients, first + 1, is_within(pixel + 1, last));
    const float2 centre = tile.centre(1);

    for_each_batch<1>(
        buffers, tile, tile.job.first_chunk, tile.job.end_chunk, NO_BUDGET,
        [&](uint slot, int count) {
          __syncwarp();
          batch.slots[lane_id()] = slot,
          batch.ellipses[lane_id()] = batch_member(buffers, slot, count, centre);
          __syncwarp();
#pragma unroll 1
          for (int group = 0; group < count; group += BLENDS_BETWEEN_CHECKS) {
#pragma unroll 2
            for (int i = group; i != group + BLENDS_BETWEEN_CHECKS; i++) {
              const Ellipse e = batch.ellipses[i];
              const Falloff falloff(e, lane);
              const float3 color = {to_float2(e.a_red).y, to_float2(e.green_blue).x,
                                    to_float2(e.green_blue).y};
              ScreenGradient sums = {};
              left.pass(e, color, ALPHA_UNIT * falloff.alpha.x, falloff.exponent.x == 0,
                        falloff.u.x, falloff.v, sums);
              right.pass(e, color, ALPHA_UNIT * falloff.alpha.y, falloff.exponent.y == 0,
                         falloff.u.y, falloff.v, sums);
              float values[SCREEN_SUMS];
              memcpy(values, &sums, sizeof values);
              Scatter<SCREEN_SUMS>::sum(values);
              if (own_sum < SCREEN_SUMS && values[0] != 0)
                atomicAdd((float*)&screen_gradients[batch.slots[i]] + own_sum, values[0]);
            }
            if (!__any_sync(ALL_LANES, is_open(twice(FULL_TRANSMITTANCE) *
                                               float2{left.transmittance, right.transmittance})))
              return false;
          }
          return true;
        });
  }
}
