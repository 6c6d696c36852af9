// The second half of a Gauss-Newton iteration: one block sums the cells' terms, and moves the pose.

// Solves the damped normal equations, by Gauss-Jordan elimination. They need no pivoting.
__device__ inline void solve(const CellTerms& sums, float damping, float (&rows)[6][7]) {
  const uint row = lane_id() % 6;
  if (lane_id() < 6) {
    for (uint column = 0; column < 6; column++) {
      const uint larger = max(row, column);
      rows[row][column] = sums.hessian[larger * (larger + 1) / 2 + min(row, column)];
    }
    rows[row][row] += damping * rows[row][row] + LEAST_CURVATURE;
    rows[row][6] = -sums.gradient[row];
  }
  for (uint pivot = 0; pivot < 6; pivot++) {
    __syncwarp();
    if (lane_id() >= 6 || row == pivot) continue;
    const float share = rows[row][pivot] / rows[pivot][pivot];
    for (uint column = pivot; column < 7; column++)
      rows[row][column] -= share * rows[pivot][column];
  }
  __syncwarp();
}

// `result` is in the host's memory.
extern "C" __global__ void __launch_bounds__(BLOCK)
    step_pose(const PyramidLevel level, const CellTerms* __restrict__ cells, AlignmentState* state,
              AlignmentResult* result) {
  static_assert(sizeof(CellTerms) == 32 * sizeof(float), "a lane sums each number");
  __shared__ float of_warp[WARPS][32], rows[6][7];
  __shared__ CellTerms sums;
  float sum = 0;
  for (uint cell = warp_id(); cell < level.cells; cell += WARPS)
    sum += ((const float*)(cells + cell))[lane_id()];
  of_warp[warp_id()][lane_id()] = sum;
  __syncthreads();
  if (warp_id()) return;
  for (uint warp = 1; warp < WARPS; warp++) sum += of_warp[warp][lane_id()];
  ((float*)&sums)[lane_id()] = sum;
  if (result) ((float*)&result->sums[level.index])[lane_id()] = sum;
  __syncwarp();
  solve(sums, level.damping, rows);
  if (lane_id()) return;

  const auto solved = [&](int i) { return rows[i][6] / rows[i][i]; };
  const float3 move = {solved(0), solved(1), solved(2)};
  const float3 half_turn = 0.5f * float3{solved(3), solved(4), solved(5)};
  const float scale = 1 / sqrtf(1 + dot(half_turn, half_turn));
  const Quat step = {scale, scale * half_turn}, before = state->rotation;
  const AlignmentState after = {
      {step.w * before.w - dot(step.xyz, before.xyz),
       step.w * before.xyz + before.w * step.xyz + cross(step.xyz, before.xyz)},
      rotated(step, state->translation) + move};
  *state = after;
  if (result) result->state = after;
}
