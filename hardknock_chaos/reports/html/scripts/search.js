// Which trials fit the filters and the search.
let searchTexts;

// By id, all that a search reads. It is unpacked at the first search, so that the page opens sooner.
async function loadSearchTexts() {
  const met = Object.assign({}, ...await Promise.all(batches.map((batch) => unpack(batch.dataset.terms))));
  return new Map(trials.map((trial) => {
    const parts = [trial.verdict, who(trial), trial.condition, trial.what, ...trial.finding, met[trial.id]];
    return [trial.id, parts.join(" ").replaceAll(CODE_MARK, "").toLowerCase()];
  }));
}

// A number is found only whole, and an id only from its start: 429 is neither in 14290 nor in t-a429.
function finderOf(word) {
  const whole = /^\d+$/.test(word) && new RegExp(`(?<!\\d)${word}(?!\\d)`);
  const start = word.startsWith("t-") ? word : word.length >= 6 && `t-${word}`;
  return (id, text) => (whole ? whole.test(text) : text.includes(word)) || (start && id.startsWith(start));
}

async function trialsThatFit({ q = "", ...chosen }) {
  const fitting = trials.filter((trial) => Object.entries(chosen).every(([name, value]) => [trial[name]].flat().includes(value)));
  const finders = q.toLowerCase().split(/\s+/).filter(Boolean).map(finderOf);
  if (!finders.length) return fitting;
  const texts = await (searchTexts ??= loadSearchTexts());
  return fitting.filter(({ id }) => finders.every((finds) => finds(id, texts.get(id))));
}
