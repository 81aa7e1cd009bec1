// A failing trial beside a passing one. comparisons.py has aligned them and worded it all.
function comparedHeading({ trial, verdict, condition }) {
  return make("th", { scope: "col" }, badge(verdict), " ", make("span", { class: "id" }, trial),
    make("span", { class: "note dim" }, condition));
}

// On a phone the sides stand one above the other, so each is named, and equal ones are shown once.
function comparedRows(row, isStep) {
  const across = (tag, attributes, ...content) => make("tr", {}, make(tag, { colspan: 2, ...attributes }, content));
  if (row.folded) return make("tbody", { class: "folded" }, across("td", {}, `⋯ ${row.text}`));
  const isTwice = !row.differs && String(row.first?.lines) === String(row.second?.lines);
  const cell = (side, whose) => make("td", { class: whose ? null : "again" },
    make("span", { class: "whose" }, whose),
    side ? side.lines.map((line) => make("div", {}, line)) : make("div", { class: "dim" }, "(no such step)"));
  const isMarked = isStep && row.label;
  const title = isMarked ? `▶ ${row.label}` : [row.label, row.differs ? "differs" : ""].filter(Boolean).join(": ");
  return make("tbody", { class: isMarked ? "differs marked" : row.differs ? "differs" : "alike" },
    title ? across("th", { scope: "rowgroup" }, title) : [],
    make("tr", {}, cell(row.first, isTwice ? "Both" : "Failing trial"), cell(row.second, isTwice ? "" : "Passing trial")));
}

function comparedTable(title, rows, headings, isStep) {
  return rows.length ? make("table", { class: "compared" },
    make("caption", {}, title),
    make("thead", {}, make("tr", {}, headings.map(comparedHeading))),
    rows.map((row) => comparedRows(row, isStep))) : [];
}

async function comparison({ id }) {
  const { named, none } = await unpack(byId("counterparts").textContent);
  if (!named[id]) return make("p", {}, none);
  const [other, sentence, line] = named[id];
  const batch = document.querySelector(`[data-compared~="${id}"]`);
  const found = batch && (await unpack(batch.textContent))[id];
  const headings = found && [found.first, found.second];
  return [
    make("p", {}, sentence, " ", make("a", { href: `#${other}` }, "Open that trial")),
    found ? [
      found.notes.map((note) => make("p", {}, note)),
      found.marks.length ? make("dl", { class: "marks" }, found.marks.map(({ label, text }) => [make("dt", {}, label), make("dd", {}, text)])) : [],
      comparedTable("Steps", found.steps, headings, true),
      comparedTable("How they ended", found.ending, headings, false),
    ] : make("p", { class: "caveat" }, "This comparison is left out, to keep this file small."),
    make("h3", {}, "In a terminal"),
    command(`${line} --full`),
  ];
}

VIEWS.push({ name: "compare", title: "Beside a passing trial", isOffered: (trial) => trial.verdict === "fail", draw: comparison });
