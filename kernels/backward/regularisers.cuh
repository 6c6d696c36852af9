// The regularisers: what changes a splat apart from the photograph.

// Blending takes time by area, so a penalty on area makes frames faster. A hidden splat is
// penalised less: no pixel holds it up, so it would fade away and leave a hole in another view.
__device__ inline void add_area_penalty(ScreenGradient& sums, const Ellipse& e, const Lens& lens,
                                        float opacity, float penalty) {
  constexpr float FULL_PENALTY_SHARE = 0.25f;  // of the splat that shows
  float squared_radius = fmaxf(CUTOFF_EXPONENT - e.exponent, 1e-3f);
  float area = fminf(3.14159265f / fabsf(e.a * e.c), lens.width * lens.height / squared_radius);
  float share = sums.weight / (opacity * EXPONENT_PER_LOG * area);
  float grad = EXPONENT_PER_LOG * penalty * area * fminf(share / FULL_PENALTY_SHARE, 1);
  sums.h += grad;
  sums.huu += 0.5f * grad * squared_radius;
  sums.hvv += 0.5f * grad * squared_radius;
}

// An L1 penalty on opacity, as in 3DGS-MCMC (Kheradmand et al. 2024). Returns its gradient by the
// logarithm of the opacity.
__device__ inline float opacity_penalty_gradient(float opacity, float penalty) {
  return penalty * opacity;
}

// Opacity decay (Han et al. 2024). Adam's steps are the gradient's mean over its RMS, so a splat
// only holds its own if the views agree that it is needed. Returns what to take off the logit.
__device__ inline float opacity_decay(const Step& step) {
  return step.opacity_lr * step.opacity_decay;
}

// Floaters gather just before the cameras. Returns what to take off the logit of the opacity.
__device__ inline float floater_fade(float depth, const Step& step) {
  return depth < step.floater_depth ? step.floater_fade : 0;
}
