// From the gradient of an ellipse on the screen to that of the splat in the world.

struct ShapeGradient {
  float3 centre, log_scale;
  float3 turn;  // by a small rotation about each of the splat's own axes
};

// A number with its gradient by a direction, for differentiating sh_basis.
struct Dual {
  float value;
  float3 gradient;
};
__device__ inline Dual operator-(Dual a, Dual b) {
  return {a.value - b.value, a.gradient - b.gradient};
}
__device__ inline Dual operator*(float k, Dual a) { return {k * a.value, k * a.gradient}; }
__device__ inline Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, a.value * b.gradient + b.value * a.gradient};
}

// `p` is the splat's centre in camera axes.
__device__ inline ShapeGradient shape_gradient(const ScreenGradient& sums, const Ellipse& e,
                                               float3 p, const Body& body, const Frame& frame) {
  // With L = [[a, b], [0, c]], the centre's gradient is Lᵀ (hu, hv), and the covariance's is
  // Lᵀ [[huu, huv], [huv, hvv]] L, each up to a constant.
  constexpr float ONCE = 2 / FAINTNESS_PER_LOG, TWICE = ONCE * ONCE;
  const float a = e.a, b = e.b, c = fabsf(e.c);
  const Footprint footprint(p, clamped_slope(p, frame), body, frame);
  const float3 along_u = a * footprint.along_x + b * footprint.along_y,
               along_v = c * footprint.along_y;
  const float3 by_u = TWICE * (sums.huu * along_u + sums.huv * along_v),
               by_v = TWICE * (sums.huv * along_u + sums.hvv * along_v);
  const float3 by_along_x = a * by_u, by_along_y = b * by_u + c * by_v;

  ShapeGradient gradient;
  gradient.log_scale = by_u * along_u + by_v * along_v;

  // `along` is the scale times a row of the projection, turned into the splat's axes.
  const float x_per_unit = frame.fx * footprint.inverse_z,
              y_per_unit = frame.fy * footprint.inverse_z;
  const float3 by_row_x = x_per_unit * body.scale * by_along_x,
               by_row_y = y_per_unit * body.scale * by_along_y;
  const float3 forward = unrotated(body.rotation, frame.forward);
  gradient.turn =
      cross(by_row_x, unrotated(body.rotation, frame.right) - footprint.clamped_slope.x * forward) +
      cross(by_row_y, unrotated(body.rotation, frame.down) - footprint.clamped_slope.y * forward);

  float by_slope_x = frame.fx * ONCE * a * sums.hu,
        by_slope_y = frame.fy * ONCE * (b * sums.hu + c * sums.hv);
  if (footprint.slope.x == footprint.clamped_slope.x) by_slope_x -= dot(by_row_x, forward);
  if (footprint.slope.y == footprint.clamped_slope.y) by_slope_y -= dot(by_row_y, forward);
  float by_log_z = -dot(gradient.log_scale, {1, 1, 1}) - by_slope_x * footprint.slope.x -
                   by_slope_y * footprint.slope.y;
  gradient.centre =
      in_world_axes(footprint.inverse_z * float3{by_slope_x, by_slope_y, by_log_z}, frame);
  return gradient;
}
