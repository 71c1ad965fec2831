
// Shows the log that the page names. Each answer starts with the newest lines and replaces those shown.
const mostLines = 2000;
let reading = null;

// sync starts to read anew if the container, its run or the search has changed.
function sync() {
  const { source, run, live } = byId("log")?.dataset ?? {};
  const search = byId("search")?.value ?? "";
  const key = source && !document.hidden ? JSON.stringify([source, run, search]) : "";
  if (key === reading?.key && reading.lines === byId("lines")) return;
  reading?.stop.abort();
  reading = { key, lines: byId("lines"), stop: new AbortController() };
  if (!key) return;
  const query = search ? "&q=" + encodeURIComponent(search) : live ? "&follow=1" : "";
  keepReading(source + query, search, Boolean(live && !search), reading.stop.signal);
}

async function keepReading(address, search, follows, signal) {
  for (let pause = 2000; !signal.aborted; await new Promise((wake) => setTimeout(wake, pause))) {
    try {
      await read(address, search, signal);
      if (!follows) return;
      pause = 2000;
    } catch (error) {
      if (signal.aborted) return;
      setText(byId("log-status"), error instanceof TypeError ? "The log broke off. Trying again…" : error.message);
      pause = Math.min(2 * pause, 15000);
    }
  }
}

async function read(address, search, signal) {
  const reply = await fetch(address, { signal });
  if (!reply.ok) {
    if (byId("lines").dataset.address !== address) byId("lines").replaceChildren(); // they are another log's
    throw new Error(await reply.text());
  }
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let [pending, rest, replaces] = [[], "", true];
  const flush = () => {
    if (signal.aborted || !(replaces || pending.length)) return;
    showLines(pending, address, search, replaces);
    [pending, replaces] = [[], false];
  };
  const timer = setInterval(flush, 250);
  try {
    for (let chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      pending = pending.concat(lines).slice(-mostLines);
    }
    flush();
  } finally {
    clearInterval(timer);
  }
}

// showLines stays at the end of the log, unless the person has scrolled up.
function showLines(lines, address, search, replaces) {
  const box = byId("lines");
  const isSameLog = box.dataset.address === address;
  const atEnd = !isSameLog || box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  const isShown = replaces && isSameLog && lines.length > 0 && lines.every((line, i) => box.children[box.children.length - lines.length + i]?.textContent === line);
  box.dataset.address = address;
  if (replaces && !isShown) box.replaceChildren();
  if (!isShown) box.append(...lines.map((line) => lineOf(line, search)));
  while (box.children.length > mostLines) box.firstChild.remove();
  if (atEnd) box.scrollTop = box.scrollHeight;
  setText(byId("log-status"), describe(box.children.length, search));
}

function describe(count, search) {
  if (search) return count >= 1000 ? "The last 1000 lines that match" : count === 1 ? "1 line matches" : `${count} lines match`;
  return count >= 1000 ? "The newest lines. A search covers all." : count ? "" : "Nothing has been printed.";
}

function lineOf(text, search) {
  const line = document.createElement("div");
  const at = search ? text.toLowerCase().indexOf(search.toLowerCase()) : -1;
  if (at < 0) {
    line.textContent = text;
    return line;
  }
  const mark = document.createElement("mark");
  mark.textContent = text.slice(at, at + search.length);
  line.append(text.slice(0, at), mark, text.slice(at + search.length));
  return line;
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (target.id !== "search") return;
  clearTimeout(typing);
  typing = setTimeout(sync, 300);
});
document.addEventListener("refreshed", sync);
document.addEventListener("visibilitychange", sync);
sync();
