//! Models a call of grep as a count of the matching lines in the launch's logs.

use super::wrappers::{SimpleCommand, base_name};
use crate::recipe::characters::is_literal;
use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::diagram::Atom;
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, State};
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::record::observations::Act;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::{Grep, Syntax};

/// A clause that says why a call of grep cannot be modelled.
type Unmodelled = String;

#[derive(Default)]
struct GrepOptions<'a> {
    /// The short options that take no value.
    letters: String,
    patterns: Vec<&'a str>,
    paths: Vec<&'a str>,
    /// grep prints something other than the matching lines, or stops early.
    reshapes_output: bool,
}

const LONG_OPTIONS: [(&str, char); 13] = [
    ("quiet", 'q'),
    ("silent", 'q'),
    ("count", 'c'),
    ("fixed-strings", 'F'),
    ("extended-regexp", 'E'),
    ("basic-regexp", 'G'),
    ("ignore-case", 'i'),
    ("line-regexp", 'x'),
    ("text", 'a'),
    ("binary-files=text", 'a'),
    ("no-messages", 's'),
    ("line-number", 'n'),
    ("no-filename", 'h'),
];

impl<'a> GrepOptions<'a> {
    fn parse(call: &'a SimpleCommand) -> Result<Self, Unmodelled> {
        let mut options = Self::default();
        let mut arguments = call.arguments();
        while let Some(argument) = arguments.next() {
            match (argument.strip_prefix("--"), argument.strip_prefix('-')) {
                (Some(""), _) => options.paths.extend(&mut arguments),
                (Some("line-buffered" | "color" | "color=auto" | "color=never"), _) => {}
                (Some(long), _) => {
                    match (long.strip_prefix("regexp="), LONG_OPTIONS.iter().find(|known| known.0 == long)) {
                        (Some(pattern), _) => options.patterns.push(pattern),
                        (_, Some(&(_, letter))) => options.letters.push(letter),
                        _ => return Err(unsupported(argument)),
                    }
                }
                (_, Some(letters)) if !letters.is_empty() => options.cluster(letters, &mut arguments)?,
                _ => options.paths.push(argument),
            }
        }
        if options.patterns.is_empty() && !options.paths.is_empty() {
            options.patterns.push(options.paths.remove(0));
        }
        options.reshapes_output |= options.letters.contains(['o', 'l', 'a', 'H']);
        Ok(options)
    }

    fn cluster(
        &mut self,
        letters: &'a str,
        arguments: &mut impl Iterator<Item = &'a str>,
    ) -> Result<(), Unmodelled> {
        for (at, letter) in letters.char_indices() {
            if "qcFEGixasnhHol".contains(letter) {
                self.letters.push(letter);
                continue;
            }
            let attached = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            match (letter, attached.or_else(|| arguments.next())) {
                ('e', Some(pattern)) => self.patterns.push(pattern),
                ('m', Some(number)) if number.parse::<u32>().is_ok_and(|number| number > 0) => {
                    self.letters.push('m')
                }
                ('A' | 'B' | 'C', Some(number)) if number.parse::<u32>().is_ok() => {}
                _ => return Err(unsupported(&format!("-{letter}"))),
            }
            self.reshapes_output |= letter != 'e';
            break;
        }
        Ok(())
    }

    fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    fn grep(&self, program: &str) -> Result<Grep, Unmodelled> {
        let chosen = [
            (Syntax::Fixed, self.has('F') || program == "fgrep"),
            (Syntax::Extended, self.has('E') || program == "egrep"),
            (Syntax::Basic, self.has('G')),
        ];
        let mut chosen = chosen.into_iter().filter(|choice| choice.1).map(|choice| choice.0);
        let syntax = chosen.next().unwrap_or(Syntax::Basic);
        if chosen.next().is_some() || !self.patterns.iter().all(|pattern| is_literal(pattern)) {
            return Err("the pattern of a `grep` is only known at run time".into());
        }
        let mut greps = self.patterns.iter().flat_map(|pattern| pattern.split('\n')).map(|pattern| {
            let grep = Grep {
                pattern: pattern.into(),
                syntax,
                ignore_case: self.has('i'),
                without_carriage_returns: false,
            };
            let grep = Some(grep).filter(|grep| grep.is_well_formed() && !grep.pattern.contains('\r'));
            if self.has('x') { grep?.whole_line() } else { grep }
        });
        let first = greps.next().flatten();
        let joined = first.and_then(|first| greps.try_fold(first, |joined, next| joined.or(&next?)));
        joined.ok_or_else(|| "the pattern of a `grep` cannot be written as one marker".into())
    }
}

