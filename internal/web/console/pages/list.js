
// The filter lives in the address, so that it can be sent to someone.
byId("filter").addEventListener("input", ({ currentTarget }) => {
  const query = new URLSearchParams([...new FormData(currentTarget)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.pathname + (query && "?" + query));
  refresh();
});

// The result of a resync that was asked for here stays until the page shows a later one.
let askedResyncAt = Infinity;
document.addEventListener("refreshed", () => {
  if (Date.parse(byId("last-resync")?.dataset.at) > askedResyncAt) setText(byId("resync-result"), "");
});

byId("resync")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { submitter, target } = event;
  if (submitter.ariaDisabled) return;
  submitter.ariaDisabled = "true";
  askedResyncAt = Infinity;
  setText(byId("resync-result"), "Resyncing…");
  const { startedAt, words } = await resync(target.action);
  askedResyncAt = startedAt;
  setText(byId("resync-result"), `At ${new Date().toLocaleTimeString()}: ${words}`);
  submitter.ariaDisabled = null;
  refresh();
});

async function resync(address) {
  const failed = (why) => ({ startedAt: Date.parse(byId("last-resync").dataset.at) || 0, words: "Resync failed: " + why });
  try {
    const reply = await fetch(address, { method: "POST" });
    if (reply.headers.get("Content-Type") !== "application/json") return failed(await reply.text());
    const s = await reply.json();
    const counts = `${s.created.length} created, ${s.replaced.length} replaced, ${s.deleted.length} deleted.`;
    return { startedAt: Date.parse(s.startedAt), words: reply.ok ? `Resync done: ${counts}` : `Resync had errors: ${counts} ${s.errors[0]}` };
  } catch {
    return failed("prpod did not answer.");
  }
}
