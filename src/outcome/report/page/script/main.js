// Puts the sections together, in place of the plain failures that the page shows without a script.

function benchmarks() {
  const figures = run.results.filter(result => result.kind === "benchmark").map(result => {
    return make("div", "body benchmark",
      make("h3", "", badge(label(result)), " ", result.target),
      brokenView(result),
      result.plots.length === 0 && make("p", "soft", "It left no figures to plot."),
      result.plots.map(plot => imageView(plot, "plot", `Plot of ${result.target}`)));
  });
  return figures.length > 0 && section("Benchmarks", [], make("div", "benchmarks", figures));
}

function weaknesses() {
  const items = run.weaknesses.map(([target, text]) => make("p", "", make("b", "", target), ` ${text}`));
  return items.length > 0 && section("Checks that cannot fail", [], items);
}

document.querySelector("main").replaceWith(make("main", "", timeline(), benchmarks(), verdicts(), weaknesses()));
// The browser's own memory of the place would come later than ours, and win.
history.scrollRestoration = "manual";
arrive(location.hash !== "");
