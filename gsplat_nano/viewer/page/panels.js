// What the page shows around the picture. Text from files only ever goes in as text.

const $ = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const css = (rgb) => `rgb(${rgb.map((value) => 255 * clamp(value, 0, 1)).join(" ")})`;
const whole = (value) => Math.round(value).toLocaleString("en");
const figure = (value) => (value >= 100 ? whole(value) : value.toPrecision(3));
const press = (button, isPressed) => button.setAttribute("aria-pressed", isPressed);
const choose = (group, value) => [...group.children].forEach((b) => press(b, b.value === String(value)));

let noticeTimer;
function notice(text, seconds) {
  Object.assign($("notice"), { textContent: text, hidden: !text });
  clearTimeout(noticeTimer);
  if (seconds) noticeTimer = setTimeout(() => notice(""), 1000 * seconds);
}

function showChoices({ scenes, cameras }) {
  $("scenes").hidden = scenes.length < 2;
  $("scenes").replaceChildren(...scenes.map(({ name }, value) => element("button", { textContent: name, value })));
  $("cameras").replaceChildren(element("option", { text: "Free view", value: "", hidden: true }));
  cameras.forEach((text, value) => $("cameras").append(element("option", { text, value })));
  $("timeline").hidden = !scenes.some((scene) => scene.dynamic);
}

function paint(canvas, bitmap) {
  const { width, height } = bitmap;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
}

// The rate is that of the latest movement: a view at rest needs no frames.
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

function showProbe(probe, background) {
  const rows = probe.splats.map((s) => [`#${s.index}`, figure(s.depth), s.alpha.toFixed(2), s.contribution, s.color]);
  if (probe.others) rows.push([`${whole(probe.others)} more`, "", "", probe.others_weight, [0.4, 0.4, 0.45]]);
  rows.push(["background", "", "", probe.background_weight, background]);
  const largest = Math.max(...rows.map((row) => row[3]));
  $("shares").replaceChildren();
  for (const [name, depth, alpha, share, color] of rows) {
    const row = $("shares").insertRow(), bar = element("i");
    Object.assign(bar.style, { width: `${(100 * share) / largest}%`, background: css(color) });
    for (const content of [name, depth, alpha, bar, `${(100 * share).toFixed(1)}%`]) row.insertCell().append(content);
  }
  $("probe-title").textContent = `Pixel ${probe.x}, ${probe.y}`;
  $("probe-color").style.background = css(probe.rgb);
  $("probe").hidden = false;
}

function hideProbe() {
  $("probe").hidden = $("marker").hidden = true;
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

function download(name, blob) {
  const link = element("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

$("close-probe").onclick = hideProbe;
$("show-help").onclick = () => $("help").showModal();
$("help").onclick = () => $("help").close();
