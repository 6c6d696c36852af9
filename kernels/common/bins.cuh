// How a frame is cut into bins and tiles.
//
// The bins are a grid of 32x32, and a bin's index is 32 × row + column. Each view has a rectangle
// of them, its viewport, which shows the frame's panel of that view's picture.

constexpr int BINS_PER_THREAD = MAX_BINS / BLOCK;
static_assert(BIN == 8 * TILE && TILE == 8, "a warp draws a tile, and a bin's tiles are 64 bits");
static_assert(MAX_BINS == 32 * 32, "a word holds the grid's columns, or its rows");

__device__ inline uint first_bin_of_view(uint view, const Frame& frame) {
  const Viewports& ports = frame.viewports;
  return view / ports.across * ports.bins_down * 32 + view % ports.across * ports.bins_across;
}

// No bin from this index on is used.
__device__ inline uint bin_indices(const Frame& frame) { return 32 * frame.viewports.used_rows; }
__device__ inline bool is_used(uint bin, const Frame& frame) {
  return bin % 32 < frame.viewports.used_columns && bin < bin_indices(frame);
}

// The view that a used bin shows, and the bin's corner within that view's panel.
struct BinPlace {
  uint view, x, y;

  __device__ BinPlace(uint bin, const Viewports& ports) {
    const uint column = bin % 32, row = bin / 32;
    const uint across = quotient(column, ports.bins_across), down = quotient(row, ports.bins_down);
    view = down * ports.across + across;
    x = (column - across * ports.bins_across) * BIN, y = (row - down * ports.bins_down) * BIN;
  }
};

// A pixel's column and row in one word, so that one instruction adds or compares both.
typedef uint Point;
__device__ inline Point point(uint x, uint y) { return x | y << 16; }
__device__ inline uint x_of(Point p) { return p & 0xffff; }
__device__ inline uint y_of(Point p) { return p >> 16; }
__device__ inline bool is_within(Point p, Point last) {
  return !((last - p) & point(0x8000, 0x8000));
}
__device__ inline Point last_pixel(const Panel& panel) {
  return point(panel.x + panel.width - 1, panel.y + panel.height - 1);
}
