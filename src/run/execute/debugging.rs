//! Tells the user how to attach gdb to a boot that waits for it.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::host::packages::installing;
use crate::host::view::walk;
use crate::qemu::Usage;
use crate::run::machine::{GdbStub, Scene};
use crate::run::reuse::Digests;
use crate::support::folders::{create_folder, duplicate};
use crate::support::output::note;
use crate::support::text::printable;

/// An ELF file that has been linked.
struct Executable {
    path: PathBuf,
    has_32_bits: bool,
}

impl Executable {
    fn at(path: PathBuf) -> Option<Self> {
        const LINKED: [[u8; 2]; 4] = [[2, 0], [0, 2], [3, 0], [0, 3]];
        let mut header = [0; 18];
        let is_linked = path.is_file()
            && File::open(&path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header.starts_with(b"\x7fELF")
            && LINKED.contains(&[header[16], header[17]]);
        is_linked.then_some(Self { path, has_32_bits: header[4] == 1 })
    }
}

pub(super) fn announce(scene: &Scene<'_>, digests: &Digests, program: &str, directory: &Path, usage: &Usage) {
    let guest = program.rsplit_once("qemu-system-").map_or(ARCH, |(_, guest)| guest);
    let is_native = guest == ARCH || (guest, ARCH) == ("i386", "x86_64");
    let debugger = if is_native { "gdb" } else { "gdb-multiarch" };
    let kernel = kernel(&scene.view.project, directory, usage);
    // This QEMU always describes 64-bit registers, and gdb would refuse those for such a file.
    let is_too_narrow = guest == "x86_64" && kernel.as_ref().is_some_and(|kernel| kernel.has_32_bits);
    let file =
        kernel.map(|kernel| as_the_user_has_it(scene, digests, kernel.path).to_string_lossy().into_owned());
    let (address, ending) = match scene.gdb {
        Some(GdbStub::Port(port)) => (format!("127.0.0.1:{port}"), " (Ctrl-A x if the guest takes that)"),
        _ => (scene.gdb_socket().display().to_string(), ""),
    };
    let target = format!("target remote {address}");
    let commands = is_too_narrow.then_some("set architecture i386:x86-64").into_iter().chain([&*target]);
    let words = [debugger].into_iter().chain(file.as_deref()).chain(commands.flat_map(|text| ["-ex", text]));
    note!("The machine is stopped, and waits for gdb. In another terminal:");
    note!("  {}", printable(&shlex::try_join(words).unwrap_or_default()));
    note!(
        "There, `continue` starts it. After a panic or in a hang, press Ctrl-C and type `thread apply all bt`."
    );
    if which::which(debugger).is_err() {
        note!("help: `{debugger}` is missing; {}", installing(debugger));
    }
    if file.is_none() {
        note!("help: the kernel's ELF file was not found; give it to gdb with `file PATH`");
    }
    if is_too_narrow {
        note!("help: gdb shows the arguments and callers of 32-bit code only under qemu-system-i386");
    }
    note!("The serial port follows. End with `kill` in gdb, or here with Ctrl-C{ending}.");
}

/// The boot medium, or a file of its name as before `objcopy`, or else another file that QEMU loads. Failing those,
/// the kernel in an image is taken to be the newest ELF file that is named like one.
fn kernel(project: &Path, directory: &Path, usage: &Usage) -> Option<Executable> {
    let medium = usage.medium.iter().map(|medium| directory.join(&medium.path));
    let namesakes =
        medium.flat_map(|file| [file.clone(), file.with_extension("elf"), file.with_extension("")]);
    let loaded = usage.files.iter().map(|(mention, _)| directory.join(&mention.path));
    namesakes.chain(loaded.filter(|file| file.starts_with(project))).find_map(Executable::at).or_else(|| {
        let is_named_so = |name: &str| name.contains("kernel") || name == "vmlinux" || name.ends_with(".elf");
        let named = walk(project).filter(|entry| entry.file_name().to_str().is_some_and(is_named_so));
        let kernels = named.filter_map(|entry| Executable::at(entry.into_path()));
        kernels.max_by_key(|kernel| kernel.path.metadata().and_then(|file| file.modified()).ok())
    })
}

/// The project's own file, unless the test has built a different one in its copy.
fn as_the_user_has_it(scene: &Scene<'_>, digests: &Digests, file: PathBuf) -> PathBuf {
    // In a view with namespaces the path leads to another file than it does outside.
    if scene.view.isolation.has_namespaces() {
        let copy = scene.room.join("symbols").join(file.file_name().unwrap_or_default());
        let copied = create_folder(&scene.room.join("symbols")).and_then(|()| duplicate(&file, &copy));
        return copied.map_or(file, |()| copy);
    }
    let own = file.strip_prefix(&scene.view.project).map(|name| scene.test.graph.project.join(name));
    own.ok().filter(|own| digests.of(own).ok() == digests.of(&file).ok()).unwrap_or(file)
}
