// From an ellipsoid to an ellipse, through the lens's Jacobian: EWA splatting (Zwicker et al.
// 2001).

// The pixels that each of the splat's three axes spans, across and down. These are the rows of a
// matrix M, and the ellipse's covariance is M Mᵀ.
struct Footprint {
  float3 along_x, along_y;

  __device__ Footprint(const Projection& seen, const Body& body)
      : along_x(seen.gain.x * body.scale * unrotated(body.rotation, seen.across)),
        along_y(seen.gain.y * body.scale * unrotated(body.rotation, seen.down)) {}
};

struct Splatted {
  Ellipse ellipse;     // without its colour
  float2 first, last;  // the box of pixels that it can reach, unclipped
};

__device__ inline Splatted splatted(const Projection& seen, const Body& body, const Draw& draw) {
  const Footprint footprint(seen, body);
  const float3 along_x = footprint.along_x, along_y = footprint.along_y;
  const float x = seen.pixel.x, y = seen.pixel.y;
  float xx = dot(along_x, along_x), xy = dot(along_x, along_y), yy = dot(along_y, along_y);
  float3 normal = cross(along_x, along_y);  // xx yy - xy² would cancel for long thin splats
  float sharp_det = dot(normal, normal);
  float det = sharp_det + draw.dilation * (xx + yy + draw.dilation);
  xx += draw.dilation, yy += draw.dilation;
  float inverse_area = fast_rsqrt(det), inverse_height = fast_rsqrt(yy);
  float opacity = body.opacity;
  if (draw.antialiased) opacity *= fminf(fast_sqrt(sharp_det) * inverse_area, 1);

  const float unit = sqrtf(0.5f * EXPONENT_PER_LOG);
  // A negative one gives an empty box.
  float log_headroom = 0.693147182f * fast_log2(opacity * (1 / MIN_ALPHA));
  float2 reach = {fast_sqrt(2 * log_headroom * xx), fast_sqrt(2 * log_headroom * yy)};
  float shear = unit * inverse_area * inverse_height;
  return {{x, y, shear * yy, -shear * xy, unit * inverse_height,
           CUTOFF_EXPONENT - EXPONENT_PER_LOG * log_headroom},
          {ceilf(x - reach.x - 0.5f), ceilf(y - reach.y - 0.5f)},
          {floorf(x + reach.x - 0.5f), floorf(y + reach.y - 0.5f)}};
}
