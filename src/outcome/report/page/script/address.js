// What the reader is looking at. It lives in the address, so that a link, a reload and Back all restore it.
//
// `open` lists the open targets. `attempt`, `log` and `line` point into the last of them.

const NOWHERE = { attempt: "", log: "", line: "" };
const DEFAULTS = { show: "all", search: "", sort: "verdict", ...NOWHERE };
const FIRST_FAILURE = run.results.filter(result => result.headline && !result.unfinished).slice(0, 1).map(result => result.target);

// Each is called after a change, with whether to scroll to the place that the address points at.
const watchers = [];
let view = readAddress();

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const values = Object.entries(DEFAULTS).map(([name, usual]) => [name, fields.get(name) ?? usual]);
  const open = fields.has("open") ? fields.getAll("open").filter(Boolean) : FIRST_FAILURE;
  return { ...Object.fromEntries(values), open };
}

function address() {
  const unusual = Object.keys(DEFAULTS).filter(name => view[name] !== DEFAULTS[name]);
  // Without an empty `open`, a reload would open the first failure again.
  const open = view.open.length > 0 ? view.open : [""];
  const fields = [...open.map(target => ["open", target]), ...unusual.map(name => [name, view[name]])];
  return `#${new URLSearchParams(fields)}`;
}

function go(changes, { replace = false, scroll = false } = {}) {
  const before = address();
  rememberPlace();
  view = { ...view, ...changes };
  try {
    if (address() !== before) history[replace ? "replaceState" : "pushState"](null, "", address());
  } catch {
    // A sandboxed frame may not change its address, and the page works without.
  }
  redraw(scroll);
  rememberPlace();
}

// The changes that open a target and point into it.
function pointingAt(target, { attempt = "", log = "", line = "" } = {}) {
  const open = [...view.open.filter(other => other !== target), target];
  return { open, attempt: `${attempt}`, log, line: `${line}` };
}

function redraw(scroll) {
  for (const watcher of watchers) watcher(scroll);
}

// A link says where to scroll. Back and a reload return to where the reader was.
function arrive(scroll) {
  const place = history.state;
  redraw(scroll && !place);
  if (place) returnTo(place);
}

addEventListener("popstate", () => {
  view = readAddress();
  arrive(true);
});
