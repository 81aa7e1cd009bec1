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
  const all = Object.entries({ ...filtersOf({ ...here().params, ...params }), ...params }).filter(([, value]) => value);
  return `#${place}${all.length ? `?${new URLSearchParams(all)}` : ""}`;
}

// Each entry of the history knows how many lie between it and the page beneath the open trial.
function go(address, { replace = false, typing = false } = {}) {
  const before = history.state?.depth ?? 0, adds = !replace && address !== location.hash;
  const hasPageBeneath = before > 0 || !isTrial(here().place);
  const depth = isTrial(parse(address).place) && hasPageBeneath ? before + adds : 0;
  history[adds ? "pushState" : "replaceState"]({ depth, typing }, "", address);
  return render();
}

// Closing goes back, so that a phone's Back button, which also closes, is never caught in a loop.
function leaveTrial() {
  if (history.state?.depth) history.go(-history.state.depth);
  else go(addressOf("trials"), { replace: true });
}
