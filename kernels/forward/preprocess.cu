// Stage 1: projects each splat of each draw to an ellipse, a depth key and a rectangle of bins.
// It is the only stage that reads draws.

// A block takes one share of one draw, a batch at a time. It culls the batch, then projects the
// survivors with full warps, and leaves their items in order at the start of the batch's slots.
// The host pads each scene to whole batches with splats that are never visible.
extern "C" __global__ void __launch_bounds__(BLOCK, PREPROCESS_BLOCKS_PER_SM)
    preprocess(const PreprocessBuffers buffers, uint layer_count, uint object_count,
               uint batches_per_span) {
  __shared__ Survivor survivors[PREPROCESS_SPLATS];
  __shared__ Digits low_digits[BLOCK];
  // Neighbouring blocks take one share in different layers, so its records stay in the cache.
  const uint share_index = quotient(blockIdx.x, layer_count),
             layer = blockIdx.x - share_index * layer_count;
  const Share share = read_only(buffers.shares[share_index]);
  low_digits[threadIdx.x] = {};
  const Draw& stored = buffers.draws[layer * object_count + share.object];
  __shared__ Draw shared_draw;
  copy_together(shared_draw, stored);
  // Registers are quicker, but only the plainest variant has enough of them.
#if IS_PLAIN && IS_PINHOLE
  const Draw draw = read_only(stored);
#else
  const Draw& draw = shared_draw;
#endif
  const Slab slab = IN_SLABS ? buffers.counters->slab : Slab{};

  uint counted_batch = 0;
  for_each_batch_in_view(share, shared_draw, slab, buffers, [&](uint batch, bool has_own_cluster) {
    __shared__ uint count_of_warp[BLOCK / 32];
    const uint first_slot = batch + draw.slot_offset;
    Survivors own;
    if (has_own_cluster) own.cull(buffers.bounds + batch, first_slot, shared_draw, slab);
    count_of_warp[warp_id()] = own.count;
    __syncthreads();
    const uint end = warp_inclusive_sum<BLOCK / 32>(count_of_warp[lane_id() % (BLOCK / 32)]);
    const uint count = __shfl_sync(ALL_LANES, end, BLOCK / 32 - 1);
    if (has_own_cluster) own.store(survivors + __shfl_sync(ALL_LANES, end, warp_id()) - own.count);
    publish_counts(low_digits, counted_batch, batches_per_span, buffers);
    counted_batch = first_slot / PREPROCESS_SPLATS;
    if (threadIdx.x == 0) buffers.rows_of_batch[counted_batch] = ceil_div(count, 32);
    __syncthreads();
    for (uint i = threadIdx.x; __any_sync(ALL_LANES, i < count); i += BLOCK) {
      const Survivor& survivor = survivors[min(i, count - 1)];
      const uint splat = survivor.slot - draw.slot_offset;
      const SortItem item =
          finish(survivor.centre, at_time(read_only(buffers.bodies[splat]), draw.time),
                 read_only(buffers.colors[splat]), survivor.slot, i >= count, draw, buffers);
      list_item(item, first_slot + i, low_digits, buffers);
    }
  });
  __syncthreads();
  publish_counts(low_digits, counted_batch, batches_per_span, buffers);
}
