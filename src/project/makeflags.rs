//! What make would take from `GNUMAKEFLAGS` and `MAKEFLAGS`: the user's own flags, or those of an outer make, as
//! under `make proof-run`.

use crate::project::Overrides;

/// The variables, in the order in which make reads them.
pub(crate) const NAMES: [&str; 2] = ["GNUMAKEFLAGS", "MAKEFLAGS"];

/// The options without a value that change the meaning of a Makefile. An outer make's jobserver is out of reach,
/// and its `-i`, `-n`, `-q` or `-t` would let an old image boot.
const KEPT: [(char, &str); 7] = [
    ('B', "always-make"),
    ('L', "check-symlink-times"),
    ('R', "no-builtin-variables"),
    ('e', "environment-overrides"),
    ('r', "no-builtin-rules"),
    ('s', "silent"),
    ('s', "quiet"),
];

/// The options whose value may be the next word.
const VALUED: [(char, &str); 10] = [
    ('I', "include-dir"),
    ('E', "eval"),
    ('C', "directory"),
    ('f', "file"),
    ('f', "makefile"),
    ('o', "old-file"),
    ('o', "assume-old"),
    ('W', "what-if"),
    ('W', "new-file"),
    ('W', "assume-new"),
];

/// Their `VAR=value`s.
pub(crate) fn variables() -> Overrides {
    Flags::inherited().variables()
}

/// `MAKEFLAGS` for a make that we start. It stands for both variables, so that make must not get `GNUMAKEFLAGS`.
pub(crate) fn passed_on() -> String {
    Flags::inherited().text()
}

/// The same with these variables too.
pub(crate) fn with(variables: &Overrides) -> String {
    let escaped =
        |value: &str| value.replace('\\', r"\\").replace(' ', r"\ ").replace('\t', "\\\t").replace('$', "$$");
    let mut flags = Flags::inherited();
    flags.assignments.extend(variables.iter().map(|(name, value)| format!("{name}={}", escaped(value))));
    flags.text()
}

/// What is worth keeping. The words are still escaped.
#[derive(Default)]
struct Flags {
    options: Vec<String>,
    assignments: Vec<String>,
}

impl Flags {
    fn inherited() -> Self {
        Self::of(NAMES.map(|name| std::env::var(name).unwrap_or_default()))
    }

    fn of(texts: [impl AsRef<str>; 2]) -> Self {
        let mut flags = Self::default();
        texts.iter().for_each(|text| flags.read(text.as_ref()));
        flags
    }

    fn read(&mut self, text: &str) {
        let mut words = words(text);
        let mut is_first = true;
        while let Some(word) = words.next() {
            match (word.strip_prefix("--"), word.strip_prefix('-')) {
                (Some(""), _) => self
                    .assignments
                    .extend(words.by_ref().filter(|word| is_assignment(word)).map(str::to_owned)),
                (Some(long), _) => self.long_option(long, &mut words),
                (_, Some(letters)) => self.short_options(letters, &mut words),
                _ if is_assignment(word) => self.assignments.push(word.to_owned()),
                // Only the first word may leave out its dash.
                _ if is_first => self.short_options(word, &mut words),
                _ => {}
            }
            is_first = false;
        }
    }

