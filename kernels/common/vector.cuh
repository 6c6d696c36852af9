// Three-vectors and rotations.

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

__device__ inline float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ inline float3 rotated(Quat q, float3 v) {
  float3 turn = cross(q.xyz, v);
  return v + 2 * (q.w * turn + cross(q.xyz, turn));
}

// Turns `v` by the inverse of the unit quaternion.
__device__ inline float3 unrotated(Quat q, float3 v) { return rotated({-q.w, q.xyz}, v); }
