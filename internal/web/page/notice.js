const { poll, page, held } = document.querySelector("main").dataset;

async function check() {
  try {
    const headers = held ? { "Prpod-Page": page } : {};
    const reply = await fetch(location.href, { method: "HEAD", headers, cache: "no-store", redirect: "manual" });
    const now = reply.headers.get("Prpod-Page");
    // An error with neither header comes from a proxy in front of the router: keep waiting.
    const ours = now !== null || reply.headers.has("X-Preview") || reply.status < 500;
    if (ours && now !== page && now !== "asleep") return location.reload();
  } catch {
    // The router is away for a moment.
  }
  setTimeout(check, poll * 1000);
}

if (poll > 0) setTimeout(check, held ? 0 : poll * 1000);
