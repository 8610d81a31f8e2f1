// An archive's operations: what stands out, drilling down, and each value's derivation. See archives/job.py for the data.
const job = JSON.parse(await inflated(document.getElementById("job")));
const records = new Map(job.records);
const kinds = [];
for (const [name, table] of job.operations) {
  const last = kinds.at(-1);
  kinds.push({ ...table, name, first: last ? last.first + last.parents.length : 0, isGroup: name.startsWith("(") });
}
const kindOf = (number) => kinds.findLast((kind) => kind.first <= number);
const has = (kind, name) => Object.hasOwn(kind.meanings, name);
const column = (name) => kinds.flatMap((kind) => (has(kind, name) ? kind.values[name] : kind.parents.map(() => null)));
const valueOf = (number, name, kind = kindOf(number)) => (has(kind, name) ? kind.values[name][number - kind.first] : null);
const [parents, durations] = [kinds.flatMap((kind) => kind.parents), column("duration")];
const inTree = kinds.at(-2).first;
const children = parents.map((_, number) => kindOf(number).members[number - kindOf(number).first] ?? []);
for (let number = 1; number < inTree; number++) children[parents[number]].push(number);
const [FIRST_ROWS, LONG_ID] = [10, 12];
const FIGURE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const HEADINGS = { critical: "on the critical path", lag: "over the median", unaccounted: "outside" };
let chosen = 0;

/** Ways to name an operation, the fullest first. That one is `Job.title`. */
function labelsOf(number) {
  const [kind, id, name] = [kindOf(number).name.replace(/[()]/g, ""), `${valueOf(number, "id")}`, valueOf(number, "name")];
  const short = id.startsWith(`${kind}_`) ? id : `${kind} ${id}`;
  return [...(name ? [`${short} (${name})`, short, name] : [short]), ...(id.length > LONG_ID ? [kind] : [])];
}

const titleOf = (number) => labelsOf(number)[0];

const MULTIPLES = new Map([
  ["s", [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]]],
  ["B", [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]],
]);

function written(value, unit) {
  if (value === null) return "none";
  if (unit === "text") return value;
  if (unit === "count") return value.toLocaleString("en");
  const [size, name] = MULTIPLES.get(unit)?.find(([size]) => Math.abs(value) >= size) ?? [1, unit];
  return `${FIGURE.format(value / size)} ${name}`;
}

function button(className, text, act) {
  const made = element("button", { type: "button", className }, text);
  made.addEventListener("click", act);
  return made;
}

/** A long id may break after each of its parts. */
function linkTo(number) {
  const pieces = titleOf(number).split(/(?<=[_./])/).flatMap((piece) => [piece, element("wbr")]);
  return element("a", { href: `#operation-${number}` }, ...pieces);
}

function valueButton(number, name) {
  const kind = kindOf(number);
  if (!has(kind, name)) return "";
  const value = valueOf(number, name);
  const isTime = (name === "start" || name === "end") && value !== null;
  const text = isTime ? `at ${written((value - valueOf(0, "start")) / job.unitsPerSecond, "s")}` : written(value, kind.meanings[name].unit);
  return button("value", text, () => derive(number, name));
}

/** The columns at the places in `words` hold words, and the others numbers. */
function grid(header, rows, words = [0]) {
  const cell = (tag) => (content, place) => element(tag, { className: words.includes(place) ? "" : "number" }, content);
  const lines = rows.map((row) => element("tr", {}, ...row.map(cell("td"))));
  return element("table", {}, element("thead", {}, element("tr", {}, ...header.map(cell("th")))), element("tbody", {}, ...lines));
}

const listing = (numbers, names) => grid(["", ...names.map((name) => HEADINGS[name] ?? name)], numbers.map((n) => [linkTo(n), ...names.map((name) => valueButton(n, name))]));

/** The table of the first items, and a button for more. */
function paged(items, tableOf, most = FIRST_ROWS) {
  const holder = element("div", {}, element("div", { className: "scroll" }, tableOf(items.slice(0, most))));
  const more = () => holder.replaceWith(paged(items, tableOf, 4 * most));
  if (items.length > most) holder.append(button("more", `Show more of the ${items.length.toLocaleString("en")}`, more));
  return holder;
}

function showStages() {
  const row = ([stage, task]) => {
    const bar = element("span", { className: "share" });
    bar.style.width = `${(100 * durations[stage]) / durations[job.highlights.stages[0][0]]}%`;
    const slowest = task === null ? ["", ""] : [linkTo(task), valueButton(task, "duration")];
    return [element("div", {}, linkTo(stage), bar), valueButton(stage, "duration"), ...slowest];
  };
  const tableOf = (stages) => grid(["", "duration", "slowest in it", "took"], stages.map(row), [0, 2]);
  document.getElementById("stages")?.append(paged(job.highlights.stages, tableOf));
}

function showHighlights() {
  const { stages, phases, critical, stragglers, skewed, workers, gaps } = job.highlights;
  const tables = [
    ["Phases", stages[0]?.[0] >= inTree ? [] : phases, listing(phases, ["duration", "work"])],
    ["The critical path's longest steps", critical, listing(critical, ["critical", "start"])],
    ["Stragglers", stragglers, listing(stragglers, ["duration", "lag"])],
    ["Skew", skewed, grid(["", "longest over median"], skewed.map(([n, name]) => [linkTo(n), valueButton(n, name)]))],
    ["Idle workers", workers, listing(workers, ["idle", "busy"])],
    ["Time outside its inner operations", gaps, listing(gaps, ["unaccounted", "duration"])],
  ];
  const parts = tables.filter(([, rows]) => rows.length).map(([title, , table]) => element("div", {}, element("h3", {}, title), table));
  document.getElementById("highlights").append(...parts);
}

