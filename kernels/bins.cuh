// How a panel is cut into bins and tiles.

constexpr int TILES_PER_BIN = 64;
constexpr int BINS_PER_THREAD = MAX_BINS / BLOCK;
static_assert(BIN == 8 * TILE && TILE == 8, "a warp draws a tile, and a bin's tiles are 64 bits");
static_assert(MAX_BINS == 32 * 32, "a word holds a panel's columns, or its rows");

// A bin's index is 32 × row + column, so some indices lie to the right of the panel.
__device__ inline uint2 corner_of_bin(uint bin) { return {bin % 32 * BIN, bin / 32 * BIN}; }
__device__ inline uint bin_indices(const Frame& frame) {
  return 32 * ceil_div(frame.panel_height, BIN);
}
__device__ inline bool is_in_panel(uint bin, const Frame& frame) {
  return corner_of_bin(bin).x < frame.panel_width && corner_of_bin(bin).y < frame.panel_height;
}

// Where each bin's pairs lie. A bin outside the panel has an empty list.
struct BinLists {
  uint first_chunk[MAX_BINS], length[MAX_BINS];
};

// A pixel's column and row in one word, so that one instruction adds or compares both.
typedef uint Point;
__device__ inline Point point(uint x, uint y) { return x | y << 16; }
__device__ inline uint x_of(Point p) { return p & 0xffff; }
__device__ inline uint y_of(Point p) { return p >> 16; }
__device__ inline bool is_within(Point p, Point last) {
  return !((last - p) & point(0x8000, 0x8000));
}

// One bin, as the rasterizer takes it.
struct alignas(16) Job {
  uint first_chunk, end_chunk;
  Point corner, last_of_panel;
};
static_assert(sizeof(Job) == JOB_BYTES, "the host sizes the buffer");

// For each tile of a bin, one bit for each pair of a chunk: does the splat touch the tile?
struct alignas(16) ChunkMasks {
  uint of_tile[TILES_PER_BIN][BLOCK / 32];
};
static_assert(sizeof(ChunkMasks) == CHUNK_MASK_BYTES, "the host sizes the buffer");
