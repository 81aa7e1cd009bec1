// Making elements. Text enters the page only through `make`, as text nodes.
const SIGNS = { good: "✓", bad: "✕", unknown: "?", slow: "~" };
// Gravest first, with the outcomes of mutants among them.
const VERDICTS = {
  fail: "bad", accepted: "bad", broken: "bad", idle: "bad", error: "unknown", inconclusive: "unknown",
  unjudged: "unknown", degraded: "slow", pass: "good", rejected: "good", kept: "good",
};
const CODE_MARK = "\x01";

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Map.groupBy is too new for many phones.
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

function make(tag, attributes, ...children) {
  const isSvg = ["svg", "line", "rect", "text", "title"].includes(tag);
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== null) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

// A sentence from `packing.sentence`, with its code as code.
const prose = (text) => text.split(CODE_MARK).map((part, at) => at % 2 ? make("code", {}, part) : part);

function badge(verdict) {
  const tone = VERDICTS[verdict];
  return make("span", { class: `badge ${tone}` }, make("span", { "aria-hidden": true }, SIGNS[tone]), ` ${verdict}`);
}

// Gives a `.copy` box its button. Where the clipboard is refused, the text is left selected.
function withCopyButton(box) {
  const code = box.querySelector("code");
  if (code.parentElement === box) code.replaceChildren(...code.textContent.split(/( +)/).map((word, at) => at % 2 ? word : make("span", {}, word)));
  const button = make("button", { type: "button", "aria-live": "polite" }, "Copy");
  button.onblur = () => { button.textContent = "Copy"; };
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
  };
  box.append(button);
  return box;
}

const command = (text) => withCopyButton(make("div", { class: "copy" }, make("code", {}, text)));
