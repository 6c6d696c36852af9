// A camera that turns about a point ahead of it. Its axes are right, down and forward.

const plus = (a, b, scale = 1) => a.map((value, i) => value + scale * b[i]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((value) => value / Math.hypot(...a));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function turned(vector, axis, angle) {
  const across = cross(axis, vector);
  return plus(plus(vector, across, Math.sin(angle)), cross(axis, across), 1 - Math.cos(angle));
}

const STEEPEST = 1.55; // radians from the horizon; past the pole, dragging would reverse

class Rig {
  constructor({ camera_to_world: pose, ...lens }, distance, up) {
    const column = (i) => pose.slice(0, 3).map((row) => row[i]);
    Object.assign(this, { lens, distance, up, firstDistance: distance });
    this.axes = [0, 1, 2].map(column);
    this.position = column(3);
  }

  // As Camera.fitted: the lens's whole picture, and more at the edges if the aspect differs.
  camera(width, height) {
    const lens = this.lens, scale = Math.min(width / lens.width, height / lens.height);
    const rows = [0, 1, 2].map((i) => [...this.axes.map((axis) => axis[i]), this.position[i]]);
    return {
      width, height, fx: lens.fx * scale, fy: lens.fy * scale,
      cx: width / 2 + (lens.cx - lens.width / 2) * scale,
      cy: height / 2 + (lens.cy - lens.height / 2) * scale,
      camera_to_world: [...rows, [0, 0, 0, 1]],
    };
  }

  orbit(yaw, pitch) {
    const pivot = plus(this.position, this.axes[2], this.distance);
    const now = Math.asin(clamp(dot(this.axes[2], this.up), -1, 1));
    const tilt = clamp(now + pitch, Math.min(now, -STEEPEST), Math.max(now, STEEPEST)) - now;
    const level = cross(this.axes[2], this.up);
    const right = unit(Math.hypot(...level) > 1e-6 ? level : this.axes[0]);
    this.axes = this.axes.map((axis) => turned(turned(axis, right, tilt), this.up, yaw));
    this.position = plus(pivot, this.axes[2], -this.distance);
  }

  // Along its own axes, in units of the distance to the pivot.
  slide(...steps) {
    steps.forEach((step, i) => (this.position = plus(this.position, this.axes[i], step * this.distance)));
  }

  // Close up, the pivot is pushed ahead, so that zooming never stalls.
  zoom(factor) {
    factor = Math.min(factor, (100 * this.firstDistance) / this.distance);
    this.slide(0, 0, 1 - factor);
    this.distance = Math.max(this.distance * factor, this.firstDistance / 20);
  }

  // Makes a point, given in its own axes, the pivot.
  centre(x, y, z) {
    this.slide(x / this.distance, y / this.distance, 0);
    this.distance = z;
  }
}
