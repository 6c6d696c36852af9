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

// Each file in lenses/ is the twin of one in gsplat_nano/lenses/, and defines:
//   IS_RADIAL, IS_PARALLEL           as there
//   Frustum frustum_of(draw)         what the next function needs, worked out once for the draw
//   bool may_hold(frustum, bound)    a quick cull, which never fails a visible splat
//   Projection project(p, draw)      for a point in camera axes

struct Projection {
  float2 pixel;
  // The rows of the Jacobian, in model axes, are gain.x × across and gain.y × down.
  float2 gain;
  float3 across, down;
  float3 outward;  // the gradient of the depth, in model axes
};

// Its rows give a point's camera axes, and `stretch` turns a radius into the camera's units.
// Moving a centre by one unit changes may_hold's tests no more than `radius_per_spread` more
// radius.
__device__ inline Frustum plain_frustum(const Draw& draw) {
  const float rounding =
      1e-6f * draw.scale * (fabsf(draw.eye.x) + fabsf(draw.eye.y) + fabsf(draw.eye.z));
  Frustum frustum = {};
  frustum.across = draw.right, frustum.down = draw.down, frustum.forward = draw.forward;
  frustum.eye = draw.eye, frustum.at_eye = draw.residual;
  frustum.stretch = draw.scale * draw.lens.cull_slack;
  frustum.depth_per_spread = frustum.stretch, frustum.radius_per_spread = 1;
  frustum.near = 0.5f * draw.near - rounding;
  return frustum;
}

__device__ inline bool may_hold(const Frustum& frustum, const Bound& bound);

// The cluster counts as one splat that is large enough to reach wherever its own splats do.
__device__ inline bool may_hold(Frustum frustum, const Cluster& cluster) {
  frustum.near -= frustum.depth_per_spread * cluster.spread;
  return may_hold(
      frustum, Bound{cluster.centre, cluster.radius + frustum.radius_per_spread * cluster.spread});
}
