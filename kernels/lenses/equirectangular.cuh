// The equirectangular lens of a panorama. Each object is drawn twice: the second copy lies a whole
// turn away, so that a splat across the seam shows at both edges.

constexpr bool IS_RADIAL = true, IS_PARALLEL = false;
constexpr uint COPIES = 2;

// `half_width` is the longitude that dilation adds. For the first copy it lets every splat pass.
__device__ inline Frustum frustum_of(const Draw& draw) {
  Frustum frustum = plain_frustum(draw);
  frustum.half_width = draw.copy ? draw.dilation_reach / draw.lens.fx : 2;
  return frustum;
}

// The seam is the half plane x = 0, z < 0. The arc from a point to the seam, along its circle of
// latitude, is at least |x| + max(z, 0).
__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  float3 offset = bound.centre - f.eye;
  float x = fabsf(dot(f.across, offset, f.at_eye.x)), z = dot(f.forward, offset, f.at_eye.z);
  return x + fmaxf(z, 0) <= f.stretch * bound.radius + f.half_width * (x + fabsf(z));
}

__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  const float inverse_distance = fast_rsqrt(dot(p, p));
  const float3 ray = inverse_distance * p;
  const float level = fast_sqrt(ray.x * ray.x + ray.z * ray.z),
              inverse_level = fast_reciprocal(level);
  const float sine = level > 1e-9f ? ray.x * inverse_level : 0;
  const float cosine = level > 1e-9f ? ray.z * inverse_level : 1;
  float longitude = atan2f(sine, cosine);
  if (draw.copy) longitude -= copysignf(2 * PI, longitude);
  return {{lens.fx * longitude + lens.cx, lens.fy * atan2f(ray.y, level) + lens.cy},
          {lens.fx * inverse_distance * fminf(inverse_level, 1 / POLE_RADIUS),
           lens.fy * inverse_distance},
          cosine * draw.right - sine * draw.forward,
          in_model_axes({-ray.y * sine, level, -ray.y * cosine}, draw),
          in_model_axes(ray, draw)};
}
