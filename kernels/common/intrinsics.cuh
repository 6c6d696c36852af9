// The instructions that CUDA C++ offers only through headers, which NVRTC 10.2 lacks.
// The tests' CPU build brings its own.
#ifndef CPU_BUILD

// Two fp16 values in one register.
struct Half2 {
  unsigned bits;
};

__device__ inline Half2 to_half2(float low, float high) {
  Half2 pair;
  asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
      : "=r"(pair.bits)
      : "f"(low), "f"(high));
  return pair;
}

__device__ inline float2 to_float2(Half2 pair) {
  float2 wide;
  asm("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
      : "=f"(wide.x), "=f"(wide.y)
      : "r"(pair.bits));
  return wide;
}

// These two cost nothing: the assembler folds them into the instruction that uses them.
__device__ inline Half2 low_twice(Half2 pair) {
  asm("{.reg .f16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {l, l};}" : "+r"(pair.bits));
  return pair;
}

__device__ inline Half2 high_twice(Half2 pair) {
  asm("{.reg .f16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {h, h};}" : "+r"(pair.bits));
  return pair;
}

#if __CUDA_ARCH__ >= 530
#define HALF2_OPERATION(name, instruction)                  \
  __device__ inline Half2 name(Half2 a, Half2 b, Half2 c) { \
    Half2 result;                                           \
    asm(instruction " %0, %1, %2, %3;"                      \
        : "=r"(result.bits)                                 \
        : "r"(a.bits), "r"(b.bits), "r"(c.bits));           \
    return result;                                          \
  }
HALF2_OPERATION(mad, "fma.rn.f16x2")
HALF2_OPERATION(mad_clamped, "fma.rn.sat.f16x2")  // to 0..1

// Zero where the square is below 2^-14.
__device__ inline Half2 square_flushed(Half2 a) {
  asm("mul.rn.ftz.f16x2 %0, %0, %0;" : "+r"(a.bits));
  return a;
}

__device__ inline Half2 operator*(Half2 a, Half2 b) {
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));
  return a;
}

// 1 where a > b, else 0.
__device__ inline Half2 is_above(Half2 a, Half2 b) {
  asm("set.gt.f16x2.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));
  return a;
}
#endif

__device__ inline float mad_clamped(float a, float b, float c) {
  asm("fma.rn.ftz.sat.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c));
  return a;
}

__device__ inline float fast_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float fast_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float fast_log2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Bits of `a` where `mask` is set, and of `b` elsewhere.
__device__ inline unsigned select_bits(unsigned mask, unsigned a, unsigned b) {
  asm("lop3.b32 %0, %0, %1, %2, 0xca;" : "+r"(mask) : "r"(a), "r"(b));
  return mask;
}

// The position of the highest set bit.
__device__ inline unsigned top_bit(unsigned word) {
  asm("bfind.u32 %0, %0;" : "+r"(word));
  return word;
}

// The lanes whose `value` has `bit` set. From C++, compilers spend three instructions on the test.
__device__ inline unsigned lanes_with_bit(unsigned value, unsigned bit) {
  asm volatile(
      "{.reg .pred p; and.b32 %0, %0, %1; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, "
      "0xffffffff;}"
      : "+r"(value)
      : "r"(bit));
  return value;
}

// The sum of `value` over this lane and those before it, for the first LANES lanes. The shuffle's
// own flag saves a compare.
template <int LANES = 32>
__device__ inline unsigned warp_inclusive_sum(unsigned value) {
#pragma unroll
  for (int step = 1; step < LANES; step *= 2)
    asm volatile(
        "{.reg .pred p; .reg .b32 t; shfl.sync.up.b32 t|p, %0, %1, 0, 0xffffffff; @p add.u32 %0, "
        "%0, t;}"
        : "+r"(value)
        : "r"(step));
  return value;
}

__device__ inline unsigned multiprocessor_id() {
  unsigned id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

#endif
