// What the page shows around the picture. Text from files only ever goes in as text.

const $ = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const css = (rgb) => `rgb(${rgb.map((value) => 255 * clamp(value, 0, 1)).join(" ")})`;
const whole = (value) => Math.round(value).toLocaleString("en");
const figure = (value) => (value >= 100 ? whole(value) : value.toPrecision(3));
const press = (button, isPressed) => button.setAttribute("aria-pressed", isPressed);
const showBusy = (button, isBusy) => button.setAttribute("aria-busy", isBusy);
const choose = (group, value) => [...group.children].forEach((b) => press(b, b.value === String(value)));

const NOTICE_SECONDS = 8;
const SLOW_FRAME_MS = 4000;

// One line shows the first of these that has any text.
const notices = { link: "", error: "", work: "", slow: "", news: "" }, noticeTimers = {};
function notice(topic, text, seconds) {
  notices[topic] = text;
  const first = Object.values(notices).find(Boolean) ?? "";
  if ($("notice").textContent !== first) Object.assign($("notice"), { textContent: first, hidden: !first });
  clearTimeout(noticeTimers[topic]);
  if (seconds) noticeTimers[topic] = setTimeout(() => notice(topic, ""), 1000 * seconds);
}

// Shows a notice when a frame is slow. Each frame that arrives restarts the timer.
let slowTimer = null;
function expectFrame() {
  slowTimer ??= setTimeout(() => notice("slow", "Still drawing…"), SLOW_FRAME_MS);
}

function expectNoFrame() {
  clearTimeout(slowTimer);
  slowTimer = null;
  notice("slow", "");
}

function showChoices({ scenes, cameras }) {
  $("scenes").hidden = scenes.length < 2;
  $("scenes").replaceChildren(...scenes.map(({ name }, value) => element("button", { textContent: name, title: name, value })));
  $("cameras").replaceChildren(element("option", { text: "Free view", value: "", hidden: true }));
  cameras.forEach((text, value) => $("cameras").append(element("option", { text, value })));
}

function paint(canvas, bitmap) {
  const { width, height } = bitmap;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
}

// The frame rate is measured during the latest movement, because a still view gets no frames.
let arrivals = [];
function showFrame(frame, bitmap, { scenes, ramp }) {
  const scene = scenes[frame.scene], now = performance.now();
  arrivals = frame.sharp ? [] : [...arrivals.filter((time, i) => now - time < 1000 || i === arrivals.length - 1), now];
  if (arrivals.length > 1) {
    const rate = (1000 * (arrivals.length - 1)) / (now - arrivals[0]);
    $("fps").textContent = rate.toFixed(rate < 10 ? 1 : 0);
  }
  document.title = `${scene.name} – gsplat-nano`;
  document.body.classList.toggle("sharp", frame.sharp);
  $("name").textContent = scene.name;
  $("backend").textContent = `${scene.backend} on ${scene.device ?? "the CPU"}`;
  $("splats").textContent = whole(scene.splats);
  $("visible").textContent = frame.sharp ? whole(frame.visible) : "–";
  $("size").textContent = `${bitmap.width}×${bitmap.height}`;
  paint($("picture"), bitmap);
  expectNoFrame();
  if (!frame.sharp) expectFrame();

  $("legend").hidden = !frame.range;
  if (!frame.range) return;
  const [title, format, colors] = {
    depth: ["Depth", figure, ramp],
    alpha: ["Alpha", whole, ["#000", "#fff"]],
    overlap: ["Splats a tile", whole, ramp],
  }[frame.mode];
  $("legend-title").textContent = title;
  [$("legend-low").textContent, $("legend-high").textContent] = frame.range.map(format);
  $("ramp").style.background = `linear-gradient(90deg, ${colors})`;
}

function place(target, box) {
  for (const [side, pixels] of Object.entries(box)) target.style[side] = `${pixels}px`;
  target.hidden = false;
}

// Lays the photograph where `camera`, which is in the page's pixels, sees the same rays.
function placePhotograph(photograph, camera) {
  const x = camera.fx / photograph.fx, y = camera.fy / photograph.fy;
  place($("compare"), {
    left: camera.cx - x * photograph.cx, top: camera.cy - y * photograph.cy,
    width: x * photograph.width, height: y * photograph.height,
  });
}

$("divider").onpointerdown = (event) => $("divider").setPointerCapture(event.pointerId);
$("divider").onpointermove = (event) => {
  if (!$("divider").hasPointerCapture(event.pointerId)) return;
  const { left, width } = $("compare").getBoundingClientRect();
  $("compare").style.setProperty("--split", `${100 * clamp((event.clientX - left) / width, 0, 1)}%`);
};

$("show-help").onclick = () => $("help").showModal();
$("help").onclick = () => $("help").close(); // on its button, its text or its backdrop
