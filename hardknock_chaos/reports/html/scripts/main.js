// Draws what the URL says, at the start and whenever it changes.
let renderings = 0, listedFor = null;

async function render() {
  const turn = ++renderings, { place, params } = here(), filters = filtersOf(params);
  // An unchanged list is left alone, and so keeps its extra rows and its focus.
  if (JSON.stringify(filters) !== listedFor) {
    listedFor = null;
    showFilters(filters);
    const fitting = await trialsThatFit(filters);
    if (turn !== renderings) return;
    showList(fitting);
    listedFor = JSON.stringify(filters);
  }
  if (!isTrial(place)) return hideTrial();
  const content = await trialContent(place, params);
  if (turn === renderings) showTrial(place, content);
}

function reveal(place) {
  const section = document.querySelector(`section[id="${CSS.escape(place)}"]`);
  section?.focus({ preventScroll: true });
  section?.scrollIntoView();
}

// A trial that a sentence names becomes a link.
function linkTrials(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const parts = text.data.split(/\b(t-[0-9a-f]{12})\b/);
    if (parts.length === 1 || text.parentElement.closest("a, code, summary")) continue;
    text.replaceWith(...parts.map((part) => trialsById.has(part) ? make("a", { class: "trial", href: `#${part}` }, part) : part));
  }
}

// A link keeps the filters, unless it brings parameters of its own.
addEventListener("click", async (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.focus({ preventScroll: true });
  const { place, params } = parse(link.hash);
  await go(Object.keys(params).length ? link.hash : addressOf(place));
  reveal(place);
});
// An entry with no state was typed or pasted. For the others the browser restores the scrolling.
addEventListener("hashchange", async () => {
  const wasOpen = openId;
  await render();
  if (!history.state && !wasOpen) reveal(here().place);
});

document.querySelectorAll(".copy").forEach(withCopyButton);
linkTrials(document.querySelector("main"));
setUpFilters();
setUpDialog();
noteCuts();
await render();
reveal(here().place);
