//! Every log here is synthetic. Only `PUBLISHED` holds figures that someone measured.

mod comparing;
mod gating;
mod reading;
mod showing;

use super::gates::GateResult;
use super::settings::Gate;
use super::{BenchSettings, Figures};

/// The instructions and ticks that axiomos publishes for straight-line programs.
const PUBLISHED: [(u64, u64); 5] = [(10, 1398), (50, 3974), (100, 7676), (500, 41533), (1000, 93551)];

fn cost(id: u64, insns: u64, states: u64, cycles: u64, wcet: u64) -> String {
    format!("AXIOM VERIFIER COST prog_id={id} insns={insns} states={states} cycles={cycles} wcet={wcet}\r\n")
}

fn labelled(shape: &str, insns: u64, states: u64, cycles: u64, wcet: u64) -> String {
    format!("{}{shape} n={insns} prog_id={insns}\r\n", cost(insns, insns, states, cycles, wcet))
}

/// One shape at the published sizes, with the states and ticks that `costs` gives for each.
fn curve(shape: &str, costs: impl Fn(u64) -> (u64, u64)) -> String {
    PUBLISHED.map(|(n, _)| labelled(shape, n, costs(n).0, costs(n).1, 2 * n)).concat()
}

fn published() -> String {
    PUBLISHED.map(|(n, ticks)| labelled("straight", n, n, ticks, 2 * n)).concat()
}

/// `keys` are those of `[bench.targets.NAME]`.
fn reduce(log: impl AsRef<[u8]>, keys: &str) -> Figures {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let settings: BenchSettings = toml::from_str(&format!("[targets.b]\n{keys}")).unwrap();
    // Settings reach a reduce edge through a job file.
    let settings: BenchSettings = serde_json::from_str(&serde_json::to_string(&settings).unwrap()).unwrap();
    Figures::of(file.path(), &settings.benchmark("b"), &settings).unwrap()
}

impl Figures {
    #[track_caller]
    fn passes(self) -> Self {
        assert_eq!(self.broken(), [""; 0]);
        self
    }

    #[track_caller]
    fn breaks(self, text: &str) -> Self {
        assert!(self.broken().iter().any(|line| line.contains(text)), "no {text:?} in {:#?}", self.broken());
        self
    }

    fn verdict(&self, wanted: Gate) -> GateResult {
        self.gates.iter().find(|(gate, _)| *gate == wanted).unwrap().1.verdict
    }

    fn names(&self) -> Vec<String> {
        self.log.programs.iter().map(|program| program.key().to_string()).collect()
    }
}
