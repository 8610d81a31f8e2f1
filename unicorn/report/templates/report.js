// A campaign's report, after page.js: paths light up in the graph, a fix is copied, and controls look up predictions.

const WHOLE_GAP_PX = 16; // the width of an edge that carries all of it

function startGraph(section) {
  const [chooser, caption, whole] = ["select", "output", ".whole"].map((selector) => section.querySelector(selector));
  const [story, pictures] = [section.querySelector(".story"), [...section.querySelectorAll(".graph")]];
  const edges = [...pictures.at(-1).querySelectorAll(".edge")].map((edge) => ({
    ...edge.dataset, kind: edge.classList[1],
  }));
  const arrows = edges.filter((edge) => edge.kind === "directed");
  const [wide, narrow] = [pictures[0], document.adoptNode(section.querySelector("template").content.firstElementChild)];
  pictures.push(narrow);
  const links = [`#${section.dataset.lead}`, "#answers"].flatMap((id) => [...document.querySelectorAll(`${id} [data-cause]`)]);

  function reached(name, from, to) {
    const found = new Set([name]);
    for (const known of found) for (const arrow of arrows) if (arrow[from] === known) found.add(arrow[to]);
    return found;
  }

  function describe(name) {
    const across = (kind) => edges
      .filter((edge) => edge.kind === kind && [edge.source, edge.target].includes(name))
      .map((edge) => (edge.source === name ? edge.target : edge.source));
    const parts = [
      ["Direct causes", arrows.filter((arrow) => arrow.target === name).map((arrow) => arrow.source)],
      ["Direct effects", arrows.filter((arrow) => arrow.source === name).map((arrow) => arrow.target)],
      ["Shares a hidden cause with", across("bidirected")],
      ["Direction undecided with", across("undecided")],
    ];
    return parts.filter(([, names]) => names.length).map(([title, names]) => `${title}: ${names.join(", ")}.`).join(" ");
  }

  /** The sentence and the amounts of an answer's row: the one that was clicked, else the foremost about this option. */
  function tell(name, clicked) {
    const rows = (clicked ? [clicked] : links.filter((link) => link.dataset.cause === name)).map((link) => link.closest("li"));
    const row = rows.find((one) => one.querySelector(".sentence"));
    const title = row && element("p", { className: "muted" }, row.parentElement.previousElementSibling.textContent);
    story.replaceChildren(...(row ? [title, row.querySelector(".how").cloneNode(true)] : []));
    const data = (selector) => [...story.querySelectorAll(selector)];
    return {
      carried: data("[data-source]").map(({ dataset, value }) => ({ ...dataset, share: Number(value) })),
      moves: new Map(data("data:not([data-source])").map((move) => [move.value, move.textContent])),
    };
  }

  function showMove(node, move) {
    node.querySelector(".move")?.remove();
    if (!move) return;
    const label = Object.assign(node.querySelector("text").cloneNode(), { textContent: move });
    label.classList.add("move");
    label.setAttribute("y", node.matches(".objective") ? -8 : -2);
    node.append(label);
  }

  /** A cause with amounts lights its own paths; any other variable, all that it reaches and that reaches it. */
  function choose(name, clicked) {
    const { carried, moves } = tell(name, clicked);
    chooser.value = name;
    if (chooser.selectedIndex < 0) chooser.value = name = ""; // a cause with no edge
    const hasAmounts = section.classList.toggle("weighed", name !== "" && carried.length > 0);
    const [causes, effects] = [reached(name, "target", "source"), reached(name, "source", "target")];
    const largest = Math.max(1, ...carried.map(({ share }) => Math.abs(share)));
    for (const picture of pictures) {
      const lit = new Set(hasAmounts ? carried.flatMap(({ source, target }) => [source, target]) : [...causes, ...effects]);
      picture.classList.toggle("choosing", name !== "");
      for (const edge of picture.querySelectorAll(".edge")) {
        const { source, target } = edge.dataset;
        const isArrow = edge.matches(".directed");
        const own = hasAmounts && isArrow && carried.find((one) => one.source === source && one.target === target);
        const isReached = hasAmounts ? Boolean(own) : effects.has(source) || causes.has(target);
        if (edge.classList.toggle("lit", isArrow ? isReached : [source, target].includes(name))) lit.add(source).add(target);
        edge.classList.toggle("against", own?.share < 0);
        edge.style.strokeWidth = own ? Math.max((WHOLE_GAP_PX * Math.abs(own.share)) / largest, 1) : "";
      }
      for (const node of picture.querySelectorAll(".node")) {
        node.classList.toggle("lit", lit.has(node.dataset.name) || (hasAmounts && moves.has(node.dataset.name)));
        node.setAttribute("aria-pressed", node.dataset.name === name);
        showMove(node, hasAmounts && moves.get(node.dataset.name));
      }
    }
    caption.textContent = story.querySelector(".sentence")?.textContent ?? describe(name);
    story.querySelector(".sentence")?.remove();
  }

  function reveal(name, clicked) {
    choose(name, clicked);
    const node = section.querySelector(".node[aria-pressed='true']");
    if (whole?.contains(node)) whole.open = true;
    node?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  function toggle({ target }) {
    const name = target.closest(".node")?.dataset.name ?? "";
    choose(name === chooser.value ? "" : name);
  }

  for (const picture of pictures) {
    picture.addEventListener("click", toggle);
    picture.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle(event);
    });
  }
  addEventListener("keydown", ({ key }) => key === "Escape" && choose(""));
  chooser.addEventListener("change", () => reveal(chooser.value));
  for (const link of document.querySelectorAll("[data-cause]")) {
    link.addEventListener("click", () => reveal(link.dataset.cause, link));
  }

  const phone = matchMedia("screen and (max-width: 40rem)");
  const fit = () => section.querySelector(".scroll").replaceChildren(phone.matches ? narrow : wide);
  phone.addEventListener("change", fit);
  fit();
}

