// The first half of a Gauss-Newton iteration: each cell's terms of the normal equations.
// gsplat_nano/backends/reference/align.py is its twin. CELL lanes take a cell, a column each.

// What a pixel gives: the drawing, the photograph, and the Jacobian by translation and rotation.
constexpr int DRAWN = 0, SEEN = 1, JACOBIAN = 2, TERMS = 8;

__device__ inline float cell_sum(float value) {
#pragma unroll
  for (int step = 1; step < CELL; step *= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

struct Moments {
  float count, inverse_depth, sums[TERMS], products[TERMS][TERMS];  // products[i][j] for j <= i

  __device__ void add(const float (&terms)[TERMS]) {
    count += 1;
    unrolled<TERMS>([&](int i) {
      sums[i] += terms[i];
      unrolled<TERMS>([&](int j) { products[i][j] += j <= i ? terms[i] * terms[j] : 0; });
    });
  }

  // Over the whole cell. `sums` become means, and `products` covariances.
  __device__ void to_covariances() {
    count = cell_sum(count);
    const float share = 1 / fmaxf(count, 1);
    inverse_depth = share * cell_sum(inverse_depth);
    unrolled<TERMS>([&](int i) {
      sums[i] = share * cell_sum(sums[i]);
      unrolled<TERMS>([&](int j) {
        if (j <= i) products[i][j] = share * cell_sum(products[i][j]) - sums[i] * sums[j];
      });
    });
  }
};

// Bilinear, at a place whose four pixels are inside.
__device__ inline float sampled(const float* picture, uint width, float x, float y) {
  const float* first = picture + uint(y) * width + uint(x);
  const float right = x - floorf(x), down = y - floorf(y);
  const float top = first[0] + right * (first[1] - first[0]);
  const float bottom = first[width] + right * (first[width + 1] - first[width]);
  return top + down * (bottom - top);
}

__device__ inline void add_pixel(const PyramidLevel& level, const Draw& draw,
                                 const AlignmentState& state, uint pixel, Moments& moments) {
  const float inverse_depth = level.inverse_depth[pixel];
  const float3 ray = level.rays[pixel];
  if (inverse_depth == 0 || ray.z != ray.z) return;
  const float depth = 1 / inverse_depth;
  const float3 point = IS_PARALLEL ? float3{ray.x, ray.y, depth} : depth * ray;
  const float3 moved = rotated(state.rotation, point) + state.translation;
  if (!IS_RADIAL && moved.z <= 0) return;
  const Projection seen = project(moved, draw);
  const float x = seen.pixel.x - 0.5f, y = seen.pixel.y - 0.5f;
  if (!(x >= 0 && y >= 0 && x < level.width - 1 && y < level.height - 1)) return;

  // The drawing's gradient stands for the photograph's, which has noise.
  const float* drawn = level.drawing + pixel;
  const float across = 0.5f * (drawn[1] - drawn[-1]);
  const float down = 0.5f * (drawn[level.width] - *(drawn - level.width));
  const float3 by_move = across * seen.gain.x * seen.across + down * seen.gain.y * seen.down;
  const float3 by_turn = cross(moved, by_move);
  // Small numbers lose less in the sums of squares.
  const float middle = 255 * MID_GREY;
  const float terms[TERMS] = {
      drawn[0] - middle, sampled(level.photograph, level.width, x, y) - middle,
      by_move.x,         by_move.y,
      by_move.z,         by_turn.x,
      by_turn.y,         by_turn.z};
  moments.add(terms);
  moments.inverse_depth += inverse_depth;
}

__device__ inline void write_terms(const Moments& moments, CellTerms& terms) {
  const auto& covariance = moments.products;
  const float count = moments.count >= FEWEST_CELL_PIXELS ? moments.count : 0;
  const float variance = fmaxf(covariance[DRAWN][DRAWN], 1e-3f),
              drawn = variance + ROUNDING_VARIANCE;
  const float seen = covariance[SEEN][SEEN] + ROUNDING_VARIANCE;
  const float shared = fmaxf(covariance[SEEN][DRAWN], 0),
              correlation = shared * rsqrtf(drawn * seen);
  const float residual = 2 * (1 - correlation) * drawn + NOISE_VARIANCE;
  const float weight = count * shared / (drawn * seen * residual), inverse_variance = 1 / variance;
  unrolled<6>([&](int i) {
    const auto& row = covariance[JACOBIAN + i];
    terms.gradient[i] = weight * (variance * row[SEEN] - shared * row[DRAWN]);
    unrolled<6>([&](int j) {
      // The part of the Jacobian that a change of gain would also explain is taken out.
      const float explained = row[DRAWN] * covariance[JACOBIAN + j][DRAWN] * inverse_variance;
      if (j <= i)
        terms.hessian[i * (i + 1) / 2 + j] = weight * shared * (row[JACOBIAN + j] - explained);
    });
  });
  const float texture = count / (CELL * CELL) * variance / (variance + TEXTURE_VARIANCE);
  terms.texture = texture, terms.agreement = texture * correlation * correlation;
  terms.inverse_depth = texture * moments.inverse_depth;
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, 1)
    compare_cells(const PyramidLevel level, const AlignmentState* __restrict__ state,
                  CellTerms* __restrict__ cells) {
  const uint cell = (blockIdx.x * 32 * WARPS + threadIdx.x) / CELL;
  const uint x = cell % level.cells_across * CELL + threadIdx.x % CELL;
  const uint top = cell / level.cells_across * CELL, bottom = min(top + CELL, level.height);
  Moments moments = {};
  if (x < level.width)
    for (uint y = top; y < bottom; y++)
      add_pixel(level, *level.draw, *state, y * level.width + x, moments);
  moments.to_covariances();
  if (cell < level.cells && threadIdx.x % CELL == 0) write_terms(moments, cells[cell]);
}
