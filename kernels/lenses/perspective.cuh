// What the pinhole and the distorted pinhole share. A point's slopes are (x/z, y/z).

constexpr bool IS_RADIAL = false, IS_PARALLEL = false;

// For a rectangle of the undistorted picture. An offset's pixels from the rectangle's centre, times
// its depth, are dot(offset, across) and dot(offset, down).
__device__ inline Frustum perspective_frustum(const Draw& draw, float2 corner, float2 size) {
  const Lens& lens = draw.lens;
  const float cx = lens.cx - corner.x - 0.5f * size.x, cy = lens.cy - corner.y - 0.5f * size.y;
  const float slope = fmaxf(fmaxf(-lens.least_slope.x, lens.most_slope.x),
                            fmaxf(-lens.least_slope.y, lens.most_slope.y));
  Frustum frustum = plain_frustum(draw);
  frustum.across = lens.fx * draw.right + cx * draw.forward;
  frustum.down = lens.fy * draw.down + cy * draw.forward;
  frustum.at_eye = {lens.fx * draw.residual.x + cx * draw.residual.z,
                    lens.fy * draw.residual.y + cy * draw.residual.z, draw.residual.z};
  frustum.half_width = 0.5f * size.x + lens.cull_slack * draw.dilation_reach;
  frustum.half_height = 0.5f * size.y + lens.cull_slack * draw.dilation_reach;
  const float focal = fmaxf(lens.fx, lens.fy), gain = focal * sqrtf(1 + slope * slope);
  const float edge = fmaxf(fabsf(cx) + frustum.half_width, fabsf(cy) + frustum.half_height);
  frustum.stretch *= gain;
  frustum.radius_per_spread = length({focal, edge, 0}) * fast_reciprocal(gain);
  return frustum;
}

__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  float3 offset = bound.centre - f.eye;
  float z = dot(f.forward, offset, f.at_eye.z), reach = f.stretch * bound.radius;
  return (z > f.near) & (fabsf(dot(f.across, offset, f.at_eye.x)) <= f.half_width * z + reach) &
         (fabsf(dot(f.down, offset, f.at_eye.y)) <= f.half_height * z + reach);
}

// The Jacobian takes them clamped to a little beyond the picture.
struct Slopes {
  float inverse_z;
  float2 exact, clamped;

  __device__ Slopes(float3 p, const Lens& lens) {
    inverse_z = fast_reciprocal(p.z);
    exact = {p.x * inverse_z, p.y * inverse_z};
    clamped = {clamp(exact.x, lens.least_slope.x, lens.most_slope.x),
               clamp(exact.y, lens.least_slope.y, lens.most_slope.y)};
  }
};

__device__ inline Projection perspective(const Slopes& slopes, const Draw& draw) {
  const Lens& lens = draw.lens;
  return {{lens.fx * slopes.exact.x + lens.cx, lens.fy * slopes.exact.y + lens.cy},
          {lens.fx * slopes.inverse_z, lens.fy * slopes.inverse_z},
          draw.right - slopes.clamped.x * draw.forward,
          draw.down - slopes.clamped.y * draw.forward,
          draw.forward};
}
