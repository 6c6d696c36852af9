// The orthographic lens: all rays run along z, and fx and fy are pixels a unit.

constexpr bool IS_RADIAL = false, IS_PARALLEL = true;

// A box, in the camera's axes and units.
__device__ inline Frustum frustum_of(const Draw& draw) {
  const Lens& lens = draw.lens;
  const Panel& panel = draw.panel;
  Frustum frustum = plain_frustum(draw);
  frustum.at_eye.x += (lens.cx - panel.x - 0.5f * panel.width) / lens.fx;
  frustum.at_eye.y += (lens.cy - panel.y - 0.5f * panel.height) / lens.fy;
  frustum.half_width = (0.5f * panel.width + draw.dilation_reach) / lens.fx;
  frustum.half_height = (0.5f * panel.height + draw.dilation_reach) / lens.fy;
  return frustum;
}

__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  float3 offset = bound.centre - f.eye;
  float reach = f.stretch * bound.radius;
  return (dot(f.forward, offset, f.at_eye.z) > f.near) &
         (fabsf(dot(f.across, offset, f.at_eye.x)) <= f.half_width + reach) &
         (fabsf(dot(f.down, offset, f.at_eye.y)) <= f.half_height + reach);
}

__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  return {{lens.fx * p.x + lens.cx, lens.fy * p.y + lens.cy},
          {lens.fx, lens.fy},
          draw.right,
          draw.down,
          draw.forward};
}
