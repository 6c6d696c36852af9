// Turns a mouse, fingers and held keys into drags, pans, zooms, taps and flight.

const TAP_SLOP = 5; // pixels
const DOUBLE_TAP_SLOP = 24;
const DOUBLE_TAP_MS = 350;
const FLIGHT_KEYS = { KeyD: [1, 0, 0], KeyA: [-1, 0, 0], KeyQ: [0, 1, 0], KeyE: [0, -1, 0], KeyW: [0, 0, 1], KeyS: [0, 0, -1] };

function watchPointers(surface, on) {
  const pointers = new Map();
  let isDragging = false, lastTap = null;
  const place = (event) => ({ x: event.clientX, y: event.clientY });
  const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

  surface.onpointerdown = (event) => {
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    isDragging = pointers.size > 1;
  };
  surface.onpointermove = (event) => {
    const before = pointers.get(event.pointerId), now = place(event);
    if (!before || !(isDragging ||= apart(before, now) > TAP_SLOP)) return;
    pointers.set(event.pointerId, now);
    const dx = now.x - before.x, dy = now.y - before.y;
    const other = [...pointers.values()].find((pointer) => pointer !== now);
    if (other) {
      on.pan(dx / 2, dy / 2);
      on.zoom((apart(before, other) + 1) / (apart(now, other) + 1));
    } else if (event.shiftKey || event.buttons > 1) on.pan(dx, dy);
    else on.drag(dx, dy);
  };
  surface.onpointercancel = (event) => pointers.delete(event.pointerId);
  surface.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || isDragging || event.button) return;
    const tap = { ...place(event), time: event.timeStamp };
    on.tap(tap.x, tap.y, lastTap && tap.time - lastTap.time < DOUBLE_TAP_MS && apart(tap, lastTap) < DOUBLE_TAP_SLOP);
    lastTap = tap;
  };
  surface.oncontextmenu = (event) => event.preventDefault();
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A touchpad's pinch comes as small steps with Ctrl, and some wheels count in lines.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 8 : 1);
    on.zoom(Math.exp(clamp(pixels, -200, 200) / 700));
  }, { passive: false });
}

// Gives a function that says which way the held keys point, or null.
function watchKeys(shortcuts, onFlight) {
  const held = new Set();
  onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const shortcut = shortcuts[event.key.toLowerCase()];
    if (event.code in FLIGHT_KEYS) {
      held.add(event.code);
      onFlight();
    } else if (shortcut) shortcut();
    else return;
    if (event.target instanceof HTMLSelectElement) event.preventDefault(); // it would search its list
  };
  onkeyup = (event) => held.delete(event.code);
  onblur = () => held.clear();
  return () => (held.size ? [...held].map((code) => FLIGHT_KEYS[code]).reduce((a, b) => plus(a, b)) : null);
}
