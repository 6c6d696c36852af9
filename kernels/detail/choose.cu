// Chooses each draw's cut, as backends/cuts.py defines it. A launch visits one level of the trees.
// The nodes that wait for the next level lie in one of the sort's buffers, which are free until
// then.

// How much of a node the last frame showed.
__device__ inline float share_shown(const Bound& bound, const Draw& draw, const Draw& earlier,
                                    const uint4* cover) {
  const float3 p = in_camera_axes(bound.centre, earlier);
  const float depth = IS_RADIAL ? length(p) : p.z, radius = earlier.scale * bound.radius;
  const float inverse_depth = fast_reciprocal(fmaxf(depth, NEAREST_RADIUS * radius));
  const float pixels = radius * earlier.lens.fx * (IS_PARALLEL ? 1 : inverse_depth);
  const float2 centre = project(p, earlier).pixel;
  const float2 last = {earlier.lens.width - 1.0f, earlier.lens.height - 1.0f};
  const float reach = fmaxf(TAP_RADIUS * pixels, LEAST_TAP_PIXELS), turn = TAP_TURN * reach;
  const float2 offsets[4] = {{reach, turn}, {-turn, reach}, {-reach, -turn}, {turn, -reach}};
  uint4 cells[4];
  unrolled<4>([&](int i) {
    const uint x = clamp(centre.x + offsets[i].x, 0, last.x),
               y = clamp(centre.y + offsets[i].y, 0, last.y);
    cells[i] = __ldg(&cover[cover_cell(x, y, earlier.lens.width)]);
  });

  // Samples have 15 bits, so one subtraction compares two, and leaves the answers in their top
  // bits.
  const uint front =
      cover_sample(key_of(fmaxf(depth - FRONT_RADIUS * radius, earlier.near), earlier));
  const auto behind = [&](uint two) { return (two + (0x8000 - front) * 0x10001) & 0x80008000; };
  uint count = 0;
  unrolled<4>([&](int i) {
    const uint4& cell = cells[i];
    count +=
        __popc(behind(cell.x) | behind(cell.y) >> 1 | behind(cell.z) >> 2 | behind(cell.w) >> 3);
  });

  const float margin = COVER_MARGIN + pixels;
  const bool was_in_view = depth > earlier.near &&
                           fabsf(centre.x - 0.5f * last.x) < 0.5f * last.x + margin &&
                           fabsf(centre.y - 0.5f * last.y) < 0.5f * last.y + margin;
  const float root = count * (1.0f / (4 * COVER_SAMPLES)), size = pixels * (1 / CERTAIN_PIXELS);
  const float parallax = length(draw.eye - earlier.eye) * earlier.scale * inverse_depth;
  return fminf((was_in_view ? root * root : UNKNOWN_SHARE) + HIDDEN_SHARE + size * size +
                   PARALLAX_GAIN * parallax * parallax,
               1);
}

// Below an inner node, a splat's own radius and its distance from the centre share the radius.
__device__ inline bool may_be_in_view(const Node& node, const Frustum& frustum) {
  const float radius = radius_of(node), spread = is_leaf(node) ? 0 : radius;
  return may_hold(
      frustum, Cluster{node.centre, fmaxf(radius - frustum.radius_per_spread * spread, 0), spread});
}

// Its priority if all of it showed.
__device__ inline float highest_priority(const Node& node, const Draw& draw) {
  const float3 p = in_camera_axes(node.centre, draw);
  const float depth =
      fmaxf(IS_RADIAL ? length(p) : p.z, NEAREST_RADIUS * draw.scale * radius_of(node));
  const float gain = IS_PARALLEL ? draw.scale : fast_divide(draw.scale, depth);
  return log_error(node) + fast_log2(draw.lens.fx * draw.lens.fy * gain * gain) +
         (node.codes & IS_SPLIT ? HYSTERESIS : 0);
}

