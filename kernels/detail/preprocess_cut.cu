// Stage 1 for a scene with a hierarchy: projects the nodes that choose.cu listed.
//
// They are spread evenly over the draw's batches of slots, so that the sort's blocks have equal
// work.
extern "C" __global__ void __launch_bounds__(BLOCK, PREPROCESS_BLOCKS_PER_SM)
    preprocess_cut(const PreprocessBuffers buffers, uint layer_count, uint object_count,
                   uint batches_per_span, const CutBuffers cut, uint levels) {
  __shared__ Draw draw;
  __shared__ Digits low_digits[BLOCK];
  const CutShare own(cut, layer_count, object_count, levels);
  copy_together(draw, buffers.draws[own.draw]);
  low_digits[threadIdx.x] = {};
  __syncthreads();

  const uint first_slot = draw.slot_offset + own.first_node, total = min(own.counts[0], own.room);
  const uint each = ceil_div(total, own.room / PREPROCESS_SPLATS * BLOCK) * BLOCK;
  for (uint batch = own.index; batch * each < total; batch += own.blocks) {
    const uint* chosen = cut.chosen + first_slot + batch * each;
    const uint count = min(each, total - batch * each),
               slots = first_slot + batch * PREPROCESS_SPLATS;
    for (uint i = threadIdx.x; __any_sync(ALL_LANES, i < count); i += BLOCK) {
      const uint last = min(i, count - 1), place = __ldg(&chosen[last]);
      const Node node = read_only(cut.nodes[place]);
      // The cut's order changes from frame to frame. The offset settles ties in depth without it.
      const SortItem item = finish(node.centre, body_of(node, read_only(cut.shapes[place])),
                                   read_only(buffers.colors[place]), slots + last, i >= count, draw,
                                   buffers, place % 64);
      list_item(item, slots + i, low_digits, buffers);
    }
    if (threadIdx.x == 0) buffers.rows_of_batch[slots / PREPROCESS_SPLATS] = ceil_div(count, 32);
    __syncthreads();
    publish_counts(low_digits, slots / PREPROCESS_SPLATS, batches_per_span, buffers);
    __syncthreads();
  }
}
