//! Reads the lines that axiomos prints: costs, their labels, executions, self-tests and failed loads.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::log::{Taken, UNFINISHED, VerifierLine, VerifierLog, regex};
use super::program::{VerifiedProgram, count};

const COST: &str = "AXIOM VERIFIER COST";
const EXEC: &str = "AXIOM EXEC COST";
const ADMISSION: &str = "AXIOM ADMISSION";
const LOAD_FAILED: &str = "LOAD FAILED";

/// A shape is the last word before its size. Line noise before it is no part of the name.
static SIZED: LazyLock<Regex> = LazyLock::new(|| regex(r"([^\s\x00\u{fffd}]+) n=([0-9]*)(.*)"));
static SELF_TEST: LazyLock<Regex> = LazyLock::new(|| regex(r"^ (\S+(?: \w+=\S+)*) (PASS|FAIL)$"));

/// Takes a line that reports a self-test or a failed load.
pub(super) fn take_outcome(log: &mut VerifierLog, line: &VerifierLine<'_>) -> Taken {
    if let Some((before, _)) = line.text.split_once(LOAD_FAILED) {
        let program = SIZED.find(before).map_or(before, |label| label.as_str()).trim();
        log.failed_loads.push(format!("{program} failed to load (line {})", line.number));
    } else if let Some((before, rest)) = line.text.split_once(ADMISSION) {
        let fields = SELF_TEST.captures(rest).ok_or("the self-test is cut off or garbled")?;
        refuse_overwritten(before)?;
        log.self_tests.push((fields[1].to_owned(), &fields[2] == "PASS"));
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Takes a line that reports a cost, an execution or a label.
pub(super) fn take_measurement(log: &mut VerifierLog, line: &VerifierLine<'_>) -> Taken {
    if let Some((before, rest)) = line.text.split_once(COST) {
        refuse_overwritten(before)?;
        add_cost(log, line, &NamedValues::of(rest, line)?)?;
    } else if let Some((before, rest)) = line.text.split_once(EXEC) {
        refuse_overwritten(before)?;
        add_execution(log, &NamedValues::of(rest, line)?)?;
    } else if ends_in_part_of_a_marker(line) {
        return Err("the marker is cut off".into());
    } else {
        return take_label(log, line);
    }
    Ok(true)
}

/// Refuses a line that starts with the remains of another measurement. Any other text may come before a marker.
fn refuse_overwritten(before: &str) -> Result<(), String> {
    if ["AXIOM VERIFIER", "AXIOM EXEC", ADMISSION].iter().any(|marker| before.contains(marker)) {
        return Err("it is cut off by the next line".into());
    }
    Ok(())
}

fn ends_in_part_of_a_marker(line: &VerifierLine<'_>) -> bool {
    line.text.rfind("AXIOM").map(|start| &line.text[start..]).is_some_and(|end| {
        // The name alone on a whole line is a banner, and not a line that was cut off.
        (end != "AXIOM" || !line.ended)
            && [COST, EXEC, ADMISSION].iter().any(|marker| marker.starts_with(end))
    })
}

fn add_cost(log: &mut VerifierLog, line: &VerifierLine<'_>, fields: &NamedValues<'_>) -> Result<(), String> {
    log.add(VerifiedProgram {
        line: line.number,
        prog_id: Some(fields.required("prog_id")?),
        insns: Some(fields.required("insns")?),
        states: Some(fields.required("states")?),
        cycles: Some(fields.required("cycles")?).filter(|&cycles| cycles > 0),
        wcet: fields.optional("wcet")?,
        ..VerifiedProgram::default()
    })
}

fn add_execution(log: &mut VerifierLog, fields: &NamedValues<'_>) -> Result<(), String> {
    let (runs, cycles) = (fields.required("runs")?, fields.required("cycles")?);
    if runs == 0 {
        return Err("it reports 0 runs".into());
    }
    let program = loaded(log, fields.required("prog_id")?)?;
    if cycles > 0 {
        program.exec_cycles.push(cycles as f64 / runs as f64);
    }
    Ok(())
}

fn take_label(log: &mut VerifierLog, line: &VerifierLine<'_>) -> Taken {
    let Some(label) = SIZED.captures(line.text) else { return Ok(false) };
    let rest = label[3].trim_start();
    if let Some(id) = rest.strip_prefix("prog_id=") {
        let n = count("n", &label[2])?;
        let program = loaded(log, count("prog_id", id.split(' ').next().unwrap_or(id))?)?;
        if program.shape.is_some() {
            return Err(format!("it has no cost line of its own; the last with its id is {program}"));
        }
        (program.shape, program.n) = (Some(label[1].to_owned()), Some(n));
        return Ok(true);
    }
    let begun = ["prog_id=", LOAD_FAILED].iter().any(|ending| ending.starts_with(rest));
    if begun && !(rest.is_empty() && line.ended) { Err("the label is cut off".into()) } else { Ok(false) }
}

fn loaded(log: &mut VerifierLog, id: u64) -> Result<&mut VerifiedProgram, String> {
    let index =
        log.latest.get(&id).ok_or_else(|| format!("prog_id={id} has no whole cost line before it"))?;
    Ok(&mut log.programs[*index])
}

/// The `name=value` words after a marker. Names that we do not know are a newer kernel's.
struct NamedValues<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> NamedValues<'a> {
    fn of(text: &'a str, line: &VerifierLine<'_>) -> Result<Self, String> {
        if !line.ended {
            return Err(UNFINISHED.into());
        }
        let mut fields = BTreeMap::new();
        for word in text.split_whitespace() {
            let (name, value) = word
                .split_once('=')
                .filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
                .ok_or("it is cut off or garbled")?;
            if fields.insert(name, value).is_some() {
                return Err(format!("it gives {name} twice"));
            }
        }
        Ok(Self(fields))
    }

    fn optional(&self, name: &str) -> Result<Option<u64>, String> {
        self.0.get(name).map(|value| count(name, value)).transpose()
    }

    fn required(&self, name: &str) -> Result<u64, String> {
        self.optional(name)?.ok_or_else(|| format!("it is cut off: it has no {name}"))
    }
}
