// Holds the view, and tells the server whenever it changes. Nothing runs while it does not.

const RADIANS_A_PIXEL = 0.006;
const FLIGHT_A_SECOND = 0.6; // of the distance to the pivot
const CLIP_SECONDS = 5;
const CPU_PIXELS = 1280 * 800;
const RETRY_MS = 1500;
const HINT = "Drag to orbit. Scroll or pinch to zoom. Click a pixel to see what it is made of.";

const view = { serial: 0, scene: 0, mode: "color", time: 0 };
let socket, hello, rig;
let visit = null; // the camera last jumped to
let photograph = null; // the lens of its photograph, once that has come
let isAtCamera = false, wantsPhotograph = false, isPlaying = false;
let centreOn = null; // the camera of a double tap, until its probe says how far away that was

function send(kind, fields) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ kind, ...fields }));
}

function cameraOfSize(width, height, mostPixels) {
  const scale = Math.min(1, Math.sqrt(mostPixels / (width * height)));
  return rig.camera(...[width, height].map((side) => Math.max(1, Math.floor(side * scale))));
}

function screenCamera() {
  const density = Math.min(devicePixelRatio, 2);
  const mostPixels = hello.scenes[view.scene].device ? hello.max_pixels : CPU_PIXELS;
  return cameraOfSize(innerWidth * density, innerHeight * density, mostPixels);
}

// Changes are gathered into one view for each of the display's frames.
let isDue = false, lastTick = null;
function changed() {
  if (!rig) return;
  view.serial += 1;
  hideProbe();
  document.body.classList.remove("sharp");
  if (!isDue) requestAnimationFrame(tick);
  isDue = true;
}

function tick(now) {
  const seconds = Math.min((now - (lastTick ?? now)) / 1000, 0.1), heading = flightHeading();
  if (heading) move(() => rig.slide(...heading.map((step) => step * FLIGHT_A_SECOND * seconds)));
  if (isPlaying) view.time = (view.time + seconds / CLIP_SECONDS) % 1;
  send("view", { ...view, camera: screenCamera() });
  showControls();
  isDue = false;
  lastTick = heading || isPlaying ? now : null;
  if (lastTick) changed();
}

function showControls() {
  choose($("modes"), view.mode);
  choose($("scenes"), view.scene);
  press($("play"), isPlaying);
  press($("show-photograph"), wantsPhotograph && isAtCamera);
  $("time").value = view.time;
  $("time-text").value = view.time.toFixed(2);
  $("cameras").value = isAtCamera ? visit.index : "";
  $("show-photograph").hidden = !visit.has_photograph;
  if (isAtCamera && wantsPhotograph && photograph) placePhotograph(photograph, rig.camera(innerWidth, innerHeight));
  else $("compare").hidden = true;
}

function set(fields) {
  Object.assign(view, fields);
  changed();
}

function move(action) {
  if (!rig) return;
  action();
  isAtCamera = false;
  changed();
}

function stepCamera(step) {
  if (visit) send("visit", { index: (visit.index + step + hello.cameras.length) % hello.cameras.length });
}

// At a camera, what is saved has that camera's own size and intrinsics.
function save(kind) {
  if (!rig) return;
  const camera = isAtCamera ? cameraOfSize(rig.lens.width, rig.lens.height, hello.max_pixels) : screenCamera();
  send(kind, { ...view, camera });
}

function togglePlay() {
  isPlaying = !isPlaying && !$("timeline").hidden;
  changed();
}

function centreOnProbe({ x, y, splats }, camera) {
  if (!splats.length) return;
  const { depth } = splats.reduce((a, b) => (b.contribution > a.contribution ? b : a));
  move(() => rig.centre(((x + 0.5 - camera.cx) / camera.fx) * depth, ((y + 0.5 - camera.cy) / camera.fy) * depth, depth));
}

