// Holds the view, and tells the server whenever it changes. Nothing is drawn while it does not.

const ORBIT_RADIANS_A_PIXEL = 0.006;
const FLIGHT_A_SECOND = 0.6; // of the distance to the pivot
const CLIP_SECONDS = 5;
const CPU_PIXELS = 1280 * 800;

const view = { serial: 0, scene: 0, mode: "color", time: 0 };
let hello, rig;
let chosenCamera = 0, awaitsVisit = false; // the chosen index changes at once, and `visit` when the server answers
let visit = null; // the camera last jumped to
let resumed = null; // the state from before a reload or a lost link, until its camera has come
let photograph = null; // the lens of the camera's photograph, once that has come
let isAtCamera = false, wantsPhotograph = false, awaitsPhotograph = false;
let isPlaying = false, dragOrbits = true;
let tapped = null; // the pixel last asked about
let wasDoubleTap = false; // then the view turns to the probe's point

const send = (kind, fields) => link.send(kind, fields);
const isDynamic = () => hello.scenes[view.scene].dynamic;

function cameraOfSize(width, height, mostPixels) {
  const scale = Math.min(1, Math.sqrt(mostPixels / (Math.round(width) * Math.round(height))));
  return rig.camera(...[width, height].map((side) => Math.max(1, Math.floor(Math.round(side) * scale))));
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
  if (!rig) return (isDue = false);
  const seconds = Math.min((now - (lastTick ?? now)) / 1000, 0.1), heading = flightHeading();
  if (heading) move(() => rig.slide(...heading.map((step) => step * FLIGHT_A_SECOND * seconds)));
  isPlaying &&= isDynamic();
  if (isPlaying) view.time = (view.time + seconds / CLIP_SECONDS) % 1;
  send("view", { ...view, camera: screenCamera() });
  expectFrame();
  showControls();
  isDue = false;
  lastTick = heading || isPlaying ? now : null;
  if (lastTick) changed();
}

const isComparing = () => isAtCamera && wantsPhotograph && (awaitsPhotograph || photograph !== null);

function showControls() {
  if (!rig) return;
  choose($("modes"), view.mode);
  choose($("scenes"), view.scene);
  press($("play"), isPlaying);
  press($("show-photograph"), isComparing());
  showBusy($("show-photograph"), isComparing() && awaitsPhotograph);
  $("time").value = view.time;
  $("time-text").value = view.time.toFixed(2);
  $("timeline").hidden = !isDynamic();
  $("drag").textContent = dragOrbits ? "Orbit" : "Look";
  $("cameras").value = isAtCamera || awaitsVisit ? chosenCamera : "";
  $("show-photograph").hidden = !visit.has_photograph;
  if (isComparing() && photograph) placePhotograph(photograph, rig.camera(innerWidth, innerHeight));
  else $("compare").hidden = true;
}

function set(fields) {
  Object.assign(view, fields);
  changed();
}

// A camera keeps its own roll and lens, but the free view is a level pinhole.
function move(action) {
  if (!rig) return;
  rig.leaveCamera();
  rig.level();
  action();
  isAtCamera = false;
  changed();
}

function chooseCamera(index) {
  if (!hello) return;
  chosenCamera = (index + hello.cameras.length) % hello.cameras.length;
  [resumed, awaitsVisit] = [null, true];
  send("visit", { index: chosenCamera });
  document.body.classList.remove("sharp");
  showControls();
}

function chooseScene(scene) {
  set({ scene });
  $("scenes").children[scene].scrollIntoView({ block: "nearest", inline: "nearest" });
}

// At a camera, what is saved has that camera's own size and intrinsics. Elsewhere it has the window's size.
function save(kind) {
  const windowSize = [innerWidth * devicePixelRatio, innerHeight * devicePixelRatio];
  const size = isAtCamera ? [rig.lens.width, rig.lens.height] : windowSize;
  send(kind, { ...view, camera: cameraOfSize(...size, hello.max_pixels) });
  countUnsaved(kind, 1);
}

function togglePlay() {
  isPlaying = !isPlaying;
  changed();
}

function toggleDrag() {
  dragOrbits = !dragOrbits;
  showControls();
}

function centreOnProbe({ point }) {
  if (!point) return hideProbe();
  dragOrbits = true;
  move(() => rig.face(point));
}

function state() {
  const server = { run: hello.run, scenes: sceneNames(hello), orbits: hello.orbits };
  return { ...server, view, rig, visit, isAtCamera, wantsPhotograph, dragOrbits };
}

// Restores an earlier state, as far as the server's scenes and cameras still allow.
function resume(earlier) {
  const hasSameScenes = earlier.scenes === sceneNames(hello);
  Object.assign(view, earlier.view, { scene: hasSameScenes ? earlier.view.scene : 0 });
  if (earlier.orbits === hello.orbits) dragOrbits = earlier.dragOrbits;
  chosenCamera = earlier.visit.index < hello.cameras.length ? earlier.visit.index : 0;
  wantsPhotograph = earlier.wantsPhotograph;
  if (earlier.run === hello.run) return;
  const others = hasSameScenes ? "" : ` with ${hello.scenes.length > 1 ? "other scenes" : "another scene"}`;
  notice("news", `The viewer was restarted${others}. Your view is kept; choose a camera to leave it.`);
}

