// A view of very many splats is drawn in slabs of depth, nearest first. Each slab is a pass of its
// own, and leaves out the splats that lie wholly on pixels which the earlier ones made opaque.

static_assert(DEPTH_CELLS == BLOCK && MAX_PANEL / TILE == BLOCK, "a thread takes one of each");

// Cuts the sampled depths into slabs of about equal counts, and picks the frame's.
__device__ inline void choose_slab(const Frame& frame, uint samples, Slab* slab) {
  const Prefix cell = block_prefix(samples);
  const float splats_a_pixel =
      float(cell.total) * PREPROCESS_SPLATS / (frame.panel.width * frame.panel.height);
  const uint count = clamp(rintf(SLAB_GAIN * sqrtf(splats_a_pixel)), 1, MOST_SLABS);
  // A cell goes to the slab that holds its middle sample.
  const uint own = min((2 * cell.before + samples) * count / (2 * cell.total + 1), count - 1);
  const uint first = __syncthreads_count(own < frame.slab),
             end = __syncthreads_count(own <= frame.slab);
  const auto first_key = [](uint cell) {
    return cell < DEPTH_CELLS ? cell << DEPTH_CELL_BITS : ~0u;
  };
  if (threadIdx.x == 0) *slab = {first_key(first), first_key(end), count};
}

// A summed-area table of the cells that have an open pixel. A tile is 2x2 cells.
// Its first row and its first two columns are zeros, and a tile's two columns are stored together.
__device__ inline void sum_open_cells(const Frame& frame) {
  const uint across = ceil_div(frame.panel.width, TILE), down = ceil_div(frame.panel.height, TILE);
  const bool has_column = threadIdx.x < across;
  uint2* row = (uint2*)frame.open_sums + 1 + threadIdx.x;
  const uint* open_lanes = frame.open_lanes + threadIdx.x;
  uint2 sums = {0, 0};
  const auto add_row = [&](uint before, bool left, bool right) {
    sums = {sums.x + before + left, sums.y + before + left + right};
    if (has_column) row[0] = sums;
    if (threadIdx.x == 0) row[-1] = {0, 0};
    row += across + 1;
  };
  add_row(0, false, false);
  uint next = has_column ? *open_lanes : 0;
  for (uint y = 0; y < down; y++) {
    const uint lanes = next;
    if (has_column && y + 1 < down) next = *(open_lanes += across);
    const bool cells[4] = {bool(lanes & 0x3333), bool(lanes & 0xcccc), bool(lanes & 0x33330000),
                           bool(lanes & 0xcccc0000)};
    const uint before = block_prefix(cells[0] + cells[1] + ((cells[2] + cells[3]) << 16)).before;
    __syncthreads();
    add_row(before & 0xffff, cells[0], cells[1]), add_row(before >> 16, cells[2], cells[3]);
  }
}

// Two blocks.
extern "C" __global__ void __launch_bounds__(BLOCK)
    start_slab(const Frame* __restrict__ frame, const uint* depth_samples, Totals* totals) {
  if (blockIdx.x == 0)
    choose_slab(*frame, depth_samples[threadIdx.x], &totals->slab);
  else if (frame->slab > 0)
    sum_open_cells(*frame);
}
