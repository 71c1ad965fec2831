const { poll, pollUrl, page, chosen, held, mayRepeat } = document.querySelector("main").dataset;

async function check() {
  try {
    const reply = await fetch(pollUrl, { method: "HEAD", headers: { "Prpod-Page": page }, cache: "no-store", redirect: "manual" });
    const now = reply.headers.get("Prpod-Page");
    // An error with no such header comes from a proxy in front of the router: keep waiting.
    if ((now !== null || reply.status < 500) && now !== page && now !== "asleep") {
      // On a public path there may be no session to ask with. The reload is then the only check.
      return setTimeout(moveOn, reply.status === 401 ? 5000 : 0, reply.headers.get("Prpod-Chosen"));
    }
  } catch {
    // The router is away for a moment.
  }
  setTimeout(check, poll * 1000);
}

// On a shared host, a reload would undo what the person has since chosen in another tab. So it is left to them.
function moveOn(chosenNow) {
  const offer = document.getElementById("offer");
  if (offer && chosenNow !== null && chosenNow !== chosen) {
    document.getElementById("promise").hidden = true;
    offer.hidden = false;
    return;
  }
  location.reload();
}

// An app may answer the check and still fail at this address, so a reload that has not helped is not repeated soon.
const hasRepeated = mayRepeat && performance.getEntriesByType("navigation")[0]?.type === "reload";
if (poll > 0) setTimeout(check, 1000 * (hasRepeated ? 15 : held ? 0 : poll));
