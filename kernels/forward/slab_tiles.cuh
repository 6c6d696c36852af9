// Keeps a tile's pixels from one slab to the next: see slabs.cu.

static_assert(!IN_SLABS || sizeof(Pixels) * 32 <= SAVED_TILE_BYTES, "the host sizes the buffer");

struct SavedTiles {
  uint* open_lanes;  // of each tile; none once its pixels have been written out
  Pixels* pixels;
  uint across;
  bool is_first, is_last;

  __device__ static SavedTiles of(const Frame& frame, const Totals& totals) {
    return {frame.open_lanes, (Pixels*)frame.saved_pixels, ceil_div(frame.panel.width, TILE),
            frame.slab == 0, frame.slab + 1 == totals.slab.count};
  }
  __device__ uint index(const Tile& tile) const {
    return y_of(tile.corner) / TILE * across + x_of(tile.corner) / TILE;
  }

  // Whether this slab has anything to do for a tile of the picture.
  __device__ bool is_due(const Tile& tile) const {
    if (!IN_SLABS || is_first) return true;
    return (is_last || tile.job.first_chunk < tile.job.end_chunk) && open_lanes[index(tile)];
  }

  // A tile that is not due is closed, so that it holds up no strip.
  __device__ Pixels resume(const Tile& tile, bool is_due) const {
    if (IN_SLABS && !is_due) return {};
    return IN_SLABS && !is_first ? pixels[index(tile) * 32 + lane_id()] : blank_pixels();
  }

  // Returns whether the tile waits for another slab. If not, it is finished.
  __device__ bool suspend(const Tile& tile, const Pixels& own) const {
    if (!IN_SLABS || is_last) return false;
    const uint lanes = __ballot_sync(ALL_LANES, is_open(own.transmittance));
    if (lane_id() == 0) open_lanes[index(tile)] = lanes;
    if (lanes) pixels[index(tile) * 32 + lane_id()] = own;
    return lanes;
  }
};
