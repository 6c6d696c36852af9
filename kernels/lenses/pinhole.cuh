// The pinhole lens. common/draw.cuh lists what a lens defines.

// An offset's pixels from the panel's centre, times its depth, are dot(offset, across) and so on.
__device__ inline Frustum frustum_of(const Draw& draw) {
  const Lens& lens = draw.lens;
  const float half_width = 0.5f * draw.panel.width, half_height = 0.5f * draw.panel.height;
  const float cx = lens.cx - draw.panel.x - half_width, cy = lens.cy - draw.panel.y - half_height;
  const float3 eye = draw.eye;
  const float rounding = 1e-6f * draw.scale * (fabsf(eye.x) + fabsf(eye.y) + fabsf(eye.z));
  Frustum frustum;
  frustum.across = lens.fx * draw.right + cx * draw.forward;
  frustum.down = lens.fy * draw.down + cy * draw.forward;
  frustum.forward = draw.forward, frustum.eye = eye;
  frustum.at_eye = {lens.fx * draw.residual.x + cx * draw.residual.z,
                    lens.fy * draw.residual.y + cy * draw.residual.z, draw.residual.z};
  frustum.half_width = half_width + draw.dilation_reach;
  frustum.half_height = half_height + draw.dilation_reach;
  frustum.stretch = draw.scale * lens.largest_stretch;
  frustum.near = 0.5f * draw.near - rounding;
  return frustum;
}

__device__ inline bool may_hold(const Frustum& f, const Bound& bound) {
  float3 offset = bound.centre - f.eye;
  float z = dot(f.forward, offset, f.at_eye.z), reach = f.stretch * bound.radius;
  return (z > f.near) & (fabsf(dot(f.across, offset, f.at_eye.x)) <= f.half_width * z + reach) &
         (fabsf(dot(f.down, offset, f.at_eye.y)) <= f.half_height * z + reach);
}

__device__ inline float sort_depth(float3 centre, const Draw& draw) {
  return exact_coordinate(centre, draw.forward, draw.translation.z);
}

// x/z and y/z. The Jacobian takes them clamped to a little beyond the picture.
struct Slopes {
  float inverse_z;
  float2 exact, clamped;

  __device__ Slopes(float3 p, const Lens& lens) {
    inverse_z = __fdividef(1, p.z);
    exact = {p.x * inverse_z, p.y * inverse_z};
    clamped = {clamp(exact.x, lens.least_slope.x, lens.most_slope.x),
               clamp(exact.y, lens.least_slope.y, lens.most_slope.y)};
  }
};

__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  const Slopes slopes(p, lens);
  return {{lens.fx * slopes.exact.x + lens.cx, lens.fy * slopes.exact.y + lens.cy},
          {lens.fx * slopes.inverse_z, lens.fy * slopes.inverse_z},
          draw.right - slopes.clamped.x * draw.forward,
          draw.down - slopes.clamped.y * draw.forward,
          p.z,
          draw.forward};
}

__device__ inline float2 tilt(float3 normal, const Draw& draw) {
  return {__fdividef(dot(normal, draw.right), draw.lens.fx),
          __fdividef(dot(normal, draw.down), draw.lens.fy)};
}

__device__ inline float least_w(float2 tilt, float2 pixel, const Draw& draw) {
  return 1 + fminf(-pixel.x * tilt.x, (draw.lens.width - pixel.x) * tilt.x) +
         fminf(-pixel.y * tilt.y, (draw.lens.height - pixel.y) * tilt.y);
}
