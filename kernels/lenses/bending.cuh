// In a panorama, a large splat or one near a pole bends along the latitudes. The reference's
// bending.py explains how it is drawn. Preprocess marks it by making its ellipse's `a` negative.

struct BentBox {
  bool is_bent;
  float2 low, high;  // the corners of the pixels that it can reach

  __device__ BentBox(const Ellipse& e, const Lens& lens) {
    const float a = fabsf(e.a), c = fabsf(e.c);
    const float reach_y = fast_divide(fast_sqrt(CUTOFF_EXPONENT - e.exponent), c);
    const float reach_x = fast_divide(reach_y * fast_sqrt(e.b * e.b + c * c), a);
    const float longitude = fast_divide(e.x - lens.cx, lens.fx),
                latitude = fast_divide(e.y - lens.cy, lens.fy);
    const float sine = fabsf(__sinf(latitude)), cosine = fmaxf(__cosf(latitude), POLE_RADIUS);
    const float east = fast_divide(reach_x * cosine, lens.fx),
                south = fast_divide(reach_y, lens.fy);
    const float squared = east * east + south * south, radius = fast_sqrt(squared);
    is_bent = radius * sine > LEAST_BEND * cosine && reach_x > TILE;
    if (!is_bent && e.a > 0) return;

    const float least_along = fmaxf(fast_divide(4 - squared, 4 + squared), -1);
    const float from_axis = least_along * cosine - south * sine;
    const float poleward = fminf(fabsf(latitude) + radius, asinf(fminf(sine + south * cosine, 1)));
    const float equatorward =
        fmaxf(fabsf(latitude) - radius, asinf(fmaxf(least_along * sine - south * cosine, -1)));
    const float half_width = fast_atan2(east, from_axis),
                whole = fabsf(longitude) <= PI ? PI : -1e9f;
    low = {lens.fx * (from_axis <= 0 ? -whole : longitude - half_width) + lens.cx,
           lens.fy * (latitude >= 0 ? equatorward : -poleward) + lens.cy};
    high = {lens.fx * (from_axis <= 0 ? whole : longitude + half_width) + lens.cx,
            lens.fy * (latitude >= 0 ? poleward : -equatorward) + lens.cy};
  }
};

// The ellipse that matches the splat at this point of the picture.
__device__ inline Ellipse bent_at(Ellipse e, float2 point, const Lens& lens) {
  const float per_x = fast_reciprocal(lens.fx), per_y = fast_reciprocal(lens.fy);
  const float limit = PI / 2 - 0.5f * per_y, own = (e.y - lens.cy) * per_y;
  const float latitude = clamp((point.y - lens.cy) * per_y, -limit, limit);
  const float longitude = (point.x - e.x) * per_x;
  const float sin_own = __sinf(own), sin_y = __sinf(latitude), sin_x = __sinf(longitude);
  const float cos_own = __cosf(own), cos_y = __cosf(latitude), cos_x = __cosf(longitude);

  // Each is a value, and its derivatives by longitude and by latitude.
  const float3 east = {cos_y * sin_x, cos_y * cos_x, -sin_y * sin_x};
  const float3 level = {cos_y * cos_x, -cos_y * sin_x, -sin_y * cos_x}, height = {sin_y, 0, cos_y};
  const float3 along = sin_own * height + cos_own * level;
  const float gain = 2 * fast_reciprocal(fmaxf(1 + along.x, 1e-6f));
  const auto in_pixels = [&](float3 part, float focal) {
    const float share = 0.5f * gain * part.x;
    return gain * focal *
           float3{part.x, (part.y - share * along.y) * per_x, (part.z - share * along.z) * per_y};
  };
  const float3 x = in_pixels(east, fast_divide(lens.fx, fmaxf(cos_own, POLE_RADIUS)));
  const float3 y = in_pixels(cos_own * height - sin_own * level, lens.fy);

  const float a = -e.a, c = fabsf(e.c), det = x.y * y.z - x.z * y.y,
              inverse_det = fast_reciprocal(det);
  const float ux = a * x.y + e.b * y.y, uy = a * x.z + e.b * y.z, vx = c * y.y, vy = c * y.z;
  const float inverse_a = fast_rsqrt(ux * ux + vx * vx);
  e.x = point.x - (y.z * x.x - x.z * y.x) * inverse_det;
  e.y = lens.fy * latitude + lens.cy - (x.y * y.x - y.y * x.x) * inverse_det;
  e.a = (ux * ux + vx * vx) * inverse_a, e.b = (ux * uy + vx * vy) * inverse_a;
  e.c = copysignf(a * c * det * inverse_a, bent_splat_needs_fp32(e) ? -1 : 1);
  e.a_red = to_half2(e.a, to_float2(e.a_red).y);
  return e;
}
