//! How much of the host a machine can use.

use super::arguments::{option_name, options};

/// What QEMU gives most machines.
const DEFAULT_MEMORY: u64 = 128 << 20;

/// The comma-separated items of every use of an option.
fn items<'a>(arguments: &'a [String], name: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    let uses = options(arguments)
        .into_iter()
        .filter(move |group| option_name(&arguments[group.start]) == Some(name));
    uses.filter_map(|group| arguments[group].get(1)).flat_map(|value| value.split(','))
}

/// The last value of a key. One of `keys` may be empty, for the value that needs none.
fn value<'a>(arguments: &'a [String], name: &'a str, keys: &[&str]) -> Option<&'a str> {
    let mut pairs = items(arguments, name).map(|item| item.split_once('=').unwrap_or(("", item)));
    pairs.rfind(|(key, _)| keys.contains(key)).map(|(_, value)| value)
}

/// How many of the host's processors the guest's can keep busy.
pub(crate) fn busy_processors(arguments: &[String]) -> usize {
    let has_one_thread = items(arguments, "accel").any(|item| item == "thread=single")
        || items(arguments, "icount").next().is_some();
    let number = |keys: &[&str]| value(arguments, "smp", keys)?.parse::<usize>().ok();
    let by_shape = || {
        let levels = ["sockets", "dies", "clusters", "cores", "threads"].into_iter();
        levels.filter_map(|level| number(&[level])).fold(1, usize::saturating_mul)
    };
    if has_one_thread { 1 } else { number(&["", "cpus"]).unwrap_or_else(by_shape).max(1) }
}

/// The guest's memory, in bytes.
pub(crate) fn memory(arguments: &[String]) -> u64 {
    let bytes = value(arguments, "m", &["", "size"]).and_then(|size| {
        let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
        let power = if unit.is_empty() { 2 } else { "BKMGT".find(&unit.to_uppercase())? };
        Some((number.parse::<f64>().ok()? * 1024_f64.powi(power as i32)) as u64)
    });
    bytes.unwrap_or(DEFAULT_MEMORY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_each_of_qemus_spellings() {
        for (line, processors, mebibytes) in [
            ("-nographic", 1, 128),
            ("-smp 3 -m 512", 3, 512),
            ("--smp cpus=2,maxcpus=8 -m size=1.5g,slots=2", 2, 1536),
            ("-smp sockets=2,cores=3 -m 16M -m 32M", 6, 32),
            ("-smp 4 -accel tcg,thread=single", 1, 128),
            ("-smp 4 -icount auto -append -m", 1, 128),
        ] {
            let arguments = shlex::split(line).unwrap();
            assert_eq!(
                (busy_processors(&arguments), memory(&arguments) >> 20),
                (processors, mebibytes),
                "{line}"
            );
        }
    }
}
