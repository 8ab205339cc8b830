//! Command lines against the table, and the table against the real QEMU.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use proptest::prelude::*;

use super::Access::{Firmware, Folder, Read, ReadWrite, Write};
use super::arguments::option_name;
use super::usage::Mention;
use super::*;

const QEMU: &str = "qemu-system-x86_64";

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn of(line: &str) -> Usage {
    usage(&words(line))
}

fn run(program: &str, line: &str, folder: &Path) -> Output {
    Command::new(program).args(words(line)).current_dir(folder).stdin(Stdio::null()).output().unwrap()
}

fn is_spelled_where_it_says(file: &Mention, arguments: &[String]) -> bool {
    let spelled = &arguments[file.argument][file.bytes.clone()];
    spelled == if file.doubles_commas { file.path.replace(',', ",,") } else { file.path.clone() }
}

#[test]
fn finds_each_file_and_how_it_is_used() {
    let cases: &[(&str, &[(&str, Access)])] = &[
        ("--kernel k -dtb a,b.dtb d.img", &[("k", Read), ("a,b.dtb", Read), ("d.img", ReadWrite)]),
        ("-initrd 'one x=1,t,,wo /bin/sh'", &[("one", Read), ("t,wo", Read)]),
        ("-drive if=none,file=a,,b.img,format=raw", &[("a,b.img", ReadWrite)]),
        ("-drive file=a,readonly=on -drive file=b,media=cdrom", &[("a", Read), ("b", Read)]),
        ("-hda a -drive file=b,snapshot=off -snapshot", &[("a", Read), ("b", ReadWrite)]),
        ("-drive file.filename=a,backing.file.filename=b", &[("a", ReadWrite), ("b", Read)]),
        ("-blockdev file,filename=a,node-name=n -blockdev raw,file=n -snapshot", &[("a", ReadWrite)]),
        (r#"-blockdev '{"node-name":"a","driver":"raw","file":{"filename": "a"}}'"#, &[("a", ReadWrite)]),
        ("-drive format=raw,file=fat:rw:esp -virtfs local,path=.", &[("esp", Folder), (".", Folder)]),
        ("-device loader,file=a,addr=0x80 -device e1000,romfile=b", &[("a", Read), ("b", Firmware)]),
        ("-bios none -bios OVMF.fd -pflash vars", &[("OVMF.fd", Firmware), ("vars", ReadWrite)]),
        ("-D a -pidfile b -serial file:{kernel_log}", &[("a", Write), ("b", Write), ("{kernel_log}", Write)]),
        ("-object filter-dump,id=d,file=a -object secret,id=s,file=b", &[("a", Write), ("b", Read)]),
        ("-fw_cfg opt/a,file=a -acpitable file=b:c", &[("a", Read), ("b", Read), ("c", Read)]),
        ("-serial file:/dev/null -hda /dev/sda -append file=a \u{F0000}", &[]),
    ];
    for (line, expected) in cases {
        let files = of(line).files;
        assert_eq!(files.iter().map(|(file, access)| (&*file.path, *access)).collect::<Vec<_>>(), *expected);
        assert!(files.iter().all(|(file, _)| is_spelled_where_it_says(file, &words(line))), "{line}");
    }
}

#[test]
fn the_medium_is_the_most_boot_like() {
    let mut options = vec![
        "-bios f",
        "-device loader,file=e",
        "-hda d",
        "-kernel c",
        "-drive file=b,media=cdrom",
        "-cdrom a",
    ];
    for expected in ["a", "b", "c", "d", "e", "f"] {
        assert_eq!(of(&options.join(" ")).medium.unwrap().path, expected);
        options.pop();
    }
    assert_eq!(of("-m 64").medium, None);
}

#[test]
fn consoles_come_in_port_order() {
    for (line, expected) in [
        ("", "(vc)"),
        ("-nodefaults -nographic", ""),
        ("-nographic", "stdio"),
        ("-nographic -serial file:a -serial mon:stdio -debugcon file:b", "a stdio"),
        ("-serial null -serial file:/dev/stdout", "(null) stdio"),
        ("-serial chardev:c -chardev file,id=c,path=a", "a"),
        ("-chardev null,id=c,logfile=a -device isa-serial,chardev=c", "a"),
        ("-serial none -debugcon stdio", "stdio"),
        ("-semihosting", "stderr"),
        ("-serial null -semihosting-config enable=on,chardev=c -chardev stdio,id=c", "stdio"),
    ] {
        let describe = |sink| match sink {
            Sink::Stdio => "stdio".into(),
            Sink::Stderr => "stderr".into(),
            Sink::File(file) => file.path,
            Sink::Elsewhere(place) => format!("({place})"),
        };
        assert_eq!(
            of(line).consoles.into_iter().map(describe).collect::<Vec<_>>().join(" "),
            expected,
            "{line}"
        );
    }
}

#[test]
fn fixed_addresses_are_locks() {
    for (line, expected) in [
        ("-s -gdb tcp:localhost:1234", "tcp:1234"),
        ("-nic hostfwd=tcp::2222-:22,hostfwd=udp:127.0.0.1:53-:53,hostfwd=::0-:80", "tcp:2222 udp:53"),
        ("-netdev tap,id=n,ifname=tap0 -net socket,listen=:8010", "tap:tap0 tcp:8010"),
        ("-vnc :1 -display vnc=:2,to=9", "tcp:5901"),
        ("-qmp unix:/tmp/q,server,nowait -chardev socket,id=c,port=4444", "tcp:4444 unix:/tmp/q"),
        ("-gdb tcp::\u{F0001} -monitor unix:{temp_dir_1}/m,server", ""),
    ] {
        assert_eq!(of(line).locks.join(" "), expected, "{line}");
    }
}

#[test]
fn whatever_could_read_something_unseen_is_untracked() {
    for line in [
        "-frobnicate",
        "-readconfig a",
        "-set drive.d.file=a",
        "-hda /dev/sda",
        "-hda nbd:server:1",
        "-hda fat:esp",
        "-L roms",
        "-drive driver=nbd",
        "-blockdev raw,file.driver=http",
        "-blockdev '{\"driver\"'",
        "-device vfio-pci,host=0",
        "-device usb-host,hostbus=1",
        "-device new,blob=a.bin",
        "-M virt,new=a.bin",
        "-global driver=e1000,property=romfile,value=a",
        "-nic tap",
        "-netdev socket,id=n,listen=:1",
        "-nic user,tftp=boot",
        "-net user,smb=dir",
        "-nic user,guestfwd=tcp::1-cmd:cat",
        "-fsdev local,id=f,path=.",
        "-object memory-backend-file,id=m,mem-path=a",
        "-serial pty",
        "-plugin a.so",
        "-chardev socket,id=c,path=s",
        "-monitor telnet::1,server,nowait",
        "-m \u{F0000}",
        "-kernel",
        "-initrd 'my files/initrd'",
    ] {
        assert_ne!(of(line).untracked, [""; 0], "{line}");
    }
    let common = "-M q35,accel=kvm:tcg,kernel-irqchip=split -cpu max,+x2apic -smp 2 -m 1G -no-reboot -s -vnc :0 \
        -netdev user,id=n,hostfwd=tcp::22-:22 -device virtio-net-pci,netdev=n,bus=pcie.0,mac=52:54:00:12:34:56 \
        -device isa-debug-exit,iobase=0xf4,iosize=0x04 -global virtio-mmio.force-legacy=false -net nic,model=e1000 \
        -object rng-random,id=r,filename=/dev/urandom -boot order=d -monitor none -display none -drive file=a,if=ide";
    assert_eq!(of(common).untracked, [""; 0]);
}

#[test]
fn sees_waiting_detaching_and_the_accelerator() {
    for line in ["-S", "-serial tcp::1,server", "-chardev socket,id=c,port=1,server=on"] {
        assert!(of(line).waits_for_client, "{line}");
    }
    assert!(
        !of("-s -gdb tcp::1 -serial tcp::2,server,nowait -qmp unix:q,server=on,wait=off").waits_for_client
    );
    assert!(of("--daemonize").detaches && !of("-append -daemonize").detaches);
    for (line, expected) in [
        ("", "tcg"),
        ("-enable-kvm", "kvm"),
        ("-M pc,accel=hvf", "hvf"),
        ("-accel kvm -accel tcg", "kvm:tcg"),
    ] {
        assert_eq!(of(line).accelerator, expected);
    }
}

#[test]
fn a_query_is_no_boot() {
    for line in
        ["--version", "-M help", "-cpu ?", "-device e1000,help", "-M virt,dumpdtb=a", "-nic model=help"]
    {
        assert!(!boots(&words(line)), "{line}");
    }
    assert!(boots(&words("-kernel help -append help")));
    assert!(is_emulator("/opt/bin/qemu-system-arm.exe") && is_emulator("qemu-kvm"));
    assert!(!is_emulator("qemu-img") && !is_emulator("qemu-riscv64") && !is_emulator("qemu/run"));
}

#[test]
fn knows_every_option_of_the_real_qemu_and_whether_it_takes_a_value() {
    let folder = tempfile::tempdir().unwrap();
    let mut seen = std::collections::BTreeSet::new();
    for program in [QEMU, "qemu-system-aarch64"] {
        let help = String::from_utf8(run(program, "-help", folder.path()).stdout).unwrap();
        let spellings =
            help.lines().filter(|line| line.starts_with('-')).filter_map(|line| line.split(' ').next());
        for option in spellings
            .flat_map(|spelling| spelling.split('/'))
            .filter(|option| seen.insert(option.to_string()))
        {
            let role =
                table::role(option_name(option).unwrap()).unwrap_or_else(|| panic!("{option} is unknown"));
            // QEMU reads all its options before it acts on one, so neither line starts a machine.
            let (line, expected) = match role.takes_value() {
                true => (option.to_owned(), "requires an argument"),
                false => (format!("{option} -no-such-option"), "-no-such-option: invalid option"),
            };
            let stderr = String::from_utf8(run(program, &line, folder.path()).stderr).unwrap();
            assert!(stderr.contains(expected), "{option}: {stderr}");
        }
    }
    assert!(seen.len() > 100);
}

#[test]
fn the_monitor_tells_a_machine_that_started_from_one_that_did_not() {
    for (options, starts) in
        [("", true), ("-machine accel=hvf:tcg", true), ("-device bogus", false), ("-bogus", false)]
    {
        let (mut monitor, theirs) = monitor::Monitor::new(true).unwrap();
        let arguments = words(&format!("-M none -display none -nodefaults {options} -S"));
        let mut qemu = Command::new(QEMU);
        qemu.args(&arguments).args(monitor::connection(&arguments, 0));
        let mut qemu = qemu.stdin(theirs).stderr(Stdio::null()).spawn().unwrap();
        while qemu.try_wait().unwrap().is_none() && !monitor.has_started() {
            std::thread::sleep(std::time::Duration::from_millis(10));
            monitor.listen();
        }
        monitor.ask("", "quit", serde_json::json!({}));
        qemu.wait().unwrap();
        let events = monitor.listen();
        assert_eq!(monitor.has_started(), starts, "{options}");
        assert_eq!(events.concat(), if starts { "shutdown host-qmp-quit" } else { "" });
    }
}

#[test]
fn the_default_serial_port_is_on_stdio_where_the_real_qemu_puts_it_there() {
    for option in ["-nographic", "-machine graphics=off", "-M pc,graphics=off"] {
        let folder = tempfile::tempdir().unwrap();
        let commands =
            ["qmp_capabilities", "query-chardev"].map(|name| format!("{{\"execute\":\"{name}\"}}\n"));
        let socket = folder.path().join("monitor");
        let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        let line = format!("-S -accel tcg -nic none -display none {option} -qmp unix:{}", socket.display());
        let qemu = duct::cmd(QEMU, words(&line)).stdin_null().stdout_null().unchecked().start().unwrap();
        let mut monitor = listener.accept().unwrap().0;
        std::io::Write::write_all(&mut monitor, commands.concat().as_bytes()).unwrap();
        let answer =
            BufReader::new(monitor).lines().map(Result::unwrap).find(|line| line.contains("serial0"));
        qemu.kill().unwrap();
        let is_on_stdio = answer.unwrap().contains("stdio");
        assert_eq!(of(option).consoles == [Sink::Stdio], is_on_stdio, "{option}");
    }
}

/// What the real QEMU has on stdio, given these options besides ours, which lead its monitor to a socket.
fn chardevs(line: &str, ours: impl Fn(&[String]) -> Vec<String>) -> Vec<String> {
    let arguments = words(&format!("-S -accel tcg -nic none -vga none {line}"));
    let folder = tempfile::tempdir().unwrap();
    let keys = folder.path().join("keys");
    // On a shared stdio the escape leads to the monitor. On a monitor's own, it is a line that does no harm.
    std::fs::write(&keys, "\x01c\ninfo chardev\nquit\n").unwrap();
    let all = [vec!["20".into(), QEMU.into()], arguments.clone(), ours(&arguments)].concat();
    let output = duct::cmd("timeout", all).stdin_path(&keys).stderr_null().read().unwrap();
    let lines = output.lines().filter(|line| line.contains(": filename=") && !line.contains("bootproof"));
    let mut lines = Vec::from_iter(lines.map(|line| line.trim().to_owned()));
    lines.sort();
    lines
}

#[test]
fn our_monitor_leaves_the_default_one_where_the_real_qemu_puts_it() {
    let connected = |arguments: &[String]| {
        let added = monitor::connection(arguments, 0).into_iter();
        added.map(|word| word.replace("socket,id=bootproof,fd=0", "null,id=bootproof")).collect()
    };
    for line in [
        "-nographic",
        "-nographic -serial null",
        "-nographic -serial mon:stdio",
        "-nographic -chardev null,id=c -device isa-serial,chardev=c",
        "-nographic -serial null -monitor stdio",
    ] {
        let own = chardevs(line, |_| Vec::new());
        assert!(own.iter().any(|device| device.contains("stdio")), "{line}: {own:?}");
        assert_eq!(chardevs(line, connected), own, "{line}");
    }
}

#[test]
fn a_port_that_leads_elsewhere_is_tapped() {
    for (line, expected) in [
        ("-serial mon:tcp::1,server=on", Some("-serial mon:tcp::1,server=on,logfile=L")),
        ("-serial pty -m 1", Some("-serial chardev:serial0 -m 1 -chardev pty,id=serial0,logfile=L")),
        ("-chardev pty,id=a -serial chardev:a", Some("-chardev pty,id=a,logfile=L -serial chardev:a")),
        (
            "-chardev pty,id=a -device isa-serial,chardev=a",
            Some("-chardev pty,id=a,logfile=L -device isa-serial,chardev=a"),
        ),
        ("-serial null", Some("-serial file:L")),
        ("-m 1", Some("-m 1 -serial file:L")),
        ("-serial msmouse", None),
        (
            "-serial none -debugcon pty",
            Some("-serial none -debugcon chardev:debugcon -chardev pty,id=debugcon,logfile=L"),
        ),
        ("-serial file:fifo", Some("-serial chardev:serial0 -chardev file,path=fifo,id=serial0,logfile=L")),
    ] {
        assert_eq!(edits::tap(&words(line), &of(line).every_console[0], "L"), expected.map(words), "{line}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_gives_mentions_that_can_be_replaced(
        option in "-(drive|blockdev|initrd|serial|chardev|acpitable|hda|nic|device|vnc)",
        value in "(file|path|fat|mon|loader|hostfwd|no|=|,|,,|:| |/|é|\\{\"|\\}|a){0,10}",
    ) {
        let arguments = [option, value];
        prop_assert!(usage(&arguments).files.iter().all(|(file, _)| is_spelled_where_it_says(file, &arguments)));
    }
}

#[test]
fn a_writable_disk_that_is_no_plain_file_is_unlisted() {
    for line in ["-hda /dev/sdb", "-hda fat:rw:esp", "-drive file.driver=nbd", "-set drive.a.file=b"] {
        assert!(of(line).has_unlisted_disk, "{line}");
    }
    for line in ["-hda disk", "-cdrom /dev/sr0", "-hda /dev/sdb -snapshot", "-hda null-co:// -nic tap"] {
        assert!(!of(line).has_unlisted_disk, "{line}");
    }
}
