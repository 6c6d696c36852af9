// From a splat in the world to an ellipse on the screen.

// Rounded step by step as numpy rounds it, so that both back ends sort alike.
__device__ inline float depth_of(float3 centre, const Frame& frame) {
  float xy = __fadd_rn(__fmul_rn(frame.forward.x, centre.x), __fmul_rn(frame.forward.y, centre.y));
  return __fadd_rn(__fadd_rn(xy, __fmul_rn(frame.forward.z, centre.z)), frame.depth_offset);
}

// Subtracting the eye first keeps the precision of splats near a camera that is far from zero.
__device__ inline float3 in_camera_axes(float3 centre, const Frame& frame) {
  float3 offset = centre - frame.eye;
  return {dot(frame.right, offset, frame.residual.x), dot(frame.down, offset, frame.residual.y),
          dot(frame.forward, offset, frame.residual.z)};
}

__device__ inline float3 in_world_axes(float3 v, const Frame& frame) {
  return v.x * frame.right + v.y * frame.down + v.z * frame.forward;
}

// The projection, linearised at a splat's centre `p`, which is in camera axes.
struct Footprint {
  float inverse_z;
  float2 slope, clamped_slope;
  float3 along_x, along_y;  // the pixels that each of the splat's axes spans, across and down

  __device__ Footprint(float3 p, const Body& body, const Frame& frame) {
    inverse_z = __fdividef(1, p.z);
    slope = {p.x * inverse_z, p.y * inverse_z};
    clamped_slope = {clamp(slope.x, frame.least_slope_x, frame.most_slope_x),
                     clamp(slope.y, frame.least_slope_y, frame.most_slope_y)};
    along_x = frame.fx * inverse_z * body.scale *
              unrotated(body.rotation, frame.right - clamped_slope.x * frame.forward);
    along_y = frame.fy * inverse_z * body.scale *
              unrotated(body.rotation, frame.down - clamped_slope.y * frame.forward);
  }
};

struct Projection {
  Ellipse ellipse;     // without its colour
  float2 first, last;  // the box of pixels that it can reach, unclipped
};

__device__ inline Projection project(float3 p, const Body& body, const Frame& frame) {
  const Footprint footprint(p, body, frame);
  const float3 along_x = footprint.along_x, along_y = footprint.along_y;
  float x = frame.fx * footprint.slope.x + frame.cx, y = frame.fy * footprint.slope.y + frame.cy;
  float xx = dot(along_x, along_x), xy = dot(along_x, along_y), yy = dot(along_y, along_y);
  float3 normal = cross(along_x, along_y);  // xx yy - xy² would cancel for long thin splats
  float sharp_det = dot(normal, normal);
  float det = sharp_det + frame.dilation * (xx + yy + frame.dilation);
  xx += frame.dilation, yy += frame.dilation;
  float inverse_area = rsqrtf(det), inverse_height = rsqrtf(yy);
  float opacity = body.opacity;
  if (frame.antialiased) opacity *= fminf(fast_sqrt(sharp_det) * inverse_area, 1);

  const float unit = sqrtf(0.5f * FAINTNESS_PER_LOG);
  float log_headroom = __logf(opacity * (1 / MIN_ALPHA));  // negative gives an empty box
  float2 reach = {fast_sqrt(2 * log_headroom * xx), fast_sqrt(2 * log_headroom * yy)};
  float shear = unit * inverse_area * inverse_height;
  return {{x, y, shear * yy, -shear * xy, unit * inverse_height,
           FAINTEST - FAINTNESS_PER_LOG * log_headroom},
          {ceilf(x - reach.x - 0.5f), ceilf(y - reach.y - 0.5f)},
          {floorf(x + reach.x - 0.5f), floorf(y + reach.y - 0.5f)}};
}
