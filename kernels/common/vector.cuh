// Three-vectors, angles and rotations.

constexpr float PI = 3.141592654f;

__device__ inline float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ inline float3 operator*(float k, float3 a) { return {k * a.x, k * a.y, k * a.z}; }
__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float dot(float3 a, float3 b, float plus) {
  return a.x * b.x + (a.y * b.y + (a.z * b.z + plus));
}
__device__ inline float length(float3 v) { return fast_sqrt(dot(v, v)); }
__device__ inline float largest(float3 v) { return fmaxf(v.x, fmaxf(v.y, v.z)); }

// atan2f within 0.0000004, in a third of its instructions. The polynomial is a minimax fit.
__device__ inline float fast_atan2(float y, float x) {
  constexpr float TERMS[] = {0.00262223673f, -0.0151325045f, 0.0411218069f, -0.0736670196f,
                             0.105739303f,   -0.14185974f,   0.199903965f,  -0.333329856f};
  const float slope =
      fast_divide(fminf(fabsf(x), fabsf(y)), fmaxf(fmaxf(fabsf(x), fabsf(y)), 1e-30f));
  float sum = TERMS[0];
#pragma unroll
  for (int i = 1; i < 8; i++) sum = sum * (slope * slope) + TERMS[i];
  float angle = sum * (slope * slope) * slope + slope;
  if (fabsf(y) > fabsf(x)) angle = PI / 2 - angle;
  return copysignf(x < 0 ? PI - angle : angle, y);
}

__device__ inline float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ inline float3 rotated(Quat q, float3 v) {
  float3 turn = cross(q.xyz, v);
  return v + 2 * (q.w * turn + cross(q.xyz, turn));
}

// Turns `v` by the inverse of the unit quaternion.
__device__ inline float3 unrotated(Quat q, float3 v) { return rotated({-q.w, q.xyz}, v); }
