// The gradient, by each pixel, of a weighted sum of absolute error, squared error and 1 - SSIM.
//
// SSIM is taken over the windows that lie wholly inside the image. The first kernel finds how each
// window's score depends on its moments; the second gathers that from the windows on each pixel.

constexpr int HALO = SSIM_WINDOW / 2;
constexpr int PATCH = LOSS_TILE + 2 * HALO;
static_assert(LOSS_TILE * LOSS_TILE == BLOCK, "a thread takes a pixel");

struct Pictures {
  const float* image;
  const unsigned char *photo, *alpha, *mask;
  const float *gains, *background;
  int width, height;

  __device__ Pictures(const Frame& frame, const Step& step)
      : image(frame.rgb32),
        photo(step.photo),
        alpha(step.alpha),
        mask(step.mask),
        gains(&step.gains.x),
        background(&frame.background.x),
        width(frame.lens.width),
        height(frame.lens.height) {}
  __device__ bool has(int x, int y, int margin = 0) const {
    return x >= margin && y >= margin && x < width - margin && y < height - margin;
  }
  __device__ int tiles() const { return ceil_div(width, LOSS_TILE) * ceil_div(height, LOSS_TILE); }
  __device__ int left_of(int tile) const { return tile % ceil_div(width, LOSS_TILE) * LOSS_TILE; }
  __device__ int top_of(int tile) const { return tile / ceil_div(width, LOSS_TILE) * LOSS_TILE; }
};

// One value of each picture, as the loss compares them. The drawing gets the photograph's exposure,
// and a transparent photograph gets the drawing's background.
struct Sample {
  float drawn, wanted;
  float unexposed;  // what the gain multiplies
  bool is_ignored;

  __device__ Sample(const Pictures& pictures, int column, int row, int channel) {
    const int pixel = row * pictures.width + column, level = pictures.photo[3 * pixel + channel];
    const float behind =
        pictures.alpha ? (255 - pictures.alpha[pixel]) * (1.0f / 255) * pictures.background[channel]
                       : 0;
    unexposed = pictures.image[3 * pixel + channel] - behind;
    drawn = pictures.gains[channel] * unexposed + behind, wanted = level * (1.0f / 255) + behind;
    // Where the photograph is saturated, going further is no error.
    is_ignored = (drawn > 1 && level == 255) || (drawn < 0 && wanted == 0);
    if (is_ignored) drawn = wanted;
    // What a mask hides must not reach SSIM's windows either.
    if (pictures.mask && !pictures.mask[pixel]) is_ignored = true, wanted = drawn;
  }
};

__device__ inline float gaussian(int offset) {
  return expf(-0.5f * offset * offset / (SSIM_SIGMA * SSIM_SIGMA));
}

