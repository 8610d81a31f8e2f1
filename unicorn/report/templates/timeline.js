// The operations of job.js on a canvas: a band for each worker, and above them one for each kind without a worker.
const canvas = document.querySelector("canvas");
const seconds = (name) => column(name).map((time) => (time === null ? null : (time - valueOf(0, "start")) / job.unitsPerSecond));
const [starts, ends, criticals, lags, statuses] = [seconds("start"), seconds("end"), column("critical"), column("lag"), column("status")];
const whole = [0, Math.max(ends[0], 1e-9)];
const [AXIS_PX, BAND_GAP_PX, TALLEST_PX, NAME_PX, MOST_NAMES] = [22, 6, 620, 16, 60];

/** Bands of lanes. Operations in a lane do not overlap, and an outer one lies above those inside it. */
function packed() {
  const bands = new Map();
  column("worker").forEach((worker, number) => {
    if (number >= inTree || starts[number] === null) return;
    const name = worker === null ? kindOf(number).name : `worker ${worker}`;
    (bands.get(name) ?? bands.set(name, []).get(name)).push(number);
    [whole[0], whole[1]] = [Math.min(whole[0], starts[number]), Math.max(whole[1], ends[number])];
  });
  const isWorker = (name) => name.startsWith("worker ");
  const order = ([a], [b]) => isWorker(a) - isWorker(b) || (isWorker(a) ? a.localeCompare(b, "en", { numeric: true }) : 0);
  return [...bands].sort(order).map(([name, numbers]) => {
    const lanes = [];
    for (const number of numbers.sort((a, b) => starts[a] - starts[b] || ends[b] - ends[a] || a - b)) {
      // Past a few hundred lanes nothing can be told apart, so the rest share them.
      const free = lanes.find((lane) => ends[lane.at(-1)] <= starts[number]) ?? (lanes.length >= 256 && lanes[number % 256]);
      if (free) free.push(number);
      else lanes.push([number]);
    }
    return { name, lanes, isWorker: isWorker(name) };
  });
}

const bands = packed();
const crowded = bands.reduce((sum, band) => sum + (band.isWorker || band.lanes.length > 4 ? band.lanes.length : 0), 0);
let [heightPx, leftPx] = [0, 0];

/** The bands' names stand to their left if all fit there whole, and else above them. Thin bands share one. */
function layOut(pen) {
  const widest = bands.reduce((most, { name }) => Math.max(most, pen.measureText(name).width), 0) + 12;
  [heightPx, leftPx] = [AXIS_PX, widest <= canvas.clientWidth / 4 ? widest : 0];
  let namedTo = 0;
  bands.forEach((band, place) => {
    band.isNamed = leftPx ? heightPx >= namedTo : !band.isWorker || place % Math.ceil(bands.length / MOST_NAMES) === 0;
    if (band.isNamed) [namedTo, heightPx] = [heightPx + 13, heightPx + (leftPx ? 0 : NAME_PX)];
    band.lanePx = band.isWorker || band.lanes.length > 4 ? Math.min(18, TALLEST_PX / crowded) : 18;
    band.top = heightPx;
    heightPx += band.lanes.length * band.lanePx + Math.min(BAND_GAP_PX, 200 / bands.length);
  });
  heightPx = Math.max(heightPx, namedTo);
}

let [view, dragged] = [[...whole], null];
const xOf = (time) => leftPx + ((time - view[0]) / (view[1] - view[0])) * (canvas.clientWidth - leftPx);
const timeAt = (x) => view[0] + ((x - leftPx) / (canvas.clientWidth - leftPx)) * (view[1] - view[0]);
const TONES = ["--reference", "--accent", "--caution", "--bad"];
const toneOf = (n) => (statuses[n] !== "ok" ? 3 : lags[n] >= 2 ? 2 : criticals[n] > 0 ? 1 : 0);

/** The first of the labels that ends before `right`, or none. */
function writeWhole(pen, labels, x, y, right) {
  const label = labels.find((label) => x + pen.measureText(label).width <= right);
  if (label) pen.fillText(label, x, y);
}

function drawAxis(pen, left, width) {
  const rough = (view[1] - view[0]) / Math.max(2, (width - left) / 110);
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const decimals = Math.min(Math.max(0, -Math.floor(Math.log10(step))), 9);
  for (let tick = Math.ceil(view[0] / step); tick * step <= view[1]; tick++) {
    pen.fillStyle = colour("--rule");
    pen.fillRect(xOf(tick * step), 4, 1, heightPx);
    pen.fillStyle = colour("--muted");
    writeWhole(pen, [`${(tick * step).toFixed(decimals)} s`], xOf(tick * step) + 4, 10, width);
  }
}

