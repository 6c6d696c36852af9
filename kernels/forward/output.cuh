// Turns a tile's finished sums into the images that the host asked for.

// What writing needs of the frame, gathered once so that a tile reads it in few loads.
struct alignas(16) Output {
  float3 behind;  // what a unit of transmittance adds to each channel
  uint width;
  unsigned short* byte_pairs;  // the 8-bit image, if its rows are whole lanes
  Point last;                  // of the panel
  uint has_alpha;
  const Frame* frame;

  __device__ static Output of(const Frame& frame) {
    const auto behind = [](float background) {
      return (background - MID_GREY) * (1 / FULL_TRANSMITTANCE);
    };
    return {{behind(frame.background.x), behind(frame.background.y), behind(frame.background.z)},
            frame.lens.width,
            frame.lens.width % 2 ? nullptr : (unsigned short*)frame.rgb8,
            last_pixel(frame.panel),
            frame.alpha != nullptr,
            &frame};
  }
  __device__ bool has(Point pixel) const { return is_within(pixel, last); }
  __device__ uint index(const Tile& tile, Point pixel) const {
    return tile.job.first_pixel + y_of(pixel) * width + x_of(pixel);
  }
};

__device__ inline void write_color(const Tile& tile, const Output& output, const Pixels& pixels) {
  // What a closed pixel stopped short of is unknown, and likelier to be grey than the background.
  const float2 transmittance =
      FOR_BACKWARD || is_open(pixels.transmittance) ? pixels.transmittance : twice(0);
  const auto finished = [](float sum, float transmittance, float behind) {
    if (FOR_BACKWARD)
      return sum * (ALPHA_UNIT / FULL_TRANSMITTANCE) + (transmittance * behind + MID_GREY);
    return mad_clamped(sum, ALPHA_UNIT / FULL_TRANSMITTANCE, transmittance * behind + MID_GREY);
  };
  const float values[6] = {finished(pixels.red.x, transmittance.x, output.behind.x),
                           finished(pixels.green.x, transmittance.x, output.behind.y),
                           finished(pixels.blue.x, transmittance.x, output.behind.z),
                           finished(pixels.red.y, transmittance.y, output.behind.x),
                           finished(pixels.green.y, transmittance.y, output.behind.y),
                           finished(pixels.blue.y, transmittance.y, output.behind.z)};
  // Adding 2^23 leaves the nearest integer in the low byte.
  const auto level = [&](int i) {
    return __float_as_uint(__fadd_rn(__fmul_rn(values[i], 255), 1 << 23));
  };

  const Point pixel = tile.lane_pixel();
  const uint first = 3 * output.index(tile, pixel);
  if (output.byte_pairs) {
    unsigned short* pairs = output.byte_pairs + first / 2;
    const bool is_inside = output.has(pixel);  // once, since the stores might alias `output`
#pragma unroll
    for (int i = 0; i < 3; i++)
      if (is_inside) pairs[i] = level(2 * i) + (level(2 * i + 1) << 8);
    return;
  }
  unsigned char* bytes = output.frame->rgb8;
  float* floats = output.frame->rgb32;
#pragma unroll
  for (int i = 0; i < 6; i++) {
    if (bytes && output.has(pixel + i / 3)) (bytes + first)[i] = level(i);
    if (floats && output.has(pixel + i / 3)) (floats + first)[i] = values[i];
  }
}

// A negative value is left for another warp to write.
__device__ inline void write_channel(float* image, const Tile& tile, const Output& output,
                                     float2 values) {
  const Point pixel = tile.lane_pixel();
  image += output.index(tile, pixel);
  const bool has_left = output.has(pixel), has_right = output.has(pixel + 1);
  if (has_left && values.x >= 0) image[0] = values.x;
  if (has_right && values.y >= 0) image[1] = values.y;
}

#if DEPTH == MEDIAN_DEPTH
// In place of a median splat: another warp knows it, and writes the pixel.
constexpr int ANOTHERS_MEDIAN = -2;

__device__ inline void write_median(const RasterBuffers& buffers, const Frame& frame,
                                    const Tile& tile, const Output& output, int2 median) {
  const Point pixel = tile.lane_pixel();
  if (frame.depth) {
    const float2 centre = {x_of(tile.corner) + 0.5f * TILE, y_of(tile.corner) + 0.5f * TILE};
    const float x = x_of(pixel) + 0.5f, y = y_of(pixel) + 0.5f;
    const Rays rays(frame, pixel);
    // A pixel with no median works on slot 0, which is quicker than a branch.
    const auto depth = [&](int median, float x, float3 ray) {
      const Ellipse e = tile_ellipse(buffers, max(median, 0), centre);
      const float u = e.a * (x - e.x) + e.b * (y - e.y), v = e.c * (y - e.y);
      const float found =
          RayDepth::of(buffers, frame, max(median, 0), 0).at(ray, rays.is_parallel, u * u + v * v);
      return median < 0 ? median - NO_MEDIAN : found;
    };
    write_channel(frame.depth, tile, output,
                  {depth(median.x, x, rays.left), depth(median.y, x + 1, rays.right)});
  }
  if (int* ids = frame.ids) {
    const auto write_id = [&](int slot, Point pixel) {
      if (slot != ANOTHERS_MEDIAN && output.has(pixel))
        ids[output.index(tile, pixel)] =
            slot == NO_MEDIAN ? -1 : __ldg(&buffers.object_of_batch[slot / PREPROCESS_SPLATS]);
    };
    write_id(median.x, pixel), write_id(median.y, pixel + 1);
  }
}
#endif

__device__ inline void write_cover(const RasterBuffers& buffers, const Tile& tile,
                                   const Output& output, const Pixels& pixels) {
#if NOTES_COVER
  if (!output.has(tile.corner)) return;
  const Point pixel = tile.lane_pixel();
  const bool is_covered = pixels.transmittance.y <= FULL_TRANSMITTANCE * own_cover_level();
  output.frame->cover[cover_cell(x_of(pixel), y_of(pixel), output.width) * COVER_SAMPLES +
                      own_cover_sample()] =
      is_covered ? cover_sample(__ldg(&buffers.key_of_slot[pixels.cover])) : UNCOVERED;
#endif
}

__device__ inline void write_depth_and_alpha(const RasterBuffers& buffers, const Tile& tile,
                                             const Output& output, const Pixels& pixels) {
  write_cover(buffers, tile, output, pixels);
  if (DEPTH == NO_DEPTH && !output.has_alpha) return;
  const Frame frame = read_only(*buffers.frame);
  if (frame.alpha)
    write_channel(frame.alpha, tile, output,
                  mad(pixels.transmittance, twice(-1 / FULL_TRANSMITTANCE), twice(1)));
#if DEPTH == EXPECTED_DEPTH
  float2 inverse_weight = {fast_reciprocal(fmaxf(pixels.weight.x, 1e-9f)),
                           fast_reciprocal(fmaxf(pixels.weight.y, 1e-9f))};
  write_channel(frame.depth, tile, output, pixels.depth * inverse_weight);
#elif DEPTH == MEDIAN_DEPTH
  write_median(buffers, frame, tile, output, pixels.median);
#endif
}

__device__ inline bool must_blend_again(const Pixels& pixels) {
  return DEPTH == EXPECTED_DEPTH && FP16 &&
         expected_depth_needs_fp32(pixels.transmittance, FULL_TRANSMITTANCE);
}
