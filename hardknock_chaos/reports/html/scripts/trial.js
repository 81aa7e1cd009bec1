// The open trial: why it got its verdict, and then one of its views.

// A later script adds a view by pushing it here. The URL names it as `view=NAME`, and the first is the default.
// `isOffered(trial, detail)` says whether it gets a tab. `draw(trial, detail, params)` returns its nodes, or a
// promise of them. Its own state goes into the URL by a link to, or `go` of, `addressOf(trial.id, { view, ... })`.
// A control with an id keeps the focus when the view is drawn again.
const VIEWS = [{ name: "", title: "This trial", isOffered: () => true, draw: account }];

function patch(text) {
  const tones = { "+": "good", "-": "bad" };
  return text.split("\n").map((line) => make("span", { class: tones[line[0]] ?? "" }, `${line}\n`));
}

function account(trial, { lines, texts: [stdout, stderr, changes], cut }) {
  const part = (title, ...content) => [make("h3", {}, title), content];
  const whole = index.show.replace("TRIAL", trial.id);
  return [
    cut ? make("p", { class: "caveat" }, "Cut to keep this file small. For all of it: ", make("code", {}, whole),
      " with --full, --output or --patch.") : [],
    part("Timeline", lanes(lines), timeline(lines)),
    stdout ? part("Output", make("pre", {}, stdout)) : [],
    stderr ? part("Error output", make("pre", {}, stderr)) : [],
    stdout || stderr ? [] : part("Output", make("p", { class: "dim" }, "It printed nothing.")),
    part("Patch", changes ? make("pre", {}, patch(changes)) : make("p", { class: "dim" }, "It changed no file.")),
    part("In a terminal, where the evidence is", command(`${whole} --full`)),
  ];
}

function reasons(trial, detail) {
  const alike = trials.filter((each) => each.problem === trial.problem).length;
  return [
    (detail?.why ?? []).map((text, at) => make("p", {}, at ? prose(text) : make("b", {}, prose(text)))),
    trial.problem && alike > 1
      ? make("p", {}, make("a", { href: `#trials?problem=${trial.problem}` }, `All ${number(alike)} trials that failed in this way`)) : [],
    trial.profile === "mutant"
      ? make("p", {}, "A mutant runs in place of the agent to test the checks, which must reject it.")
      : command(index.replay.replace("TRIAL", trial.id)),
  ];
}

async function views(trial, detail, params) {
  const offered = VIEWS.filter((view) => view.isOffered(trial, detail));
  const shown = offered.find((view) => view.name === params.view) ?? offered[0];
  const tab = (view) => make("a",
    { id: `view-${view.name}`, href: addressOf(trial.id, { view: view.name }), "aria-current": view === shown ? "true" : null }, view.title);
  return [
    offered.length > 1 ? make("nav", { class: "tabs", "aria-label": "Views of the trial" }, offered.map(tab)) : [],
    await shown.draw(trial, detail, params),
  ];
}

// The dialog's title and body.
async function trialContent(id, params) {
  const trial = trialsById.get(id);
  if (!trial) return [id, make("p", {}, "This report has no such trial.")];
  const detail = await detailOf(id);
  return [
    [badge(trial.verdict), ` ${who(trial)}: ${trial.condition}`],
    [
      make("p", { class: "note dim" }, make("span", { class: "id" }, id), ` · took ${trial.took}`),
      reasons(trial, detail),
      detail ? await views(trial, detail, params)
        : make("p", {}, "This report holds nothing more of this trial. Try: ", make("code", {}, index.show.replace("TRIAL", () => id))),
    ],
  ];
}
