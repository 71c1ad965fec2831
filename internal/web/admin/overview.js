const [live, message, filter, resync] = ["live", "status", "q", "resync"].map((id) => document.getElementById(id));
const away = "prpod does not answer. This list may be out of date.";
let latest = 0;

async function refresh() {
  const mine = ++latest;
  const query = filter.value ? "?q=" + encodeURIComponent(filter.value) : "";
  try {
    const reply = await fetch(location.pathname + query);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
    if (mine !== latest) return;
    if (location.search !== query) history.replaceState(null, "", location.pathname + query);
    patch(live, fresh);
    if (message.textContent === away) message.textContent = "";
  } catch {
    message.textContent = away;
  }
}

// Only what differs is replaced, so that keyboard focus and selected text stay where they are.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const sameShape = shown.hasChildNodes() && shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!sameShape) return shown.replaceWith(fresh);
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((node, i) => (before[i] ? patch(before[i], node) : shown.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

resync.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = resync.querySelector("button");
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  message.textContent = "Resyncing…";
  try {
    const reply = await fetch(resync.action, { method: "POST" });
    if (reply.headers.get("Content-Type") === "application/json") {
      const s = await reply.json();
      const counts = `${s.created.length} created, ${s.replaced.length} replaced, ${s.deleted.length} deleted.`;
      message.textContent = reply.ok ? `Resync done: ${counts}` : `Resync had errors: ${counts} ${s.errors[0]}`;
    } else {
      message.textContent = "Resync failed: " + (await reply.text());
    }
  } catch {
    message.textContent = away;
  }
  button.ariaDisabled = null;
  refresh();
});

filter.addEventListener("input", refresh);
filter.form.addEventListener("submit", (event) => event.preventDefault());
(async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, 2000);
})();
