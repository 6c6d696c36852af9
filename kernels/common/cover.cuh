// The last frame's cover, which says what hides what: see backends/cuts.py.

// A sample is a depth key without its lowest bits: 32 octaves, in steps of a thousandth.
constexpr uint UNCOVERED = 0x7fff;
__device__ inline uint cover_sample(uint key) { return min(key >> 13, UNCOVERED); }

// Of the cell that holds the pixel. Rows have whole tiles.
__device__ inline uint cover_cell(uint x, uint y, uint width) {
  return y / COVER_CELL * (TILE / COVER_CELL * ceil_div(width, TILE)) + x / COVER_CELL;
}

// Which of its cell's samples a lane of a tile notes, and at what transmittance.
__device__ inline uint own_cover_sample() { return lane_id() / 4 % 4 * 2 + lane_id() % 2; }
__device__ inline float own_cover_level() {
  const float root = (COVER_STRIDE * own_cover_sample() % COVER_SAMPLES + 0.5f) / COVER_SAMPLES;
  return root * root;
}