// A block takes a share of one draw's nodes. What finds no room is dropped, but still counted.
extern "C" __global__ void __launch_bounds__(BLOCK, __CUDA_ARCH__ < 800 ? 2 : 5)
    choose_level(const CutBuffers buffers, uint layer_count, uint object_count, uint level,
                 uint levels) {
  __shared__ Draw draw, earlier;
  __shared__ uint added[PRIORITY_BINS];
  const CutShare own(buffers, layer_count, object_count, levels);
  const uint waiting = level ? min(own.counts[level], own.room) : own.roots;
  if (own.index * BLOCK >= waiting) return;
  copy_together(draw, buffers.draws[own.draw]);
  copy_together(earlier, buffers.earlier_draws[own.object]);
  static_assert(PRIORITY_BINS == BLOCK, "a thread keeps a bin");
  added[threadIdx.x] = 0;
  const uint4* cover = (const uint4*)buffers.frame->cover;
  const float threshold = buffers.frame->threshold, least_counted = threshold - LOOK_AHEAD;
  __syncthreads();

  const uint first_slot = draw.slot_offset + own.first_node;
  const uint* queue = (const uint*)(level % 2 ? buffers.items : buffers.other_items) + first_slot;
  uint* next_queue = (uint*)(level % 2 ? buffers.other_items : buffers.items) + first_slot;
  for (uint i = own.index * BLOCK + threadIdx.x; __any_sync(ALL_LANES, i < waiting);
       i += own.blocks * BLOCK) {
    const uint last = min(i, waiting - 1), place = own.first_node + (level ? queue[last] : last);
    const Node node = buffers.nodes[place];
    const uint span = __ldg(&buffers.children[place].span);
    const Bound bound = {node.centre, radius_of(node)};
    const bool is_in_view = i < waiting && may_be_in_view(node, draw.frustum);
    float priority = is_in_view && !is_leaf(node) ? highest_priority(node, draw) : least_counted;
    if (priority > least_counted)
      priority += fast_log2(cover ? share_shown(bound, draw, earlier, cover) : UNKNOWN_SHARE);
    const bool is_split = priority > threshold;
    if (is_in_view && is_split != (node.codes & IS_SPLIT))
      buffers.nodes[place].codes = node.codes ^ IS_SPLIT;

    const uint children = is_split ? (span >> PLACE_BITS) + 1 : 0;
    const uint children_end = warp_inclusive_sum(children);
    const uint chosen_lanes = __ballot_sync(ALL_LANES, is_in_view && !is_split);
    // The last lane makes room in the queue, and the first in the cut.
    uint start = 0;
    if (lane_id() == 0 || lane_id() == 31)
      start = atomicAdd(&own.counts[lane_id() ? level + 1 : 0],
                        lane_id() ? children_end : uint(__popc(chosen_lanes)));
    const uint chosen = __shfl_sync(ALL_LANES, start, 0) + __popc(chosen_lanes & lanes_before());
    const uint queued = __shfl_sync(ALL_LANES, start, 31) + children_end - children;
    if (is_in_view && !is_split && chosen < own.room) buffers.chosen[first_slot + chosen] = place;
    for (uint child = 0; child < children && queued + child < own.room; child++)
      next_queue[queued + child] = span % (1u << PLACE_BITS) + child;
    if (priority > least_counted) {
      const uint bin = clamp((priority - LEAST_PRIORITY) * BINS_PER_PRIORITY, 0, PRIORITY_BINS - 1);
      atomicAdd(&added[bin], span >> PLACE_BITS);
    }
  }
  __syncthreads();
  if (added[threadIdx.x]) atomicAdd(&buffers.cut_counts[threadIdx.x], added[threadIdx.x]);
}

// The cover is looked up through the draws that it was drawn with. A block copies one.
extern "C" __global__ void __launch_bounds__(BLOCK) keep_draws(const Draw* draws, Draw* earlier) {
  copy_together(earlier[blockIdx.x], draws[blockIdx.x]);
}
