// Densification: splits each source in two across its longest axis. One child stays, and the other
// takes the place of the target.
extern "C" __global__ void __launch_bounds__(OPTIMIZE_BLOCK)
    split(const TrainingBuffers buffers, uint splats, const uint2* source_and_target, uint count) {
  // The children together look much as the parent did, and a little fainter.
  constexpr float OFFSET = 0.75f, ALONG = 0.7f, ACROSS = 0.9f, FADE = 0.7f;
  // Their gradients are smaller than the parent's, whose moments would hold their steps back.
  constexpr float MOMENTS_KEPT = 0.2f;
  const uint i = blockIdx.x * OPTIMIZE_BLOCK + threadIdx.x;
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
  for (int row = 0; row < 2 * PARAMETERS; row++) {
    float& moment = Column(buffers.moments, source, splats)[row];
    moment *= row < PARAMETERS ? MOMENTS_KEPT : MOMENTS_KEPT * MOMENTS_KEPT;
    Column(buffers.moments, target, splats)[row] = moment;
  }
  buffers.step_counts[target] = buffers.step_counts[source];
}
