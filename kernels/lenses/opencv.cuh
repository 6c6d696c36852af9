// A pinhole with OpenCV's distortion.

__device__ inline Frustum frustum_of(const Draw& draw) {
  const Lens& lens = draw.lens;
  const float2 least = lens.least_seen, most = lens.most_seen;
  return perspective_frustum(draw, {lens.fx * least.x + lens.cx, lens.fy * least.y + lens.cy},
                             {lens.fx * (most.x - least.x), lens.fy * (most.y - least.y)});
}

// A point of the image plane, and its Jacobian [[xx, xy], [yx, yy]] by the slopes.
struct Distorted {
  float x, y, xx, xy, yx, yy;
};

__device__ inline Distorted distorted(float x, float y, const float* k) {
  const float k1 = k[0], k2 = k[1], p1 = k[2], p2 = k[3], k3 = k[4], k4 = k[5], k5 = k[6];
  const float k6 = k[7], s1 = k[8], s2 = k[9], s3 = k[10], s4 = k[11];
  const float r2 = x * x + y * y;
  const float inverse_below = fast_reciprocal(1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
  const float radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) * inverse_below;
  const float grad_above = k1 + r2 * (2 * k2 + r2 * 3 * k3);
  const float grad_below = k4 + r2 * (2 * k5 + r2 * 3 * k6);
  const float grad_radial = (grad_above - radial * grad_below) * inverse_below;
  const float u = 2 * (x * grad_radial + p2 + s1 + 2 * s2 * r2);
  const float v = 2 * (y * grad_radial + p1 + s3 + 2 * s4 * r2);
  return {x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2),
          y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + s4 * r2),
          radial + u * x + 2 * p1 * y + 4 * p2 * x,
          u * y + 2 * p1 * x,
          v * x + 2 * p2 * y,
          radial + v * y + 2 * p2 * x + 4 * p1 * y};
}

// Through the 3x3 homography h.
__device__ inline Distorted tilted(const Distorted& d, const float* h) {
  const float inverse_w = fast_reciprocal(h[6] * d.x + h[7] * d.y + h[8]);
  const float x = (h[0] * d.x + h[1] * d.y + h[2]) * inverse_w;
  const float y = (h[3] * d.x + h[4] * d.y + h[5]) * inverse_w;
  const float xx = (h[0] - x * h[6]) * inverse_w, xy = (h[1] - x * h[7]) * inverse_w;
  const float yx = (h[3] - y * h[6]) * inverse_w, yy = (h[4] - y * h[7]) * inverse_w;
  return {x,
          y,
          xx * d.xx + xy * d.yx,
          xx * d.xy + xy * d.yy,
          yx * d.xx + yy * d.yx,
          yx * d.xy + yy * d.yy};
}

// Beyond the picture the distortion goes on in a straight line, so it cannot fold back.
__device__ inline Projection project(float3 p, const Draw& draw) {
  const Lens& lens = draw.lens;
  const Slopes slopes(p, lens);
  float2 held = {clamp(slopes.exact.x, lens.least_seen.x, lens.most_seen.x),
                 clamp(slopes.exact.y, lens.least_seen.y, lens.most_seen.y)};
  const float share = fminf(lens.edge * fast_rsqrt(held.x * held.x + held.y * held.y), 1);
  held = {share * held.x, share * held.y};
  const float2 beyond = {slopes.exact.x - held.x, slopes.exact.y - held.y};
  Distorted d = distorted(held.x, held.y, lens.coefficients);
  if (lens.is_tilted) d = tilted(d, lens.tilt);

  Projection seen = perspective(slopes, draw);
  seen.pixel = {lens.fx * (d.x + d.xx * beyond.x + d.xy * beyond.y) + lens.cx,
                lens.fy * (d.y + d.yx * beyond.x + d.yy * beyond.y) + lens.cy};
  const float3 across = seen.across;
  seen.across = d.xx * across + d.xy * seen.down, seen.down = d.yx * across + d.yy * seen.down;
  return seen;
}
