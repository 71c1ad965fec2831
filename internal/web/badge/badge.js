// The badge lives in a shadow root beside <body>, and leaves no global name and no tag of its own behind.
// It uses neither innerHTML nor a <style>, which a page's policy may forbid.
(() => {
  const tag = document.currentScript;
  const facts = JSON.parse(new URLSearchParams("facts=" + tag.dataset.prpod).get("facts"));
  tag.remove();
  if (window !== top || document.querySelector("prpod-badge")) return; // an app may load a page's scripts again

  const css = `
    :host { all: initial !important; position: fixed !important; inset: auto auto 12px 12px !important; z-index: 2147483647 !important; }
    @media print { :host { display: none !important; } }
    * { box-sizing: border-box; margin: 0; }
    [hidden] { display: none !important; }
    aside { --tone: #5fd07c; max-width: min(340px, 100vw - 24px); border: 1px solid #4a5461; border-radius: 18px; background: #171b22; color: #f0f2f5;
      box-shadow: 0 4px 16px #0005; color-scheme: dark; direction: ltr; font: 13px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
    aside.coming { --tone: #e9b949; }
    aside.failed { --tone: #ff8a92; }
    :focus-visible { outline: 2px solid #8fc1ff; outline-offset: -2px; }
    a { color: #8fc1ff; }
    button, input { min-height: 32px; padding: 0 10px; border: 0; border-radius: 16px; background: none; color: inherit; font: inherit; }
    button { cursor: pointer; white-space: nowrap; }
    code { color: #b4bdc9; font: 12px ui-monospace, monospace; }
    .bar, form, .toggle { display: flex; align-items: center; gap: 6px; }
    .bar { gap: 0; }
    .toggle { flex: 1; min-width: 0; padding: 0 4px 0 12px; }
    .toggle::before { content: ""; flex: none; width: 8px; height: 8px; border-radius: 50%; background: var(--tone); }
    .app { overflow: hidden; text-overflow: ellipsis; }
    .dismiss { color: #b4bdc9; font-size: 16px; }
    .news:not(:empty) { padding: 2px 14px 10px; color: var(--tone); }
    .panel { display: grid; gap: 10px; padding: 12px 14px 14px; border-top: 1px solid #333b46; }
    form input, form button { border: 1px solid #77828f; border-radius: 7px; }
    form input { width: 76px; margin-left: auto; }
    label { display: flex; flex: 1; align-items: center; gap: 8px; white-space: nowrap; }`;

  const make = (name, properties, ...children) => {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children.filter(Boolean));
    return element;
  };
  const short = (commit) => commit.slice(0, 7);

  // withPreview is the page's address as it is now, with another choice.
  const withPreview = (value) => {
    const pairs = location.search.slice(1).split("&").filter((pair) => pair && !/^preview=(\d+|off)$/i.test(pair));
    return location.origin + location.pathname + "?" + [...pairs, "preview=" + value].join("&") + location.hash;
  };

  // newsOf says how the preview differs from the page that is shown.
  const newsOf = ({ state, commit, serving, reason, next }) => {
    const what = commit === facts.commit ? "This commit" : `The newer commit ${short(commit)}`;
    if (state === "failed") return { tone: "failed", text: `${what} has failed: ${reason || "see why in the console"}.`, next };
    if (serving && facts.commit && serving !== facts.commit) return { tone: "coming", text: `The commit ${short(serving)} is ready. Reload to see it.` };
    if (["starting", "waiting"].includes(state) && commit !== facts.commit) return { tone: "coming", text: `${what} is on its way.`, next };
    if (["stopped", "expired", "closed", "skipped", "none"].includes(state)) return { tone: "failed", text: "This preview no longer runs." };
    return { tone: "", text: "" };
  };

  const news = make("p", { className: "news", role: "status" });
  const nextStep = make("p", {});
  const number = make("input", { inputMode: "numeric", pattern: "#?[0-9]+", required: true, title: "A pull request's number" });
  const switchTo = (event) => {
    event.preventDefault();
    location.assign(withPreview(number.value.replace("#", "")));
  };
  const leave = make("a", { href: withPreview("off"), onclick: () => (leave.href = withPreview("off")) }, "Go to the site without a preview");
  const panel = make("div", { className: "panel", hidden: true },
    make("p", {}, `This is the preview of PR ${facts.number}.`), nextStep,
    facts.console && make("a", { href: facts.console, target: "_blank", rel: "noopener" }, "Open it in the console"),
    facts.shared && make("form", { onsubmit: switchTo }, make("label", {}, "Another PR", number), make("button", {}, "Switch")),
    facts.shared && facts.fallback && leave);
  const toggle = make("button", { className: "toggle", ariaExpanded: "false", onclick: () => open(panel.hidden) },
    make("b", { className: "app" }, facts.app), make("b", {}, "#" + facts.number), make("code", {}, short(facts.commit)));
  const dismiss = make("button", { className: "dismiss", ariaLabel: "Hide the badge", onclick: () => hide() }, "×");
  const badge = make("aside", { ariaLabel: "Preview", lang: "en" }, make("div", { className: "bar" }, toggle, dismiss), news, panel);

  const host = make("prpod-badge", {});
  const shadow = host.attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  shadow.adoptedStyleSheets = [sheet];
  shadow.append(badge);
  // The app would take these for a click outside its dialog, or for its own shortcuts.
  for (const type of ["click", "pointerdown", "mousedown", "keydown", "keypress", "keyup"]) shadow.addEventListener(type, (event) => event.stopPropagation());
  shadow.addEventListener("keydown", ({ key }) => key === "Escape" && (open(false), toggle.focus()));

  function open(isOpen) {
    panel.hidden = !isOpen;
    toggle.ariaExpanded = String(isOpen);
  }

  // A dismissal lasts in this tab until there is other news. Only then is anything put into the app's storage.
  let dismissed = null;
  const subject = () => [facts.number, facts.commit, news.textContent].join();
  const storage = (use) => {
    try {
      return use(sessionStorage);
    } catch {
      return null; // the browser allows this site none
    }
  };
  function hide() {
    dismissed = subject();
    storage((s) => s.setItem("prpod-badge", dismissed));
    host.remove();
  }

  function show(status) {
    const { tone, text, next } = newsOf(status);
    badge.className = tone;
    if (news.textContent !== text) news.textContent = text;
    nextStep.textContent = next ?? "";
    nextStep.hidden = !next;
    dismissed ??= storage((s) => s.getItem("prpod-badge"));
    if (dismissed === subject()) host.remove();
    else if (!host.isConnected) document.documentElement.append(host);
  }

  async function poll() {
    try {
      if (!document.hidden) {
        const reply = await fetch(`${location.origin}/.prpod/status?preview=${facts.number}`);
        if (reply.status === 401) return; // the session has ended
        show(await reply.json());
      }
    } catch {
      // The router is away for a moment.
    }
    setTimeout(poll, 5000);
  }

  const start = () => {
    show(facts.status);
    if (facts.polls) setTimeout(poll, 5000);
  };
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
