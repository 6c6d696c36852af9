// Takes one optimiser step for each splat in view, and writes it back as preprocess reads it.
// A splat out of view keeps its moments: most of a room is out of any one view.
//
// Gradients, regularisers and Adam each have their own file. They meet in this one kernel, so that
// the gradients are never written to memory. A step has one draw, whose slots are its splats.

constexpr float MOST_OPAQUE = 0.9999f;  // keeps the logit finite

__device__ inline void store(const TrainingBuffers& buffers, uint splat, float3 centre,
                             const Body& body) {
  buffers.bounds[splat] = bound_of(centre, body);
  buffers.bodies[splat] = body;
  buffers.clusters[splat / CLUSTER_SPLATS].spread = UNBOUNDED;
}

__device__ inline void step_colors(const TrainingBuffers& buffers, uint splat, uint splats,
                                   const Adam& adam, ColorGradient& gradient) {
  const Step& step = *buffers.step;
  const Column exact(buffers.exact_colors, splat, splats);
  float values[sizeof(Colors) / 2] = {};
#pragma unroll
  for (int term = 0; term < COLOR_VALUES / 3; term++) {
    if (term >= step.sh_terms) break;
    float3 value = exact.three(3 * term);
    value = value + adam.step(SHAPE_PARAMETERS + 3 * term, gradient.of_term(term, value),
                              term ? step.sh_lr : step.color_lr);
    if (SH_DEGREE == 0)
      value = {fmaxf(value.x, -MID_GREY), fmaxf(value.y, -MID_GREY), fmaxf(value.z, -MID_GREY)};
    values[3 * term] = exact[3 * term] = value.x;
    values[3 * term + 1] = exact[3 * term + 1] = value.y;
    values[3 * term + 2] = exact[3 * term + 2] = value.z;
  }
  Colors colors;
#pragma unroll
  for (int i = 0; i < sizeof(Colors) / 4; i++)
    colors.pairs[i] = to_half2(values[2 * i], values[2 * i + 1]);
  buffers.colors[splat] = colors;
}

__device__ inline float3 grown(float3 scale, float3 log_change, float largest_scale) {
  const auto one = [&](float scale, float log_change) {
    return clamp(scale * __expf(log_change), 1e-9f * largest_scale, fmaxf(scale, largest_scale));
  };
  return {one(scale.x, log_change.x), one(scale.y, log_change.y), one(scale.z, log_change.z)};
}

__device__ inline Quat turned(Quat q, float3 small_rotation) {
  const float3 half = 0.5f * small_rotation;
  q = {q.w - dot(q.xyz, half), q.xyz + q.w * half + cross(q.xyz, half)};
  const float inverse_length = rsqrtf(q.w * q.w + dot(q.xyz, q.xyz));
  return {inverse_length * q.w, inverse_length * q.xyz};
}

extern "C" __global__ void __launch_bounds__(OPTIMIZE_BLOCK, 3)
    optimize(const TrainingBuffers buffers, uint splats) {
  const uint splat = blockIdx.x * OPTIMIZE_BLOCK + threadIdx.x;
  const Draw& draw = *buffers.draws;
  const Step& step = *buffers.step;
  if (splat >= splats || must_be_redrawn(*buffers.frame, *buffers.counters) ||
      buffers.screen_gradients[splat].weight == 0)
    return;

  ScreenGradient sums = buffers.screen_gradients[splat];
  buffers.screen_gradients[splat] = {};
  if (sums.weight < step.least_weight) return;
  const Ellipse ellipse = read_only(buffers.ellipses[splat]);
  const float3 centre = buffers.bounds[splat].centre, p = in_camera_axes(centre, draw);
  Body body = buffers.bodies[splat];
  const float opacity = fminf(body.opacity, MOST_OPAQUE);

  add_area_penalty(sums, ellipse, draw.lens, body.opacity, step.area_penalty);
  const ShapeGradient grad = shape_gradient(sums, ellipse, p, body, draw);
  const float grad_logit =
      (sums.h + opacity_penalty_gradient(body.opacity, step.opacity_penalty)) * (1 - opacity);
  // One infinity or NaN would spread to every splat behind this one.
  if (!(dot(grad.centre, grad.centre) + dot(grad.log_scale, grad.log_scale) +
            dot(grad.rotation, grad.rotation) + dot(sums.color, sums.color) +
            grad_logit * grad_logit <
        1e36f))
    return;
  buffers.abs_gradients[splat] += sums.abs_gradient;

  const Adam adam({buffers.moments, splat, splats}, ++buffers.step_counts[splat]);
  ColorGradient color_gradient(sums, ellipse, in_model_axes(p, draw));
  step_colors(buffers, splat, splats, adam, color_gradient);

  const float middle_scale =
      dot(body.scale, {1, 1, 1}) - largest(body.scale) + largest(-1 * body.scale);
  const float centre_lr =
      step.centre_pixel_lr * p.z / draw.lens.fx + step.centre_size_lr * middle_scale;
  const float3 move = adam.step(0, grad.centre + color_gradient.centre(), centre_lr);
  body.scale = grown(body.scale, adam.step(3, grad.log_scale, step.scale_lr), step.largest_scale);
  body.rotation = turned(body.rotation, adam.step(6, grad.rotation, step.rotation_lr));
  const float fade = opacity_decay(step) + floater_fade(p.z, step);
  const float odds =
      opacity / (1 - opacity) * __expf(adam.step(9, grad_logit, step.opacity_lr) - fade);
  body.opacity = odds / (1 + odds);
  store(buffers, splat, centre + move, body);
}
