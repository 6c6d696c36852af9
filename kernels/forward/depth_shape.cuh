// How a splat lies in depth: its sort key, what the depth image needs, and the care that close
// splats need. docs/picture.md has the formulas and their reasons.

// Rounded step by step as numpy rounds it, so that both back ends sort alike.
__device__ inline float depth_of(float3 centre, const Draw& draw) {
  const auto coordinate = [&](float3 row, float offset) {
    float xy = __fadd_rn(__fmul_rn(row.x, centre.x), __fmul_rn(row.y, centre.y));
    return __fadd_rn(__fadd_rn(xy, __fmul_rn(row.z, centre.z)), offset);
  };
  const float z = coordinate(draw.forward, draw.translation.z);
  if (!IS_RADIAL) return z;
  const float x = coordinate(draw.right, draw.translation.x),
              y = coordinate(draw.down, draw.translation.y);
  return sqrtf(__fadd_rn(__fadd_rn(__fmul_rn(x, x), __fmul_rn(y, y)), __fmul_rn(z, z)));
}

__device__ inline uint key_of(float depth, const Draw& draw) {
  return key_of_depth(depth, draw.squeezed_below, draw.first_key_bits);
}

// That of the ray through `p`, in model axes, and of any length.
__device__ inline float3 view_direction(float3 p, const Draw& draw) {
  return IS_PARALLEL ? draw.forward : in_model_axes(p, draw);
}

struct DepthShape {
  float3 normal;    // of the plane in which nearby rays are densest, in camera axes
  float curvature;  // 1 / the camera's squared Mahalanobis distance from the splat
  float extent;     // in depth, as a share of the centre's depth
  float3 along_z;   // the depth that each of the splat's axes spans

  __device__ DepthShape(float3 p, float depth, float3 outward, const Body& body, const Draw& draw) {
    const float inverse_depth = fast_reciprocal(depth);
    along_z = body.scale * unrotated(body.rotation, outward);
    extent = EXTENT_SIGMAS * inverse_depth * length(along_z);

    // Inverse scales, as multiples of the longest axis's, so that no square overflows.
    const float longest = largest(body.scale), thinnest = THINNEST_AXIS * longest;
    const float3 sharpness = {fast_divide(longest, fmaxf(body.scale.x, thinnest)),
                              fast_divide(longest, fmaxf(body.scale.y, thinnest)),
                              fast_divide(longest, fmaxf(body.scale.z, thinnest))};
    const float3 whitened =
        sharpness * unrotated(body.rotation, view_direction(inverse_depth * p, draw));
    const float inverse_square = fast_reciprocal(dot(whitened, whitened));
    const float3 in_model = rotated(body.rotation, inverse_square * sharpness * whitened);
    normal = {dot(in_model, draw.right), dot(in_model, draw.down), dot(in_model, draw.forward)};
    const float size = longest * draw.scale * draw.scale * inverse_depth;
    curvature = size * size * inverse_square;
  }
};

__device__ inline DepthTerms depth_terms(float3 p, float depth, float3 outward, bool is_close,
                                         const Body& body, const Draw& draw) {
  const DepthShape shape(p, depth, outward, body, draw);
  float3 plane = shape.normal;
  if (IS_PARALLEL)
    plane =
        fast_reciprocal(depth) * float3{-plane.x, -plane.y, p.z + plane.x * p.x + plane.y * p.y};
  // A close splat is drawn well past its far end. Its depth follows it there, along its plane.
  const float extent = is_close ? shape.extent * (2 + shape.extent) : shape.extent;
  return {plane, to_half2(fminf(shape.curvature, LARGEST_FP16), fminf(extent, LARGEST_FP16))};
}

// Fades a close splat as the camera enters it. If the picture shows the splat's horizon, it also
// changes the Jacobian, so that the splat is drawn as if it ended at the camera's plane.
__device__ inline void guard_close(float3 p, float depth, const Draw& draw, Projection& seen,
                                   Body& body) {
  const DepthShape shape(p, depth, seen.outward, body, draw);
  body.opacity *= __saturatef((fast_rsqrt(shape.curvature) - FADE_END_SIGMAS) *
                              (1 / (FADE_START_SIGMAS - FADE_END_SIGMAS)));
  const float2 least = draw.lens.least_seen, most = draw.lens.most_seen;
  const float3 n = shape.normal;
  const float least_w =
      IS_RADIAL ? 0 : n.z + fminf(n.x * least.x, n.x * most.x) + fminf(n.y * least.y, n.y * most.y);
  const float cut =
      __saturatef(1 - least_w * (1 / HORIZON_RAMP)) * fmaxf(1 - fast_reciprocal(shape.extent), 0);
  const float3 away = rotated(body.rotation, body.scale * shape.along_z);
  const float per_depth = cut * fast_reciprocal(fmaxf(dot(away, seen.outward), 1e-36f));
  seen.across = seen.across - per_depth * dot(away, seen.across) * seen.outward;
  seen.down = seen.down - per_depth * dot(away, seen.down) * seen.outward;
  if (IS_RADIAL) {
    const float shrink =
        fminf(fast_divide(WIDEST_SIGMA * depth, draw.scale * largest(body.scale)), 1);
    seen.gain = {shrink * seen.gain.x, shrink * seen.gain.y};
  }
}
