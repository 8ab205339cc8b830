//! Draws states and time against size as an SVG, on logarithmic axes and with the bounds.

use std::collections::BTreeSet;

use svg::node::element::{Circle, Group, Line, Polyline, Rectangle, Text, Title};
use svg::{Document, Node};

use super::figures::Figures;
use super::growth::{Point, Series};
use super::program::Metric;
use super::table::duration;
use crate::support::text::printable;

const PANEL_WIDTH: f64 = 460.0;
const PANEL_HEIGHT: f64 = 370.0;
/// The edges of the plotted area within a panel.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 440.0;
const TOP: f64 = 60.0;
const BOTTOM: f64 = 320.0;
const LEGEND_ROW: f64 = 20.0;
const NAME_CHARACTERS: usize = 28;
const INK: &str = "#333";
/// A colour and a pattern of dashes for each bound.
const BOUNDS: [(&str, &str); 4] =
    [("#c00", "10 4"), ("#7b2fbe", "3 4"), ("#8a4b00", "12 3 3 3"), ("#000", "1 3")];
/// These colours can be told apart with any common colour blindness. Further shapes use them again with dotted
/// lines.
const COLOURS: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#555"];

impl Figures {
    pub(crate) fn svg(&self, title: &str) -> String {
        let mut shapes: Vec<&str> = self.series.iter().map(|series| series.shape.as_str()).collect();
        shapes.dedup();
        let has = |metric| self.series.iter().any(|series| series.metric == metric);
        let mut metrics = vec![Metric::States];
        metrics.extend([Metric::Cycles, Metric::Nanoseconds].into_iter().filter(|&metric| has(metric)));
        if metrics.len() == 1 {
            metrics.push(Metric::Cycles);
        }
        // The panels stand above each other, so that the plot can be read on a phone.
        let legend_top = PANEL_HEIGHT * metrics.len() as f64;
        let (width, height) = (PANEL_WIDTH, legend_top + LEGEND_ROW * shapes.len() as f64 + 10.0);
        let mut document = Document::new()
            .set("viewBox", (0.0, 0.0, width, height))
            .set("width", width)
            .set("height", height)
            .set("role", "img")
            .set("font-family", "sans-serif")
            .set("font-size", 14)
            .add(Title::new(printable(&format!("{title}: states and time against program size"))))
            .add(Rectangle::new().set("width", width).set("height", height).set("fill", "#fff"))
            .add(text(title, (LEFT, 24.0), "start").set("font-size", 16).set("font-weight", "bold"));
        for (index, &metric) in metrics.iter().enumerate() {
            let offset = format!("translate(0 {})", PANEL_HEIGHT * index as f64);
            document.append(self.panel(metric, &shapes).set("transform", offset));
        }
        document.add(legend(&shapes, legend_top)).to_string()
    }

    fn panel(&self, metric: Metric, shapes: &[&str]) -> Group {
        let series: Vec<&Series> = self.series.iter().filter(|series| series.metric == metric).collect();
        let (heading, absent) = match metric {
            Metric::States => ("States", "no states in the log"),
            Metric::Cycles => ("Time (cycles)", "not timed"),
            _ => ("Time", "not timed"),
        };
        let mut panel =
            Group::new().add(text(heading, (LEFT, TOP - 10.0), "start").set("font-weight", "bold"));
        let points = || series.iter().flat_map(|series| series.points.iter().copied());
        let Some(x) = Axis::over(points().map(|(size, _)| size), LEFT, RIGHT) else {
            return panel.add(text(absent, (LEFT.midpoint(RIGHT), TOP.midpoint(BOTTOM)), "middle"));
        };
        let bounds = if metric == Metric::States { self.bounds(shapes, &x) } else { Vec::new() };
        let costs = points().chain(bounds.iter().flat_map(|(_, ends)| *ends)).map(|(_, cost)| cost);
        let Some(y) = Axis::over(costs, BOTTOM, TOP) else { return panel };
        let place = |(size, cost): Point| (x.place(size), y.place(cost));
        panel.append(grid(&x, &y, if metric == Metric::Nanoseconds { time_tick } else { tick }));
        for series in series {
            let points: Vec<Point> = series.points.iter().copied().map(place).collect();
            let style = shapes.binary_search(&series.shape.as_str()).unwrap_or(0);
            panel.append(curve(&points, style, !series.unrelated));
        }
        for (row, (name, [from, to])) in bounds.into_iter().enumerate() {
            let (from, to) = (place(from), place(to));
            let (key, (colour, dashes)) = (TOP + 18.0 * (row + 1) as f64, BOUNDS[row % BOUNDS.len()]);
            let dashed =
                |from, to| line(from, to, colour).set("stroke-dasharray", dashes).set("stroke-width", 1.5);
            panel.append(dashed(from, to).set("class", "bound"));
            panel.append(dashed((LEFT + 8.0, key - 5.0), (LEFT + 40.0, key - 5.0)));
            panel.append(text(&format!("bound: {name}"), (LEFT + 46.0, key), "start").set("fill", colour));
        }
        panel
    }

