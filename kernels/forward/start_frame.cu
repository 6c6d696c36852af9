// Stage 0: fetches the frame's description from the host's memory, makes its draws, and zeroes the
// counters. Every kernel's arguments then stay the same, so a frame is one graph launch.

struct Double3 {
  double x, y, z;

  __device__ double dot(Double3 other) const { return x * other.x + y * other.y + z * other.z; }
  __device__ Double3 cross(Double3 b) const {
    return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x};
  }
  __device__ float3 rounded() const { return {float(x), float(y), float(z)}; }
};

// A Pose, as three rows and a translation.
struct Affine {
  Double3 rows[3], translation;

  __device__ static Affine of(const Pose& pose) {
    const double* m = pose.matrix;
    return {{{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}}, {m[3], m[7], m[11]}};
  }
  __device__ Double3 moved(Double3 p) const {
    return {rows[0].dot(p) + translation.x, rows[1].dot(p) + translation.y,
            rows[2].dot(p) + translation.z};
  }
  __device__ Double3 transposed_times(Double3 v) const {
    return {v.dot({rows[0].x, rows[1].x, rows[2].x}), v.dot({rows[0].y, rows[1].y, rows[2].y}),
            v.dot({rows[0].z, rows[1].z, rows[2].z})};
  }
  // Not by the transpose, since a rounded rotation is not quite orthonormal.
  __device__ Affine inverse() const {
    const Double3 a = rows[1].cross(rows[2]), b = rows[2].cross(rows[0]),
                  c = rows[0].cross(rows[1]);
    const double k = 1 / rows[0].dot(a);
    Affine inverse = {
        {{k * a.x, k * b.x, k * c.x}, {k * a.y, k * b.y, k * c.y}, {k * a.z, k * b.z, k * c.z}},
        {}};
    inverse.translation = inverse.moved({-translation.x, -translation.y, -translation.z});
    return inverse;
  }
  __device__ Affine after(const Affine& first) const {
    return {{first.transposed_times(rows[0]), first.transposed_times(rows[1]),
             first.transposed_times(rows[2])},
            moved(first.translation)};
  }
};

// For the largest of a view's objects, as it is posed. A room ends the search at once.
__device__ inline float trainer_near(const Frame& frame, uint view, const Object* objects,
                                     uint object_count) {
  if (!frame.object_poses) return frame.squeezed_below;
  float near = 0;
  for (uint i = 0; i < object_count && near < TRAINER_NEAR; i++) {
    const Double3 row = Affine::of(frame.object_poses[view * frame.poses_per_view + i]).rows[0];
    near = fmaxf(near, objects[i].radius * sqrtf(row.dot(row)) / RADIUS_PER_TRAINER_NEAR);
  }
  return near ? fminf(near, TRAINER_NEAR) : TRAINER_NEAR;
}

// Poses are joined in double precision, so that surveyed coordinates keep their detail.
__device__ inline void make_draw(const Frame& frame, uint layer, uint object_index,
                                 const Object& object, const Object* objects, uint object_count,
                                 Draw& draw) {
  const uint view_index = layer / frame.lens.copies;
  // First, while registers are free.
  const float close =
      frame.near ? frame.near : trainer_near(frame, view_index, objects, object_count);
  Affine pose = frame.cameras_to_world ? Affine::of(frame.cameras_to_world[view_index]).inverse()
                                       : Affine::of(frame.world_to_camera);
  float squared_scale = 1;
  if (frame.object_poses) {
    const Affine placed =
        Affine::of(frame.object_poses[view_index * frame.poses_per_view + object_index]);
    pose = pose.after(placed), squared_scale = placed.rows[0].dot(placed.rows[0]);
  }
  pose.translation = pose.moved({object.origin[0], object.origin[1], object.origin[2]});

  draw.right = pose.rows[0].rounded(), draw.down = pose.rows[1].rounded();
  draw.forward = pose.rows[2].rounded(), draw.translation = pose.translation.rounded();
  draw.eye = -1 / squared_scale * pose.transposed_times(pose.translation).rounded();
  draw.residual = pose.moved({draw.eye.x, draw.eye.y, draw.eye.z}).rounded();
  draw.scale = sqrtf(squared_scale), draw.time = frame.times ? frame.times[view_index] : frame.time;
  draw.lens = frame.lens, draw.panel = frame.panel;
  draw.first_bin = first_bin_of_view(view_index, frame);
  draw.panel_corner = {float(frame.panel.x), float(frame.panel.y)};
  draw.panel_last = {frame.panel.width - 1.0f, frame.panel.height - 1.0f};
  draw.slot_offset = layer * frame.slots_per_layer + object.first_slot - object.first_splat;
  draw.copy = layer % frame.lens.copies;
  draw.close = close, draw.near = frame.near ? frame.near : DEFAULT_NEAR_SHARE * close;
  draw.squeezed_below = frame.squeezed_below, draw.first_key_bits = frame.first_key_bits;
  draw.dilation = object.dilation, draw.dilation_reach = object.dilation_reach;
  draw.antialiased = object.antialiased;
  draw.box_corners = frame.box_corners, draw.open_sums = frame.slab ? frame.open_sums : nullptr;
  draw.frustum = frustum_of(draw);
}

// A layer has a draw for each object. A view has a layer for each of its lens's copies.
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
    start_frame(const volatile uint* posted, uint* frame_words, const Object* objects,
                uint object_count, Draw* draws, uint draw_count, uint4* counters,
                uint counter_quads) {
  static_assert(sizeof(Frame) <= 4 * BLOCK, "one block copies it");
  __shared__ Frame frame;
  const uint thread = blockIdx.x * BLOCK + threadIdx.x;
  if (thread < counter_quads) counters[thread] = {0, 0, 0, 0};
  if (blockIdx.x * BLOCK >= draw_count) return;

  const uint layer = thread / object_count, index = thread % object_count;
  const Object object = read_only(objects[index]);
  if (threadIdx.x < sizeof(Frame) / 4) {
    const uint word = posted[threadIdx.x];
    ((uint*)&frame)[threadIdx.x] = word;
    if (blockIdx.x == 0) frame_words[threadIdx.x] = word;
  }
  __syncthreads();
  if (thread < draw_count)
    make_draw(frame, layer, index, object, objects, object_count, draws[thread]);
}
