// Moves points between a draw's model, which holds the splats, and its camera.

// Subtracting the eye first keeps the precision of splats near a camera that is far from zero.
__device__ inline float3 in_camera_axes(float3 centre, const Draw& draw) {
  float3 offset = centre - draw.eye;
  return {dot(draw.right, offset, draw.residual.x), dot(draw.down, offset, draw.residual.y),
          dot(draw.forward, offset, draw.residual.z)};
}

// The transpose of the pose. For a scaled object, it is the inverse times the scale squared.
__device__ inline float3 in_model_axes(float3 v, const Draw& draw) {
  return v.x * draw.right + v.y * draw.down + v.z * draw.forward;
}

// One coordinate in camera axes, rounded step by step as numpy rounds it, so that both back ends
// sort alike.
__device__ inline float exact_coordinate(float3 centre, float3 row, float offset) {
  float xy = __fadd_rn(__fmul_rn(row.x, centre.x), __fmul_rn(row.y, centre.y));
  return __fadd_rn(__fadd_rn(xy, __fmul_rn(row.z, centre.z)), offset);
}

// What a lens makes of one point. Each file in lenses/ defines:
//   Frustum frustum_of(draw)            what the next function needs, worked out once
//   bool may_hold(frustum, bound)       a quick cull, which never fails a visible splat
//   float sort_depth(centre, draw)      the depth that orders splats, as numpy rounds it
//   Projection project(p, draw)         for a point in camera axes
//   float2 tilt(normal, draw)           the slope of a plane's inverse depth, for each pixel
//   float least_w(tilt, pixel, draw)    its least value in the picture, where it is 1 at `pixel`
struct Projection {
  float2 pixel;
  // The rows of the Jacobian, in model axes, are gain.x × across and gain.y × down.
  float2 gain;
  float3 across, down;
  float depth;
  float3 outward;  // the gradient of the depth, in model axes
};