const handlers = {
  hello(message) {
    resumed = rig ? state() : resumed ?? recall(message);
    [hello, rig, dragOrbits, chosenCamera] = [message, null, message.orbits, 0];
    showChoices(hello);
    if (resumed) resume(resumed);
    else notice("news", `Drag to ${dragOrbits ? "orbit" : "look around"}. Scroll or pinch to zoom. Click a pixel to see what it is made of.`);
    send("visit", { index: chosenCamera });
  },
  visit(message) {
    if (message.index !== chosenCamera) return;
    [visit, photograph, isAtCamera] = [message, null, true];
    rig = new Rig(visit, hello.up);
    if (resumed) {
      isAtCamera = resumed.isAtCamera && JSON.stringify(resumed.visit.camera) === JSON.stringify(visit.camera);
      if (!isAtCamera) Object.assign(rig, resumed.rig, { up: hello.up, firstDistance: visit.distance }).leaveCamera();
      if (!isAtCamera && String(resumed.rig.up) !== String(hello.up)) rig.level();
    } else if (visit.time !== null) [view.time, isPlaying] = [visit.time, false];
    [resumed, awaitsVisit] = [null, false];
    awaitsPhotograph = wantsPhotograph && isAtCamera && visit.has_photograph;
    if (awaitsPhotograph) send("photograph", { index: visit.index });
    allowSaving(true);
    changed();
  },
  async photograph({ index, camera }, file) {
    if (index !== visit.index) return;
    paint($("photograph"), await createImageBitmap(file));
    [photograph, awaitsPhotograph] = [camera, false];
    showControls();
  },
  async frame(frame, file) {
    const bitmap = await createImageBitmap(file).finally(() => send("shown"));
    showFrame({ ...frame, sharp: frame.sharp && frame.serial === view.serial && !awaitsVisit }, bitmap, hello);
  },
  probe(probe) {
    if (probe.serial !== view.serial || !marked || probe.x !== tapped.x || probe.y !== tapped.y) return;
    if (wasDoubleTap) centreOnProbe(probe);
    else showProbe(probe, hello.background);
  },
  png: receiveFile,
  pose: receiveFile,
  error({ text, about, index }) {
    if (about === "photograph") {
      if (index !== chosenCamera) return;
      awaitsPhotograph = false;
      showControls();
    }
    if (!about) expectNoFrame();
    if (about === "visit") awaitsVisit = false;
    if (about === "probe") hideProbe();
    if (about in SAVES) countUnsaved(about, -1);
    notice("error", text, NOTICE_SECONDS);
  },
  lost() {
    if (unsaved.png || unsaved.pose) notice("error", "The connection was lost before everything was saved. Save again.");
    for (const kind in unsaved) countUnsaved(kind, -unsaved[kind]);
    document.body.classList.remove("sharp");
    expectNoFrame();
    allowSaving(false);
  },
  refused: () => rig && handOver(state()),
};

watchPointers($("picture"), {
  drag: (dx, dy) => move(() => {
    const { fx, fy } = rig.camera(innerWidth, innerHeight);
    if (dragOrbits) rig.orbit(-dx * ORBIT_RADIANS_A_PIXEL, -dy * ORBIT_RADIANS_A_PIXEL);
    else rig.look(dx / fx, dy / fy); // the scene follows the pointer
  }),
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
    [tapped, wasDoubleTap] = [{ x, y }, isDouble];
    markPixel(left, top);
    send("probe", { ...view, camera, x, y });
  },
});

const flightHeading = watchKeys({
  ...Object.fromEntries([...$("modes").children].map((button, i) => [i + 1, () => button.click()])),
  ",": () => chooseCamera(chosenCamera - 1),
  ".": () => chooseCamera(chosenCamera + 1),
  r: () => chooseCamera(chosenCamera),
  x: () => hello && chooseScene((view.scene + 1) % hello.scenes.length),
  o: toggleDrag,
  p: togglePlay,
  escape: hideProbe,
}, changed);

$("modes").onclick = ({ target }) => target.value && set({ mode: target.value });
$("scenes").onclick = ({ target }) => target.value && chooseScene(Number(target.value));
$("drag").onclick = toggleDrag;
$("cameras").onchange = ({ target }) => chooseCamera(Number(target.value));
$("previous").onclick = () => chooseCamera(chosenCamera - 1);
$("next").onclick = () => chooseCamera(chosenCamera + 1);
$("show-photograph").onclick = () => {
  wantsPhotograph = !isComparing();
  if (wantsPhotograph) chooseCamera(chosenCamera);
  else showControls();
};
$("play").onclick = togglePlay;
$("time").oninput = ({ target }) => {
  isPlaying = false;
  set({ time: target.valueAsNumber });
};
for (const [kind, { button }] of Object.entries(SAVES)) $(button).onclick = () => save(kind);

// A notice about one action is cleared at the next.
for (const type of ["pointerup", "wheel", "keydown", "change"]) {
  addEventListener(type, () => ["error", "news"].forEach((topic) => notice(topic, "")), { capture: true });
}
onresize = changed;
onpagehide = document.onvisibilitychange = () => rig && remember(state());
allowSaving(false);
const link = new Link(handlers);
