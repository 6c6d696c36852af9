// Which draw a block works on, and its place among that draw's blocks.
struct CutShare {
  uint object, draw, index, blocks;
  uint first_node, roots;
  uint room;     // the draw's slots
  uint* counts;  // of the nodes in its cut, and then of those that each level from 1 on visits

  __device__ CutShare(const CutBuffers& buffers, uint layer_count, uint object_count, uint levels) {
    const uint share_index = quotient(blockIdx.x, layer_count);
    const Share share = read_only(buffers.shares[share_index]);
    object = share.object, draw = (blockIdx.x - share_index * layer_count) * object_count + object;
    first_node = __ldg(&buffers.objects[object].first_splat);
    roots = __ldg(&buffers.objects[object].roots);
    index = (share.first_splat - first_node) / PREPROCESS_SPLATS;
    blocks = share.stride / PREPROCESS_SPLATS, room = share.end_splat - first_node;
    counts = buffers.cut_counts + PRIORITY_BINS + draw * (levels + 1);
  }
};
