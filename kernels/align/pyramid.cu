// Builds the image pyramids of a photograph and of a drawing. A thread takes a pixel.

__device__ inline float luma(const unsigned char* pixel, uint channels) {
  if (channels == 1) return pixel[0];
  return LUMA_RED * pixel[0] + LUMA_GREEN * pixel[1] + LUMA_BLUE * pixel[2];
}

// Each pixel of the finest level is the mean of factor x factor of the photograph.
extern "C" __global__ void __launch_bounds__(BLOCK)
    bin_photograph(const unsigned char* photograph, uint width, uint channels, uint factor,
                   const PyramidLevel level) {
  const uint pixel = blockIdx.x * BLOCK + threadIdx.x;
  if (pixel >= level.width * level.height) return;
  const uint first = factor * (pixel / level.width * width + pixel % level.width);
  float sum = 0;
  for (uint row = 0; row < factor; row++)
    for (uint column = 0; column < factor; column++)
      sum += luma(photograph + channels * (first + row * width + column), channels);
  level.photograph[pixel] = sum / (factor * factor);
}

// A pixel where the depth jumps gets none. Also starts the motion at the identity.
extern "C" __global__ void __launch_bounds__(BLOCK)
    take_drawing(const unsigned char* rgb, const float* depth, const PyramidLevel level,
                 AlignmentState* state) {
  const uint pixel = blockIdx.x * BLOCK + threadIdx.x;
  if (pixel == 0) state->rotation = {1, {0, 0, 0}}, state->translation = {0, 0, 0};
  if (pixel >= level.width * level.height) return;
  level.drawing[pixel] = luma(rgb + 3 * pixel, 3);
  const uint x = pixel % level.width, y = pixel / level.width;
  float nearest = depth[pixel], furthest = nearest;
  if (x > 0 && y > 0 && x < level.width - 1 && y < level.height - 1)
    for (uint neighbour = 0; neighbour < 9; neighbour++) {
      const float other = depth[(y - 1 + neighbour / 3) * level.width + x - 1 + neighbour % 3];
      nearest = fminf(nearest, other), furthest = fmaxf(furthest, other);
    }
  level.inverse_depth[pixel] = furthest < DEPTH_EDGE * nearest ? 1 / depth[pixel] : 0;
}

// A pixel has a depth if two of its four do.
extern "C" __global__ void __launch_bounds__(BLOCK)
    halve_level(const PyramidLevel fine, const PyramidLevel coarse) {
  const uint pixel = blockIdx.x * BLOCK + threadIdx.x;
  if (pixel >= coarse.width * coarse.height) return;
  const uint first = 2 * (pixel / coarse.width * fine.width + pixel % coarse.width);
  float photograph = 0, drawing = 0, inverse_depth = 0, with_depth = 0;
#pragma unroll
  for (uint corner = 0; corner < 4; corner++) {
    const uint source = first + corner / 2 * fine.width + corner % 2;
    photograph += fine.photograph[source], drawing += fine.drawing[source];
    inverse_depth += fine.inverse_depth[source], with_depth += fine.inverse_depth[source] > 0;
  }
  coarse.photograph[pixel] = 0.25f * photograph, coarse.drawing[pixel] = 0.25f * drawing;
  coarse.inverse_depth[pixel] = with_depth >= 2 ? inverse_depth / with_depth : 0;
}
