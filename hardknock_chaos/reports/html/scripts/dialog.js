// The dialog around the open trial, and where the focus goes.
const dialog = byId("trial");
const pageTitle = document.title;
let openId = null, opener = null;

function showTrial(id, [title, body]) {
  const focused = document.activeElement;
  byId("trial-title").replaceChildren(...[title].flat(Infinity));
  byId("trial-body").replaceChildren(...[body].flat(Infinity));
  const at = listed.findIndex((trial) => trial.id === id);
  byId("position").textContent = at < 0 ? "" : `${number(at + 1)} of ${number(listed.length)}`;
  for (const [name, next] of [["previous", listed[at - 1]], ["next", at < 0 ? null : listed[at + 1]]]) {
    byId(name).disabled = !next;
    byId(name).onclick = () => go(addressOf(next.id, { view: here().params.view }), { replace: true });
  }
  if (!dialog.open) {
    opener = focused;
    dialog.showModal();
  }
  const kept = dialog.contains(byId(focused.id)) && !byId(focused.id).disabled;
  (kept ? byId(focused.id) : byId("trial-title")).focus({ preventScroll: true });
  if (id !== openId) dialog.scrollTop = 0;
  openId = id;
  document.title = `${id} · ${pageTitle}`;
}

// The focus returns to the link that opened it or, after a reload, to the trial's row.
function hideTrial() {
  if (!openId) return;
  dialog.close();
  const isBack = opener !== document.body && opener.isConnected;
  const row = [...byId("rows").querySelectorAll("a")].find((link) => parse(link.hash).place === openId);
  const target = isBack ? opener : row ?? byId("trials");
  target.focus({ preventScroll: isBack || here().place !== "trials" });
  openId = null;
  document.title = pageTitle;
}

function setUpDialog() {
  byId("close").onclick = () => dialog.close();
  dialog.onclose = () => { if (!dialog.open && isTrial(here().place)) leaveTrial(); };
}
