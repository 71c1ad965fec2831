const { poll, page } = document.querySelector("main").dataset;

async function check() {
  try {
    const reply = await fetch(location.href, { method: "HEAD", cache: "no-store", redirect: "manual" });
    // An error with neither header comes from a proxy in front of the router: keep waiting.
    const ours = reply.headers.has("Prpod-Page") || reply.headers.has("X-Preview") || reply.status < 500;
    if (ours && reply.headers.get("Prpod-Page") !== page) return location.reload();
  } catch {
    // The router is away for a moment.
  }
  setTimeout(check, poll * 1000);
}

if (poll > 0) setTimeout(check, poll * 1000);
