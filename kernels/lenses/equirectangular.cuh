// The equirectangular lens of a panorama. Each object may be drawn twice: the second copy lies a
// whole turn away, so that a splat across the seam shows at both edges.

constexpr bool IS_RADIAL = true, IS_PARALLEL = false;

// The picture lies within a cone about the z axis, and within
// a band about the equator. `half_width` is the cone's cosine, and `half_height` the band's sine.
__device__ inline Frustum frustum_of(const Draw& draw) {
  const Lens& lens = draw.lens;
  const float dilation_angle = lens.cull_slack * draw.dilation_reach / fminf(lens.fx, lens.fy);
  Frustum frustum = plain_frustum(draw);
  frustum.half_width = lens.least_cosine - dilation_angle;
  frustum.half_height = lens.most_sine + dilation_angle;
  frustum.seam_angle = draw.copy ? dilation_angle : 2;  // how near to the seam a centre must be
  frustum.radius_per_spread = 2 + dilation_angle;
  return frustum;
}

// The seam is the half plane x = 0, z < 0. The arc from a point to the seam, along its circle of
// latitude, is at least |x| + max(z, 0).
__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  const float3 offset = bound.centre - f.eye;
  const float3 p = {dot(f.across, offset, f.at_eye.x), dot(f.down, offset, f.at_eye.y),
                    dot(f.forward, offset, f.at_eye.z)};
  const float distance = length(p), reach = f.stretch * bound.radius;
  return (p.z >= f.half_width * distance - reach) &
         (fabsf(p.y) <= f.half_height * distance + reach) &
         (fabsf(p.x) + fmaxf(p.z, 0) <= f.seam_angle * distance + reach);
}

__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  const float inverse_distance = fast_rsqrt(dot(p, p));
  const float3 ray = inverse_distance * p;
  const float level = fast_sqrt(ray.x * ray.x + ray.z * ray.z),
              inverse_level = fast_reciprocal(level);
  const float sine = level > 1e-9f ? ray.x * inverse_level : 0;
  const float cosine = level > 1e-9f ? ray.z * inverse_level : 1;
  float longitude = fast_atan2(sine, cosine);
  if (draw.copy) longitude -= copysignf(2 * PI, longitude);
  return {{lens.fx * longitude + lens.cx, lens.fy * fast_atan2(ray.y, level) + lens.cy},
          {lens.fx * inverse_distance * fminf(inverse_level, 1 / POLE_RADIUS),
           lens.fy * inverse_distance},
          cosine * draw.right - sine * draw.forward,
          in_model_axes({-ray.y * sine, level, -ray.y * cosine}, draw),
          in_model_axes(ray, draw)};
}
