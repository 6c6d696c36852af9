// Marks the multiprocessors that a stream's work lands on. The device's own count is too high
// for a stream that is confined to part of the GPU.
extern "C" __global__ void mark_multiprocessors(unsigned* is_used, unsigned size) {
  is_used[multiprocessor_id() % size] = 1;
}
