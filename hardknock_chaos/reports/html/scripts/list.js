// The list of trials, in groups: those of each problem, and then the others by verdict.
const FIRST_ROWS = 5, MORE_ROWS = 50;
let listed = [];

function row(trial) {
  return make("li", {}, make("a", { class: "claim", href: addressOf(trial.id) },
    badge(trial.verdict), " ",
    make("span", {}, make("b", {}, trial.condition), " ", make("span", { class: "dim" }, who(trial))), " ",
    make("span", { class: "words" },
      make("span", {}, prose(trial.what)), " ",
      make("span", { class: "note dim" }, `took ${trial.took} · `, make("span", { class: "id" }, trial.id)))));
}

function groupTitle({ problem, verdict }) {
  if (problem) return [`${problem}. `, prose(index.problems[problem])];
  return verdict === "fail" && trials[0].problem ? "Other trials that failed" : `Verdict: ${verdict}`;
}

function group(members, first) {
  const rows = make("ul", { class: "claims" });
  const more = make("button", { type: "button", class: "more" });
  const add = (count) => {
    const added = members.slice(rows.children.length, rows.children.length + count).map(row);
    rows.append(...added);
    const left = members.length - rows.children.length;
    more.hidden = !left;
    more.textContent = left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${number(left)}` : `Show ${left} more`;
    return added;
  };
  add(first);
  more.onclick = () => add(MORE_ROWS)[0].firstChild.focus();
  const size = make("span", { class: "dim" }, `(${counted(members.length, "trial")})`);
  return make("div", { class: "group" }, make("h3", {}, groupTitle(members[0]), " ", size), rows, more);
}

function showList(fitting) {
  listed = fitting;
  const groups = [...grouped(fitting, (trial) => trial.group).values()];
  byId("rows").replaceChildren(...groups.map((members) => group(members, groups.length > 1 ? FIRST_ROWS : MORE_ROWS)));
  byId("count").textContent = `${number(fitting.length)} of ${counted(trials.length, "trial")} ${fitting.length === 1 ? "matches" : "match"}.`;
}

function noteCuts() {
  const cut = batches.reduce((sum, batch) => sum + Number(batch.dataset.cut), 0);
  if (cut) byId("cut").textContent =
    `To keep this file small, the timeline, output or patch is cut short in ${number(cut)} of ${number(trials.length)} trials. ` +
    "Failures keep the most, and the evidence has it all.";
}