    /// Gives each bound on states that applies, with its two ends. The highest comes first.
    fn bounds(&self, shapes: &[&str], x: &Axis) -> Vec<(String, [Point; 2])> {
        let sizes = [x.low, x.high].map(|power| 10_f64.powf(power));
        let heights: BTreeSet<u64> = shapes.iter().filter_map(|shape| self.limits.height(shape)).collect();
        let most = self.limits.profile.max_states;
        let flat = most.map(|most| (format!("{most} states"), sizes.map(|size| (size, most as f64))));
        let sloped = heights.into_iter().rev().map(|height| {
            (format!("({height} + 1) × insns"), sizes.map(|size| (size, (height as f64 + 1.0) * size)))
        });
        flat.into_iter().chain(sloped).collect()
    }
}

/// A logarithmic scale between two powers of ten.
struct Axis {
    low: f64,
    high: f64,
    from: f64,
    to: f64,
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Option<Self> {
        let (low, high) = values.map(power).map(|at| (at, at)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(Self { low: low.floor(), high: high.ceil().max(low.floor() + 1.0), from, to })
    }

    fn place(&self, value: f64) -> f64 {
        let share = (power(value) - self.low) / (self.high - self.low);
        ((self.from + share * (self.to - self.from)) * 10.0).round() / 10.0
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let step = ((self.high - self.low) / 8.0).ceil() as usize;
        (self.low as i32..=self.high as i32).step_by(step).map(|power| 10_f64.powi(power))
    }
}

/// A count of 0 is drawn at 1.
fn power(value: f64) -> f64 {
    if value > 0.0 { value.log10() } else { 0.0 }
}

fn tick(value: f64) -> String {
    if (1.0..1e6).contains(&value) { format!("{value}") } else { format!("{value:.0e}") }
}

fn time_tick(nanoseconds: f64) -> String {
    let label = duration(nanoseconds);
    let (number, unit) = label.split_once(' ').unwrap_or_default();
    format!("{} {unit}", number.parse().map_or(number.to_owned(), tick))
}

fn grid(x: &Axis, y: &Axis, cost_label: fn(f64) -> String) -> Group {
    let mut grid = Group::new().add(text("program size", (LEFT.midpoint(RIGHT), BOTTOM + 36.0), "middle"));
    for size in x.ticks() {
        grid.append(line((x.place(size), TOP), (x.place(size), BOTTOM), "#ddd"));
        grid.append(text(&tick(size), (x.place(size), BOTTOM + 18.0), "middle"));
    }
    for cost in y.ticks() {
        grid.append(line((LEFT, y.place(cost)), (RIGHT, y.place(cost)), "#ddd"));
        grid.append(text(&cost_label(cost), (LEFT - 8.0, y.place(cost) + 4.0), "end"));
    }
    grid
}

fn curve(points: &[Point], style: usize, joined: bool) -> Group {
    let mut curve = Group::new().set("stroke", COLOURS[style % COLOURS.len()]).set("fill", "none");
    if joined {
        let path: Vec<String> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
        let dashes = if style < COLOURS.len() { "none" } else { "2 3" };
        curve.append(Polyline::new().set("points", path.join(" ")).set("stroke-dasharray", dashes));
    }
    // Rings of different sizes keep shapes with equal costs visible.
    let radius = 2.0 + 1.5 * (style % 4) as f64;
    for &(x, y) in points {
        curve.append(Circle::new().set("cx", x).set("cy", y).set("r", radius));
    }
    curve.set("stroke-width", 1.5)
}

fn legend(shapes: &[&str], top: f64) -> Group {
    let mut legend = Group::new();
    for (index, shape) in shapes.iter().enumerate() {
        let (x, y) = (LEFT, top + LEGEND_ROW * index as f64 + 8.0);
        // Long names tend to differ at their ends.
        let name = match shape.char_indices().nth_back(NAME_CHARACTERS - 1) {
            Some((start, _)) if start > 0 => format!("…{}", &shape[start..]),
            _ => (*shape).to_owned(),
        };
        legend.append(curve(&[(x, y), (x + 20.0, y)], index, true));
        legend.append(text(&name, (x + 32.0, y + 4.0), "start"));
    }
    legend
}

fn line((x1, y1): Point, (x2, y2): Point, colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

fn text(content: &str, (x, y): Point, anchor: &str) -> Text {
    Text::new(printable(content)).set("x", x).set("y", y).set("text-anchor", anchor).set("fill", INK)
}
