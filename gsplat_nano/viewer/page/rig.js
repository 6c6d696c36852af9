// A camera that rotates in place, or orbits a pivot ahead of it. Its axes are right, down and forward.

const plus = (a, b, scale = 1) => a.map((value, i) => value + scale * b[i]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((value) => value / Math.hypot(...a));
const without = (a, axis) => plus(a, axis, -dot(a, axis));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function turned(vector, axis, angle) {
  const across = cross(axis, vector);
  return plus(plus(vector, across, Math.sin(angle)), cross(axis, across), 1 - Math.cos(angle));
}

const STEEP = 1.4; // radians from the horizon
const STEEPEST = 1.55; // past the pole, dragging would reverse

const lensOf = ({ camera_to_world, ...lens }) => lens;

class Rig {
  // It has the camera's own lens until `leaveCamera`, and then that of `free_camera`, a plain pinhole.
  constructor({ camera, free_camera, distance }, up) {
    const pose = camera.camera_to_world, lens = lensOf(camera), freeLens = lensOf(free_camera);
    const column = (i) => pose.slice(0, 3).map((row) => row[i]);
    Object.assign(this, { lens, freeLens, distance, up, firstDistance: distance });
    this.axes = [0, 1, 2].map(column);
    this.position = column(3);
  }

  leaveCamera() {
    this.lens = this.freeLens;
  }

  // The lens's whole picture, and more at the edges if the aspect differs.
  camera(width, height) {
    const lens = this.lens, scale = Math.min(width / lens.width, height / lens.height);
    const rows = [0, 1, 2].map((i) => [...this.axes.map((axis) => axis[i]), this.position[i]]);
    return {
      ...lens, width, height, fx: lens.fx * scale, fy: lens.fy * scale,
      cx: width / 2 + (lens.cx - lens.width / 2) * scale,
      cy: height / 2 + (lens.cy - lens.height / 2) * scale,
      camera_to_world: [...rows, [0, 0, 0, 1]],
    };
  }

  // Removes the roll. Near the vertical that could spin the picture, so the camera tilts instead.
  level() {
    const [right, , forward] = this.axes, isSteep = Math.abs(dot(forward, this.up)) > Math.sin(STEEP);
    const level = unit(isSteep ? without(right, this.up) : cross(forward, this.up));
    const ahead = unit(without(forward, level));
    this.axes = [level, cross(ahead, level), ahead];
  }

  // The rig must be level.
  look(yaw, pitch) {
    const [right, down, forward] = this.axes;
    const now = Math.atan2(dot(forward, this.up), -dot(down, this.up));
    const tilt = clamp(now + pitch, Math.min(now, -STEEPEST), Math.max(now, STEEPEST)) - now;
    this.axes = this.axes.map((axis) => turned(turned(axis, right, tilt), this.up, yaw));
  }

  orbit(yaw, pitch) {
    this.slide(0, 0, 1);
    this.look(yaw, pitch);
    this.slide(0, 0, -1);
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

  // Turns to a point, and makes it the pivot. A step sideways instead could end inside a wall.
  face(point) {
    const offset = plus(point, this.position, -1);
    this.distance = Math.hypot(...offset);
    this.axes[2] = unit(offset);
    this.level();
  }
}
