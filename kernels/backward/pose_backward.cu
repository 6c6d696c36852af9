// The gradient by a rigid motion of the whole scene, which is the camera's own motion reversed.
// It leaves out that colours change with the direction of view: a pose should fit the geometry.

// It must run before `optimize`, which clears the splats' sums.
extern "C" __global__ void __launch_bounds__(OPTIMIZE_BLOCK)
    pose_backward(const TrainingBuffers buffers, uint splats) {
  const uint splat = blockIdx.x * OPTIMIZE_BLOCK + threadIdx.x;
  const Draw& draw = *buffers.draws;
  ViewGradient* total = buffers.step->view_gradient;
  if (!total || must_be_redrawn(*buffers.frame, *buffers.counters)) return;

  Values<6> gradient = {};
  if (splat < splats && buffers.screen_gradients[splat].weight != 0) {
    const float3 p = in_camera_axes(buffers.bounds[splat].centre, draw);
    const Body body = buffers.bodies[splat];
    const ShapeGradient grad = shape_gradient(buffers.screen_gradients[splat],
                                              read_only(buffers.ellipses[splat]), p, body, draw);
    const float3 turn =
        cross(in_model_axes(p, draw), grad.centre) + rotated(body.rotation, grad.rotation);
    if (dot(turn, turn) + dot(grad.centre, grad.centre) < 1e36f)
      gradient = {{turn.x, turn.y, turn.z, grad.centre.x, grad.centre.y, grad.centre.z}};
  }
  const float sum = block_sums(gradient);
  if (threadIdx.x < 6 && sum != 0) atomicAdd(&total->turn.x + threadIdx.x, sum);
}
