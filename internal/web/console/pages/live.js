// Keeps the page up to date, by fetching it again and changing only what differs.
const byId = (id) => document.getElementById(id);
let latestRefresh = 0;
let freshAt = new Date();

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

async function refresh() {
  const mine = ++latestRefresh;
  let trouble = "prpod has not answered";
  try {
    const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(6000), headers: { Accept: "text/html" } });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("page");
    if (mine !== latestRefresh) return;
    if (fresh) return show(fresh);
    if (reply.status === 401) trouble = "Your session has ended, so reload to sign in again. There has been no update";
    if (reply.status === 404 && reply.headers.has("Prpod-Page")) return location.reload(); // a notice says what has become of it
  } catch {
    if (mine !== latestRefresh) return;
  }
  setText(byId("away"), `${trouble} since ${freshAt.toLocaleTimeString()}. This page shows what was known then.`);
}

function show(fresh) {
  const focused = document.activeElement;
  patch(byId("page"), fresh);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row has moved
  freshAt = new Date();
  setText(byId("away"), "");
  document.dispatchEvent(new Event("refreshed"));
}

// patch matches children by id, and those that have none by their order. So focus and selected text stay
// with their row when another comes or goes. An element with data-keep is the page's own.
function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) return setText(shown, fresh.textContent);
  if (shown.hasAttribute("data-keep") || shown.isEqualNode(fresh)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const unused = [...shown.childNodes];
  const children = [...fresh.childNodes].map((node) => {
    const at = unused.findIndex((old) => old.nodeName === node.nodeName && old.id === node.id);
    if (at < 0) return node;
    const [old] = unused.splice(at, 1);
    patch(old, node);
    return old;
  });
  unused.forEach((node) => node.remove());
  arrange(shown, children);
}

// arrange moves no element that is in its place, since that would reset its focus and how far it is scrolled.
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const node of children) {
    const isInPlace = node === next || node === next?.nextElementSibling && next.nodeType !== Node.ELEMENT_NODE;
    if (isInPlace) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

document.addEventListener("submit", (event) => {
  if (event.submitter?.ariaDisabled) event.preventDefault();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setTimeout(async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, 2000);
}, 2000);
