//! Changes to a command line that let a boot be recorded, typed on or debugged, and leave the guest as it was.

use super::arguments::{has_option, option_name, options};
use super::usage::{Access, ConsoleKind, ConsoleOrigin, GuestConsole, Usage};

/// The arguments with which this console also writes to `log`. Each of the others keeps its place.
pub(crate) fn tap(arguments: &[String], console: &GuestConsole, log: &str) -> Option<Vec<String>> {
    let (mut edited, copy) = (arguments.to_vec(), format!(",logfile={}", log.replace(',', ",,")));
    match console.origin {
        ConsoleOrigin::Default => edited.extend(["-serial".into(), format!("file:{log}")]),
        ConsoleOrigin::Chardev(index) if !arguments[index].contains(",logfile=") => edited[index] += &copy,
        ConsoleOrigin::Short(index) => {
            let value = arguments[index].as_str();
            let (kind, rest) = value.split_once(':').unwrap_or((value, ""));
            let path = |path: &str| path.replace(',', ",,");
            // The other short forms take no further options, so they are written out.
            let backend = match if kind == "mon" { rest.split(':').next()? } else { kind } {
                "tcp" | "telnet" | "unix" => return Some(replaced(edited, index, format!("{value}{copy}"))),
                _ if kind == "mon" => return None,
                "null" | "vc" | "/dev/null" => return Some(replaced(edited, index, format!("file:{log}"))),
                "file" | "pipe" => format!("{kind},path={}", path(rest)),
                "pty" if rest.is_empty() => "pty".to_owned(),
                _ if value.starts_with("/dev/") => format!("serial,path={}", path(value)),
                _ => return None,
            };
            let id = own_name(arguments, index, console.kind);
            edited[index] = format!("chardev:{id}");
            edited.extend(["-chardev".into(), format!("{backend},id={id}{copy}")]);
        }
        ConsoleOrigin::Chardev(_) | ConsoleOrigin::Unknown => return None,
    }
    Some(edited)
}

fn replaced(mut arguments: Vec<String>, index: usize, value: String) -> Vec<String> {
    arguments[index] = value;
    arguments
}

/// The name that QEMU would have given the device of this argument, which a script may look for in its output.
fn own_name(arguments: &[String], index: usize, kind: ConsoleKind) -> String {
    let earlier = options(&arguments[..index - 1]).into_iter();
    let ports = earlier.filter(|group| option_name(&arguments[group.start]) == Some("serial")).count();
    if kind == ConsoleKind::Debug { "debugcon".into() } else { format!("serial{ports}") }
}

/// The arguments with which the port that writes to `file` reads `PORT.in` and writes `PORT.out` instead.
/// Unlike `input-path`, every QEMU has that.
pub(crate) fn file_port_as_pipe(
    arguments: &[String],
    usage: &Usage,
    file: &str,
    port: &str,
) -> Option<Vec<String>> {
    let (mention, _) = usage.files.iter().find(|(m, access)| *access == Access::Write && m.path == file)?;
    let value = &arguments[mention.argument];
    let (before, after) = (&value[..mention.bytes.start], &value[mention.bytes.end..]);
    let mut edited = arguments.to_vec();
    edited[mention.argument] = match (before.strip_suffix("file:"), before.strip_prefix("file,")) {
        (Some(multiplexer), _) => format!("{multiplexer}pipe:{port}"),
        (_, Some(properties)) if before.ends_with(",path=") => format!("pipe,{properties}{port}{after}"),
        _ => return None,
    };
    Some(edited)
}

/// The arguments without the options for which `is_dropped` holds, given the name and the value.
fn without(arguments: &[String], is_dropped: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let is_kept = |group: &&[String]| {
        !option_name(&group[0]).is_some_and(|name| is_dropped(name, &group[group.len() - 1]))
    };
    options(arguments).into_iter().map(|group| &arguments[group]).filter(is_kept).flatten().cloned().collect()
}

/// The arguments with which QEMU opens no window. The guest keeps its display device.
pub(crate) fn without_window(arguments: &[String]) -> Vec<String> {
    let is_windowless =
        |value: &str| ["none", "vnc", "egl-headless", "dbus"].iter().any(|kind| value.starts_with(kind));
    let mut edited = without(arguments, |name, value| match name {
        "display" => !is_windowless(value),
        name => ["curses", "sdl", "full-screen"].contains(&name),
    });
    if !has_option(&edited, &["display", "nographic", "vnc", "spice"]) {
        edited.extend(["-display".into(), "none".into()]);
    }
    edited
}

/// The arguments with which the guest's writes reach its disks, so that a second QEMU finds them.
pub(crate) fn without_snapshots(arguments: &[String]) -> Vec<String> {
    let kept = without(arguments, |name, _| name == "snapshot").into_iter();
    let is_snapshot =
        |item: &str| matches!(item.strip_prefix("snapshot="), Some("on" | "yes" | "true" | "y"));
    kept.map(|word| Vec::from_iter(word.split(',').filter(|item| !is_snapshot(item))).join(",")).collect()
}

/// The arguments with which the machine waits for gdb on this device.
pub(crate) fn waiting_for_gdb(arguments: &[String], device: String) -> Vec<String> {
    let own = without(arguments, |name, _| ["s", "S", "gdb"].contains(&name));
    [own, vec!["-gdb".into(), device, "-S".into()]].concat()
}
