// The pinhole lens.

__device__ inline Frustum frustum_of(const Draw& draw) {
  const Panel& panel = draw.panel;
  return perspective_frustum(draw, {float(panel.x), float(panel.y)},
                             {float(panel.width), float(panel.height)});
}

__device__ inline Projection project(float3 p, const Draw& draw) {
  return perspective(Slopes(p, draw.lens), draw);
}
