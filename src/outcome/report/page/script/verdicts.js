// The list of targets, with its filters, its search and its order.

const FILTERS = {
  "all": () => true,
  "failed": result => result.headline && !result.unfinished,
  "unfinished": result => result.unfinished,
  "passed": result => ["passed", "flaky"].includes(result.verdict),
  "stalled": result => result.verdict === "stalled",
  "flaky": result => result.verdict === "flaky",
  "expected failure": result => result.verdict === "expected-failure",
  "script test": result => result.remarks.includes("script test"),
  "reused": result => result.remarks.includes("reused"),
  "stopped early": result => result.remarks.includes("stopped early"),
  "skipped": result => result.verdict === "skipped",
};
const urgency = result =>
  result.unfinished ? 2 : result.headline ? 0 : { flaky: 1, skipped: 4 }[result.verdict] ?? 3;
const byName = (one, other) => one.target < other.target ? -1 : 1;
const ORDERS = {
  verdict: (one, other) => urgency(one) - urgency(other) || byName(one, other),
  name: byName,
  time: (one, other) => other.milliseconds - one.milliseconds || byName(one, other),
};

// Each row's first line, by its target.
const summaries = new Map();

// The address may hold any text, such as `constructor`.
const known = (table, name) => Object.hasOwn(table, view[name]) ? view[name] : DEFAULTS[name];

function skippedView({ remedy }) {
  return having(make("div", "body", make("p", "", remedy)), { show: () => null });
}

// A row's body is built when it is first opened, which keeps thousands of rows quick.
function row(result) {
  // A test that skipped itself has attempts, like any other that ran.
  const isSkipped = !result.attempts;
  const reason = isSkipped ? `${result.reason}: ${result.detail}` : result.headline;
  const why = [reason, ...result.remarks.filter(remark => remark !== label(result))].filter(Boolean).join(" · ");
  const summary = make("summary", "",
    badge(label(result)),
    make("span", "name", result.target),
    make("span", "why", why),
    result.milliseconds > 0 && make("span", "time", seconds(result.milliseconds)));
  const element = make("details", "result", summary);
  element.dataset.target = result.target;
  summaries.set(result.target, summary);
  let body;
  summary.onclick = event => {
    event.preventDefault();
    const wasLast = view.open.at(-1) === result.target;
    const others = view.open.filter(target => target !== result.target);
    go(element.open ? { open: others, ...(wasLast && NOWHERE) } : pointingAt(result.target));
  };

  // A row that stays open keeps its attempt and its line while the reader points into another.
  function update(isOpen, isPointedAt) {
    const opens = isOpen && !element.open;
    if (element.open !== isOpen) element.open = isOpen;
    if (!isOpen) return null;
    body ??= element.appendChild(isSkipped ? skippedView(result) : resultView(result));
    return opens || isPointedAt ? body.show(isPointedAt ? view : NOWHERE) : null;
  }
  return { result, element, update };
}

function verdicts() {
  const skipped = run.skipped.map(target => ({ ...target, verdict: "skipped", remarks: [], milliseconds: 0 }));
  const results = [...run.results, ...skipped];
  const rows = results.map(row);
  const counted = Object.entries(FILTERS).map(([name, admits]) => [name, results.filter(admits).length]);
  const offered = counted.filter(([name, count]) => name === "all" || count > 0);
  const filters = choice("Show", offered.map(([name, count]) => [name, `${name} ${count}`]), show => go({ show }));
  const orders = choice("Sort by", Object.keys(ORDERS).map(name => [name, name]), sort => go({ sort }));
  const search = having(make("input"), { type: "search", placeholder: "Name or glob", ariaLabel: "Search by name" });
  // One search is one step of the history, however many keys it takes.
  search.oninput = () => go({ search: search.value }, { replace: view.search !== "" && search.value !== "" });
  const list = make("div", "rows");
  const nothing = make("p", "soft", "No target matches.");
  let order;

  watchers.push(scroll => {
    const [filter, isFound] = [known(FILTERS, "show"), nameTest(view.search)];
    filters.press(filter);
    if (search.value !== view.search) search.value = view.search;
    if (order !== known(ORDERS, "sort")) {
      order = known(ORDERS, "sort");
      orders.press(order);
      rows.sort((one, other) => ORDERS[order](one.result, other.result));
      // Moving a row resets the scrolling of its logs, so it is closed here and opened afresh below.
      for (const { element } of rows) list.appendChild(element).open = false;
    }
    for (const { result, element, update } of rows) {
      element.hidden = !(FILTERS[filter](result) && isFound(result.target));
      const isPointedAt = view.open.at(-1) === result.target;
      const line = update(!element.hidden && view.open.includes(result.target), isPointedAt);
      if (scroll && isPointedAt && element.open) {
        if (view.line && line) line.parentElement.scrollIntoView({ block: "nearest" });
        else element.scrollIntoView();
      }
    }
    nothing.hidden = rows.some(({ element }) => !element.hidden);
  });
  return section("Verdicts", [search, make("div", "controls", filters, orders)], list, nothing);
}

// Opens a target's row, and lifts a filter or a search that hides it.
function reveal(result) {
  const show = FILTERS[known(FILTERS, "show")](result) ? view.show : DEFAULTS.show;
  const search = nameTest(view.search)(result.target) ? view.search : DEFAULTS.search;
  go({ ...pointingAt(result.target), show, search }, { scroll: true });
  summaries.get(result.target).focus({ preventScroll: true });
}
