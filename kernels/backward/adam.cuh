// The Adam optimiser (Kingma and Ba 2015). Each splat counts its own steps.

constexpr int PARAMETERS = SHAPE_PARAMETERS + COLOR_VALUES;
constexpr float BETA1 = 0.9f, BETA2 = 0.995f;

// One splat's column of the arrays that hold a row for each parameter.
struct Column {
  float* first;
  size_t stride;

  __device__ Column(float* rows, uint splat, uint splats) : first(rows + splat), stride(splats) {}
  __device__ float& operator[](int row) const { return first[row * stride]; }
  __device__ float3 three(int row) const {
    return {(*this)[row], (*this)[row + 1], (*this)[row + 2]};
  }
};

struct Adam {
  Column moments;
  float bias_correction;

  __device__ Adam(Column moments, float steps)
      : moments(moments),
        bias_correction(sqrtf(1 - __powf(BETA2, steps)) / (1 - __powf(BETA1, steps))) {}

  // Returns the change of the parameter.
  __device__ float step(int parameter, float gradient, float learning_rate) const {
    float mean = BETA1 * moments[parameter] + (1 - BETA1) * gradient;
    float square = BETA2 * moments[PARAMETERS + parameter] + (1 - BETA2) * gradient * gradient;
    moments[parameter] = mean, moments[PARAMETERS + parameter] = square;
    return -learning_rate * bias_correction * mean * rsqrtf(square + 1e-24f);
  }
  __device__ float3 step(int first, float3 gradient, float learning_rate) const {
    return {step(first, gradient.x, learning_rate), step(first + 1, gradient.y, learning_rate),
            step(first + 2, gradient.z, learning_rate)};
  }
};
