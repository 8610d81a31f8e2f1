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
  document.getElementById("js-plotly-tester")?.setAttribute("aria-hidden", true); // where the library measures text
}

// Tables

const COMPARISONS = {
  "<=": (a, b) => a <= b, ">=": (a, b) => a >= b, "!=": (a, b) => a !== b,
  "<": (a, b) => a < b, ">": (a, b) => a > b, "=": (a, b) => a === b,
};
const [ROUNDED, ROUNDED_SETTING] = [4, 6].map((digits) => new Intl.NumberFormat("en", {
  maximumSignificantDigits: digits, maximumFractionDigits: 0, roundingPriority: digits > 4 ? "morePrecision" : "auto",
  useGrouping: digits === 4,
}));
const headingOf = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

function cellText(column, row) {
  const cell = column.cells[row];
  if (column.words) return column.words[cell];
  return cell === null ? "" : (column.exact ? ROUNDED_SETTING : ROUNDED).format(cell);
}

/** What was typed, such as `1,200` or `1.2 s`, in the column's unit. NaN where it is no amount of that column. */
function amountIn({ units, needsUnit }, typed) {
  const [, digits, unit] = typed.match(/^([-+]?[\d.,]*\d(?:e[-+]?\d+)?)\s*(.*)$/) ?? [];
  if (!digits || !units) return NaN;
  const number = Number(/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.|$)/.test(digits) ? digits.replaceAll(",", "") : digits.replace(",", "."));
  if (!unit) return needsUnit && number ? NaN : number;
  return Number((number * units[unit]).toPrecision(15));
}

/** A test of rows on one column, or null where what was typed cannot be compared with it. */
function comparison(column, sign, typed) {
  const { cells, words, amounts } = column;
  const [compare, amount, isEquality] = [COMPARISONS[sign], amountIn(column, typed), ["=", "!="].includes(sign)];
  const same = words?.map((word) => word.toLowerCase() === typed);
  if (words && isEquality && (same.includes(true) || isNaN(amount))) return (row) => compare(same[cells[row]], true);
  if (isNaN(amount)) return null;
  if (words) return (row) => (amounts[cells[row]] === null ? sign === "!=" : compare(amounts[cells[row]], amount));
  const asShown = (row) => (isEquality && cells[row] !== amount ? Number(cellText(column, row).replaceAll(",", "")) : cells[row]);
  return (row) => cells[row] !== null && compare(asShown(row), amount);
}

/** `name > 5` tests the column that it names. Else some cell that is shown has that amount, or any has those words. */
function termOf(columns, shown, text) {
  const [, name, sign, typed] = text.match(/^(.+?)\s*(<=|>=|!=|<|>|=)=?\s*(.*)$/) ?? [];
  const column = columns.find((one) => [one.name, headingOf(one)].some((known) => known.toLowerCase() === name));
  if (column) {
    const test = typed ? comparison(column, sign, typed) : () => true;
    return test ? { test, about: [column] } : { problem: `${column.name} cannot be compared with “${typed}”` };
  }
  const isAmount = (one) => !isNaN(amountIn(one, text));
  const about = columns.filter((one) => !isAmount(one) && one.words?.some((word) => word.toLowerCase().includes(text)));
  if (name && !about.length) return { problem: `No column is named “${name}”` };
  const tests = [
    ...shown.filter(isAmount).map((one) => comparison(one, "=", text)),
    ...about.map(({ words, cells }) => (row) => words[cells[row]].toLowerCase().includes(text)),
  ];
  return { test: (row) => tests.some((test) => test(row)), about };
}

/** Commas part the terms, except within a number or within one of the table's words. */
function termsIn(columns, typed) {
  const withCommas = columns.flatMap(({ words }) => words ?? []).filter((word) => word.includes(","));
  const terms = [];
  for (const piece of typed.toLowerCase().split(",")) {
    const [last, value] = [terms.at(-1) ?? "", `${terms.at(-1)},${piece}`.replace(/^.*?[<>=]+\s*/, "").trim()];
    const isNumber = /\d$/.test(last) && /^\d[^<>=]*$/.test(piece);
    const isWord = terms.length && piece.trim() && withCommas.some((word) => word.toLowerCase().includes(value));
    terms.push(isNumber || isWord ? `${terms.pop()},${piece}` : piece);
  }
  return terms.map((term) => term.trim()).filter(Boolean);
}

function startTable(holder) {
  const { columns, shown: leading, rowsAPage } = dataOf(holder);
  const [filter, all, position, head, body] = ["input", "[type=checkbox]", "output", "thead", "tbody"].map((part) => holder.querySelector(part));
  const [previous, next] = holder.querySelectorAll("[data-step]");
  const order = [...(columns[0]?.cells.keys() ?? [])];
  let [rows, first, visible, problem] = [order, 0, columns, null];

  function show() {
    const shown = rows.slice(first, first + rowsAPage);
    const cell = (column, row) => element("td", {
      textContent: cellText(column, row),
      className: !column.words ? "number" : column.alarming.includes(column.cells[row]) ? "alarming" : "",
    });
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...visible.map((column) => cell(column, row)))));
    const [from, to, total] = [first + 1, first + shown.length, rows.length].map((n) => n.toLocaleString("en"));
    position.textContent = rows.length ? `${from} to ${to} of ${total}` : problem ?? "No row";
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = first + rowsAPage >= rows.length;
  }

  function select() {
    const usual = all?.checked ? columns : columns.slice(0, leading);
    const terms = termsIn(columns, filter.value).map((text) => termOf(columns, usual, text));
    problem = terms.find((term) => term.problem)?.problem;
    [rows, first] = [problem ? [] : order.filter((row) => terms.every(({ test }) => test(row))), 0];
    visible = columns.filter((column) => usual.includes(column) || terms.some(({ about }) => about?.includes(column)));
    headings.forEach((heading, index) => (heading.hidden = !visible.includes(columns[index])));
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
    const button = element("button", { type: "button" }, headingOf(column));
    const heading = element("th", { scope: "col", className: column.words ? "" : "number" }, button);
    button.addEventListener("click", () => sortBy(column, heading));
    return heading;
  });
  head.append(element("tr", {}, ...headings));
  for (const input of [filter, all]) input?.addEventListener("input", select);
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "true") return;
      first += button.dataset.step * rowsAPage;
      show();
    });
  }
  select();
}

addEventListener("beforeprint", () => root.classList.add("printing"));
addEventListener("afterprint", () => root.classList.remove("printing"));
document.querySelectorAll(".sortable").forEach(startTable);
startCharts().then(() => root.classList.add("ready"));
