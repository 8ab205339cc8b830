use std::path::Path;

use super::*;
use crate::template::Host;
use crate::template::Overrides;

/// Format 1 as it was released, with every key. It must open whole in every later release.
const SCHEMA_1: &str = include_str!("schema-1.toml");

struct Answers(&'static str);

impl Host for Answers {
    fn probe(&self, _: &str, _: &[String]) -> Result<String> {
        Ok(self.0.into())
    }
}

fn sample() -> Registry {
    Registry::parse(Path::new("registry.toml"), SCHEMA_1).unwrap()
}

fn variables(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

#[test]
fn format_1_opens_whole_and_is_written_back_unchanged() {
    assert_eq!(sample().to_toml(), SCHEMA_1);
}

#[test]
fn a_launch_follows_the_probe() {
    let (registry, none) = (sample(), Overrides::new());
    let launch = |answer| registry.resolver("test-net", &none, &Answers(answer)).unwrap().launch().unwrap();
    assert_eq!(
        launch("no").argv.join("|"),
        "qemu-system-x86_64|-m|128M|-accel|tcg|-name|net proof|-cdrom|build/net one.iso|-serial|file:{kernel_log}"
    );
    assert!(launch("yes").argv.contains(&"kvm".to_owned()));
    assert_eq!(launch("yes").probed, variables(&[("HAVE_KVM", "yes"), ("QEMU_ACCEL", "-accel kvm")]));
}

#[test]
fn the_command_line_beats_the_scope_which_beats_the_environment() {
    let registry = sample();
    let environment = variables(&[("QEMU_MEM", "1G")]);
    let memory = |name, overrides: &Overrides| {
        let resolver = registry.resolver(name, overrides, &Answers("")).unwrap();
        resolver.with_environment(&environment).text("$(QEMU_MEM)").unwrap()
    };
    assert_eq!(memory("test-net", &variables(&[("QEMU_MEM", "2G")])), "2G");
    assert_eq!(memory("test-net", &Overrides::new()), "128M");
    assert_eq!(memory("bench-boot", &Overrides::new()), "1G");
}

#[test]
fn a_subset_holds_only_what_its_proof_reaches() {
    let subset = sample().subset("bench-boot");
    assert_eq!(subset.variables.keys().collect::<Vec<_>>(), ["QEMU_MEM"]);
    assert!(subset.host_probed.is_empty() && subset.proofs.is_empty() && subset.profiles.is_empty());
    assert_eq!(sample().subset("test-net").host_probed.len(), 2);
}

#[test]
fn a_newer_schema_is_refused_by_name_even_with_keys_that_are_new() {
    let error = Registry::parse(Path::new("r.toml"), "schema = 3\nnovelty = true\n").unwrap_err().to_string();
    assert!(error.contains("has schema 3") && error.contains("upgrade bootproof"), "{error}");
}

#[test]
fn a_schema_that_never_was_is_refused() {
    let error = Registry::parse(Path::new("r.toml"), "schema = 0\n").unwrap_err();
    assert_eq!(error.message(), "there is no schema 0");
}

#[test]
fn a_variable_that_was_folded_or_holds_syntax_outdates_the_registry() {
    let registry = sample();
    assert_eq!(registry.outdated_by(&variables(&[("QEMU_MEM", "1G"), ("CFLAGS", "$(X)")])), None);
    assert_eq!(registry.outdated_by(&variables(&[("BUILD", "out")])), Some("BUILD"));
    assert_eq!(registry.outdated_by(&variables(&[("QEMU_MEM", "1G > x")])), Some("QEMU_MEM"));
}

#[test]
fn selection_keeps_order_and_suggests_a_name() {
    let names = ["a[1]", "test-disk", "test-net"];
    assert_eq!(select(&names, &["*net".into(), "a[1]".into()]).unwrap(), ["a[1]", "test-net"]);
    assert!(
        select(&names, &["test-nte".into()]).unwrap_err().to_string().contains("did you mean `test-net`?")
    );
}

#[test]
fn a_name_that_fits_a_pattern_rule_is_told_how_to_become_a_proof() {
    let error = select(&["run-%"], &["run-a".into()]).unwrap_err().to_string();
    assert!(error.contains("write proofs/run-a.markers"), "{error}");
}

#[test]
fn durations_take_the_units_of_timeout() {
    assert_eq!(["2", "1.5s", "2m", "x", "-1"].map(seconds), [Some(2.0), Some(1.5), Some(120.0), None, None]);
}
