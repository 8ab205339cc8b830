// What an open row shows: the cause, the assertions and cases, the images and the logs.

const ENDINGS = {
  "timed-out": "timed out",
  "stopped-early": "stopped early, once everything required had appeared",
  "failed-early": "ended by a forbidden line",
  "halted": "halted with its interrupts off",
  "log-cap": "ended at the log's size cap",
};
const SIGNS = { passed: "✓", failed: "✗", skipped: "–" };
// A pass that no fresh boot of bootproof's stands behind is labelled with the reason instead.
const INDIRECT = {
  reused: "Nothing was booted: this verdict is on a saved boot with the same inputs.",
};

const indirectness = result => Object.keys(INDIRECT).find(remark => result.remarks.includes(remark));
const label = result =>
  result.unfinished ? "unfinished" : result.verdict === "passed" && indirectness(result) || result.verdict;

// An assertion or a case. It is a button where it leads to a line.
function checkView({ verdict, name, remark, explanation = [], log, line }, choose) {
  const sign = having(make("b", "", SIGNS[verdict]), { title: verdict });
  const heading = make(line ? "button" : "div", "", sign, make("code", "", name), make("span", "soft", remark));
  if (line) heading.onclick = () => choose({ log, line });
  return make("div", `check ${verdict}`, heading, block(explanation));
}

// Failures come first, and fold the others away.
function checksView(title, checks, choose) {
  const views = wanted => checks
    .filter(check => (check.verdict === "failed") === wanted)
    .map(check => checkView(check, choose));
  const [failed, others] = [views(true), views(false)];
  const folded = () => make("details", "others", make("summary", "soft", `${others.length} more did not fail`), others);
  return checks.length > 0 && make("div", title,
    make("h3", "", title), failed, failed.length > 0 && others.length > 0 ? folded() : others);
}

function attemptView(attempt, said, choose) {
  const assertions = attempt.assertions.map(assertion => ({
    ...assertion,
    verdict: assertion.held ? "passed" : "failed",
    name: assertion.directive,
    remark: [assertion.location, assertion.comment].filter(Boolean).join(" · "),
  }));
  const cases = attempt.cases.map(found => ({ ...found, remark: found.verdict === "skipped" && "skipped" }));
  // A boot that was ended has a timeout's status, whatever the reason.
  const ending = attempt.status === null ? "never started" : ENDINGS[attempt.ending] ?? `exited with status ${attempt.status}`;
  return [
    make("p", "soft", `${ending}, after ${seconds(attempt.milliseconds)}`),
    block(attempt.failure.filter(line => !said.includes(line))),
    block(attempt.measures.map(([name, value]) => `${name} = ${value}`)),
    checksView("assertions", assertions, choose),
    checksView("cases", cases, choose),
    logsView(attempt, attempt.assertions, choose),
  ];
}

// A benchmark's notes are its tables, whose lines must not wrap.
const notesView = notes => notes.length > 0 && make("pre", "table", notes.join("\n"));

// A benchmark's broken gates must stand out above its tables.
const brokenView = ({ headline, advice }) => headline && [headline, ...advice].map(text => make("p", "broken", text));

function imageView({ file, url }, className, alt) {
  return url
    ? make("div", "figure", having(make("img", className), { src: url, alt }))
    : make("p", "soft", `${alt} is too large for this page: see ${file}`);
}

// The body's `show` takes the attempt and the place that the address names, and gives the line that it marked.
function resultView(result) {
  const output = make("div");
  const options = result.attempts.map((attempt, index) => [index + 1, `${index + 1}: ${attempt.verdict}`]);
  const tabs = choice("Attempt", options, attempt => go(pointingAt(result.target, { attempt })));
  let shown;

  function show(place) {
    const index = result.attempts[place.attempt - 1] ? place.attempt - 1 : result.deciding;
    const attempt = result.attempts[index];
    const focus = result.build?.focus ?? attempt?.focus;
    const choose = (chosen, how = { scroll: true }) =>
      go(pointingAt(result.target, { ...chosen, attempt: options.length > 1 ? index + 1 : "" }), how);
    if (index !== shown) {
      shown = index;
      tabs.press(index + 1);
      output.replaceChildren(make("div", "",
        result.build && logsView(result.build, [], choose),
        attempt && attemptView(attempt, [result.headline, ...result.advice], choose)));
      if (focus) showEnds(focus);
    }
    const line = findLine(output, place) ?? findLine(output, focus);
    pointAt(output, line);
    return line;
  }

  // In a failure's other logs, the last words matter most.
  function showEnds(focus) {
    for (const box of output.querySelectorAll(".log")) {
      if (box.dataset.name !== focus.log) box.scrollTop = box.scrollHeight;
    }
  }

  return having(make("div", result.verdict === "expected-failure" ? "body excused" : "body",
    indirectness(result) && make("p", "soft", INDIRECT[indirectness(result)]),
    result.kind === "benchmark" ? brokenView(result) : block(result.advice),
    notesView(result.notes),
    result.harness && make("p", "soft", `judged by ${result.harness}`),
    options.length > 1 && tabs,
    output,
    result.screenshots.map(image => [make("h3", "", "screen"), imageView(image, "screenshot", "The guest's screen")]),
    result.command && [make("h3", "", "command"), make("pre", "command", result.command)]), { show });
}
