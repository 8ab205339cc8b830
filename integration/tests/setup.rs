//! `scripts/setup`, on a PATH that holds a mock package manager and no real one.

use crate::support::{Output, Project, REPOSITORY, expect};

/// A package is a file in `packages/` that holds its version, and gives the programs that `provides` lists.
/// Version 7 of QEMU does not fit beside version 9 of qemu-utils, so installing it removes that.
const APT_GET: &str = r#"#!/bin/sh
[ "$1" = install ] || exit 0
echo "$*" >> calls
for package; do
  case $package in -* | install) continue ;; unknown) exit 100 ;; esac
  if [ "$package" = qemu-system-x86 ] && [ "$(cat packages/qemu-utils 2>/dev/null)" = 9 ]; then
    rm packages/qemu-utils packages/bystander bin/qemu-img
  fi
  echo 7 > "packages/$package"
  for program in $(sed -n "s/=$package\$//p" provides); do ln -sf /bin/true "bin/$program"; done
done
"#;

const DPKG_QUERY: &str =
    "#!/bin/sh\ncd packages; for name in *; do echo \"installed $name $(cat $name)\"; done\n";

const INSTALLED: &str = "cc ld make ninja git python3 xorriso ps script busybox gdb qemu-img qemu-system-aarch64 \
                         qemu-system-riscv64 riscv64-unknown-elf-as";

/// A machine that lacks only qemu-system-x86_64.
fn machine() -> Project {
    let machine = Project::empty();
    machine
        .write_script("bin/apt-get", APT_GET)
        .write_script("bin/dpkg-query", DPKG_QUERY)
        .write_script("bin/id", "#!/bin/sh\necho 0\n")
        .write_script("bin/cargo", "#!/bin/sh\necho cargo 99.0.0\n")
        .write("provides", "qemu-system-x86_64=qemu-system-x86\nqemu-img=qemu-utils\nextra=extras\n")
        .write("packages/qemu-utils", "9\n")
        .write("packages/bystander", "1\n")
        .write("packages/make", "4\n");
    for tool in ["awk", "cat", "cut", "dirname", "env", "ln", "rm", "sed", "sort"] {
        std::os::unix::fs::symlink(which::which(tool).unwrap(), machine.path("bin").join(tool)).unwrap();
    }
    INSTALLED.split_whitespace().for_each(|program| _ = machine.write_script(&format!("bin/{program}"), ""));
    machine
}

fn setup(machine: &Project, arguments: &[&str]) -> Output {
    Output::of(
        machine.command(&format!("{REPOSITORY}/scripts/setup"), arguments).env("PATH", machine.path("bin")),
    )
}

#[test]
fn one_try_installs_what_apt_removes_on_the_way_and_says_so() {
    let machine = machine();
    assert_eq!(
        setup(&machine, &["extra=extras"]).passes().text(),
        "installing: qemu-system-x86 extras\ninstalling: qemu-utils\n\
         removed: bystander 1\nreplaced: qemu-utils 9 by 7\n"
    );
    for program in ["qemu-img", "qemu-system-x86_64", "extra"] {
        assert!(machine.path("bin").join(program).exists(), "{program}");
    }
    let calls = machine.read("calls");
    assert!(calls.ends_with(" qemu-system-x86 extras qemu-utils\n"), "{calls}");
    assert_eq!(setup(&machine, &["extra=extras"]).passes().text(), "");
    assert_eq!(machine.read("calls"), calls);
}

#[test]
fn a_program_that_stays_missing_fails_the_set_up() {
    setup(&machine(), &["ghost=hollow"]).exits(1).is(expect![[r#"
        status 1
        --- stderr
        installing: qemu-system-x86 hollow
        installing: qemu-utils
        error: these packages are installed, but their programs are still missing: hollow
        help: check that PATH holds their folders, or reinstall them
        removed: bystander 1
        replaced: qemu-utils 9 by 7
    "#]]);
}

#[test]
fn a_failed_installation_still_says_what_it_removed() {
    setup(&machine(), &["ghost=unknown"]).exits(1).is(expect![[r#"
        status 1
        --- stderr
        installing: qemu-system-x86 unknown
        error: apt-get could not install: qemu-system-x86 unknown
        help: mend what it reports above, then try again
        removed: bystander 1
        removed: qemu-utils 9
    "#]]);
}
