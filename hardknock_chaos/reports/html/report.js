// Text enters the page only through `make`, as text nodes.
const PAGE = 50;
const SIGNS = { good: "✓", bad: "✕", unknown: "?", plain: "•" };
// Gravest first. The second half are the outcomes of mutants.
const VERDICTS = {
  error: "unknown", fail: "bad", accepted: "bad", broken: "bad", idle: "bad",
  inconclusive: "unknown", unjudged: "unknown", degraded: "good", pass: "good", rejected: "good", kept: "good",
};
const KINDS = {
  step: ["plain", "•"], request: ["plain", "→"], fault: ["unknown", "▲"], good: ["good", "✓"], bad: ["bad", "✕"],
  reflex: ["plain", "↻"],
};
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const LONG = 60000;
const padded = (value, width) => String(Math.floor(value)).padStart(width, "0");
const hours = (ms) => `${Math.floor(ms / 3600000)}:${padded(ms / 60000 % 60, 2)}:${padded(ms / 1000 % 60, 2)}`;
const moment = (ms, isLong) => isLong ? `${hours(ms)}.${padded(ms % 1000, 3)}` : `${(ms / 1000).toFixed(2)}s`;
const isLong = (lines) => lines.some(([at]) => at >= LONG);

function make(tag, attributes, ...children) {
  const isSvg = ["svg", "line", "rect", "text", "title"].includes(tag);
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}

