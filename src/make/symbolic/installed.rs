//! Asks the host's own make for its version and its features.
//!
//! Both are probes, so make is asked only where an answer is needed, and a registry holds the question.

use crate::template::functions::words;
use crate::template::{Host, Value};

pub(crate) const VARIABLES: [&str; 2] = ["MAKE_VERSION", ".FEATURES"];

/// Gives a command that prints one of make's own variables, whatever an outer make has left in the environment.
fn question(name: &str) -> String {
    format!(
        "MAKEFLAGS= GNUMAKEFLAGS= MAKEFILES= make --no-print-directory -f /dev/null \
         --eval '$(info $({name}))' 2>/dev/null"
    )
}

pub(crate) fn value(name: &str) -> Value {
    Value::probe("shell", vec![question(name).as_str().into()])
}

pub(crate) fn is_question(command: &str) -> bool {
    VARIABLES.iter().any(|name| question(name) == command)
}

/// Whether `.WAIT` is a keyword. It has no feature of its own, and came in make 4.4 with `.NOTINTERMEDIATE`.
pub(crate) fn knows_wait(host: &dyn Host) -> bool {
    let features = host.probe("shell", &[question(".FEATURES")]);
    features.is_ok_and(|features| words(&features).any(|feature| feature == "notintermediate"))
}
