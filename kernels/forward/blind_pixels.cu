// The last stage, for a lens that leaves some pixels without a ray: clears what spilled onto them.
extern "C" __global__ void __launch_bounds__(BLOCK)
    clear_blind_pixels(const Frame* __restrict__ frame) {
  const Panel panel = frame->panel;
  const uint width = frame->lens.width, picture = width * frame->lens.height;
  const float background[3] = {frame->background.x, frame->background.y, frame->background.z};
  for (uint i = blockIdx.x * BLOCK + threadIdx.x; i < panel.width * panel.height;
       i += gridDim.x * BLOCK) {
    const uint pixel = (panel.y + i / panel.width) * width + panel.x + i % panel.width;
    if (frame->rays[pixel].z == frame->rays[pixel].z) continue;  // NaN marks the blind ones
    for (uint view = 0; view < frame->viewports.count; view++) {
      const uint index = view * picture + pixel;
#pragma unroll
      for (int channel = 0; channel < 3; channel++) {
        if (frame->rgb8) frame->rgb8[3 * index + channel] = rintf(255 * background[channel]);
        if (frame->rgb32) frame->rgb32[3 * index + channel] = background[channel];
      }
      if (frame->depth) frame->depth[index] = 0;
      if (frame->alpha) frame->alpha[index] = 0;
      if (frame->ids) frame->ids[index] = -1;
    }
  }
}