function unpack(element) {
  const bytes = Uint8Array.from(atob(element.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function badge(verdict) {
  const tone = VERDICTS[verdict];
  return make("span", { class: `badge ${tone}` }, make("span", { "aria-hidden": true }, SIGNS[tone]), ` ${verdict}`);
}

// The list

const index = await unpack(byId("index"));
const order = Object.keys(VERDICTS);
const trials = index.rows.map(([id, ...fields]) => {
  const finding = fields.pop().map((at) => index.texts[at]);
  const [verdict, agent, profile, condition, took, what, task] = fields.map((at) => index.texts[at]);
  return { id, verdict, agent, profile, condition, took, what, task, finding, rank: order.indexOf(verdict) };
}).sort((one, other) => one.rank - other.rank);
const selects = [...document.querySelectorAll("#filters select")];
let matching = trials;

const who = ({ agent, task }) => task ? `${agent}, ${task}` : agent;

function row(trial) {
  return make("li", {}, make("a", { class: "claim", href: `#${trial.id}` },
    badge(trial.verdict),
    make("span", {}, make("b", {}, trial.condition), " ", make("span", { class: "dim" }, who(trial))),
    make("span", { class: "words" }, make("span", {}, trial.what), make("span", { class: "note dim" }, `${trial.took}, ${trial.id}`))));
}

function showMore() {
  const list = byId("rows");
  const added = matching.slice(list.children.length, list.children.length + PAGE).map(row);
  list.append(...added);
  byId("more").hidden = list.children.length === matching.length;
  byId("count").textContent =
    `${number(matching.length)} of ${number(trials.length)} trials match; ${number(list.children.length)} shown, failures first.`;
  return added;
}

function filter() {
  const chosen = selects.filter((select) => select.value).map(({ name, value }) => [name, value]);
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matching = trials.filter((trial) => {
    if (!chosen.every(([name, value]) => [trial[name]].flat().includes(value))) return false;
    const text = words.length ? [trial.id, trial.verdict, trial.agent, trial.task, trial.condition, trial.what].join(" ").toLowerCase() : "";
    return words.every((word) => text.includes(word));
  });
  byId("rows").replaceChildren();
  showMore();
}

// One trial

// Where each time lies, in percent. In a long trial a gap's width is its logarithm, so that calls of
// milliseconds stay apart beside waits of hours.
function scale(times, long) {
  let total = 0;
  const places = times.map((time, at) => {
    const gap = time - (times[at - 1] ?? 0);
    return total += long ? Math.log1p(gap) : gap;
  });
  return new Map(times.map((time, at) => [time, places[at] / (total || 1) * 100]));
}

function lanes(lines) {
  const events = lines.filter(([at, who, , kind]) => at !== null && kind in KINDS && who !== "check");
  if (events.length < 2) return [];
  const names = [...new Set(events.map(([, who]) => who))];
  const times = [...new Set([0, ...events.map(([at]) => at)])].sort((one, other) => one - other);
  const long = isLong(events);
  const x = scale(times, long);
  const y = (name) => names.indexOf(name) * 24 + 12;
  const bottom = names.length * 24 + 10;
  const nearest = (place) => times.reduce((best, time) => Math.abs(x.get(time) - place) < Math.abs(x.get(best) - place) ? time : best);
  const middle = nearest(50);
  const ticks = long
    ? [0, ...(Math.abs(x.get(middle) - 50) < 20 ? [middle] : []), times.at(-1)].map((time) => [x.get(time), hours(time)])
    : [0, 50, 100].map((place) => [place, moment(times.at(-1) * place / 100, false)]);
  const waits = times.slice(1).map((to, at) => [times[at], to]).filter(([from, to]) => long && to - from >= 1000);
  return [
    make("div", { class: "plot", "aria-hidden": true },
      make("div", { class: "labels" }, names.map((name) => make("span", {}, name))),
      make("svg", { class: "lanes", height: bottom + 10 },
        waits.map(([from, to]) => make("rect", { x: `${x.get(from)}%`, width: `${x.get(to) - x.get(from)}%`, height: bottom - 10 },
          make("title", {}, hours(to - from)))),
        names.map((name) => make("line", { x1: 0, x2: "100%", y1: y(name), y2: y(name) })),
        ticks.map(([place, text]) => make("text", { class: "axis", x: `${place}%`, y: bottom }, text)),
        events.map(([at, who, text, kind]) =>
          make("text", { class: KINDS[kind][0], x: `${x.get(at)}%`, y: y(who) }, KINDS[kind][1], make("title", {}, text))))),
    ...(long ? [make("p", { class: "note dim", "aria-hidden": true }, "Not to scale: the shaded stretches, of a second or more, are drawn shorter.")] : []),
  ];
}

function timeline(lines) {
  const long = isLong(lines);
  return make("ol", { class: long ? "timeline long" : "timeline" }, lines.map(([at, who, text, kind]) => {
    const [tone, sign] = KINDS[kind] ?? ["", ""];
    return make("li", { class: tone }, [at === null ? "" : moment(at, long), who, sign, text].map((part) => make("span", {}, part)));
  }));
}

function patch(text) {
  const tones = { "+": "good", "-": "bad" };
  return text.split("\n").map((line) => make("span", { class: tones[line[0]] ?? "" }, `${line}\n`));
}

function command(text) {
  const code = make("code", {}, text);
  const button = make("button", { type: "button", "aria-label": `Copy ${text}` }, "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).then(() => { button.textContent = "Copied"; }, () => {});
  };
  return make("p", { class: "command" }, code, button);
}

function account(trial, { lines, texts: [stdout, stderr, changes], cut }) {
  const part = (title, ...content) => [make("h3", {}, title), ...content].flat();
  const whole = `${index.show}${trial.id}`;
  return [
    cut ? make("p", { class: "caveat" }, "Cut to keep this file small. For all of it: ", make("code", {}, whole),
      " with --full, --output or --patch.") : [],
    part("Timeline", lanes(lines), timeline(lines)),
    stdout ? part("Output", make("pre", {}, stdout)) : [],
    stderr ? part("Error output", make("pre", {}, stderr)) : [],
    stdout || stderr ? [] : part("Output", make("p", { class: "dim" }, "It printed nothing.")),
    part("Patch", changes ? make("pre", {}, patch(changes)) : make("p", { class: "dim" }, "It changed no file.")),
    part("In a terminal", command(`${whole} --full`)),
  ].flat();
}

async function open() {
  const id = location.hash.slice(1);
  if (!/^t-\w+$/.test(id)) return byId("trial").close();
  const trial = trials.find((each) => each.id === id);
  const batch = document.querySelector(`[data-trials~="${id}"]`);
  const detail = trial && batch && (await unpack(batch))[id];
  if (location.hash !== `#${id}`) return;
  const isMutant = trial?.profile === "mutant";
  byId("trial-title").replaceChildren(...(trial ? [badge(trial.verdict), ` ${who(trial)}: ${trial.condition}`] : [id]));
  byId("trial-body").replaceChildren(...[
    trial ? make("p", { class: "dim" }, `${id}, took ${trial.took}`) : [],
    (detail?.why ?? []).map((text, at) => make("p", {}, at ? text : make("b", {}, text))),
    isMutant ? make("p", {}, "A mutant runs in place of the agent to test the checks, which must reject it.")
      : command(`${index.replay}${id}`),
    detail ? account(trial, detail) : make("p", {}, "This report holds nothing more of this trial. Try: ", make("code", {}, index.show + id)),
  ].flat());
  if (!byId("trial").open) byId("trial").showModal();
  byId("trial").scrollTop = 0;
}

for (const select of selects) {
  const counts = new Map();
  for (const value of trials.flatMap((trial) => trial[select.name])) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const [value, count] of counts) select.append(make("option", { value }, `${value} (${number(count)})`));
}
const cut = [...document.querySelectorAll("[data-cut]")].reduce((sum, batch) => sum + Number(batch.dataset.cut), 0);
if (cut) byId("cut").textContent =
  `To keep this file small, the timeline, output or patch is cut short in ${number(cut)} of ${number(trials.length)} trials. ` +
  "Failures keep the most, and the evidence has it all.";
byId("filters").oninput = filter;
byId("more").onclick = () => showMore()[0].firstChild.focus();
byId("close").onclick = () => byId("trial").close();
byId("trial").onclose = () => {
  if (!byId("trial").open && location.hash.startsWith("#t-")) history.replaceState(null, "", location.href.split("#")[0]);
};
// Following the link would take the focus from it, and the dialog could not give it back.
addEventListener("click", (event) => {
  const target = event.target.closest('a[href^="#t-"]')?.getAttribute("href");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", target);
  open();
});
addEventListener("hashchange", open);
filter();
open();
