//! Models the shell's own commands.

use super::condition::ConditionModel;
use super::tools::ToolModel;
use super::unknown::{UnknownProgram, run_reader};
use super::wrappers::{SimpleCommand, base_name};
use crate::recipe::ShellDialect;
use crate::recipe::characters::{OPAQUE, is_literal, is_symbol};
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, Flow, Shell, ShellVariable, State, Status};
use crate::recipe::model::symbols::{Symbol, SymbolTable};
use crate::recipe::record::enclosing::Enclosing;
use crate::recipe::record::observations::Act;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::syntax::names::is_name;
use crate::recipe::words::field::assignment;

impl Shell {
    /// Gives the shell that a command line such as `bash -eo pipefail -c` starts.
    pub(crate) fn started_as<'w>(words: impl Iterator<Item = &'w str> + Clone) -> Self {
        let is_bash = words.clone().any(|word| base_name(word) == "bash");
        let mut shell = Self { is_bash, ..Self::default() };
        shell.set_options(words.skip_while(|word| !word.starts_with('-')));
        shell
    }

    /// Applies the options of `set`, and says whether all the words were understood.
    fn set_options<'w>(&mut self, mut words: impl Iterator<Item = &'w str>) -> bool {
        while let Some(word) = words.next() {
            let Some(letters) = word.strip_prefix(['-', '+']).filter(|_| word != "--") else { return false };
            let on = word.starts_with('-');
            for letter in letters.chars().filter(|_| !letters.starts_with('-')) {
                match (letter, if letter == 'o' { words.next() } else { None }) {
                    ('e', _) | (_, Some("errexit")) => self.errexit = on,
                    ('u', _) | (_, Some("nounset")) => self.nounset = on,
                    (_, Some("pipefail")) => self.pipefail = on,
                    ('a' | 'n' | 'C', _) | (_, Some("allexport" | "noexec" | "noclobber")) => return false,
                    _ => {}
                }
            }
        }
        true
    }
}

/// Whether this `ulimit` could stop QEMU. The registry has no way to describe such a limit.
fn can_end_a_boot(call: &SimpleCommand) -> bool {
    let resources: String = call.arguments().filter_map(|word| word.strip_prefix('-')).collect();
    let resources = resources.replace(['H', 'S'], "");
    (resources.is_empty() || resources.contains(['d', 'f', 't', 'v']))
        && call.arguments().any(|word| !word.starts_with('-') && word != "unlimited")
}

/// What the shell's own commands do to a state. Any other command is passed on as a tool.
pub(crate) struct BuiltinModel<'a, 't> {
    dialect: &'a ShellDialect<'a>,
    context: Enclosing,
    space: &'a mut OutcomeSpace,
    symbols: &'a mut SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> BuiltinModel<'a, 't> {
    pub(crate) fn new(
        dialect: &'a ShellDialect<'a>,
        context: Enclosing,
        space: &'a mut OutcomeSpace,
        symbols: &'a mut SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { dialect, context, space, symbols, transcript }
    }

    fn unknown_program(&mut self) -> UnknownProgram<'_, 't> {
        UnknownProgram::new(self.dialect, self.space, self.symbols, self.transcript)
    }

