// The controls above the list. They write to the URL, and show what it says.
const LONGEST_OPTION = 36;
const selects = [...document.querySelectorAll("#filters select")];

const valueName = (name, value) => name === "problem" && Object.hasOwn(index.problems, value)
  ? `${value}. ${index.problems[value].replaceAll(CODE_MARK, "")}` : value;

// Long names often differ only at the end, so they lose their middle, unless two would then look alike.
function shortened(names) {
  const short = names.map((name) => {
    const letters = [...name];
    return letters.length > LONGEST_OPTION ? [...letters.slice(0, 12), "…", ...letters.slice(13 - LONGEST_OPTION)].join("") : name;
  });
  return new Set(short).size === names.length ? short : names;
}

function setUpFilters() {
  for (const select of selects) {
    const counts = grouped(trials.flatMap((trial) => trial[select.name] || []), (value) => value);
    const names = [...counts.keys()].map((value) => valueName(select.name, value));
    const shown = select.name === "problem" ? names : shortened(names);
    [...counts].forEach(([value, { length }], at) => select.append(make("option", { value }, `${shown[at]} (${number(length)})`)));
    select.parentElement.hidden = !counts.size;
    select.onchange = () => go(addressOf("trials", { [select.name]: select.value }));
  }
  // All the letters of one search make one step of the history.
  byId("search").oninput = ({ target }) =>
    go(addressOf("trials", { q: target.value }), { typing: true, replace: Boolean(history.state?.typing) });
}

function chip(name, value) {
  const label = `${name === "q" ? "search" : name}: ${valueName(name, value)}`;
  const button = make("button", { type: "button", "aria-label": `Remove the filter ${label}` }, label, make("b", { "aria-hidden": true }, "✕"));
  button.onclick = () => {
    byId("trials").focus({ preventScroll: true });
    go(addressOf("trials", { [name]: "" }));
  };
  return button;
}

function showFilters(filters) {
  for (const control of [...selects, byId("search")]) {
    if (control.value !== (filters[control.name] ?? "")) control.value = filters[control.name] ?? "";
  }
  byId("chosen").replaceChildren(...Object.entries(filters).map(([name, value]) => chip(name, value)));
}