function choose(number, isZoomed) {
  chosen = number;
  const [kind, trail, section] = [kindOf(number), [], document.getElementById("operation")];
  for (let above = parents[number]; above >= 0 && trail.length < 400; above = parents[above]) trail.unshift(linkTo(above), " › ");
  const below = children[number].toSorted((a, b) => durations[b] - durations[a]);
  const values = Object.entries(kind.meanings).filter(([name]) => name !== "id" && valueOf(number, name) !== null);
  section.replaceChildren(
    element("p", { className: "trail" }, ...trail),
    element("h2", {}, titleOf(number)),
    element("p", { className: "lead" }, kind.description),
  );
  if (below.length) {
    const table = paged(below, (numbers) => listing(numbers, ["duration", "start", "critical", "status"]));
    section.append(element("h3", {}, "In it, the longest first"), element("div", { className: "children" }, table));
  }
  const rows = values.map(([name, meaning]) => [name, valueButton(number, name), meaning.description]);
  section.append(element("h3", {}, "Its values"), element("div", { className: "scroll values" }, grid(["", "value", "meaning"], rows, [0, 2])));
  document.querySelector("dialog").close();
  dispatchEvent(new CustomEvent("chosen", { detail: isZoomed }));
}

// The address names the chosen operation, so that a link can be shared and Back works.

function numberIn(hash) {
  const number = Number(hash.match(/^#operation-(\d+)$/)?.[1] ?? 0);
  return number < parents.length ? number : 0;
}

/** Shows what the address names. On the way back to an address, it is the browser that scrolls. */
function follow() {
  const isNew = history.state === null;
  if (isNew) history.replaceState({ isZoomed: true }, "");
  choose(numberIn(location.hash), history.state.isZoomed);
  if (isNew && location.hash) {
    document.getElementById("operation").focus({ preventScroll: true });
    document.getElementById("operation").scrollIntoView();
  }
}

/** From the timeline, which stays as it is. */
function pick(number) {
  if (number !== chosen) history.pushState({ isZoomed: false }, "", `#operation-${number}`);
  choose(number, false);
}

function membersOf(number, scope) {
  if (scope === "") return [number];
  if (scope === "parent") return [parents[number]];
  if (scope === "children") return children[number];
  const [found, stack] = [[], children[number].toReversed()];
  while (stack.length) {
    const member = stack.pop();
    if (kindOf(member).name === scope) found.push(member);
    for (const child of children[member].toReversed()) stack.push(child);
  }
  return found;
}

function fieldOf(kindName, record, name) {
  const { logs, lines, fields, formulas } = records.get(kindName);
  const place = `${job.logs[logs[record]]}, line ${lines[record]}`;
  const line = job.lines[`${logs[record]}:${lines[record]}`] ?? "This line is in the archive: `unicorn archive explain` prints it.";
  const said = Object.hasOwn(fields, name) ? [JSON.stringify(fields[name][record]).slice(0, 300), ", from ", element("code", {}, formulas[name]), " of "] : [];
  return [element("p", {}, ...said, place), element("pre", {}, line)];
}

function derive(number, name) {
  const [kind, dialog] = [kindOf(number), document.querySelector("dialog")];
  const { unit, description, formula, rule } = kind.meanings[name];
  const { text, inputs } = rule && kind.by_rule[name]?.includes(number - kind.first) ? rule : formula;
  const parts = [
    element("p", { className: "trail" }, linkTo(number)),
    element("h2", {}, `${name} = ${valueOf(number, name)}${unit === "text" ? "" : ` ${unit}`}`),
    element("p", {}, description),
    element("pre", { className: "formula" }, text),
  ];
  for (const [scope, key] of inputs) {
    const sources = Object.keys(kind.records).filter((source) => (scope ? source === scope : !has(kind, key)));
    const heading = element("h3", {}, [scope, key].filter(Boolean).join("."));
    if (sources.length) {
      const cited = sources.flatMap((source) => kind.records[source][number - kind.first].slice(0, 5).flatMap((record) => fieldOf(source, record, key)));
      parts.push(heading, ...(cited.length ? cited : [element("p", { className: "muted" }, "The log has no such record.")]));
      continue;
    }
    const members = membersOf(number, scope);
    const size = (member) => Number(valueOf(member, key)) || 0;
    const shown = members.map((member) => [size(member), member]).sort((a, b) => b[0] - a[0]).slice(0, 10).map(([, member]) => member);
    if (members.length > shown.length) heading.append(`: the largest ${shown.length} of ${members.length.toLocaleString("en")}`);
    parts.push(heading, ...shown.map((member) => element("p", {}, valueButton(member, key), " ", element("span", { className: "muted" }, titleOf(member)))));
  }
  dialog.lastElementChild.replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
}

showStages();
showHighlights();
addEventListener("popstate", follow);
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash !== location.hash) return;
  history.replaceState(null, ""); // a link to what is chosen already
  follow();
  event.preventDefault();
});
