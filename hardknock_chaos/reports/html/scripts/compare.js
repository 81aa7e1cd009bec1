// A failing trial beside a passing one. comparisons.py has aligned them and worded it all.
function comparedHeading({ trial, verdict, condition }) {
  return make("th", { scope: "col" }, badge(verdict), " ", make("a", { class: "id", href: `#${trial}` }, trial),
    make("span", { class: "note dim" }, condition));
}

function comparedRows(row, headings, isStep) {
  const across = (tag, attributes, ...content) => make("tr", {}, make(tag, { colspan: 2, ...attributes }, content));
  if (row.folded) return make("tbody", { class: "folded" }, across("td", {}, `⋯ ${row.text}`));
  const cell = (side, { verdict }) => make("td", {},
    make("span", { class: "whose" }, badge(verdict)),
    side ? side.lines.map((line) => make("div", {}, line)) : make("div", { class: "dim" }, "(no such step)"));
  const title = [row.label, row.differs && !(isStep && row.label) ? "differs" : ""].filter(Boolean).join(": ");
  const isMarked = isStep && row.label;
  return make("tbody", { class: isMarked ? "differs marked" : row.differs ? "differs" : "alike" },
    title ? across("th", { scope: "rowgroup" }, isMarked ? "▶ " : "", title) : [],
    make("tr", {}, cell(row.first, headings[0]), cell(row.second, headings[1])));
}

function comparedTable(title, rows, headings, isStep) {
  return rows.length ? make("table", { class: "compared" },
    make("caption", {}, title),
    make("thead", {}, make("tr", {}, headings.map(comparedHeading))),
    rows.map((row) => comparedRows(row, headings, isStep))) : [];
}

async function comparison({ id }) {
  const { named, none } = await unpack(byId("counterparts").textContent);
  if (!named[id]) return make("p", {}, none);
  const [sentence, line] = named[id];
  const batch = document.querySelector(`[data-compared~="${id}"]`);
  const found = batch && (await unpack(batch.textContent))[id];
  const headings = found && [found.first, found.second];
  return [
    make("p", {}, sentence),
    found ? [
      found.notes.map((note) => make("p", {}, note)),
      found.marks.length ? make("dl", { class: "marks" }, found.marks.map(({ label, text }) => [make("dt", {}, label), make("dd", {}, text)])) : [],
      comparedTable("Steps", found.steps, headings, true),
      comparedTable("How they ended", found.ending, headings, false),
    ] : make("p", { class: "caveat" }, "This comparison is left out, to keep this file small."),
    make("h3", {}, "In a terminal, where the evidence is"),
    command(`${line} --full`),
  ];
}

VIEWS.push({ name: "compare", title: "Beside a passing trial", isOffered: (trial) => trial.verdict === "fail", draw: comparison });
