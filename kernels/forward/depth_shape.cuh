// How a splat lies in depth: what the depth image needs, and the care that close splats need.
// docs/picture.md has the formulas and their reasons.

struct DepthShape {
  float3 normal;    // of the plane in which nearby rays are densest, in model axes
  float curvature;  // 1 / the camera's squared Mahalanobis distance from the splat
  float extent;     // in depth, as a share of the centre's depth
  float3 along_z;   // the depth that each of the splat's axes spans

  __device__ DepthShape(float3 p, const Projection& seen, const Body& body, const Draw& draw) {
    const float inverse_depth = __fdividef(1, seen.depth);
    along_z = body.scale * unrotated(body.rotation, seen.outward);
    extent = EXTENT_SIGMAS * inverse_depth * fast_sqrt(dot(along_z, along_z));

    // Inverse scales, as multiples of the longest axis's, so that no square overflows.
    const float longest = largest(body.scale), thinnest = THINNEST_AXIS * longest;
    const float3 sharpness = {__fdividef(longest, fmaxf(body.scale.x, thinnest)),
                              __fdividef(longest, fmaxf(body.scale.y, thinnest)),
                              __fdividef(longest, fmaxf(body.scale.z, thinnest))};
    const float3 whitened =
        sharpness * unrotated(body.rotation, in_model_axes(inverse_depth * p, draw));
    const float inverse_square = fast_reciprocal(dot(whitened, whitened));
    normal = rotated(body.rotation, inverse_square * sharpness * whitened);
    const float size = longest * draw.scale * draw.scale * inverse_depth;
    curvature = size * size * inverse_square;
  }
};

// A close splat is drawn well past its far end. Its depth follows it there, along its plane.
__device__ inline DepthTerms depth_terms(float3 p, const Projection& seen, bool is_close,
                                         const Body& body, const Draw& draw) {
  const DepthShape shape(p, seen, body, draw);
  const float extent = is_close ? shape.extent * (2 + shape.extent) : shape.extent;
  return {tilt(shape.normal, draw), seen.depth,
          to_half2(fminf(shape.curvature, LARGEST_FP16), fminf(extent, LARGEST_FP16))};
}

// Fades a close splat as the camera enters it. If the picture shows the splat's horizon, it also
// changes the Jacobian, so that the splat is drawn as if it ended at the camera's plane.
__device__ inline void guard_close(float3 p, const Draw& draw, Projection& seen, Body& body) {
  const DepthShape shape(p, seen, body, draw);
  body.opacity *= __saturatef((rsqrtf(shape.curvature) - FADE_END_SIGMAS) *
                              (1 / (FADE_START_SIGMAS - FADE_END_SIGMAS)));
  const float w = least_w(tilt(shape.normal, draw), seen.pixel, draw);
  const float cut =
      __saturatef(1 - w * (1 / HORIZON_RAMP)) * fmaxf(1 - fast_reciprocal(shape.extent), 0);
  const float3 away = rotated(body.rotation, body.scale * shape.along_z);
  const float per_depth = cut * fast_reciprocal(fmaxf(dot(away, seen.outward), 1e-36f));
  seen.across = seen.across - per_depth * dot(away, seen.across) * seen.outward;
  seen.down = seen.down - per_depth * dot(away, seen.down) * seen.outward;
}
