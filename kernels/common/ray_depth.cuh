// Where a pixel's ray meets a splat: the point of the ray at which the splat is densest.

// One splat's DepthTerms, ready for the pixels around the point that its ellipse is placed from.
struct alignas(16) RayDepth {
  float w_at_origin, tilt_x, tilt_y, z;
  float per_exponent, less_centre;  // these turn a pixel's exponent into curvature × m²
  float least, most;                // as shares of z

  __device__ static RayDepth of(const DepthTerms& terms, const Ellipse& e) {
    const float2 curvature_extent = to_float2(terms.curvature_extent);
    const float per_exponent = 2 / EXPONENT_PER_LOG * curvature_extent.x;
    return {1 - terms.tilt.x * e.x - terms.tilt.y * e.y,
            terms.tilt.x,
            terms.tilt.y,
            terms.z,
            per_exponent,
            -per_exponent * e.exponent,
            fast_reciprocal(1 + curvature_extent.y),
            1 + curvature_extent.y};
  }

  // fminf and fmaxf drop the NaN of a splat that has no size.
  __device__ float at(float x, float y, float exponent) const {
    const float w = tilt_x * x + (tilt_y * y + w_at_origin);
    const float share = w * fast_reciprocal(w * w + (per_exponent * exponent + less_centre));
    return z * (w > 0 ? fmaxf(fminf(share, most), least) : most);
  }
};
