// From a splat in the world to an ellipse on the screen.

// Rounded step by step as numpy rounds it, so that both back ends sort alike.
__device__ inline float depth_of(float3 centre, const Frame& frame) {
  float xy = __fadd_rn(__fmul_rn(frame.forward.x, centre.x), __fmul_rn(frame.forward.y, centre.y));
  return __fadd_rn(__fadd_rn(xy, __fmul_rn(frame.forward.z, centre.z)), frame.depth_offset);
}

// Close depths are squeezed into one doubling, which keeps the keys short. Positive floats order
// as their bits do.
__device__ inline uint sort_bits(float depth, const Frame& frame) {
  return __float_as_uint(fmaxf(depth, 0.5f * (depth + frame.close)));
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

__device__ inline float2 clamped_slope(float3 p, const Frame& frame) {
  const float inverse_z = __fdividef(1, p.z);
  return {clamp(p.x * inverse_z, frame.least_slope_x, frame.most_slope_x),
          clamp(p.y * inverse_z, frame.least_slope_y, frame.most_slope_y)};
}

// The projection, linearised at a splat's centre `p`, which is in camera axes.
struct Footprint {
  float inverse_z;
  float2 slope, clamped_slope;
  float3 along_x, along_y;  // the pixels that each of the splat's axes spans, across and down

  __device__ Footprint(float3 p, float2 held_slope, const Body& body, const Frame& frame)
      : clamped_slope(held_slope) {
    inverse_z = __fdividef(1, p.z);
    slope = {p.x * inverse_z, p.y * inverse_z};
    along_x = frame.fx * inverse_z * body.scale *
              unrotated(body.rotation, frame.right - clamped_slope.x * frame.forward);
    along_y = frame.fy * inverse_z * body.scale *
              unrotated(body.rotation, frame.down - clamped_slope.y * frame.forward);
  }
};

// The curvature is 1 / the camera's squared Mahalanobis distance from the splat.
struct DepthShape {
  float2 tilt;
  float curvature, extent;
  float3 along_z;  // the depth that each of the splat's axes spans

  __device__ DepthShape(float3 p, const Body& body, const Frame& frame) {
    const float inverse_z = __fdividef(1, p.z);
    const float3 forward = unrotated(body.rotation, frame.forward);
    along_z = body.scale * forward;
    extent = EXTENT_SIGMAS * inverse_z * fast_sqrt(dot(along_z, along_z));

    // Inverse scales, as multiples of the longest axis's, so that no square overflows.
    const float longest = largest(body.scale), thinnest = THINNEST_AXIS * longest;
    const float3 sharpness = {__fdividef(longest, fmaxf(body.scale.x, thinnest)),
                              __fdividef(longest, fmaxf(body.scale.y, thinnest)),
                              __fdividef(longest, fmaxf(body.scale.z, thinnest))};
    const float3 whitened =
        sharpness * unrotated(body.rotation, in_world_axes(inverse_z * p, frame));
    const float inverse_square = fast_reciprocal(dot(whitened, whitened));
    const float3 normal = rotated(body.rotation, inverse_square * sharpness * whitened);
    tilt = {__fdividef(dot(normal, frame.right), frame.fx),
            __fdividef(dot(normal, frame.down), frame.fy)};
    curvature = (longest * inverse_z) * (longest * inverse_z) * inverse_square;
  }

  // A close splat is drawn well past its far end. Its depth follows it there, along its plane.
  __device__ DepthTerms terms(float z, bool is_close) const {
    const float drawn_extent = is_close ? extent * (2 + extent) : extent;
    return {z, tilt.x, tilt.y,
            to_half2(fminf(curvature, LARGEST_HALF), fminf(drawn_extent, LARGEST_HALF))};
  }
};

// Keeps a splat that is very close to the camera from smearing the picture, as the reference's
// close.py explains: it may lose opacity, and the `slope` of its Jacobian may move.
__device__ inline void guard_close(float3 p, const Frame& frame, Body& body, float2& slope) {
  const DepthShape shape(p, body, frame);
  body.opacity *= __saturatef((rsqrtf(shape.curvature) - FADE_END_SIGMAS) *
                              (1 / (FADE_START_SIGMAS - FADE_END_SIGMAS)));
  const float x = frame.fx * __fdividef(p.x, p.z) + frame.cx,
              y = frame.fy * __fdividef(p.y, p.z) + frame.cy;
  const float least_w = 1 + fminf(-x * shape.tilt.x, (frame.width - x) * shape.tilt.x) +
                        fminf(-y * shape.tilt.y, (frame.height - y) * shape.tilt.y);
  const float cut =
      __saturatef(1 - least_w * (1 / HORIZON_RAMP)) * fmaxf(1 - fast_reciprocal(shape.extent), 0);
  const float3 away = rotated(body.rotation, body.scale * shape.along_z);
  const float per_depth = fast_reciprocal(fmaxf(dot(away, frame.forward), 1e-36f));
  slope.x += cut * (dot(away, frame.right) * per_depth - slope.x);
  slope.y += cut * (dot(away, frame.down) * per_depth - slope.y);
}

struct Projection {
  Ellipse ellipse;     // without its colour
  float2 first, last;  // the box of pixels that it can reach, unclipped
};

__device__ inline Projection project(float3 p, float2 slope, const Body& body, const Frame& frame) {
  const Footprint footprint(p, slope, body, frame);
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
