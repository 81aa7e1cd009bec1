// The page's state, which lives in the URL as #PLACE?NAME=VALUE. The place is a trial or a section.
const FILTERS = ["q", "problem", "verdict", "agent", "profile", "finding"];

const isTrial = (place) => /^t-\w+$/.test(place);

function parse(hash) {
  const [, place, query] = hash.match(/^#?([^?]*)\??(.*)$/);
  return { place, params: Object.fromEntries(new URLSearchParams(query)) };
}

const here = () => parse(location.hash);
const filtersOf = (params) => Object.fromEntries(FILTERS.filter((name) => params[name]).map((name) => [name, params[name]]));

// The address of a place under the present filters. `params` go on top, and an empty one is left out.
function addressOf(place, params = {}) {
  const all = Object.entries({ ...filtersOf(here().params), ...params }).filter(([, value]) => value);
  return `#${place}${all.length ? `?${new URLSearchParams(all)}` : ""}`;
}

// Each entry of the history knows how many lie between it and the page beneath the open trial.
function go(address, { replace = false, typing = false } = {}) {
  const before = history.state?.depth ?? 0;
  const cameByLink = isTrial(here().place) && !before;
  const depth = !isTrial(parse(address).place) || cameByLink ? 0 : before + (replace ? 0 : 1);
  history[replace || address === location.hash ? "replaceState" : "pushState"](
    { depth: address === location.hash ? before : depth, typing }, "", address);
  return render();
}

// Closing goes back, so that a phone's Back button, which also closes, is never caught in a loop.
function leaveTrial() {
  if (history.state?.depth) history.go(-history.state.depth);
  else go(addressOf("trials"), { replace: true });
}
