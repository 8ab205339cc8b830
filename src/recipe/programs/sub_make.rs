//! Reads the options, goals and variables of a call of make.

use super::unknown::{observe_build, run_reader};
use super::wrappers::SimpleCommand;
use crate::recipe::SubMake;
use crate::recipe::characters::is_symbol;
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Feed, State, Status};
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::record::enclosing::Enclosing;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::words::field::value_field;

/// These options take the next word, as `-C` and `-f` do.
const VALUED: [&str; 7] = ["-I", "-o", "-W", "--include-dir", "--old-file", "--what-if", "--eval"];
/// These options change neither what is run nor the status.
const HARMLESS: [&str; 10] = [
    "-s",
    "-j",
    "-l",
    "-k",
    "-w",
    "--silent",
    "--quiet",
    "--jobs",
    "--no-print-directory",
    "--print-directory",
];

/// What a call of make does to a state.
pub(crate) struct MakeModel<'a, 't> {
    context: Enclosing,
    space: &'a mut OutcomeSpace,
    symbols: &'a SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> MakeModel<'a, 't> {
    pub(crate) fn new(
        context: Enclosing,
        space: &'a mut OutcomeSpace,
        symbols: &'a SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { context, space, symbols, transcript }
    }

    pub(crate) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let (make, is_complete) = self.sub_make(call, &state);
        let context = self.context;
        let is_plain = is_complete
            && !(context.in_loop || context.in_background || context.is_detached)
            && call.timeout.is_none()
            && call.obstacle.is_none()
            && self.transcript.launches().lost_track().is_none()
            && state.shell.descriptors.feed == Feed::Nothing;
        let only_cleans = !make.goals.is_empty() && make.goals.iter().all(|goal| goal.contains("clean"));
        let known = self.transcript.add_make_call(make, context);
        let (guard, is_setup) = (state.guard, self.transcript.launches().arrivals() == 0);
        self.transcript.make_calls().start(known, guard, is_plain, is_setup, self.space.diagram());
        if state.has_launched() {
            state.spoil(|_| true);
        }
        let ended = run_reader(call, state, self.space, self.transcript);
        if let [State { status: Status::Of(atom), .. }] = ended[..] {
            self.transcript.make_calls().end(known, atom, guard);
        }
        if !only_cleans {
            observe_build(call, &ended, self.space, self.transcript);
        }
        ended
    }

    /// Reads the call's words, and says whether the result describes the call completely.
    fn sub_make(&self, call: &SimpleCommand, state: &State) -> (SubMake, bool) {
        let environment = call.added_environment(state, self.symbols, self.transcript.text());
        let mut is_complete = environment.is_some();
        let mut make = SubMake {
            goals: Vec::new(),
            variables: Vec::new(),
            environment: environment.unwrap_or_default(),
            directory: None,
            makefile: None,
            tail_call: None,
            is_checked: false,
            span: self.transcript.text().span(&call.bytes),
        };
        let mut inside = state.clone();
        let mut fields = call.words[1..].iter().peekable();
        while let Some(field) = fields.next() {
            let text = field.text.as_str();
            let mut value_of = |options: &[&str]| {
                let attached =
                    options.iter().find_map(|option| text.strip_prefix(option))?.trim_start_matches('=');
                if attached.is_empty() {
                    fields.next().map(|field| field.text.as_str())
                } else {
                    Some(attached)
                }
            };
            if let Some(directory) = value_of(&["-C", "--directory"]) {
                inside.shell_mut().directory = inside.key(directory);
            } else if let Some(makefile) = value_of(&["-f", "--file", "--makefile"]) {
                make.makefile = Some(spelled(makefile));
            } else if text.starts_with('-') {
                is_complete &= HARMLESS.iter().any(|option| {
                    text.strip_prefix(option).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
                });
                fields.next_if(|next| {
                    VALUED.contains(&text) || ["-j", "-l"].contains(&text) && next.text.parse::<f64>().is_ok()
                });
            } else if let Some((name, value)) = text.split_once('=') {
                let word = value_field(field, name, value)
                    .word(self.symbols, self.transcript.text())
                    .filter(|_| !name.contains(is_symbol));
                is_complete &= word.is_some() && !name.ends_with(['+', '?', '!']);
                make.variables.extend(word.map(|word| (name.trim_end_matches(':').into(), word)));
            } else {
                is_complete &= !text.contains(is_symbol);
                make.goals.push(spelled(text));
            }
        }
        let directory = &inside.shell.directory;
        is_complete &= !directory.contains(is_symbol);
        make.directory = (!directory.is_empty()).then(|| spelled(directory));
        (make, is_complete)
    }
}

/// Gives the text with a `*` for each part that only a real run can tell.
fn spelled(text: &str) -> String {
    text.replace(is_symbol, "*")
}
