//! A scratch project, and the real binary run in it.

mod guests;
mod host;
mod output;
mod processes;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use expect_test::expect;
pub use guests::{EXIT_DEVICE, IDLE_MACHINE, PRINTER, sector};
pub use host::Host;
pub use output::Output;
pub use processes::{eventually, nothing_is_left, pid_of, processes};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const BOOTPROOF: &str = env!("CARGO_BIN_EXE_bootproof");

/// Rules for `build/NAME.iso` from `manifests/NAME.manifest`, and `$(BOOT)`: QEMU under TCG with no serial port yet.
/// `fixtures/suite/template/guest/guest.c` lists what a manifest can tell the guest to do.
const GUEST_RULES: &str = "\
BOOT = qemu-system-x86_64 -nodefaults -display none -no-reboot -boot d -m 32M -accel tcg -device isa-debug-exit,iobase=0xf4,iosize=0x04
define pack-iso
@mkdir -p $@.root
@cat build/guest.bin $(1) > $@.root/boot.bin && truncate -s 16K $@.root/boot.bin
@SOURCE_DATE_EPOCH=1 xorriso -no_rc -report_about SORRY -as mkisofs -o $@ -b boot.bin -no-emul-boot -boot-load-size 32 -no-pad --set_all_file_dates @1 $@.root 2>/dev/null
endef
build/guest.bin: guest/guest.c guest/guest.ld
\t@mkdir -p $(@D)
\t@$(CC) -m16 -march=i386 -Os -ffreestanding -fno-pic -fno-stack-protector -c $< -o build/guest.o
\t@$(LD) -m elf_i386 -T guest/guest.ld --oformat binary build/guest.o -o $@
build/%.iso: manifests/%.manifest build/guest.bin
\t$(call pack-iso,$<)
";

pub struct Project {
    folder: tempfile::TempDir,
    /// What a test writes in the project or in `/tmp` vanishes with its view, so it reports here.
    notes: tempfile::TempDir,
    host: Host,
    /// Every command runs as a user who is not root.
    is_a_users: bool,
    /// Further variables for every command.
    pub environment: BTreeMap<String, String>,
}

impl Project {
    pub fn empty() -> Self {
        let (folder, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/var/tmp").unwrap());
        Self { folder, notes, host: Host::Native, is_a_users: false, environment: BTreeMap::new() }
    }

    /// Has [`Self::bootproof`] run on this kind of host.
    pub fn on(self, host: Host) -> Self {
        Self { host, ..self }
    }

    /// Under root, each command then runs as `daemon`, who gets the files.
    pub fn for_a_user(self) -> Self {
        Self { is_a_users: nix::unistd::geteuid().is_root(), ..self }
    }

    fn hand_over(&self) {
        if self.is_a_users {
            let mut find = Command::new("find");
            find.args([self.root(), self.notes.path()])
                .args(["!", "-user", "daemon", "-exec", "chown", "-h", "daemon:", "{}", "+"]);
            assert!(find.status().unwrap().success());
        }
    }

    /// The binary, in a place that this project's user can reach.
    fn binary(&self) -> PathBuf {
        let copy = self.notes.path().join("bootproof");
        if self.is_a_users && !copy.exists() {
            // A copy that this process wrote could be held open by another thread's fork.
            assert!(Command::new("cp").arg(BOOTPROOF).arg(&copy).status().unwrap().success());
        }
        if self.is_a_users { copy } else { BOOTPROOF.into() }
    }

    /// The tree as it stands, with its dates, and without `.bootproof/`.
    pub fn copy(&self) -> Self {
        let copy =
            Self { environment: self.environment.clone(), is_a_users: self.is_a_users, ..Self::empty() };
        let names = fs::read_dir(self.root()).unwrap().map(|entry| entry.unwrap().file_name());
        copy.hand_over();
        let mut cp = self.command("cp", &["-a"]);
        Output::of(cp.args(names.filter(|name| name != ".bootproof")).arg(copy.root())).passes();
        copy
    }

    pub fn new(makefile: &str) -> Self {
        let project = Self::empty();
        project.write("Makefile", makefile);
        project
    }

    /// A project that really boots. Its Makefile is `include guest.mk` (see `GUEST_RULES`), then `makefile`.
    pub fn with_guest(makefile: &str) -> Self {
        let project = Self::new(&format!("include guest.mk\n{makefile}"));
        project.write("guest.mk", GUEST_RULES);
        project.tool("cp", &["-R", &format!("{REPOSITORY}/fixtures/suite/template/guest"), "."]).passes();
        project
    }

    /// A copy of `fixtures/NAME`, with links that leave the fixture resolved.
    pub fn fixture(name: &str) -> Self {
        let project = Self::empty();
        let source = format!("{REPOSITORY}/fixtures/{name}/.");
        project.tool("cp", &["-R", &source, "."]).passes();
        // A link to another fixture's file would dangle.
        let linked = format!("{source}/{{}}");
        project
            .tool("find", &["-xtype", "l", "-exec", "cp", "--remove-destination", &linked, "{}", ";"])
            .passes();
        project.tool("rm", &["-rf", "build", ".bootproof", "build.ninja"]).passes();
        project
    }

    /// The generated suite, whose eight shapes repeat. It probes `kvm` in its own folder, which does not exist.
    pub fn suite(proofs: usize) -> Self {
        let project = Self::empty();
        let generate = format!("{REPOSITORY}/fixtures/suite/generate");
        project.tool(&generate, &["suite", "--proofs", &proofs.to_string(), "--kvm-device", "kvm"]).passes();
        project.tool("sh", &["-c", "mv suite/* . && rmdir suite"]).passes();
        project
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// A folder that outlives every view. The path leads through `/proc`, which keeps it out of a boot's trace.
    pub fn notes(&self) -> String {
        format!("/proc/self/root{}", self.notes.path().display())
    }

    /// A file of [`Self::notes`], which counts as empty until something writes it.
    pub fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.notes.path().join(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_script(&self, name: &str, content: &str) -> &Self {
        self.write(name, content);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}")))
            .into()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}:\n{text}");
        self.write(name, text.replace(old, new))
    }

    /// A command in the project, with `bootproof` and the project's `bin/` first on the PATH.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let binaries = Path::new(BOOTPROOF).parent().unwrap().display();
        let path = format!("{}:{binaries}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(if self.is_a_users { "setpriv" } else { program });
        if self.is_a_users {
            self.hand_over();
            command
                .args(["--reuid=daemon", "--regid=daemon", "--clear-groups", program])
                .env("HOME", self.notes.path());
        }
        command.args(arguments).current_dir(self.root()).stdin(Stdio::null()).env("PATH", path);
        for inherited in [
            "MAKEFLAGS",
            "GNUMAKEFLAGS",
            "MAKEFILES",
            "MFLAGS",
            "MAKELEVEL",
            "GITHUB_ACTIONS",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(inherited);
        }
        command.envs(&self.environment);
        command
    }

    pub fn bootproof_command(&self, arguments: &[&str]) -> Command {
        let binary = self.binary();
        let words = [self.host.prefix(), &[binary.to_str().unwrap()], arguments].concat();
        self.command(words[0], &words[1..])
    }

    pub fn tool(&self, program: &str, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(program, arguments))
    }

    pub fn bootproof(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.bootproof_command(arguments))
    }
}
