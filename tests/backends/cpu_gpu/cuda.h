// Enough of CUDA to compile the kernels with g++ and run them on one CPU thread.
//
// A block's threads are fibers. Each runs to its next warp or block operation and hands over to
// the next lane, so every operation must be reached by the whole warp, as the kernels promise.
#define CPU_BUILD
#define __CUDA_ARCH__ 530
#include <ucontext.h>

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(...)

struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct float3 {
  float x, y, z;
};
struct alignas(8) int2 {
  int x, y;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

namespace fibers {

constexpr unsigned MAX_THREADS = 1024, STACK_BYTES = 64 * 1024 + 64;  // offset in the cache
enum Wait { WARP, BLOCK_BARRIER, EXIT };

static struct {
  void* resume[5];
  int line;  // of the operation that it waits at
  unsigned turn;
} threads[MAX_THREADS];
static void* scheduler[5];
static Wait warp_waits_for;
static unsigned offers[2][MAX_THREADS];  // two, because a lane can be one operation ahead
static std::function<void()> body;

[[noreturn]] static void fail(const char* what) {
  fprintf(stderr, "block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, what);
  abort();
}

[[noreturn]] __attribute__((noipa)) static void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) static void wait(Wait what, int line) {
  unsigned self = threadIdx.x;
  threads[self].line = line;
  if (self % 32 && threads[self - 1].line != line) fail("its warp has diverged");
  if (__builtin_setjmp(threads[self].resume)) return;
  warp_waits_for = what;
  if (self % 32 == 31 && what != WARP) jump(scheduler);
  threadIdx.x = self % 32 == 31 ? self - 31 : self + 1;
  jump(threads[threadIdx.x].resume);
}

// Gives every lane's value to every lane.
static inline const unsigned* exchange(unsigned value, int line) {
  unsigned self = threadIdx.x, *round = offers[threads[self].turn ^= 1];
  round[self] = value;
  wait(WARP, line);
  return round + self / 32 * 32;
}

static void fiber() {
  if (!__builtin_setjmp(threads[threadIdx.x].resume)) jump(scheduler);
  while (true) {
    threads[threadIdx.x].turn = 0;
    body();
    wait(EXIT, 0);
  }
}

__attribute__((noipa)) static void create(unsigned thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
  makecontext(&context, fiber, 0);
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noipa)) static Wait run_warp(unsigned warp) {
  threadIdx.x = 32 * warp;
  if (!__builtin_setjmp(scheduler)) jump(threads[threadIdx.x].resume);
  return warp_waits_for;
}

// Blocks and warps run last to first, so that a kernel which counts on their order fails.
static void run_grid(unsigned blocks, unsigned block_size) {
  static unsigned created = 0;
  while (created < block_size) create(created++);
  gridDim.x = blocks, blockDim.x = block_size;
  for (blockIdx.x = blocks; blockIdx.x--;) {
    for (unsigned exits = 0; !exits;) {
      for (unsigned warp = block_size / 32; warp--;) exits += run_warp(warp) == EXIT;
      if (exits && exits != block_size / 32) fail("some warps left while others wait at a barrier");
    }
  }
}

template <class... Parameters, size_t... I>
static void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned block_size,
                   const char* packed, size_t packed_size, std::index_sequence<I...>) {
  const size_t sizes[] = {sizeof(Parameters)...};
  size_t starts[sizeof...(I) + 1] = {0};
  for (size_t i = 0; i < sizeof...(I); i++) starts[i + 1] = starts[i] + sizes[i];
  if (starts[sizeof...(I)] != packed_size) fail("the arguments do not match the parameters");
  std::tuple<Parameters...> arguments;
  (memcpy(&std::get<I>(arguments), packed + starts[I], sizes[I]), ...);
  body = [&] { kernel(std::get<I>(arguments)...); };
  run_grid(blocks, block_size);
}

template <class... Parameters, class... Launch>
static void launch_kernel(void (*kernel)(Parameters...), Launch... how) {
  launch(kernel, how..., std::index_sequence_for<Parameters...>());
}

}  // namespace fibers

#define EXPORT(kernel)                                                                          \
  extern "C" void launch_##kernel(unsigned blocks, unsigned size, const char* args, size_t n) { \
    fibers::launch_kernel(kernel, blocks, size, args, n);                                       \
  }

template <class To, class From>
static inline To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}
static inline unsigned __float_as_uint(float x) { return bits_as<unsigned>(x); }
static inline float __uint_as_float(unsigned x) { return bits_as<float>(x); }

#define CALLER int line = __builtin_LINE()
static inline void __syncthreads(CALLER) { fibers::wait(fibers::BLOCK_BARRIER, line); }
static inline int __syncthreads_count(bool vote, CALLER) {
  static bool votes[fibers::MAX_THREADS];
  votes[threadIdx.x] = vote;
  __syncthreads(line);
  const int count = std::accumulate(votes, votes + blockDim.x, 0);
  __syncthreads(line);
  return count;
}
static inline void __syncwarp(CALLER) { fibers::wait(fibers::WARP, line); }

