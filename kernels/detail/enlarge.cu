// Enlarges a picture that was drawn smaller to save time. The twin of reference/enlarge.py.

// Where a pixel's centre lies in the source: between pixel `first` and the next.
struct Between {
  uint first;
  float share;

  __device__ Between(uint pixel, float step, uint source_size) {
    const float place = clamp((pixel + 0.5f) * step - 0.5f, 0, source_size - 1);
    first = place, share = place - first;
  }
};

__device__ inline void store(float value, float& stored) { stored = value; }
__device__ inline void store(float value, unsigned char& stored) { stored = value + 0.5f; }

// A thread fills a run of one column, which needs few rows of the source.
template <int CHANNELS, bool IS_SMOOTH, class T>
__device__ inline void enlarge(const T* source, uint source_width, uint source_height, T* target,
                               uint width, uint height) {
  const uint blocks_across = ceil_div(width, BLOCK);
  const uint x = blockIdx.x % blocks_across * BLOCK + threadIdx.x,
             top = blockIdx.x / blocks_across * ENLARGED_ROWS;
  if (x >= width) return;
  const auto mixed = [](float a, float b, float share) {
    return IS_SMOOTH ? a + share * (b - a) : share < 0.5f ? a : b;
  };
  const Between column(x, float(source_width) / width, source_width);
  const uint next = column.first + 1 < source_width ? CHANNELS : 0;
  float above[CHANNELS], below[CHANNELS];
  const auto move_to = [&](uint row) {
    const T* left = source + (min(row, source_height - 1) * source_width + column.first) * CHANNELS;
    unrolled<CHANNELS>([&](int i) {
      above[i] = below[i], below[i] = mixed(__ldg(left + i), __ldg(left + next + i), column.share);
    });
  };
  const float step = float(source_height) / height;
  uint row_below = Between(top, step, source_height).first;
  unrolled<CHANNELS>([&](int i) { below[i] = 0; });
  move_to(row_below);
  for (uint y = top; y < min(top + ENLARGED_ROWS, height); y++) {
    const Between row(y, step, source_height);
    if (row.first == row_below) move_to(++row_below);
    T* pixel = target + (y * width + x) * CHANNELS;
    unrolled<CHANNELS>([&](int i) { store(mixed(above[i], below[i], row.share), pixel[i]); });
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    enlarge_bytes(const unsigned char* source, uint source_width, uint source_height,
                  unsigned char* target, uint width, uint height) {
  enlarge<3, true>(source, source_width, source_height, target, width, height);
}

// Depths are not mixed, which would put points between a near surface and a far one.
extern "C" __global__ void __launch_bounds__(BLOCK)
    enlarge_floats(const float* source, uint source_width, uint source_height, float* target,
                   uint width, uint height, uint channels, uint is_depth) {
  if (channels == 3)
    enlarge<3, true>(source, source_width, source_height, target, width, height);
  else if (is_depth)
    enlarge<1, false>(source, source_width, source_height, target, width, height);
  else
    enlarge<1, true>(source, source_width, source_height, target, width, height);
}
