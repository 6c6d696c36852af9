// OpenCV's fisheye lens.

constexpr bool IS_RADIAL = true, IS_PARALLEL = false;

// A cone about the axis. `half_width` is the cosine of its angle, widened for dilation.
__device__ inline Frustum frustum_of(const Draw& draw) {
  const Lens& lens = draw.lens;
  const float dilation_angle = lens.cull_slack * draw.dilation_reach / fminf(lens.fx, lens.fy);
  Frustum frustum = plain_frustum(draw);
  frustum.half_width = draw.scale * (lens.least_cosine - dilation_angle);
  frustum.at_eye.z += length(draw.residual);
  frustum.radius_per_spread = 1 + fabsf(lens.least_cosine - dilation_angle);
  return frustum;
}

// It uses cos(a + b) >= cos(a) - b.
__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  float3 offset = bound.centre - f.eye;
  return dot(f.forward, offset, f.at_eye.z) >=
         f.half_width * length(offset) - f.stretch * bound.radius;
}

// Beyond the lens's edge the polynomial goes on in a straight line, so it cannot fold back.
__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  const float inverse_distance = fast_rsqrt(dot(p, p));
  const float3 ray = inverse_distance * p;
  const float sine = fast_sqrt(ray.x * ray.x + ray.y * ray.y), angle = fast_atan2(sine, ray.z);
  const float inverse_sine = fast_reciprocal(sine);
  const float2 around =
      sine > 1e-9f ? float2{ray.x * inverse_sine, ray.y * inverse_sine} : float2{1, 0};

  const float held = fminf(angle, lens.edge), t = held * held;
  const float* k = lens.coefficients;
  const float radius = held * (1 + t * (k[0] + t * (k[1] + t * (k[2] + t * k[3]))));
  const float derivative = 1 + t * (3 * k[0] + t * (5 * k[1] + t * (7 * k[2] + t * 9 * k[3])));
  const float round_gain = angle > lens.edge ? fast_divide(radius, __sinf(held))
                           : sine > 1e-9f    ? radius * inverse_sine
                                             : 1;
  // A step away from the axis, and one round it.
  const float3 away = derivative * in_model_axes({ray.z * around.x, ray.z * around.y, -sine}, draw);
  const float3 sideways = round_gain * (around.x * draw.down - around.y * draw.right);
  const float placed = radius + derivative * (angle - held);
  return {{lens.fx * placed * around.x + lens.cx, lens.fy * placed * around.y + lens.cy},
          {lens.fx * inverse_distance, lens.fy * inverse_distance},
          around.x * away - around.y * sideways,
          around.y * away + around.x * sideways,
          in_model_axes(ray, draw)};
}