const handlers = {
  hello(message) {
    const isSame = rig && JSON.stringify(message) === JSON.stringify(hello);
    hello = message;
    document.body.classList.remove("offline");
    notice(rig ? "" : HINT);
    if (isSame) return changed();
    Object.assign(view, { scene: 0, time: 0 });
    isPlaying = false;
    showChoices(hello);
    send("visit", { index: 0 });
  },
  visit(message) {
    [visit, photograph, isAtCamera] = [message, null, true];
    rig = new Rig(visit.camera, visit.distance, hello.up);
    if (wantsPhotograph && visit.has_photograph) send("photograph", { index: visit.index });
    changed();
  },
  async photograph({ index, camera }, file) {
    if (index !== visit.index) return;
    paint($("photograph"), await createImageBitmap(file));
    photograph = camera;
    showControls();
  },
  async frame(frame, file) {
    const bitmap = await createImageBitmap(file).finally(() => send("shown"));
    showFrame({ ...frame, sharp: frame.sharp && frame.serial === view.serial }, bitmap, hello);
  },
  probe(probe) {
    if (probe.serial !== view.serial || $("marker").hidden) return;
    if (centreOn) centreOnProbe(probe, centreOn);
    else showProbe(probe, hello.background);
  },
  png: (_, file) => download("view.png", file),
  pose: (_, file) => download("cameras.json", file),
  error: ({ text }) => notice(text, 8),
};

function connect() {
  socket = new WebSocket(location.origin.replace("http", "ws") + location.pathname + location.search);
  socket.binaryType = "arraybuffer";
  let inOrder = Promise.resolve();
  socket.onmessage = ({ data }) => {
    const bytes = new Uint8Array(data), end = bytes.indexOf(10);
    const message = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    const file = new Blob([bytes.subarray(end + 1)]);
    inOrder = inOrder.then(() => handlers[message.kind](message, file)).catch(reportError);
  };
  socket.onclose = () => {
    document.body.classList.add("offline");
    notice("The viewer cannot be reached. Trying again…");
    setTimeout(connect, RETRY_MS);
  };
}

watchPointers($("picture"), {
  orbit: (dx, dy) => move(() => rig.orbit(-dx * RADIANS_A_PIXEL, -dy * RADIANS_A_PIXEL)),
  pan: (dx, dy) => move(() => {
    const { fx, fy } = rig.camera(innerWidth, innerHeight);
    rig.slide(-dx / fx, -dy / fy, 0);
  }),
  zoom: (factor) => move(() => rig.zoom(factor)),
  tap(left, top, isDouble) {
    if (!rig) return;
    if (isPlaying) togglePlay();
    const camera = screenCamera();
    const x = Math.floor((left / innerWidth) * camera.width), y = Math.floor((top / innerHeight) * camera.height);
    centreOn = isDouble ? camera : null;
    place($("marker"), { left, top });
    send("probe", { ...view, camera, x, y });
  },
});

const flightHeading = watchKeys({
  ...Object.fromEntries([...$("modes").children].map((button, i) => [i + 1, () => button.click()])),
  ",": () => stepCamera(-1),
  ".": () => stepCamera(1),
  r: () => stepCamera(0),
  x: () => set({ scene: (view.scene + 1) % hello.scenes.length }),
  p: togglePlay,
  escape: hideProbe,
}, changed);

$("modes").onclick = ({ target }) => target.value && set({ mode: target.value });
$("scenes").onclick = ({ target }) => target.value && set({ scene: Number(target.value) });
$("cameras").onchange = ({ target }) => send("visit", { index: Number(target.value) });
$("previous").onclick = () => stepCamera(-1);
$("next").onclick = () => stepCamera(1);
$("show-photograph").onclick = () => {
  wantsPhotograph = !(wantsPhotograph && isAtCamera);
  if (wantsPhotograph) stepCamera(0);
  else showControls();
};
$("play").onclick = togglePlay;
$("time").oninput = ({ target }) => {
  isPlaying = false;
  set({ time: target.valueAsNumber });
};
$("save-png").onclick = () => save("png");
$("save-camera").onclick = () => save("pose");
onpointerup = onwheel = onkeypress = () => {
  if ($("notice").textContent === HINT) notice("");
};
onresize = changed;
connect();
