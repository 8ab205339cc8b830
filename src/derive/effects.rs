//! A cautious guess at what a build recipe writes. A wrong guess towards caution only costs parallelism.

/// Programs that run code which the recipe does not show, or change where it runs.
const OPAQUE: [&str; 12] =
    ["bash", "cargo", "cd", "cmake", "gmake", "make", "ninja", "perl", "python", "python3", "sh", "sudo"];

/// Programs that write to their last argument.
const COPIERS: [&str; 6] = ["cp", "install", "ln", "mv", "rsync", "truncate"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Effects {
    pub(super) is_opaque: bool,
    pub(super) writes: Vec<String>,
}

pub(super) fn of(script: &str) -> Effects {
    let mut effects = Effects::default();
    let spaced = script.replace("\\\n", " ").replace(">&", " ").replace('>', " > ");
    for command in spaced.split([';', '&', '|', '(', ')', '{', '}', '`', '\n']) {
        let words: Vec<&str> =
            command.split_whitespace().map(|word| word.trim_matches(['\'', '"'])).collect();
        let is_prefix =
            |word: &&&str| word.contains('=') || ["if", "then", "else", "do", "!", "env"].contains(word);
        let mut operands = words.iter().skip_while(is_prefix).take_while(|word| **word != ">").copied();
        let program = operands.next().unwrap_or_default();
        effects.is_opaque |=
            OPAQUE.contains(&program) || (program.contains('/') && !program.starts_with("/usr/"));
        let named = words.windows(2).filter(|pair| [">", "-o", "-i"].contains(&pair[0])).map(|pair| pair[1]);
        let operands: Vec<&str> = match program {
            "rm" | "tee" => operands.collect(),
            _ if COPIERS.contains(&program) => operands.last().into_iter().collect(),
            _ => operands.filter_map(|word| word.strip_prefix("of=")).collect(),
        };
        let paths =
            named.chain(operands).filter(|path| !path.starts_with(['-', '>']) && !path.starts_with("/dev/"));
        effects.writes.extend(paths.map(str::to_owned));
    }
    effects
}

/// Whether the line may fail unnoticed, and leave an old file to be booted. A failed `rm` builds nothing.
pub(super) fn hides_failure(script: &str, ignore_errors: bool) -> bool {
    let is_ignored = ignore_errors || ["|| true", "|| :"].iter().any(|end| script.trim_end().ends_with(end));
    is_ignored && script.split_whitespace().next() != Some("rm")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redirections_outputs_and_copies_are_writes() {
        let effects =
            of("cat a >>stage/boot.bin 2>&1 && cp k stage/k; dd if=a of=disk; cc -o x y.c 2>/dev/null");
        assert_eq!(
            effects,
            Effects {
                is_opaque: false,
                writes: ["stage/boot.bin", "stage/k", "disk", "x"].map(Into::into).into()
            }
        );
    }

    #[test]
    fn a_script_may_write_anywhere() {
        assert!(of("V=1 tools/pack a b").is_opaque && of("true && python3 pack.py").is_opaque);
    }
}
