// Where a splat is, and how it looks, at the draw's time. Static scenes skip all of it.

constexpr float NEVER_VISIBLE = -1e30f;  // as a radius
constexpr float UNBOUNDED = 1e18f;       // as the spread of a cluster whose splats move

// How many standard deviations from its centre a splat stays above MIN_ALPHA.
__device__ inline float reach_in_sigmas(float opacity) {
  return sqrtf(2 * __logf(fmaxf(opacity * (1 / MIN_ALPHA), 1)) + 1e-4f);
}

__device__ inline Bound bound_of(float3 centre, const Body& body) {
  return {centre, reach_in_sigmas(body.opacity) * largest(body.scale)};
}

#if DYNAMIC
// a + d b, rounded step by step as numpy rounds it, so that both back ends sort alike.
__device__ inline float3 advanced(float3 a, float d, float3 b) {
  return {__fadd_rn(a.x, __fmul_rn(d, b.x)), __fadd_rn(a.y, __fmul_rn(d, b.y)),
          __fadd_rn(a.z, __fmul_rn(d, b.z))};
}

__device__ inline Bound at_time(Bound bound, float time) {
  float d = time - bound.peak_time;
  bound.centre = advanced(bound.centre, d,
                          advanced(bound.linear, d, advanced(bound.quadratic, d, bound.cubic)));
  if (fabsf(d) > bound.lifetime) bound.radius = NEVER_VISIBLE;
  return bound;
}

__device__ inline Body at_time(Body body, float time) {
  float d = time - body.peak_time, fade = __fdividef(d, body.duration);
  body.opacity *= __expf(-fade * fade);
  Quat q = {body.rotation.w + d * body.spin.w, body.rotation.xyz + d * body.spin.xyz};
  // Scaled first, so that no square overflows or vanishes. Zero becomes the identity.
  float greatest = fmaxf(fmaxf(fabsf(q.w), fabsf(q.xyz.x)), fmaxf(fabsf(q.xyz.y), fabsf(q.xyz.z)));
  float shrink = __fdividef(1, greatest);
  q = greatest > 0 ? Quat{shrink * q.w, shrink * q.xyz} : Quat{1, {0, 0, 0}};
  float inverse_length = rsqrtf(q.w * q.w + dot(q.xyz, q.xyz));
  body.rotation = {inverse_length * q.w, inverse_length * q.xyz};
  return body;
}
#else
__device__ inline Bound at_time(Bound bound, float) { return bound; }
__device__ inline Body at_time(Body body, float) { return body; }
#endif