function drawLane(pen, lane, top, lanePx, { left, width, tones, ink, page }) {
  const scale = (width - left) / (view[1] - view[0]);
  let [drawnTo, drawnTone] = [-1, 0];
  for (const number of lane) {
    if (ends[number] < view[0] || starts[number] > view[1]) continue;
    const from = Math.max(left + (starts[number] - view[0]) * scale, left);
    const [to, tone] = [Math.min(left + (ends[number] - view[0]) * scale, width), toneOf(number)];
    if (to <= drawnTo && tone <= drawnTone && number !== chosen) continue; // it would fall on the same pixel
    const [wide, tall] = [Math.max(to - from - (to - from > 3), 1), lanePx > 4 ? lanePx - 1 : lanePx];
    [drawnTo, drawnTone, pen.fillStyle] = [from + wide, tone, tones[tone]];
    pen.fillRect(from, top, wide, tall);
    if (number === chosen) pen.strokeRect(from, top, wide, tall);
    if (wide > 30 && lanePx > 12) {
      pen.fillStyle = tone ? page : ink;
      writeWhole(pen, labelsOf(number), from + 4, top + lanePx / 2, from + wide - 2);
    }
  }
}

function draw() {
  const [pen, width] = [canvas.getContext("2d"), canvas.clientWidth];
  const font = (pen.font = `11px ${getComputedStyle(root).getPropertyValue("--mono")}`);
  layOut(pen);
  canvas.style.height = `${heightPx}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, heightPx * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font, textBaseline: "middle", strokeStyle: colour("--ink"), lineWidth: 2 });
  drawAxis(pen, leftPx, width);
  const frame = { left: leftPx, width, tones: TONES.map(colour), ink: colour("--ink"), page: colour("--page") };
  for (const { name, isNamed, lanes, top, lanePx } of bands) {
    lanes.forEach((lane, place) => drawLane(pen, lane, top + place * lanePx, lanePx, frame));
    pen.fillStyle = frame.ink;
    if (isNamed) pen.fillText(name, 0, leftPx ? top + 8 : top - 7, width);
  }
  if (dragged) {
    pen.fillStyle = colour("--accent 20%");
    pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], heightPx);
  }
  document.getElementById("window").textContent = `${written(view[1] - view[0], "s")} from ${written(view[0], "s")}`;
}

function look(from, to) {
  const span = Math.min(Math.max(to - from, (whole[1] - whole[0]) * 1e-7), whole[1] - whole[0]);
  const start = Math.min(Math.max(Number.isFinite(from) ? from : whole[0], whole[0]), whole[1] - span);
  view = [start, start + span];
  draw();
}

const zoom = (factor, around = (view[0] + view[1]) / 2) => look(around - (around - view[0]) * factor, around + (view[1] - around) * factor);
const pan = (share) => look(...view.map((time) => time + share * (view[1] - view[0])));

function operationAt({ offsetX, offsetY }) {
  const band = bands.findLast(({ top }) => top <= offsetY);
  const lane = offsetX >= leftPx && band?.lanes[Math.floor((offsetY - band.top) / band.lanePx)];
  const [from, to] = [timeAt(offsetX - 1), timeAt(offsetX + 1)];
  return lane ? lane.findLast((number) => starts[number] <= to && ends[number] >= from) : undefined;
}

function point(number) {
  const said = [linkTo(number), ": ", valueButton(number, "duration"), ", ", valueButton(number, "start"), `, ${statuses[number]}`];
  document.getElementById("pointed").replaceChildren(...said);
}

canvas.addEventListener("pointerdown", (event) => {
  dragged = [event.offsetX, event.offsetX];
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (dragged) {
    dragged[1] = event.offsetX;
    return draw();
  }
  const number = operationAt(event);
  canvas.title = number === undefined ? "" : `${titleOf(number)}: ${written(durations[number], "s")}`;
});
canvas.addEventListener("pointercancel", () => draw((dragged = null)));
canvas.addEventListener("pointerup", (event) => {
  const [from, to] = (dragged ?? [0, 0]).toSorted((a, b) => a - b);
  const number = operationAt(event);
  dragged = null;
  if (to - from > 4) look(timeAt(from), timeAt(to));
  else if (number !== undefined) pick(number);
});
canvas.addEventListener("dblclick", () => zoom(Infinity));
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
}, { passive: false });
canvas.addEventListener("keydown", ({ key }) => {
  ({ "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25) })[key]?.();
});
for (const control of document.querySelectorAll("[data-zoom]")) control.addEventListener("click", () => zoom(Number(control.dataset.zoom)));
addEventListener("chosen", ({ detail: isZoomed }) => {
  if (chosen >= inTree || starts[chosen] === null) return draw();
  const margin = 0.05 * (ends[chosen] - starts[chosen]);
  if (location.hash) point(chosen);
  return isZoomed ? look(starts[chosen] - margin, ends[chosen] + margin) : draw();
});
new ResizeObserver(() => canvas.width === Math.trunc(canvas.clientWidth * devicePixelRatio) || draw()).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
for (const event of ["beforeprint", "afterprint"]) addEventListener(event, draw);
follow();
root.classList.add("drawn");
