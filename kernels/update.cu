// Takes one Adam step for each splat in view, and writes it back as preprocess reads it.
// A splat out of view keeps its moments: most of a room is out of any one view.

constexpr int VALUES = SHAPE_VALUES + COLOR_VALUES;
constexpr float BETA1 = 0.9f, BETA2 = 0.995f;
constexpr float MOST_OPAQUE = 0.9999f;  // keeps the logit finite

// One splat's column of the arrays that hold a row for each value.
struct Column {
  float* first;
  size_t stride;

  __device__ Column(float* rows, uint splat, uint splats) : first(rows + splat), stride(splats) {}
  __device__ float& operator[](int row) const { return first[row * stride]; }
};

struct Adam {
  Column moments;
  float correction;

  __device__ Adam(Column moments, float age)
      : moments(moments), correction(sqrtf(1 - __powf(BETA2, age)) / (1 - __powf(BETA1, age))) {}

  __device__ float step(int value, float gradient, float rate) const {
    float mean = BETA1 * moments[value] + (1 - BETA1) * gradient;
    float square = BETA2 * moments[VALUES + value] + (1 - BETA2) * gradient * gradient;
    moments[value] = mean, moments[VALUES + value] = square;
    return -rate * correction * mean * rsqrtf(square + 1e-24f);
  }
  __device__ float3 step(int first, float3 gradient, float rate) const {
    return {step(first, gradient.x, rate), step(first + 1, gradient.y, rate),
            step(first + 2, gradient.z, rate)};
  }
};

__device__ inline void store(const FittingBuffers& buffers, uint splat, float3 centre,
                             const Body& body) {
  buffers.bounds[splat] = bound_of(centre, body);
  buffers.bodies[splat] = body;
}

// Blending costs by area, so a price on it buys frame time. A hidden splat pays little: no pixel
// speaks for it, and it would fade away and leave a hole for some other view to find.
__device__ inline void add_area_penalty(ScreenGradient& sums, const Ellipse& e, const Frame& frame,
                                        float opacity, float penalty) {
  constexpr float FULL_PRICE_SHARE = 0.25f;  // of it that shows
  float squared_radius = fmaxf(FAINTEST - e.faintness, 1e-3f);
  float area = fminf(3.14159265f / fabsf(e.a * e.c), frame.width * frame.height / squared_radius);
  float share = sums.weight / (opacity * FAINTNESS_PER_LOG * area);
  float price = FAINTNESS_PER_LOG * penalty * area * fminf(share / FULL_PRICE_SHARE, 1);
  sums.h += price;
  sums.huu += 0.5f * price * squared_radius;
  sums.hvv += 0.5f * price * squared_radius;
}

