// Where a pixel's ray meets a splat: the point of the ray at which the splat is densest.
// This is the depth of Gaussian Opacity Fields (Yu et al. 2024). ray_depth.py has the formula.

// The rays of a lane's two pixels, at depth 1.
struct Rays {
  float3 left, right;
  bool is_parallel;

  Rays() = default;
  __device__ Rays(const Frame& frame, Point pixel) : is_parallel(frame.lens.is_parallel) {
    const Lens& lens = frame.lens;
    if (frame.rays) {  // a curved lens; lanes beyond the picture read its edge
      const float3* row = frame.rays + min(y_of(pixel), lens.height - 1) * lens.width;
      left = row[min(x_of(pixel), lens.width - 1)],
      right = row[min(x_of(pixel) + 1, lens.width - 1)];
    } else {
      left = {lens.first_ray.x + x_of(pixel) * lens.ray_step.x,
              lens.first_ray.y + y_of(pixel) * lens.ray_step.y, 1};
      right = {left.x + lens.ray_step.x, left.y, 1};
    }
  }
};

// One splat, ready for any ray.
struct alignas(16) RayDepth {
  float3 plane;
  float centre;
  float per_exponent, less_centre;  // these turn a pixel's exponent into curvature × m²
  float least, most;                // as shares of the centre's depth

  __device__ static RayDepth of(const RasterBuffers& buffers, const Frame& frame, uint slot,
                                float own_exponent) {
    const DepthTerms terms = read_only(buffers.depth_terms[slot]);
    const float2 curvature_extent = to_float2(terms.curvature_extent);
    const float per_exponent = 2 / EXPONENT_PER_LOG * curvature_extent.x;
    return {
        terms.plane,
        depth_of_key(__ldg(&buffers.key_of_slot[slot]), frame.squeezed_below, frame.first_key_bits),
        per_exponent,
        -per_exponent * own_exponent,
        fast_reciprocal(1 + curvature_extent.y),
        1 + curvature_extent.y};
  }

  // A splat that has no size gives NaN, which the limits drop.
  __device__ float at(float3 ray, bool is_parallel, float exponent) const {
    const float w = dot(plane, ray, -1e-30f);  // the horizon itself counts as past it
    const float share = w * fast_reciprocal(w * w + (per_exponent * exponent + less_centre));
    // Past the horizon the share is negative. As bits, that is more than `most`, and so is NaN.
    const float held = __uint_as_float(min(__float_as_uint(share), __float_as_uint(most)));
    return centre * fmaxf(is_parallel ? fminf(w, most) : held, least);
  }
  __device__ float2 at(const Rays& rays, float2 exponents) const {
    return {at(rays.left, rays.is_parallel, exponents.x),
            at(rays.right, rays.is_parallel, exponents.y)};
  }
};