function startCopying(holder) {
  const [button, lines] = ["button", "pre"].map((tag) => holder.querySelector(tag));
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(`${lines.textContent}\n`);
      button.textContent = "Copied";
    } catch { // a page that is served without TLS has no clipboard
      getSelection().selectAllChildren(lines);
      button.textContent = "Selected: copy it now";
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

function startWhatIf(section) {
  const { levels, presets, predictions, remarks, remarkOf } = dataOf(section);
  const form = section.querySelector("form");
  const controls = levels.map((_, index) => form.elements[`control-${index + 1}`]);
  const settingOf = (positions) => positions.reduce((setting, at, index) => setting * levels[index].length + at, 0);

  /** A prediction is its value and its interval in words, then its value, low and high end as numbers. */
  function showRow(row, prediction, peers) {
    const ends = [0, ...peers.flatMap((peer) => peer?.slice(2) ?? [])];
    const [least, most] = [Math.min(...ends), Math.max(...ends)];
    const place = (number) => (100 * (number - least)) / (most - least || 1);
    const [value, low, high] = (prediction?.slice(2) ?? [0, 0, 0]).map(place);
    const zero = place(0);
    const set = (shape, percents) => Object.entries(percents).forEach(([name, at]) => shape.setAttribute(name, `${at}%`));
    set(row.querySelector(".bar"), { x: Math.min(zero, value), width: Math.abs(value - zero) });
    const lines = [[zero, zero], [low, high], [low, low], [high, high]];
    row.querySelectorAll("line").forEach((line, index) => set(line, { x1: lines[index][0], x2: lines[index][1] }));
    row.querySelector(".figure b").textContent = prediction?.[0] ?? "none";
    row.querySelector(".figure .muted").textContent = prediction ? `${prediction[1]} · estimated` : "";
  }

  function show() {
    const positions = controls.map((control) => Number(control.value));
    controls.forEach((control, index) => {
      if (control.type === "range") control.ariaValueText = control.nextSibling.textContent = levels[index][positions[index]];
    });
    const [settings, rows] = [[presets[0], positions].map(settingOf), section.querySelectorAll(".rows > li")];
    predictions.forEach((own, objective) => {
      const pair = settings.map((setting) => own[setting]);
      pair.forEach((prediction, side) => showRow(rows[2 * objective + side], prediction, pair));
    });
    section.querySelector(".remark").textContent = remarks[remarkOf[settings[1]]];
  }

  function setTo(positions) {
    controls.forEach((control, index) => (control.value = positions[index]));
    show();
  }

  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.querySelectorAll("button").forEach((button, index) => button.addEventListener("click", () => setTo(presets[index])));
  setTo(presets.at(-1));
}

document.querySelectorAll("#graph:has(.graph)").forEach(startGraph);
document.querySelectorAll(".native").forEach(startCopying);
document.querySelectorAll("#what-if").forEach(startWhatIf);
