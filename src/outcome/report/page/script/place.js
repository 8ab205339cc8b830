// How far the reader has scrolled, in the page and in each log. Each step of the history keeps its own.

const openLogs = () => [...document.querySelectorAll(".result[open] .log")];
const logKey = box => `${box.closest(".result").dataset.target}\n${box.dataset.name}`;

// Rows that are out of sight have only an estimated height, so a place is measured from a row that is in sight.
function currentPlace() {
  const rows = [...document.querySelectorAll(".result:not([hidden])")];
  const row = rows.find(row => row.getBoundingClientRect().bottom > 0);
  const logs = Object.fromEntries(openLogs().map(box => [logKey(box), box.scrollTop]));
  return { y: scrollY, row: row?.dataset.target, top: row?.getBoundingClientRect().top, logs };
}

function rememberPlace() {
  try {
    history.replaceState(currentPlace(), "");
  } catch {
    // A sandboxed frame has no history, and the page works without.
  }
}

function returnTo({ y, row, top, logs }) {
  for (const box of openLogs()) box.scrollTop = logs[logKey(box)] ?? box.scrollTop;
  const anchor = [...document.querySelectorAll(".result")].find(element => element.dataset.target === row);
  const move = () => scrollTo(0, anchor ? scrollY + anchor.getBoundingClientRect().top - top : y);
  move();
  // The rows that have come into sight get their real heights only when they are drawn.
  requestAnimationFrame(() => requestAnimationFrame(move));
}

let placeTimer;
addEventListener("scroll", () => {
  clearTimeout(placeTimer);
  placeTimer = setTimeout(rememberPlace, 100);
}, { capture: true });
addEventListener("beforeunload", rememberPlace);
