// What preprocess does for slabs: see slabs.cu.

// Counts one splat of each batch by its depth, if it may be in view. A block takes a share.
extern "C" __global__ void __launch_bounds__(BLOCK)
    sample_depths(const PreprocessBuffers buffers, uint* depth_samples) {
  const Share share = read_only(buffers.shares[blockIdx.x]);
  const Draw& draw = buffers.draws[share.object];
  for (uint splat = share.first_splat + threadIdx.x * share.stride; splat < share.end_splat;
       splat += BLOCK * share.stride) {
    const Bound bound = at_time(read_only(buffers.bounds[splat]), draw.time);
    const uint key = key_of(fmaxf(depth_of(bound.centre, draw), draw.near), draw);
    if (may_hold(draw.frustum, bound))
      atomicAdd(&depth_samples[min(key >> DEPTH_CELL_BITS, DEPTH_CELLS - 1u)], 1u);
  }
}

__device__ inline bool may_reach_slab(const Cluster& cluster, const Draw& draw, const Slab& slab) {
  const float3 size = {fabsf(cluster.centre.x), fabsf(cluster.centre.y), fabsf(cluster.centre.z)};
  const float rounding = 1e-6f * (draw.scale * dot(size, {1, 1, 1}) + length(draw.translation));
  const float depth = depth_of(cluster.centre, draw),
              spread = draw.frustum.depth_per_spread * cluster.spread + rounding;
  return key_of(fmaxf(depth - spread, draw.near), draw) < slab.end_key &&
         key_of(fmaxf(depth + spread, draw.near), draw) >= slab.first_key;
}

// Whether the earlier slabs have closed every pixel that a splat of this radius could reach.
__device__ inline bool is_hidden(const Bound& bound, const Draw& draw) {
  const Projection seen = project(in_camera_axes(bound.centre, draw), draw);
  const float dilation_reach = draw.dilation_reach - 0.99f * CULL_MARGIN;
  const auto cells = [&](float centre, float gain, float3 axis, float last_pixel) {
    const float radius = 1.001f * gain * bound.radius;
    const float reach =
        fast_sqrt(radius * radius * dot(axis, axis) + dilation_reach * dilation_reach);
    // The pixels whose centres it reaches, with a little for rounding. NaN gives them all.
    const float first = fminf(fmaxf(centre - reach + 0.499f, 0), last_pixel);
    const float last = fmaxf(fminf(centre + reach - 0.499f, last_pixel), 0);
    return uint2{uint(first) / (TILE / 2), uint(last) / (TILE / 2) + 1};
  };
  const uint2 x = cells(seen.pixel.x, seen.gain.x, seen.across, draw.panel_last.x),
              y = cells(seen.pixel.y, seen.gain.y, seen.down, draw.panel_last.y);
  const uint stride = 2 * ceil_div(draw.panel.width, TILE) + 2;
  const auto sum = [&](uint row, uint column) {
    return __ldg(&draw.open_sums[row * stride + column + 1]);
  };
  return sum(y.y, x.y) - sum(y.y, x.x) == sum(y.x, x.y) - sum(y.x, x.x);
}

// A close splat is not drawn as its radius suggests.
__device__ inline bool may_show_in_slab(const Bound& bound, const Draw& draw, const Slab& slab) {
  const float depth = depth_of(bound.centre, draw);
  const uint key = key_of(depth, draw);
  return key >= slab.first_key && key < slab.end_key &&
         (!draw.open_sums || depth <= draw.close || !is_hidden(bound, draw));
}
