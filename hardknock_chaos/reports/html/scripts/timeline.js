// A trial's timeline: as a picture with a lane for each party, and as lines.
const KINDS = {
  step: ["plain", "•"], request: ["plain", "→"], fault: ["unknown", "▲"], good: ["good", "✓"], bad: ["bad", "✕"],
  reflex: ["plain", "↻"],
};
const LONG = 60000;
const padded = (value, width) => String(Math.floor(value)).padStart(width, "0");
const hours = (ms) => `${Math.floor(ms / 3600000)}:${padded(ms / 60000 % 60, 2)}:${padded(ms / 1000 % 60, 2)}`;
const moment = (ms, isLong) => isLong ? `${hours(ms)}.${padded(ms % 1000, 3)}` : `${(ms / 1000).toFixed(2)}s`;
const isLong = (lines) => lines.some(([at]) => at >= LONG);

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
  const times = [...new Set([0, ...events.map(([at]) => at)])].sort((one, other) => one - other);
  const long = isLong(events);
  const x = scale(times, long);
  const waits = times.slice(1).map((to, at) => [times[at], to]).filter(([from, to]) => long && to - from >= 1000);
  const lane = (own) => make("svg", { class: "lanes", height: 24 },
    waits.map(([from, to]) => make("rect", { x: `${x.get(from)}%`, width: `${x.get(to) - x.get(from)}%`, height: 24 },
      make("title", {}, hours(to - from)))),
    make("line", { x1: 0, x2: "100%", y1: 12, y2: 12 }),
    own.map(([at, , text, kind]) =>
      make("text", { class: KINDS[kind][0], x: `${x.get(at)}%`, y: 12 }, KINDS[kind][1], make("title", {}, text))));
  const ends = [0, times.at(-1)].map((time) => make("span", {}, long ? hours(time) : moment(time, false)));
  return [
    make("div", { class: "plot", "aria-hidden": true },
      [...grouped(events, ([, who]) => who)].map(([name, own]) => [make("span", {}, name), lane(own)]),
      make("div", { class: "axis dim" }, ends)),
    long ? make("p", { class: "note dim", "aria-hidden": true }, "Not to scale: the shaded stretches, of a second or more, are drawn shorter.") : [],
  ];
}

function timeline(lines) {
  const long = isLong(lines);
  return make("ol", { class: long ? "timeline long" : "timeline" }, lines.map(([at, who, text, kind]) => {
    const [tone, sign] = KINDS[kind] ?? ["", ""];
    return make("li", { class: tone }, [at === null ? "" : moment(at, long), who, sign, prose(text)].map((part) => make("span", {}, part)));
  }));
}
