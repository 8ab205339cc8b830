// The run's edges as bars on their job slots.

const STATES = { "failed": "failed", "not-run": "did not run", "reused": "reused" };
const stageName = stage => stage === "delegated" ? "script" : stage;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

function barView(bar, span, results) {
  const state = STATES[bar.state] ? `, ${STATES[bar.state]}` : "";
  const title = `${stageName(bar.stage)} ${bar.label}: ${seconds(bar.milliseconds)}${state}`;
  const element = having(make("button", `bar ${bar.stage} ${bar.state}`), { title, ariaLabel: title, tabIndex: -1 });
  // A short bar is drawn wider than its time, and at the end must still fit.
  element.style.left = `min(${100 * bar.start / span}%, 100% - var(--least))`;
  element.style.width = `${100 * bar.milliseconds / span}%`;
  // A build that several targets share has no row, so it leads to the first target that it failed.
  const result = results.get(bar.label) ?? (bar.state === "failed" && run.results.find(other => other.build?.focus));
  if (result) element.onclick = () => reveal(result);
  return element;
}

// A run may have thousands of bars, so they share one stop of the Tab key and the arrow keys move among them.
function steerByKeys(chart) {
  let stop = chart.querySelector(".bar.failed") ?? chart.querySelector(".bar");
  stop.tabIndex = 0;
  chart.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    stop = having(target, { tabIndex: 0 });
  });
  chart.onkeydown = event => {
    const slot = stop.parentElement;
    const distance = bar => Math.abs(bar.offsetLeft - stop.offsetLeft);
    const nearestIn = other => other && [...other.children].sort((one, next) => distance(one) - distance(next))[0];
    const move = {
      ArrowLeft: () => stop.previousElementSibling,
      ArrowRight: () => stop.nextElementSibling,
      ArrowUp: () => nearestIn(slot.previousElementSibling),
      ArrowDown: () => nearestIn(slot.nextElementSibling),
      Home: () => slot.firstElementChild,
      End: () => slot.lastElementChild,
    }[event.key];
    // Alt with an arrow is the browser's Back or Forward.
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    move()?.focus();
  };
}

// The axis stands outside what scrolls, and is labelled with the times that are in sight.
function labelAxis(axis, scroller, span) {
  const perPixel = span / scroller.scrollWidth;
  const [start, length] = [scroller.scrollLeft * perPixel, scroller.clientWidth * perPixel];
  const digits = length < 200 ? 3 : length < 10000 ? 2 : 1;
  axis.replaceChildren(...TICKS.map(share => make("span", "", seconds(start + share * length, digits))));
}

function timeline() {
  const bars = run.slots.flat();
  if (bars.length === 0) return null;
  const span = bars.reduce((end, bar) => Math.max(end, bar.start + bar.milliseconds), 1);
  const results = new Map(run.results.map(result => [result.target, result]));
  const slots = run.slots.map(slot => make("div", "slot", slot.map(bar => barView(bar, span, results))));
  const chart = make("div", "chart", slots);
  chart.setAttribute("role", "toolbar");
  chart.ariaLabel = `${bars.length} steps on ${slots.length} job slots. The arrow keys move among them.`;
  steerByKeys(chart);

  const [scroller, axis] = [make("div", "scroller", chart), make("div", "axis")];
  scroller.onscroll = () => labelAxis(axis, scroller, span);
  new ResizeObserver(scroller.onscroll).observe(scroller);
  const zoom = having(make("input"), { type: "range", max: 7, step: 0.25, value: 0 });
  zoom.oninput = () => {
    const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth;
    chart.style.width = `${100 * 2 ** zoom.value}%`;
    scroller.scrollLeft = middle * scroller.scrollWidth - scroller.clientWidth / 2;
    labelAxis(axis, scroller, span);
  };

  const stages = new Set(bars.filter(bar => !STATES[bar.state]).map(bar => bar.stage));
  const states = Object.keys(STATES).filter(state => bars.some(bar => bar.state === state));
  const keys = [...stages, ...states].map(name => make("span", `key ${name}`, STATES[name] ?? stageName(name)));
  const controls = [keys, make("label", "zoom soft", "Zoom", zoom)];
  return section("Timeline", controls, make("div", "timeline", scroller, axis));
}