// Steps the colours. Returns the gradient by the splat's centre, through its direction.
__device__ inline float3 update_colors(const FittingBuffers& buffers, uint splat, uint splats,
                                       const Adam& adam, float3 by_color, float3 toward) {
  const Step& step = *buffers.step;
  const Column exact(buffers.exact_colors, splat, splats);
  const float inverse_distance = rsqrtf(dot(toward, toward));
  toward = inverse_distance * toward;
  const Basis<Dual> basis =
      sh_basis<Dual>({toward.x, {1, 0, 0}}, {toward.y, {0, 1, 0}}, {toward.z, {0, 0, 1}});
  float3 by_direction = {0, 0, 0};
  float values[sizeof(Colors) / 2] = {};
#pragma unroll
  for (int term = 0; term < COLOR_VALUES / 3; term++) {
    if (term >= step.sh_terms) break;
    float3 value = {exact[3 * term], exact[3 * term + 1], exact[3 * term + 2]};
    by_direction = by_direction + dot(value, by_color) * basis.of_term[term].gradient;
    value = value + adam.step(SHAPE_VALUES + 3 * term, basis.of_term[term].value * by_color,
                              term ? step.band_rate : step.color_rate);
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
  return inverse_distance * (by_direction - dot(by_direction, toward) * toward);
}

extern "C" __global__ void __launch_bounds__(UPDATE_BLOCK, 3)
    update(const FittingBuffers buffers, uint splats) {
  const uint splat = blockIdx.x * UPDATE_BLOCK + threadIdx.x;
  const Frame& frame = *buffers.frame;
  const Step& step = *buffers.step;
  if (splat >= splats || is_too_much(frame, *buffers.counters) ||
      buffers.key_of_splat[splat] == CULLED)
    return;

  ScreenGradient sums = buffers.screen_gradients[splat];
  buffers.screen_gradients[splat] = {};
  if (sums.weight < step.least_weight) return;
  const Ellipse ellipse = read_only(buffers.ellipses[splat]);
  const float3 centre = buffers.bounds[splat].centre, p = in_camera_axes(centre, frame);
  Body body = buffers.bodies[splat];
  add_area_penalty(sums, ellipse, frame, body.opacity, step.area_penalty);
  ShapeGradient by = shape_gradient(sums, ellipse, p, body, frame);
  const float by_logit =
      (sums.h + step.opacity_penalty * body.opacity) * (1 - fminf(body.opacity, MOST_OPAQUE));
  // One infinity or NaN would spread to every splat behind this one.
  if (!(dot(by.centre, by.centre) + dot(by.log_scale, by.log_scale) + dot(by.turn, by.turn) +
            dot(sums.color, sums.color) + by_logit * by_logit <
        1e36f))
    return;

  buffers.pulls[splat] += sums.pull;

  if (SH_DEGREE > 0) {  // a channel that was clamped at zero passes nothing back
    if (to_float2(ellipse.a_red).y == -MID_GREY) sums.color.x = 0;
    if (to_float2(ellipse.green_blue).x == -MID_GREY) sums.color.y = 0;
    if (to_float2(ellipse.green_blue).y == -MID_GREY) sums.color.z = 0;
  }
  const Adam adam({buffers.moments, splat, splats}, ++buffers.ages[splat]);
  by.centre =
      by.centre + update_colors(buffers, splat, splats, adam, sums.color, in_world_axes(p, frame));

  const float middle_scale =
      dot(body.scale, {1, 1, 1}) - largest(body.scale) + largest(-1 * body.scale);
  const float3 move =
      adam.step(0, by.centre, step.pixel_rate * p.z / frame.fx + step.size_rate * middle_scale);
  const float3 growth = adam.step(3, by.log_scale, step.scale_rate);
  const auto grown = [&](float scale, float by) {
    return clamp(scale * __expf(by), 1e-9f * step.largest_scale, fmaxf(scale, step.largest_scale));
  };
  body.scale = {grown(body.scale.x, growth.x), grown(body.scale.y, growth.y),
                grown(body.scale.z, growth.z)};

  const float3 half_turn = 0.5f * adam.step(6, by.turn, step.rotation_rate);
  const Quat q = body.rotation, turned = {q.w - dot(q.xyz, half_turn),
                                          q.xyz + q.w * half_turn + cross(q.xyz, half_turn)};
  const float inverse_length = rsqrtf(turned.w * turned.w + dot(turned.xyz, turned.xyz));
  body.rotation = {inverse_length * turned.w, inverse_length * turned.xyz};

  const float opacity = fminf(body.opacity, MOST_OPAQUE);
  const float odds = opacity / (1 - opacity) *
                     __expf(adam.step(9, by_logit, step.opacity_rate) -
                            (p.z < step.floater_depth ? step.floater_fade : 0));
  body.opacity = odds / (1 + odds);
  store(buffers, splat, centre + move, body);
}

// Cuts each source in two across its longest axis, and puts one half in the place of its target.
extern "C" __global__ void __launch_bounds__(UPDATE_BLOCK)
    split(const FittingBuffers buffers, uint splats, const uint2* source_and_target, uint count) {
  // The halves together look much as the whole did, and a little fainter.
  constexpr float OFFSET = 0.6f, ALONG = 0.7f, ACROSS = 0.9f, FADE = 0.6f;
  // Their gradients are smaller than the whole's, whose moments would hold their steps back.
  constexpr float MOMENTS_KEPT = 0.2f;
  const uint i = blockIdx.x * UPDATE_BLOCK + threadIdx.x;
  if (i >= count) return;
  const uint source = source_and_target[i].x, target = source_and_target[i].y;
  const float3 centre = buffers.bounds[source].centre;
  Body body = buffers.bodies[source];
  const float longest = largest(body.scale);
  const float3 axis = body.scale.x == longest   ? float3{1, 0, 0}
                      : body.scale.y == longest ? float3{0, 1, 0}
                                                : float3{0, 0, 1};
  const float3 shift = OFFSET * longest * rotated(body.rotation, axis);
  body.scale = body.scale * (float3{ACROSS, ACROSS, ACROSS} + (ALONG - ACROSS) * axis);
  body.opacity = FADE * body.opacity;
  store(buffers, source, centre - shift, body);
  store(buffers, target, centre + shift, body);

  buffers.colors[target] = buffers.colors[source];
  for (int row = 0; row < COLOR_VALUES; row++)
    Column(buffers.exact_colors, target, splats)[row] =
        Column(buffers.exact_colors, source, splats)[row];
  for (int row = 0; row < 2 * VALUES; row++) {
    float& moment = Column(buffers.moments, source, splats)[row];
    moment *= row < VALUES ? MOMENTS_KEPT : MOMENTS_KEPT * MOMENTS_KEPT;
    Column(buffers.moments, target, splats)[row] = moment;
  }
  buffers.ages[target] = buffers.ages[source];
}
