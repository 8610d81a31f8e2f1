// What every page does: draw its charts and run its tables. Users' words only ever become `textContent`.
const root = document.documentElement;
const dataOf = (holder) => JSON.parse(holder.querySelector(":scope > script").textContent);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The text of an element that holds it deflated, in base64. */
function inflated(holder) {
  const text = atob(holder.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

// Charts

/** "--accent", or "--accent 20%" for a wash of it, as the page now has that colour. */
function colour(token) {
  const [name, opacity] = token.split(" ");
  const hex = getComputedStyle(root).getPropertyValue(name).trim();
  return opacity ? hex + Math.round(2.55 * parseFloat(opacity)).toString(16).padStart(2, "0") : hex;
}

function coloured(key, value) {
  if (key === "colorscale") return value.map(([at, token]) => [at, colour(token)]);
  return key.endsWith("color") ? colour(value) : value;
}

function drawChart(figure) {
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent, coloured);
  const plot = figure.querySelector(".plot");
  const [page, ink, muted, rule] = ["--page", "--ink", "--muted", "--rule"].map(colour);
  const axis = (own) => ({
    automargin: true, gridcolor: rule, linecolor: rule, zeroline: false, exponentformat: "SI", minexponent: 5,
    separatethousands: true, minorloglabels: "complete", hoverformat: ",.5~r", ...own,
    title: { ...own.title, standoff: 8, font: { size: 12 } },
  });
  const styled = {
    ...layout,
    width: Math.max(plot.clientWidth, 200),
    xaxis: { showline: true, ...axis(layout.xaxis) },
    yaxis: axis(layout.yaxis),
    font: { family: getComputedStyle(plot).fontFamily, size: 12, color: muted },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 48, r: 12, t: 10, b: 40 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: page, bordercolor: muted, font: { color: ink }, namelength: -1 },
  };
  return Plotly.react(plot, data, styled, { displayModeBar: false, showTips: false }).then(() => {
    // Paper has another width, and gives no time to draw again.
    for (const svg of plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${styled.width} ${layout.height}`);
  });
}

async function startCharts() {
  const packed = document.getElementById("plotly");
  if (!packed) return;
  const source = await inflated(packed);
  document.head.append(element("script", { textContent: source }));

  const figures = [...document.querySelectorAll(".chart")];
  const drawAll = () => figures.forEach(drawChart);
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.addEventListener("change", drawAll);
  for (const event of ["beforeprint", "afterprint"]) addEventListener(event, () => dark.matches && drawAll());
  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.clientWidth && target.clientWidth !== target.layout.width) drawChart(target.parentElement);
    }
  });
  for (const figure of figures) {
    await drawChart(figure);
    resized.observe(figure.querySelector(".plot"));
    await new Promise((resume) => setTimeout(resume)); // the page answers between charts
  }
}

// Tables

const COMPARISONS = {
  "<=": (a, b) => a <= b, ">=": (a, b) => a >= b, "!=": (a, b) => a !== b,
  "<": (a, b) => a < b, ">": (a, b) => a > b, "=": (a, b) => a === b,
};
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

function cellText(column, row) {
  const cell = column.cells[row];
  if (column.words) return column.words[cell];
  return cell === null ? "" : column.exact ? String(cell) : ROUNDED.format(cell);
}

/** A test of rows: `name > 5` or `name = word` on one column, else words that some cell must contain. */
function rowTest(columns, term) {
  const [, name, sign, wanted] = term.match(/^(.+?)\s*(<=|>=|!=|<|>|=)=?\s*(.+)$/) ?? [];
  const column = columns.find((column) => column.name.toLowerCase() === name);
  if (column) {
    const read = isNaN(wanted) ? (value) => String(value).toLowerCase() : Number;
    const value = (row) => (column.words ? column.words[column.cells[row]] : column.cells[row]);
    return (row) => value(row) !== null && COMPARISONS[sign](read(value(row)), read(wanted));
  }
  const tests = columns.map(({ words, cells }) => {
    const matches = words?.map((word) => word.toLowerCase().includes(term));
    return words ? (row) => matches[cells[row]] : (row) => cells[row] === Number(term);
  });
  return (row) => tests.some((test) => test(row));
}

function startTable(holder) {
  const { columns, rowsAPage } = dataOf(holder);
  const [filter, position, body] = ["input", "output", "tbody"].map((tag) => holder.querySelector(tag));
  const [previous, next] = holder.querySelectorAll("[data-step]");
  const order = [...(columns[0]?.cells.keys() ?? [])];
  let [rows, first] = [order, 0];

  function show() {
    const shown = rows.slice(first, first + rowsAPage);
    const cell = (column, row) => element("td", {
      textContent: cellText(column, row),
      className: !column.words ? "number" : column.alarming.includes(column.cells[row]) ? "alarming" : "",
    });
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    const [from, to, total] = [first + 1, first + shown.length, rows.length].map((n) => n.toLocaleString("en"));
    position.textContent = rows.length ? `${from} to ${to} of ${total}` : "No row";
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = first + rowsAPage >= rows.length;
  }

  function select() {
    const terms = filter.value.toLowerCase().split(",").map((term) => term.trim()).filter(Boolean);
    const tests = terms.map((term) => rowTest(columns, term));
    [rows, first] = [order.filter((row) => tests.every((test) => test(row))), 0];
    show();
  }

  function sortBy({ cells }, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    order.sort((a, b) => (cells[a] === null) - (cells[b] === null) || sign * (cells[a] - cells[b]));
    select();
  }

  const headings = columns.map((column) => {
    const button = element("button", { type: "button" }, column.name + (column.unit ? ` (${column.unit})` : ""));
    const heading = element("th", { scope: "col", className: column.words ? "" : "number" }, button);
    button.addEventListener("click", () => sortBy(column, heading));
    return heading;
  });
  holder.querySelector("thead").append(element("tr", {}, ...headings));
  filter.addEventListener("input", select);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "true") return;
      first += button.dataset.step * rowsAPage;
      show();
    });
  }
  show();
}

addEventListener("beforeprint", () => root.classList.add("printing"));
addEventListener("afterprint", () => root.classList.remove("printing"));
document.querySelectorAll(".sortable").forEach(startTable);
startCharts().then(() => root.classList.add("ready"));
