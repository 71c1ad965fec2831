const { poll, pollUrl, page, chosen, held, mayRepeat } = document.querySelector("main").dataset;

async function check() {
  try {
    const reply = await fetch(pollUrl, { method: "HEAD", headers: { "Prpod-Page": page }, cache: "no-store", redirect: "manual" });
    const now = reply.headers.get("Prpod-Page");
    // An error with no such header comes from a proxy in front of the router: keep waiting.
    const changed = (now !== null || reply.status < 500) && now !== page && now !== "asleep";
    // On a shared host, a reload would choose this preview for every tab. Unless it is chosen already, that is left to the person.
    const mayReload = chosen === undefined || chosen === reply.headers.get("Prpod-Chosen");
    if (changed && mayReload) return location.reload();
    if (chosen !== undefined) {
      document.getElementById("promise").hidden = changed;
      document.getElementById("offer").hidden = !changed;
    }
  } catch {
    // The router is away for a moment.
  }
  setTimeout(check, poll * 1000);
}

// An app may answer the check and still fail at this address, so a reload that has not helped is not repeated soon.
const hasRepeated = mayRepeat && performance.getEntriesByType("navigation")[0]?.type === "reload";
if (poll > 0) setTimeout(check, 1000 * (hasRepeated ? 15 : held ? 0 : poll));
