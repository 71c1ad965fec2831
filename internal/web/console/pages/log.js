
// Shows the log that the page names. Each answer starts with the newest lines, of which some may be shown already.
const [tailLines, mostLines] = [1000, 2000];
let reading = null;

// sync starts to read anew if the container, its run or the search has changed.
function sync() {
  const { source, run, live } = byId("log")?.dataset ?? {};
  const [box, search] = [byId("lines"), byId("search")?.value ?? ""];
  const key = source && !document.hidden ? JSON.stringify([source, run, search]) : "";
  if (key === reading?.key && box === reading.box) return;
  reading?.stop.abort();
  const follows = Boolean(live && !search);
  const query = search ? "&q=" + encodeURIComponent(search) : follows ? "&follow=1" : "";
  reading = { key, box, search, follows, address: source + query, stop: new AbortController() };
  if (key) keepReading(reading);
}

async function keepReading(log) {
  const { signal } = log.stop;
  for (let pause = 2000; !signal.aborted; await new Promise((wake) => setTimeout(wake, pause))) {
    try {
      await read(log);
      if (!log.follows) return;
      pause = 2000;
    } catch (error) {
      if (signal.aborted) return;
      showLines(log, []); // takes away those of another log
      setText(byId("log-status"), error.cause ?? "The log broke off. Trying again…");
      pause = Math.min(2 * pause, 15000);
    }
  }
}

async function read(log) {
  const { signal } = log.stop;
  const reply = await fetch(log.address, { signal });
  if (!reply.ok) throw new Error(reply.statusText, { cause: reply.headers.get("Content-Type")?.startsWith("text/plain") ? await reply.text() : null });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let [pending, rest, isFirst, lastCount] = [[], "", true, -1];
  const flush = () => {
    if (signal.aborted) return;
    showLines(log, isFirst ? withoutShown(log, pending) : pending);
    [pending, isFirst] = [[], false];
  };
  const timer = setInterval(() => {
    // The first lines are held back until all have come, since only then can they be compared with those shown.
    if (!isFirst || pending.length >= tailLines || (pending.length > 0 && pending.length === lastCount)) flush();
    else if (pending.length === 0) showLines(log, []);
    lastCount = pending.length;
  }, 150);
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

// withoutShown returns the lines that come after the last ones on the page, so that the reader keeps their place.
function withoutShown({ box, key }, lines) {
  const shown = box.dataset.key === key ? [...box.children].slice(-20).map((line) => line.textContent) : [];
  if (shown.length === 0 || lines.length === 0) return lines;
  const end = lines.findLastIndex((_, at) => shown.slice(-at - 1).reverse().every((line, back) => line === lines[at - back]));
  return end < 0 ? ["… (lines were skipped here, and the download has them)", ...lines] : lines.slice(end + 1);
}

// showLines stays at the end of the log, unless the person has scrolled up.
function showLines({ box, key, search }, lines) {
  if (box.dataset.key !== key) {
    box.dataset.key = key;
    box.replaceChildren();
  }
  if (lines.length > 0) {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
    box.append(...lines.map((line) => lineOf(line, search)));
    while (box.children.length > mostLines) box.firstChild.remove();
    if (atEnd) box.scrollTop = box.scrollHeight;
  }
  setText(byId("log-status"), describe(box.children.length, search));
}

function describe(count, search) {
  if (search) return count >= tailLines ? `The last ${tailLines} lines that match` : count === 1 ? "1 line matches" : `${count} lines match`;
  return count >= tailLines ? "The newest lines. A search covers all." : count ? "" : "Nothing has been printed.";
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
