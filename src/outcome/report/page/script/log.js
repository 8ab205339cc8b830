// The logs of one build or attempt.

function lineView(log, number, text, assertions, isCause) {
  const gutter = make("span", "number");
  const line = make("div", "line", gutter, text);
  line.dataset.number = gutter.dataset.number = number;
  const matched = (log.marks[number] ?? []).map(index => assertions[index]);
  if (matched.length > 0) {
    line.classList.add(matched.every(assertion => assertion.held) ? "passed" : "failed");
    line.title = matched.map(assertion => assertion.directive).join("\n");
  }
  if (isCause) line.className = "line failed";
  if (log.notes[number]) line.dataset.note = log.notes[number];
  return line;
}

function logView(log, focus, assertions, choose) {
  const box = having(make("div", "log"), { tabIndex: 0, ariaLabel: log.name });
  box.dataset.name = log.name;
  let previous = 0;
  for (const [number, text] of log.lines) {
    if (number > previous + 1) box.append(make("div", "gap", `${number - previous - 1} lines left out`));
    box.append(lineView(log, number, text, assertions, focus?.log === log.name && focus.line === number));
    previous = number;
  }
  if (log.total > previous) box.append(make("div", "gap", `${log.total - previous} lines left out`));
  box.onclick = ({ target }) => {
    if (target.matches(".number")) choose({ log: log.name, line: target.dataset.number }, { scroll: false });
  };
  return [make("h3", "", log.name, make("span", "soft", ` · ${log.file}`)), box];
}

// `choose` is called with the place of a line whose number is clicked.
function logsView({ logs, focus }, assertions, choose) {
  // The log that shows the cause comes first.
  const written = logs.filter(log => log.total > 0).sort((one, other) => (other.name === focus?.log) - (one.name === focus?.log));
  const empty = logs.filter(log => log.total === 0).map(log => log.name);
  return [
    written.map(log => logView(log, focus, assertions, choose)),
    empty.length > 0 && make("p", "soft", `Empty: ${empty.join(", ")}`),
  ];
}

function findLine(scope, place) {
  const box = [...scope.querySelectorAll(".log")].find(box => box.dataset.name === place?.log);
  return box?.querySelector(`.line[data-number="${Number(place.line)}"]`);
}

// Marks the line, and scrolls its log to it unless it is in sight there.
function pointAt(scope, line) {
  scope.querySelector(".line.current")?.classList.remove("current");
  if (!line) return;
  line.classList.add("current");
  const box = line.parentElement;
  const top = line.offsetTop - box.scrollTop;
  if (top < 0 || top + line.offsetHeight > box.clientHeight) {
    box.scrollTop = line.offsetTop + line.offsetHeight / 2 - box.clientHeight / 2;
  }
}
