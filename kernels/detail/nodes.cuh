// A hierarchy on the GPU. A node takes 36 bytes with its base colour, where a splat takes 56, so
// that a capture of many millions fits on a board. Siblings lie together, and the roots come first.

// Numbers in BITS bits, by their logarithms: 2^(FIRST + code / STEPS).
template <int BITS, int FIRST, int STEPS>
struct LogCode {
  static constexpr uint LAST = (1u << BITS) - 1;

  // A `rounding` of 0.5 gives the nearest code, and 1 the next above.
  __device__ static uint of(float value, float rounding = 0.5f) {
    return clamp((log2f(value) - FIRST) * STEPS + rounding, 0, LAST);
  }
  __device__ static float log_value(uint code) { return (code & LAST) * (1.0f / STEPS) + FIRST; }
  __device__ static float value(uint code) { return fast_exp2(log_value(code)); }
};

// A Node's `codes`, from the lowest bit: whether it is split, its error, radius and opacity.
typedef LogCode<10, -64, 8> ErrorCode;  // zero for a leaf
typedef LogCode<9, -31, 8> RadiusCode;
typedef LogCode<12, -9, 128> OpacityCode;
constexpr uint IS_SPLIT = 1;

__device__ inline bool is_leaf(const Node& node) { return !(node.codes >> 1 & ErrorCode::LAST); }
__device__ inline float log_error(const Node& node) {
  return ErrorCode::log_value(node.codes >> 1);
}
__device__ inline float radius_of(const Node& node) { return RadiusCode::value(node.codes >> 11); }

// A Children's `span`: the first one's place, and in the top bits their number less one.
constexpr int PLACE_BITS = 29;

// A Shape's `scales` are shares of the node's radius. Its `rotation` has the three smallest terms
// of the quaternion, and in the top bits the place of the largest, which is positive.
typedef LogCode<10, -16, 64> ScaleCode;
constexpr float TERM_STEP = 1.414213562f / 1022;

__device__ inline Body body_of(const Node& node, const Shape& shape) {
  const auto term = [&](int i) { return (int(shape.rotation >> 10 * i & 1023) - 511) * TERM_STEP; };
  const float a = term(0), b = term(1), c = term(2), most = fast_sqrt(1 - a * a - b * b - c * c);
  const uint place = shape.rotation >> 30;
  const Quat rotation = {place == 0 ? most : a,
                         {place == 1   ? most
                          : place == 0 ? a
                                       : b,
                          place == 2   ? most
                          : place == 3 ? c
                                       : b,
                          place == 3 ? most : c}};
  const auto share = [&](int i) { return ScaleCode::value(shape.scales >> 10 * i); };
  return {rotation, radius_of(node) * float3{share(0), share(1), share(2)},
          OpacityCode::value(node.codes >> 20)};
}