    pub(crate) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        match call.name() {
            "true" | ":" | "/bin/true" | "exec" => {}
            "false" | "/bin/false" => return self.leave(call, Flow::Running, Status::Known(1), state),
            "exit" => return self.exit(call, Flow::Exit, state),
            "return" if state.shell.arguments.is_some() => return self.exit(call, Flow::Return, state),
            "break" if call.words.len() == 1 && self.context.in_loop => state.flow = Flow::Break,
            "continue" if call.words.len() == 1 && self.context.in_loop => state.flow = Flow::Continue,
            "test" | "[" => {
                return ConditionModel::new(self.space, self.symbols, self.transcript).test(call, state);
            }
            "echo" | "printf" | "/bin/echo" => self.print(call, &mut state),
            "cd" => self.change_directory(call, &mut state),
            "export" | "readonly" | "local" => self.declare(call, &mut state),
            "trap" => self.trap(call, &mut state),
            "set" => self.set(call, &mut state),
            "unset" => call.arguments().filter(|name| is_name(name)).for_each(|name| {
                state
                    .shell_mut()
                    .variables
                    .insert(name.into(), ShellVariable { value: String::new(), exported: None });
            }),
            "read" => {
                call.arguments()
                    .filter(|name| is_name(name))
                    .for_each(|name| state.assign(name, OPAQUE.into()));
                return run_reader(call, state, self.space, self.transcript);
            }
            name @ ("eval" | "." | "source" | "let" | "declare" | "typeset" | "shift" | "pushd" | "popd"
            | "return" | "break" | "continue" | "alias" | "shopt") => {
                let ended = self.unknown_program().run(call, state);
                self.transcript.lose_track(&format!("`{name}`"));
                return ended;
            }
            "ulimit" if can_end_a_boot(call) => {
                self.transcript.lose_track("`ulimit` on time, memory or file size");
            }
            _ => {
                return ToolModel::new(self.dialect, self.space, self.symbols, self.transcript)
                    .run(call, state);
            }
        }
        vec![state.with_status(0)]
    }

    fn set(&mut self, call: &SimpleCommand, state: &mut State) {
        if !state.shell_mut().set_options(call.arguments()) {
            self.transcript.lose_track("`set` for more than `-e`, `-u`, `-x` and `pipefail`");
        }
        // Not every sh has `pipefail`. The command stays in the set-up, so that this fails where the recipe does.
        if !state.shell.is_bash && call.arguments().any(|word| word == "pipefail") {
            self.transcript.add_effect();
        }
    }

    fn exit(&mut self, call: &SimpleCommand, flow: Flow, mut state: State) -> Vec<State> {
        self.transcript.add_effect();
        let status = match call.arguments().next().map(|text| (text.parse::<u8>(), self.symbols.sole(text))) {
            // Inside a trap, a bare `exit` would give the status from before the trap.
            None if !self.context.is_detached => state.status,
            Some((Ok(status), _)) => Status::Known(status),
            Some((_, Some(Symbol::Number(atom)))) if atom.largest <= u8::MAX.into() => Status::Of(*atom),
            _ => {
                call.arguments()
                    .filter(|_| state.has_launched())
                    .for_each(|text| self.transcript.needed_probes().hides_checks(text));
                Status::Of(
                    self.space
                        .unknown_atom(&mut state, "the recipe exits with a status that it computes".into()),
                )
            }
        };
        self.leave(call, flow, status, state)
    }

    fn leave(&mut self, call: &SimpleCommand, flow: Flow, status: Status, mut state: State) -> Vec<State> {
        if matches!(status, Status::Known(1..)) {
            self.transcript.observe(Act::Failure, &call.bytes, &state, self.space.diagram());
        }
        if !self.space.trusts(&state) && status != Status::Known(0) {
            let leaves = self.space.unknown_condition(&state, "a guard decides the verdict");
            let (left, stayed) = self.space.split(state, leaves);
            return left
                .map(|state| State { flow, status, ..state })
                .into_iter()
                .chain(stayed.map(|state| state.with_status(0)))
                .collect();
        }
        // Clearing the variables lets all the states that have exited merge.
        if flow == Flow::Exit && state.shell.exit_trap.is_none() {
            state.shell_mut().variables.clear();
        }
        vec![State { flow, status, ..state }]
    }

    fn print(&mut self, call: &SimpleCommand, state: &mut State) {
        let words: Vec<&str> = call.arguments().collect();
        let content = match (call.name(), &words[..]) {
            ("printf", ["-v", ..]) => return self.transcript.lose_track("`printf -v`"),
            ("printf", ["%s\\n", value]) => self.symbols.line_of((*value).into()),
            ("printf", ["%s", value]) if self.symbols.sole(value).is_some() => {
                match self.symbols.line_of((*value).into()) {
                    log @ Content::Log(_) => log,
                    _ => Content::Unknown,
                }
            }
            ("printf", _) => Content::Unknown,
            // Shells disagree on options and on backslashes.
            (_, [first, ..]) if first.starts_with('-') => Content::Unknown,
            _ if words.iter().any(|word| word.contains('\\')) => Content::Unknown,
            _ => self.symbols.line_of(words.join(" ")),
        };
        if words.iter().any(|word| word.to_ascii_lowercase().contains("fail") || word.contains("ERROR")) {
            self.transcript.observe(Act::Complaint, &call.bytes, state, self.space.diagram());
        }
        state.write(1, content);
    }

    fn change_directory(&mut self, call: &SimpleCommand, state: &mut State) {
        let target = call.words[1..].iter().find(|field| !["-P", "-L", "--"].contains(&field.text.as_str()));
        let target = target.filter(|field| field.text != "-");
        let directory = target.map_or(OPAQUE.into(), |field| state.key(&field.text));
        let shell = state.shell_mut();
        shell.directory = directory;
        shell.route.push(target.and_then(|field| field.word(self.symbols, self.transcript.text())));
        // A value such as `$PWD` would come out differently in the new folder, so it is no longer known.
        let depends_on_folder = |character| match self.symbols.get(character) {
            Some(Symbol::Host { source, instance, .. }) => *instance > 0 || source.contains("PWD"),
            _ => false,
        };
        for variable in
            shell.variables.values_mut().filter(|variable| variable.value.contains(depends_on_folder))
        {
            variable.value = OPAQUE.into();
        }
    }

    fn declare(&mut self, call: &SimpleCommand, state: &mut State) {
        for field in &call.words[1..] {
            let (name, bytes) = match assignment(field) {
                Some((name, value)) => {
                    if call.name() == "local"
                        && state.shell.variables.contains_key(&name)
                        && self.is_global(&name)
                    {
                        self.transcript.lose_track("`local` to hide a variable");
                    }
                    state.assign(&name, value.text);
                    (name, value.bytes)
                }
                None if call.name() == "local" || !is_name(&field.text) => {
                    self.transcript.lose_track(&format!("`{}` without a plain assignment", call.name()));
                    continue;
                }
                None => (field.text.clone(), field.bytes.clone()),
            };
            if call.name() == "export" {
                state.export(&name, &bytes);
            }
        }
    }

    /// Whether the line also assigns `name` without `local`.
    fn is_global(&self, name: &str) -> bool {
        let text = self.transcript.text().whole_line();
        text.matches(&format!("{name}=")).count() > text.matches(&format!("local {name}=")).count()
    }

    fn trap(&mut self, call: &SimpleCommand, state: &mut State) {
        self.transcript.replace(&call.bytes, ":");
        let mut words = call.words[1..].iter().filter(|field| field.text != "--");
        let Some(handler) = words.next() else { return };
        for condition in words {
            match condition.text.to_ascii_uppercase().as_str() {
                "EXIT" | "0" => {
                    // The trap's script is parsed when it runs. Each unknown part of it is assumed to lie inside a
                    // word.
                    let script = handler.text.replace(is_symbol, "${unknown}");
                    let is_set = !["", "-"].contains(&script.as_str());
                    state.shell_mut().exit_trap = is_set.then(|| (script, handler.bytes.clone()));
                }
                "ERR" | "DEBUG" | "RETURN"
                    if handler.text.contains(['=', '>'])
                        || handler.text.contains("exit")
                        || !is_literal(&handler.text) =>
                {
                    self.transcript.lose_track("a trap that can change the verdict");
                }
                _ => {}
            }
        }
    }
}
