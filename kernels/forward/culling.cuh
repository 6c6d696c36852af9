// Finds the splats that may be in view: first by whole clusters, and then one by one.

constexpr int CLUSTER_ROWS = CLUSTER_SPLATS / 32;
static_assert(PREPROCESS_SPLATS / CLUSTER_SPLATS == BLOCK / 32, "a warp culls a cluster");

struct alignas(16) Survivor {
  float3 centre;
  uint slot;
};

__device__ inline bool may_hold_any(const Cluster& cluster, const Draw& draw, const Slab& slab) {
  return (cluster.spread >= UNBOUNDED) |
         (may_hold(draw.frustum, cluster) & (!IN_SLABS || may_reach_slab(cluster, draw, slab)));
}

// Calls visit(first splat, whether the warp's own cluster may be in view) for each of the share's
// batches that has such a cluster. Each lane tests the warp's cluster of one batch.
template <class Visit>
__device__ inline void for_each_batch_in_view(const Share& share, const Draw& draw,
                                              const Slab& slab, const PreprocessBuffers& buffers,
                                              Visit visit) {
  __shared__ uint of_warp[BLOCK / 32];
  for (uint first = share.first_splat; first < share.end_splat; first += 32 * share.stride) {
    const uint batch = first + lane_id() * share.stride;
    const bool exists = batch < share.end_splat;
    const Cluster cluster =
        read_only(buffers.clusters[(exists ? batch : first) / CLUSTER_SPLATS + warp_id()]);
    __syncthreads();
    const uint own = __ballot_sync(ALL_LANES, exists & may_hold_any(cluster, draw, slab));
    if (lane_id() == 0) of_warp[warp_id()] = own;
    __syncthreads();
    uint left = 0;
#pragma unroll
    for (int warp = 0; warp < BLOCK / 32; warp++) left |= of_warp[warp];
    while (left) {
      const uint nth = top_bit(left);
      left ^= 1u << nth;
      visit(first + nth * share.stride, own >> nth & 1);
    }
  }
}

// The splats of a warp's cluster whose bounds may be in view. Any other warp has none.
struct Survivors {
  Survivor of_lane[CLUSTER_ROWS];
  bool passed[CLUSTER_ROWS] = {};
  uint lanes[CLUSTER_ROWS] = {}, count = 0;

  __device__ void cull(const Bound* batch, uint first_slot, const Draw& draw, const Slab& slab) {
    const uint first = warp_id() * CLUSTER_SPLATS + lane_id();
    Bound bounds[CLUSTER_ROWS];
    unrolled<CLUSTER_ROWS>([&](int i) { bounds[i] = read_only((batch + first)[32 * i]); });
    const Frustum frustum = draw.frustum;
    unrolled<CLUSTER_ROWS>([&](int i) {
      const Bound bound = at_time(bounds[i], draw.time);
      of_lane[i] = {bound.centre, first_slot + first + 32 * i};
      passed[i] = may_hold(frustum, bound) && (!IN_SLABS || may_show_in_slab(bound, draw, slab));
      lanes[i] = __ballot_sync(ALL_LANES, passed[i]);
      count += __popc(lanes[i]);
    });
  }

  __device__ void store(Survivor* next) const {
    unrolled<CLUSTER_ROWS>([&](int i) {
      Survivor* own = next + __popc(lanes[i] & lanes_before());
      if (passed[i]) *own = of_lane[i];
      next += __popc(lanes[i]);
    });
  }
};
