// The backward pass of preprocess, through a pinhole: from the gradient of an ellipse on the screen
// to the gradient of the splat. Nothing here changes a splat.

struct ShapeGradient {
  float3 centre, log_scale;
  float3 rotation;  // by a small rotation about each of the splat's own axes
};

// `p` is the splat's centre in camera axes.
__device__ inline ShapeGradient shape_gradient(const ScreenGradient& sums, const Ellipse& e,
                                               float3 p, const Body& body, const Draw& draw) {
  // With L = [[a, b], [0, c]], the centre's gradient is Lᵀ (hu, hv), and the covariance's is
  // Lᵀ [[huu, huv], [huv, hvv]] L, each up to a constant.
  constexpr float ONCE = 2 / EXPONENT_PER_LOG, TWICE = ONCE * ONCE;
  const float a = e.a, b = e.b, c = fabsf(e.c);
  const Projection seen = project(p, draw);
  const Footprint footprint(seen, body);
  const float3 along_u = a * footprint.along_x + b * footprint.along_y,
               along_v = c * footprint.along_y;
  const float3 grad_u = TWICE * (sums.huu * along_u + sums.huv * along_v),
               grad_v = TWICE * (sums.huv * along_u + sums.hvv * along_v);
  const float3 grad_along_x = a * grad_u, grad_along_y = b * grad_u + c * grad_v;

  ShapeGradient gradient;
  gradient.log_scale = grad_u * along_u + grad_v * along_v;

  // `along` is the scale times a row of the Jacobian, turned into the splat's axes.
  const float3 grad_row_x = seen.gain.x * body.scale * grad_along_x,
               grad_row_y = seen.gain.y * body.scale * grad_along_y;
  gradient.rotation = cross(grad_row_x, unrotated(body.rotation, seen.across)) +
                      cross(grad_row_y, unrotated(body.rotation, seen.down));

  const Slopes slopes(p, draw.lens);
  const float3 forward = unrotated(body.rotation, draw.forward);
  float grad_slope_x = draw.lens.fx * ONCE * a * sums.hu,
        grad_slope_y = draw.lens.fy * ONCE * (b * sums.hu + c * sums.hv);
  if (slopes.exact.x == slopes.clamped.x) grad_slope_x -= dot(grad_row_x, forward);
  if (slopes.exact.y == slopes.clamped.y) grad_slope_y -= dot(grad_row_y, forward);
  float grad_log_z = -dot(gradient.log_scale, {1, 1, 1}) - grad_slope_x * slopes.exact.x -
                     grad_slope_y * slopes.exact.y;
  gradient.centre =
      in_model_axes(slopes.inverse_z * float3{grad_slope_x, grad_slope_y, grad_log_z}, draw);
  return gradient;
}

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

// The gradient of the SH coefficients, term by term so that few registers are needed, and that of
// the centre, which moves the direction of view.
struct ColorGradient {
  float3 grad_color, direction, grad_direction;
  float inverse_distance;
  Basis<Dual> basis;

  // `toward` goes from the camera to the splat, in model axes.
  __device__ ColorGradient(const ScreenGradient& sums, const Ellipse& e, float3 toward)
      : grad_color(sums.color), grad_direction{0, 0, 0} {
    if (SH_DEGREE > 0) {  // a channel that was clamped at zero passes nothing back
      if (to_float2(e.a_red).y == -MID_GREY) grad_color.x = 0;
      if (to_float2(e.green_blue).x == -MID_GREY) grad_color.y = 0;
      if (to_float2(e.green_blue).y == -MID_GREY) grad_color.z = 0;
    }
    inverse_distance = rsqrtf(dot(toward, toward)), direction = inverse_distance * toward;
    basis = sh_basis<Dual>({direction.x, {1, 0, 0}}, {direction.y, {0, 1, 0}},
                           {direction.z, {0, 0, 1}});
  }

  // Call it once for each term in use, before `centre`.
  __device__ float3 of_term(int term, float3 coefficients) {
    grad_direction = grad_direction + dot(coefficients, grad_color) * basis.of_term[term].gradient;
    return basis.of_term[term].value * grad_color;
  }
  __device__ float3 centre() const {
    return inverse_distance * (grad_direction - dot(grad_direction, direction) * direction);
  }
};
