// Stage 0: fetches the panel's description from the host's memory, and zeroes the counters.
// Every kernel's arguments then stay the same from frame to frame, so a panel is one graph launch.
extern "C" __global__ void __launch_bounds__(BLOCK)
    start_panel(const volatile uint* posted, uint* frame, uint* counters, uint counter_words) {
  static_assert(sizeof(Frame) <= 4 * BLOCK, "one block copies it");
  uint thread = blockIdx.x * BLOCK + threadIdx.x;
  if (thread < counter_words) counters[thread] = 0;
  if (thread < sizeof(Frame) / 4) frame[thread] = posted[thread];
}