// The Gaussian mean, around the thread's pixel of the tile, of the N values of at(x, y).
template <int N, class At>
__device__ inline Values<N> blurred(int left, int top, At at) {
  __shared__ float patch[N][PATCH][PATCH + 1], across[N][PATCH][LOSS_TILE];
  float total = 0;
#pragma unroll
  for (int tap = -HALO; tap <= HALO; tap++) total += gaussian(tap);
  __syncthreads();
  for (int i = threadIdx.x; i < PATCH * PATCH; i += BLOCK) {
    Values<N> values = at(left - HALO + i % PATCH, top - HALO + i / PATCH);
#pragma unroll
    for (int n = 0; n < N; n++) patch[n][i / PATCH][i % PATCH] = values.of[n];
  }
  __syncthreads();
  const int column = threadIdx.x % LOSS_TILE, row = threadIdx.x / LOSS_TILE;
  for (int line = row; line < PATCH; line += LOSS_TILE) {
#pragma unroll
    for (int n = 0; n < N; n++) {
      float sum = 0;
#pragma unroll
      for (int tap = 0; tap < SSIM_WINDOW; tap++)
        sum += gaussian(tap - HALO) / total * patch[n][line][column + tap];
      across[n][line][column] = sum;
    }
  }
  __syncthreads();
  Values<N> mean = {};
#pragma unroll
  for (int n = 0; n < N; n++)
#pragma unroll
    for (int tap = 0; tap < SSIM_WINDOW; tap++)
      mean.of[n] += gaussian(tap - HALO) / total * across[n][row + tap][column];
  return mean;
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    start_step(const volatile uint* posted, uint* step) {
  if (threadIdx.x < sizeof(Step) / 4) step[threadIdx.x] = posted[threadIdx.x];
}

// For each window and channel, SSIM's derivatives by the means of x, x² and xy. x is the drawing
// and y the photograph, both less MID_GREY so that floats keep a flat patch's variance.
extern "C" __global__ void __launch_bounds__(BLOCK)
    ssim_backward(const Frame* frame, const Step* step, Values<3>* moment_gradients) {
  const Pictures pictures(*frame, *step);
  if (blockIdx.x >= 3 * pictures.tiles() || step->ssim_weight == 0) return;
  const int channel = blockIdx.x % 3, left = pictures.left_of(blockIdx.x / 3),
            top = pictures.top_of(blockIdx.x / 3);
  const Values<4> means = blurred<4>(left, top, [&](int column, int row) {
    if (!pictures.has(column, row)) return Values<4>{};
    const Sample sample(pictures, column, row, channel);
    float x = sample.drawn - MID_GREY, y = sample.wanted - MID_GREY;
    return Values<4>{{x, y, x * x + y * y, x * y}};
  });
  const int column = left + threadIdx.x % LOSS_TILE, row = top + threadIdx.x / LOSS_TILE;
  if (!pictures.has(column, row, HALO)) return;

  float x = means.of[0], y = means.of[1], level_x = x + MID_GREY, level_y = y + MID_GREY;
  float per_level = 1 / (level_x * level_x + level_y * level_y + SSIM_C1);
  float per_variance = 1 / (fmaxf(means.of[2] - x * x - y * y, 0) + SSIM_C2);
  float luminance = (2 * level_x * level_y + SSIM_C1) * per_level;
  float structure = (2 * (means.of[3] - x * y) + SSIM_C2) * per_variance;
  float grad_square = -luminance * structure * per_variance,
        grad_product = 2 * luminance * per_variance;
  float grad_mean = 2 * structure * (level_y - luminance * level_x) * per_level -
                    2 * x * grad_square - y * grad_product;
  moment_gradients[(channel * pictures.height + row) * pictures.width + column] = {
      {grad_mean, grad_square, grad_product}};
}

// Writes the gradient by red, green and blue, and how much the pixel counts towards a split. Sums
// the gradient by the gains.
extern "C" __global__ void __launch_bounds__(BLOCK)
    loss_backward(const Frame* frame, const Step* step, const Values<3>* moment_gradients,
                  const Totals* counters, float4* gradients) {
  const Pictures pictures(*frame, *step);
  if (blockIdx.x >= pictures.tiles()) return;
  const int left = pictures.left_of(blockIdx.x), top = pictures.top_of(blockIdx.x);
  const int column = left + threadIdx.x % LOSS_TILE, row = top + threadIdx.x / LOSS_TILE;
  float gradient[3], squared_error = 1e-6f;
  Values<3> grad_gains = {};
#pragma unroll
  for (int channel = 0; channel < 3; channel++) {
    Values<3> grad = {};
    if (step->ssim_weight != 0)
      grad = blurred<3>(left, top, [&](int x, int y) {
        return pictures.has(x, y, HALO)
                   ? moment_gradients[(channel * pictures.height + y) * pictures.width + x]
                   : Values<3>{};
      });
    if (!pictures.has(column, row)) continue;
    const Sample sample(pictures, column, row, channel);
    float gap = sample.drawn - sample.wanted, sign = (gap > 0) - (gap < 0);
    float grad_ssim = grad.of[0] + 2 * (sample.drawn - MID_GREY) * grad.of[1] +
                      (sample.wanted - MID_GREY) * grad.of[2];
    float grad_drawn =
        (step->l1_weight * sign + 2 * step->squared_weight * gap - step->ssim_weight * grad_ssim) *
        (1.0f / 3);
    if (sample.is_ignored) grad_drawn = 0;
    squared_error += gap * gap;
    gradient[channel] = grad_drawn * pictures.gains[channel];
    grad_gains.of[channel] = grad_drawn * sample.unexposed;
  }
  const float emphasis = __powf(squared_error, 0.5f * step->error_emphasis);
  if (pictures.has(column, row))
    gradients[row * pictures.width + column] = {gradient[0], gradient[1], gradient[2], emphasis};
  if (!step->view_gradient || must_be_redrawn(*frame, *counters)) return;
  const float sum = block_sums(grad_gains);
  if (threadIdx.x < 3) atomicAdd(&step->view_gradient->gains.x + threadIdx.x, sum);
}
