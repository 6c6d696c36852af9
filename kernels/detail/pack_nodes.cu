// Turns a hierarchy's arrays into the records of nodes.cuh. Row i goes to `places[i]`.

__device__ inline uint packed_rotation(Quat q) {
  const float terms[4] = {q.w, q.xyz.x, q.xyz.y, q.xyz.z};
  uint place = 0, packed = 0;
  float most = terms[0];
  unrolled<4>([&](int i) {
    if (fabsf(terms[i]) > fabsf(most)) most = terms[i], place = i;
  });
  unrolled<3>([&](int i) {
    const float term = i < place ? terms[i] : terms[i + 1];
    packed |= uint(clamp((most < 0 ? -term : term) / TERM_STEP + 511.5f, 0, 1022)) << 10 * i;
  });
  return packed | place << 30;
}

// Leaves have no `errors`, `radii` or `first_child`.
extern "C" __global__ void __launch_bounds__(BLOCK)
    pack_nodes(const float3* means, const float3* scales, const Quat* quats, const float* opacities,
               const uint* places, const float* errors, const float* radii, const uint* first_child,
               Node* nodes, Children* children, Shape* shapes, uint rows) {
  const uint row = blockIdx.x * BLOCK + threadIdx.x;
  if (row >= rows) return;
  const uint place = places[row];
  const float3 scale = scales[row];
  const float own_radius = fmaxf(reach_in_sigmas(opacities[row]), 1) * largest(scale);
  // The margin covers the rounding of the scales and the opacity.
  const uint radius = RadiusCode::of(1.01f * fmaxf(own_radius, errors ? radii[row] : 0), 1);
  const uint error = errors ? max(ErrorCode::of(errors[row]), 1u) : 0;
  nodes[place] = {means[row], error << 1 | radius << 11 | OpacityCode::of(opacities[row]) << 20};

  const auto share = [&](float length) {
    return ScaleCode::of(length / RadiusCode::value(radius));
  };
  shapes[place] = {packed_rotation(quats[row]),
                   share(scale.x) | share(scale.y) << 10 | share(scale.z) << 20};
  children[place] = {
      errors ? first_child[row] | (first_child[row + 1] - first_child[row] - 1) << PLACE_BITS : 0};
}
