//! What was seen inside a boot. It lies in a file of its own, which the evidence does not get: a stack may hold secrets.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Inspection {
    pub(crate) project: PathBuf,
    pub(crate) symbols: Vec<SymbolFile>,
    /// The files are those of the `symbols` setting.
    pub(crate) are_symbols_set: bool,
    /// How the boot stood shortly before something else than the guest ended it.
    pub(crate) snapshot: Option<Snapshot>,
    /// For a boot that was ended so.
    pub(crate) silence: Option<Silence>,
    /// The end of QEMU's log of exceptions, from a boot that was made to find a triple fault.
    pub(crate) exceptions: Option<String>,
    /// Its code was not recorded, because its launch has another use for QEMU's log.
    pub(crate) is_log_taken: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SymbolFile {
    /// From the project, where it lies inside.
    pub(crate) name: PathBuf,
    /// It lasts until the next run. The file itself may have existed only in the view.
    pub(crate) copy: PathBuf,
    pub(crate) tie: SymbolTie,
    /// Its code that QEMU has translated, in order, in a run with `--coverage`.
    pub(crate) executed: Vec<Range<u64>>,
}

/// What shows that an ELF file belongs to a boot, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum SymbolTie {
    /// The settings or the launch name it, or its code is in the boot medium.
    Loaded,
    /// make builds it for this test, or its code is on another disk.
    Built,
    /// Only its name does, as that of `vmlinux` or of a module.
    Namesake,
}

/// The monitor's answers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) registers: String,
    /// The code and the stack, by processor.
    pub(crate) memory: BTreeMap<usize, String>,
    /// The machine stood still meanwhile. Otherwise a processor's registers may not be of one moment.
    pub(crate) is_exact: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Silence {
    /// Since the guest last printed, or else since its start.
    pub(crate) seconds: f64,
    pub(crate) has_printed: bool,
}
