// The trials, unpacked from what trials.py and details.py wrote.
function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const index = await unpack(byId("index").textContent);
const batches = [...document.querySelectorAll("[data-trials]")];
const verdictOrder = Object.keys(VERDICTS);

// In the order of the list: problem by problem, and then by verdict.
const trials = index.rows.map(([id, problem, findings, ...fields]) => {
  const [verdict, agent, profile, condition, took, what, task] = fields.map((at) => index.texts[at]);
  const finding = findings.map((at) => index.texts[at]);
  const group = problem || Number.MAX_SAFE_INTEGER - verdictOrder.length + verdictOrder.indexOf(verdict);
  return { id, problem: problem ? String(problem) : "", group, verdict, agent, profile, condition, took, what, task, finding };
}).sort((one, other) => one.group - other.group);
const trialsById = new Map(trials.map((trial) => [trial.id, trial]));

const who = ({ agent, task }) => task ? `${agent}, ${task}` : agent;

// A trial's reasons, timeline and output. Undefined if the report does not hold them.
async function detailOf(id) {
  const batch = batches.find((each) => each.dataset.trials.split(" ").includes(id));
  return batch && (await unpack(batch.textContent))[id];
}