template <class T>
static inline T __shfl_sync(unsigned, T value, unsigned lane, CALLER) {
  return bits_as<T>(fibers::exchange(bits_as<unsigned>(value), line)[lane % 32]);
}
template <class T>
static inline T __shfl_xor_sync(unsigned mask, T value, unsigned bits, CALLER) {
  return __shfl_sync(mask, value, threadIdx.x ^ bits, line);
}
static inline unsigned __ballot_sync(unsigned, bool vote, CALLER) {
  const unsigned* votes = fibers::exchange(unsigned(vote) << threadIdx.x % 32, line);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= votes[lane];
  return lanes;
}
static inline bool __any_sync(unsigned mask, bool vote, CALLER) {
  return __ballot_sync(mask, vote, line);
}

template <class T>
static inline T atomicAdd(T* sum, T value) {
  return std::exchange(*sum, *sum + value);
}
static inline unsigned atomicInc(unsigned* count, unsigned) { return atomicAdd(count, 1u); }
template <class T>
static inline T __ldg(const T* address) {
  return *address;
}
template <class T>
static inline T __ldcs(const T* address) {
  return *address;
}
template <class T>
static inline T min(T a, T b) {
  return a < b ? a : b;
}
template <class T>
static inline T max(T a, T b) {
  return a > b ? a : b;
}

static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> shift % 32;
}
static inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}

// Built with -ffp-contract=off, so nothing is fused.
static inline float __fadd_rn(float a, float b) { return a + b; }
static inline float __fmul_rn(float a, float b) { return a * b; }
static inline float __fdividef(float a, float b) { return a / b; }
static inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
static inline float rsqrtf(float x) { return 1 / sqrtf(x); }
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __expf expf
#define __powf powf

// In place of kernels/intrinsics.cuh.
struct Half2 {
  unsigned bits;
};
static inline Half2 to_half2(float low, float high) {
  return {bits_as<unsigned short>(_Float16(low)) | unsigned(bits_as<unsigned short>(_Float16(high)))
                                                       << 16};
}
static inline float2 to_float2(Half2 pair) {
  return {bits_as<_Float16>((unsigned short)pair.bits),
          bits_as<_Float16>((unsigned short)(pair.bits >> 16))};
}
static inline Half2 low_twice(Half2 pair) { return {(pair.bits & 0xffff) * 0x10001}; }
static inline Half2 high_twice(Half2 pair) { return {(pair.bits >> 16) * 0x10001}; }

template <class Finish>
static inline Half2 mad(Half2 a, Half2 b, Half2 c, Finish finish) {
  float2 x = to_float2(a), y = to_float2(b), z = to_float2(c);
  return to_half2(finish(x.x * y.x + z.x), finish(x.y * y.y + z.y));
}
static inline Half2 mad(Half2 a, Half2 b, Half2 c) {
  return mad(a, b, c, [](float x) { return x; });
}
static inline Half2 mad_clamped(Half2 a, Half2 b, Half2 c) {
  return mad(a, b, c, [](float x) { return __saturatef(x); });
}
static inline Half2 square_flushed(Half2 a) {
  return mad(a, a, Half2{0}, [](float x) { return x < 0x1p-14f ? 0 : x; });
}
static inline Half2 operator*(Half2 a, Half2 b) { return mad(a, b, Half2{0}); }
static inline Half2 is_above(Half2 a, Half2 b) {
  float2 x = to_float2(a), y = to_float2(b);
  return to_half2(x.x > y.x, x.y > y.y);
}

static inline float mad_clamped(float a, float b, float c) { return __saturatef(a * b + c); }
static inline float fast_sqrt(float x) { return sqrtf(x); }
static inline float fast_reciprocal(float x) { return 1 / x; }
static inline float fast_rsqrt(float x) { return rsqrtf(x); }
static inline float fast_log2(float x) { return log2f(x); }
static inline float fast_exp2(float x) { return x < -126 ? 0 : exp2f(x); }
static inline unsigned select_bits(unsigned mask, unsigned a, unsigned b) {
  return (a & mask) | (b & ~mask);
}
static inline unsigned top_bit(unsigned word) { return 31 - __clz(word); }
static inline unsigned lanes_with_bit(unsigned value, unsigned bit, CALLER) {
  return __ballot_sync(~0u, value & bit, line);
}
template <int LANES = 32>
static inline unsigned warp_inclusive_sum(unsigned value, CALLER) {
  const unsigned* values = fibers::exchange(value, line);
  return std::accumulate(values, values + threadIdx.x % 32, value);
}
static inline unsigned multiprocessor_id() { return blockIdx.x / 32; }  // as the probe deals them