    fn long_option<'a>(&mut self, word: &'a str, rest: &mut impl Iterator<Item = &'a str>) {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let find = |table: &[(char, &str)]| Some(table.iter().find(|(_, long)| long.starts_with(name))?.0);
        if let Some(letter) = find(&VALUED) {
            self.valued(letter, value.or_else(|| rest.next()));
        } else {
            self.options.extend(find(&KEPT).map(|letter| format!("-{letter}")));
        }
    }

    fn short_options<'a>(&mut self, letters: &'a str, rest: &mut impl Iterator<Item = &'a str>) {
        for (at, letter) in letters.char_indices() {
            let is_in = |table: &[(char, &str)]| table.iter().any(|(short, _)| *short == letter);
            if is_in(&VALUED) {
                let attached = Some(&letters[at + 1..]).filter(|value| !value.is_empty());
                return self.valued(letter, attached.or_else(|| rest.next()));
            }
            // The rest of the word is their value, as in `-Orecurse`.
            if "Ojl".contains(letter) {
                return;
            }
            self.options.extend(is_in(&KEPT).then(|| format!("-{letter}")));
        }
    }

    fn valued(&mut self, letter: char, value: Option<&str>) {
        match (letter, value) {
            ('I', Some(folder)) => self.options.push(format!("-I{folder}")),
            ('E', Some(text)) => self.options.push(format!("--eval={text}")),
            _ => {}
        }
    }

    fn text(mut self) -> String {
        self.options.extend((!self.assignments.is_empty()).then(|| "--".into()));
        [self.options, self.assignments].concat().join(" ")
    }

    fn variables(&self) -> Overrides {
        let assignment = |word: &String| {
            let word = word.split("\\\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join("\\");
            let (name, value) = word.split_once('=')?;
            Some((name.trim_end_matches(':').to_owned(), value.replace("$$", "$")))
        };
        self.assignments.iter().filter_map(assignment).collect()
    }
}

fn words(flags: &str) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    let separates = move |character: char| {
        let separates = matches!(character, ' ' | '\t') && !escaped;
        escaped = character == '\\' && !escaped;
        separates
    };
    flags.split(separates).filter(|word| !word.is_empty())
}

fn is_assignment(word: &str) -> bool {
    !word.starts_with('-') && word.contains('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn harmless(flags: &str) -> String {
        Flags::of(["", flags]).text()
    }

    #[test]
    fn an_outer_make_passes_on_only_what_changes_the_makefile() {
        assert_eq!(harmless(r"eikn -j2 --jobserver-auth=3,4 -Iinc -- A=b\ -i"), r"-e -Iinc -- A=b\ -i");
        assert_eq!(harmless(" -j8 -Orecurse --jobserver-auth=fifo:/tmp/GMfifo1 -t"), "");
    }

    #[test]
    fn variables_lose_their_escapes() {
        let variables = Flags::of(["", r"k --jobserver-auth=3,4 -- A=b\ c\\d B:=$$(C)"]).variables();
        assert_eq!(Vec::from_iter(variables), [("A".into(), r"b c\d".into()), ("B".into(), "$(C)".into())]);
    }

    #[test]
    fn flags_that_a_person_wrote_are_read_as_make_reads_them() {
        assert_eq!(harmless("-I dir --ignore-errors\t-rj4 --no-builtin-var -o rest"), "-Idir -r -R");
        assert_eq!(harmless("--include-dir inc --just-print --touch -E A=1"), "-Iinc --eval=A=1");
    }

    #[test]
    fn one_cleaned_variable_tells_make_what_the_two_did() {
        let makefile = "A = file\nall: ; @echo $(A) $(B) $(origin CC) $(origin C)\nC = file\n";
        let make = |gnu: &str, plain: &str| {
            let make = duct::cmd!("make", "--no-print-directory", "-f", "-").stdin_bytes(makefile);
            make.env("GNUMAKEFLAGS", gnu)
                .env("MAKEFLAGS", plain)
                .env_remove("CC")
                .env("C", "")
                .read()
                .unwrap()
        };
        for [gnu, plain] in [["A=1 B=1", "A=2"], ["R -- B=1", "e"], ["--environment-overrides", "-R"]] {
            assert_eq!(make("", &Flags::of([gnu, plain]).text()), make(gnu, plain), "{gnu} / {plain}");
        }
        assert_eq!(make("", &Flags::of(["-n A=1", ""]).text()), "1 default file");
        assert_eq!(Flags::of(["A=1", "A=2"]).variables()["A"], "2");
    }
}
