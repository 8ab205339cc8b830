//! Says why a target that starts QEMU is not a proof, and what would make it one.

use crate::recipe::{Refusal, RefusalKind};
use crate::registry::{Reason, Skipped};

pub(crate) const NOTHING_CHECKS: &str = "nothing checks the boot";

pub(crate) enum Skip {
    NoAssertion,
    CannotFail,
    Debugger,
    Background,
    Detached,
    Pattern,
    /// It leads only to this interactive target.
    Session(String),
    CustomAssertion(String),
    MultiBoot(String),
    Unsupported(String),
}

impl From<&Refusal> for Skip {
    fn from(refusal: &Refusal) -> Self {
        let detail = refusal.detail.clone();
        match refusal.kind {
            RefusalKind::MultiBoot => Self::MultiBoot(detail),
            RefusalKind::Background => Self::Detached,
            RefusalKind::Unsupported => Self::Unsupported(detail),
        }
    }
}

impl Skip {
    /// Writes the registry's entry. `markers` is the file that would make the target a proof.
    pub(crate) fn record(self, markers: &str, is_named_like_a_test: bool) -> Skipped {
        let delegated = is_named_like_a_test
            && !matches!(self, Self::CannotFail | Self::Debugger | Self::Pattern | Self::Session(_));
        let adopt = format!("say what the boot must print in {markers}");
        let (reason, detail, remedy) = match self {
            Self::NoAssertion => (Reason::NoAssertion, NOTHING_CHECKS.into(), adopt),
            Self::CannotFail => (
                Reason::NoAssertion,
                "the recipe cannot fail, whatever QEMU prints or returns".into(),
                format!("let the recipe exit with its checks' status, or {adopt}"),
            ),
            Self::Debugger => (
                Reason::NoAssertion,
                "QEMU waits for a debugger or another client".into(),
                format!("let QEMU start by itself, then {adopt}"),
            ),
            Self::Pattern => (
                Reason::Unsupported,
                "a pattern rule, which is no target itself".into(),
                format!(
                    "list its targets as prerequisites of another, or write {markers} with a stem for the %"
                ),
            ),
            Self::Session(target) => (
                Reason::NoAssertion,
                format!("it boots through `{target}`, which nothing checks"),
                format!("give `{target}` a marker file"),
            ),
            Self::CustomAssertion(detail) => {
                (Reason::CustomAssertion, detail, format!("{adopt}; it replaces the recipe's checks"))
            }
            Self::MultiBoot(detail) => {
                (Reason::MultiBoot, detail, "give each boot a target of its own".into())
            }
            Self::Background => (
                Reason::Background,
                "the recipe starts QEMU in the background".into(),
                format!("run QEMU in the foreground under `timeout`, or {adopt}"),
            ),
            Self::Detached => (
                Reason::Background,
                "QEMU detaches with -daemonize".into(),
                "run QEMU in the foreground, under `timeout`".into(),
            ),
            Self::Unsupported(detail) => (
                Reason::Unsupported,
                detail,
                "start QEMU once, as a plain command in this target's own recipe".into(),
            ),
        };
        Skipped { reason, detail, remedy, delegated }
    }
}
