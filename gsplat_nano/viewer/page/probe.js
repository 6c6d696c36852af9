// The panel that explains a pixel. It lies between the page's other panels, and clear of its pixel.

const PROBE_WIDEST = 350, PROBE_NARROWEST = 120;
const PROBE_MARGIN = 4;
const MARKER_CLEARANCE = DOUBLE_TAP_SLOP + 4; // so that a second tap still lands on the picture
const PROBE_VALUES = {
  color: (rgb) => `RGB ${rgb.map((value) => Math.round(255 * value)).join(" ")}`,
  depth: (depth) => (depth === null ? "No depth" : `Depth ${figure(depth)}`),
  alpha: (alpha) => `Alpha ${alpha.toFixed(2)}`,
  overlap: (count) => `Overlap ${whole(count)}`,
};

let marked = null; // the place of the tap, in the page's pixels
let probed = null; // the answer for it, with the background's colour

function markPixel(left, top) {
  hideProbe();
  marked = { left, top };
  place($("marker"), marked);
}

function showProbe(probe, background) {
  probed = { ...probe, background };
  $("probe-title").textContent = `Pixel ${probe.x}, ${probe.y}`;
  $("probe-value").textContent = PROBE_VALUES[probe.mode](probe.value);
  $("probe-color").style.background = css(probe.rgb);
  document.body.classList.add("probing");
  placeProbe();
}

function hideProbe() {
  marked = probed = null;
  $("probe").hidden = $("marker").hidden = true;
  document.body.classList.remove("probing");
}

// Lists the `count` largest shares, and the rest as one, so that the rows always add up.
function listShares(count) {
  const { splats, others, others_weight, background_weight, background } = probed;
  const rest = [...splats].sort((a, b) => b.contribution - a.contribution).slice(count);
  const listed = splats.filter((splat) => !rest.includes(splat));
  const rows = listed.map((s) => [`#${s.index}`, figure(s.depth), s.alpha.toFixed(2), s.contribution, s.color]);
  const restCount = others + rest.length, restShare = rest.reduce((sum, s) => sum + s.contribution, others_weight);
  const restName = count ? "more" : restCount > 1 ? "splats" : "splat";
  if (restCount) rows.push([`${whole(restCount)} ${restName}`, "", "", restShare, [0.4, 0.4, 0.45]]);
  rows.push(["background", "", "", background_weight, background]);
  const largest = Math.max(...rows.map((row) => row[3]));
  $("share-headings").hidden = !count;
  $("shares").replaceChildren();
  for (const [name, depth, alpha, share, color] of rows) {
    const row = $("shares").insertRow(), bar = element("i");
    Object.assign(bar.style, { width: `${(100 * share) / largest}%`, background: css(color) });
    for (const content of [name, depth, alpha, bar, `${(100 * share).toFixed(1)}%`]) row.insertCell().append(content);
  }
}

// The free rectangles on each side of the marker. The first reaches up beside the header.
function spacesForProbe() {
  const [header, nav, footer] = ["header", "nav", "footer"].map((tag) => document.querySelector(tag).getBoundingClientRect());
  const free = { left: header.left, right: nav.right, top: Math.max(header.bottom, nav.bottom) + PROBE_MARGIN, bottom: footer.top - PROBE_MARGIN };
  const atRight = { ...free, left: Math.max(free.left, marked.left + MARKER_CLEARANCE) };
  return [
    { ...atRight, left: Math.max(atRight.left, header.right + PROBE_MARGIN), top: nav.bottom + PROBE_MARGIN },
    atRight,
    { ...free, right: Math.min(free.right, marked.left - MARKER_CLEARANCE), isAtLeft: true },
    { ...free, bottom: Math.min(free.bottom, marked.top - MARKER_CLEARANCE) },
    { ...free, top: Math.max(free.top, marked.top + MARKER_CLEARANCE) },
  ].filter(({ left, right }) => right - left >= PROBE_NARROWEST);
}

// Puts the panel in a space, with as many rows as fit. The more it shows, the higher the score.
function fitProbe({ left, right, top, bottom, isAtLeft }) {
  const width = Math.min(PROBE_WIDEST, right - left);
  place($("probe"), { left: isAtLeft ? left : right - width, top, width });
  for (let count = probed.splats.length; count >= 0; count -= 1) {
    listShares(count);
    if ($("probe").offsetHeight <= bottom - top) return (count + 1) * width;
  }
  return bottom - top - $("probe").offsetHeight;
}

function placeProbe() {
  if (!probed) return;
  const spaces = spacesForProbe(), scores = spaces.map(fitProbe);
  fitProbe(spaces[scores.indexOf(Math.max(...scores))]);
}

// A notice or a legend may come after the answer.
const panelSizes = new ResizeObserver(placeProbe);
document.querySelectorAll("#top, footer").forEach((panel) => panelSizes.observe(panel));
$("close-probe").onclick = hideProbe;
