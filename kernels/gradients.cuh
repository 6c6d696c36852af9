// What the backward pass hands from the pixels to the splats.

// Sums over a splat's pixels. h is the loss's derivative by the logarithm of alpha there, and
// u and v are as in Reach. In those axes the sums stay precise for the thinnest splat.
struct alignas(16) ScreenGradient {
  float h, hu, hv, huu, huv, hvv;
  float3 color;
  // Not gradients, but summed the same way.
  float weight;  // the splat's share of the pixels
  float
      pull;  // how hard the pixels pull at its centre, whichever way: high where detail is lacking
};
constexpr int SCREEN_SUMS = 11;
static_assert(sizeof(ScreenGradient) == 4 * SCREEN_GRADIENT_FLOATS, "the host sizes the buffer");
