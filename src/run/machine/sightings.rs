//! Recognises a QEMU that runs without a stand-in, wherever its program lies and whatever that is called.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::host::process::family;
use crate::qemu;

/// Remembers which programs are QEMU.
#[derive(Default)]
pub(crate) struct Sightings(HashMap<PathBuf, bool>);

impl Sightings {
    /// Whether the process, given by its folder in `/proc`, is a QEMU that has been told to start a machine.
    pub(crate) fn is_a_machine(&mut self, process: &Path) -> bool {
        let (words, link) = (family::command_line(process), process.join("exe"));
        let Ok(program) = fs::read_link(&link) else { return false };
        if std::env::current_exe().is_ok_and(|own| own == program) {
            return false;
        }
        // A script follows its interpreter. A program that only passes the name on, such as `which`, has no path.
        let is_a_script = words.get(1).is_some_and(|word| {
            qemu::is_emulator(word)
                && fs::read(process.join("cwd").join(word)).is_ok_and(|text| text.starts_with(b"#!"))
        });
        let arguments = words.get(1 + usize::from(is_a_script)..).unwrap_or_default();
        let is_qemu = || {
            let banner = b"QEMU emulator version";
            fs::read(&link).is_ok_and(|bytes| memchr::memmem::find(&bytes, banner).is_some())
        };
        arguments.iter().any(|word| word.starts_with('-'))
            && qemu::boots(arguments)
            && (is_a_script || *self.0.entry(program).or_insert_with(is_qemu))
    }
}