fn unsupported(option: &str) -> Unmodelled {
    if is_literal(option) {
        format!("no marker matches as `grep {option}` does")
    } else {
        "a `grep` has computed options".into()
    }
}

/// What a call of grep does to a state.
pub(super) struct GrepModel<'a, 't> {
    space: &'a mut OutcomeSpace,
    symbols: &'a mut SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> GrepModel<'a, 't> {
    pub(super) fn new(
        space: &'a mut OutcomeSpace,
        symbols: &'a mut SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { space, symbols, transcript }
    }

    pub(super) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        self.transcript.make_calls().mark_all_checked();
        let counted =
            GrepOptions::parse(call).and_then(|options| Ok((self.count(call, &options, &state)?, options)));
        let (atom, options) = match counted {
            Ok(counted) => counted,
            Err(detail) => {
                call.arguments()
                    .filter(|_| state.has_launched())
                    .for_each(|argument| self.transcript.needed_probes().hides_checks(argument));
                if !call.arguments().any(|word| {
                    word.starts_with('-') && word != "--line-buffered" && word.contains(['q', 'm', 'l', 'L'])
                }) {
                    state.drain();
                }
                state.write(1, Content::Unknown);
                return vec![self.space.unknown_status(state, detail)];
            }
        };
        let is_silent = options.has('q') || call_discards_output(self.transcript.text().source(&call.bytes));
        self.transcript.observe(Act::Check { atom, is_silent }, &call.bytes, &state, self.space.diagram());
        let is_exact = !options.reshapes_output && !sets_locale(call, &state);
        let output = match (options.has('q'), options.has('c')) {
            (true, _) => None,
            (_, true) if is_exact && options.paths.len() <= 1 => Some(self.symbols.count_line(atom)),
            (_, false) if is_exact => Some(Content::Matches(atom)),
            _ => Some(Content::Unknown),
        };
        if let Some(output) = output {
            state.write(1, output);
        }
        let found = self.space.diagram().within(atom, 1..=u64::MAX);
        let mut ended = self.space.decide(state, found);
        let stops_at_match = options.letters.contains(['q', 'm', 'l']);
        for state in ended.iter_mut().filter(|_| options.paths.is_empty()) {
            if !stops_at_match || !self.space.diagram().overlap(state.guard, found) {
                state.drain();
            }
        }
        ended
    }

    fn count(
        &mut self,
        call: &SimpleCommand,
        options: &GrepOptions<'_>,
        state: &State,
    ) -> Result<Atom, Unmodelled> {
        let mut grep = options.grep(base_name(call.name()))?;
        if options.has('a') && !grep.is_plain_text() {
            return Err("`grep -a` with this pattern differs from a marker on a binary log".into());
        }
        if sets_locale(call, state) && (!grep.is_plain_text() || grep.ignore_case) {
            return Err("a `grep` runs in an environment of its own".into());
        }
        let read = |path: &&str| state.content(path).cloned().unwrap_or(Content::Unknown);
        let inputs = if options.paths.is_empty() {
            vec![state.input()]
        } else {
            options.paths.iter().map(read).collect()
        };
        let mut logs = Vec::new();
        for input in inputs {
            let Content::Log(log) = input else {
                return Err(
                    "a `grep` reads something other than QEMU's untouched output from this boot".into()
                );
            };
            if log.captured && !grep.needs_a_character() {
                return Err("a `grep` of a variable can match the empty line that `echo` adds".into());
            }
            if logs.contains(&log.stream)
                || !logs.is_empty() && log.without_carriage_returns != grep.without_carriage_returns
            {
                return Err("a `grep` reads files that no one marker covers".into());
            }
            grep.without_carriage_returns = log.without_carriage_returns;
            logs.push(log.stream);
        }
        Ok(self.space.atom(Meaning::Count { logs, grep }, true))
    }
}

fn call_discards_output(source: &str) -> bool {
    [" >/dev/null", " > /dev/null"].iter().any(|redirect| source.contains(redirect))
}

fn sets_locale(call: &SimpleCommand, state: &State) -> bool {
    let mut names = call.environment.iter().map(|(name, _)| name).chain(state.shell.variables.keys());
    names.any(|name| name.starts_with("LC_") || name == "LANG")
}
