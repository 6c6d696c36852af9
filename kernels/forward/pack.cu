// Turns a Scene's arrays into the records that preprocess reads. numpy would take longer over
// this than over loading the file.

// The threads from `splats` on pad the bounds with ones that are never visible.
extern "C" __global__ void __launch_bounds__(BLOCK)
    pack_shapes(const float3* means, const float3* scales, const Quat* quats,
                const float* opacities,
#if DYNAMIC
                const float* peak_times, const float* durations, const float3* paths,
                const Quat* spins,
#endif
                Bound* bounds, Body* bodies, uint splats) {
  const uint splat = blockIdx.x * BLOCK + threadIdx.x;
  Bound bound = {{0, 0, 0}, NEVER_VISIBLE};
  if (splat < splats) {
    Body body = {quats[splat], scales[splat], opacities[splat]};
    bound = bound_of(means[splat], body);
#if DYNAMIC
    bound.linear = paths[3 * splat], bound.quadratic = paths[3 * splat + 1];
    bound.cubic = paths[3 * splat + 2];
    bound.peak_time = body.peak_time = peak_times[splat];
    body.spin = spins[splat], body.duration = durations[splat];
    bound.lifetime = body.duration * reach_in_sigmas(body.opacity) * sqrtf(0.5f);
#endif
    bodies[splat] = body;
  }
  bounds[splat] = bound;
}

// The greatest value of the splats in the warp's cluster, other than padding.
template <class Value>
__device__ inline float greatest(const Bound* cluster, Value value_of) {
  float most = NEVER_VISIBLE;
  for (uint i = lane_id(); i < CLUSTER_SPLATS; i += 32)
    if (cluster[i].radius != NEVER_VISIBLE) most = fmaxf(most, value_of(cluster[i]));
  for (uint step = 16; step > 0; step /= 2)
    most = fmaxf(most, __shfl_xor_sync(ALL_LANES, most, step));
  return most;
}

// A warp bounds a cluster.
extern "C" __global__ void __launch_bounds__(BLOCK)
    pack_clusters(const Bound* bounds, Cluster* clusters) {
  const uint index = blockIdx.x * (BLOCK / 32) + warp_id();
  const Bound* own = bounds + index * CLUSTER_SPLATS;
  const auto middle = [&](float3 axis) {
    return 0.5f * greatest(own, [&](Bound bound) { return dot(axis, bound.centre); }) -
           0.5f * greatest(own, [&](Bound bound) { return -dot(axis, bound.centre); });
  };
  const float3 centre = {middle({1, 0, 0}), middle({0, 1, 0}), middle({0, 0, 1})};
  const float radius = greatest(own, [&](Bound bound) { return bound.radius; });
  const float spread = greatest(own, [&](Bound bound) { return length(bound.centre - centre); });
  if (lane_id() == 0) clusters[index] = {centre, radius, DYNAMIC ? UNBOUNDED : fmaxf(spread, 0)};
}
