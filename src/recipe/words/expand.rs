//! Expands words: parameters, field splitting and file name patterns.

use super::captures::Captures;
use super::field::Field;
use crate::recipe::characters::{OPAQUE, first_unknown};
use crate::recipe::model::state::{State, VALUE_BYTES};
use crate::recipe::model::symbols::{Symbol, SymbolTable};
use crate::recipe::record::transcript::Transcript;
use crate::recipe::syntax::names::{is_name, names};
use crate::recipe::syntax::tree::{Fragment, FragmentKind, Token};

/// Expands words in one state. It cannot split the state, so whatever can has been captured beforehand.
pub(crate) struct WordExpander<'a, 't> {
    symbols: &'a mut SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> WordExpander<'a, 't> {
    pub(crate) fn new(symbols: &'a mut SymbolTable, transcript: &'a mut Transcript<'t>) -> Self {
        Self { symbols, transcript }
    }

    /// Gives the symbol if `text` consists of it alone.
    pub(super) fn symbol(&self, text: &str) -> Option<&Symbol> {
        self.symbols.sole(text)
    }

    /// Leaves an expansion to a shell on the host. If it needs anything from the recipe, its value is not known.
    pub(crate) fn host(&mut self, source: &str, state: &State, instance: usize) -> String {
        let shell = &state.shell;
        let is_own = |name| shell.variables.contains_key(name) || shell.functions.contains_key(name);
        if names(source).any(is_own)
            || source.contains("$$")
            || source.contains("$?")
            || shell.arguments.is_some()
        {
            return OPAQUE.into();
        }
        self.symbols.character(Symbol::Host { source: source.into(), quoted: false, instance }).into()
    }

    /// Gives the value of a parameter, or `None` for a variable that the environment may set.
    pub(crate) fn parameter(&mut self, name: &str, state: &State) -> Option<String> {
        if let Some(variable) = state.shell.variables.get(name) {
            return Some(variable.value.clone());
        }
        let pipe_index = name.strip_prefix("PIPESTATUS").map(|index| index.trim_matches(['[', ']']));
        Some(match (name, pipe_index, name.parse::<usize>(), &state.shell.arguments) {
            ("?", ..) => self.symbols.status_text(state.status),
            (_, Some(_), ..) if !state.shell.is_bash => {
                self.transcript.lose_track("`PIPESTATUS`, which needs `SHELL := bash`");
                OPAQUE.into()
            }
            (_, Some(index), ..) => {
                let index = if index.is_empty() { Some(0) } else { index.parse().ok() };
                match index.and_then(|index| state.pipe_statuses.get(index)) {
                    Some(&status) => self.symbols.status_text(status),
                    None => OPAQUE.into(),
                }
            }
            (_, _, Ok(number @ 1..), Some(arguments)) => {
                arguments.get(number - 1).cloned().unwrap_or_default()
            }
            _ if !is_name(name) => OPAQUE.into(),
            // This is a flag that only some ways through the checks set. On the other ways it is empty.
            _ if state.has_launched() && !state.shell.nounset && self.assigns(name) => String::new(),
            _ => return None,
        })
    }

    /// Whether the line assigns this variable somewhere. A name with capitals does not count, because the
    /// environment is likely to set it.
    fn assigns(&self, name: &str) -> bool {
        let text = self.transcript.text().whole_line();
        let is_assignment = |(at, _)| {
            let (before, after): (&str, &str) = (&text[..at], &text[at + name.len()..]);
            let before = before.trim_end_matches([' ', '\t', '\n', '\\']);
            after.starts_with('=')
                && ["||", "&&", "then", "else", "{", ")", ";"].iter().any(|end| before.ends_with(end))
        };
        !name.contains(char::is_uppercase)
            && text.match_indices(name).any(is_assignment)
            && !text.contains(&format!("{name}=${{{name}"))
    }

    /// Gives a piece's text, and says whether the recipe supplied it.
    fn piece(&mut self, piece: &Fragment, state: &State, captures: &Captures) -> (String, bool) {
        let (value, is_own) = match &piece.kind {
            FragmentKind::Text(text) => return (text.clone(), false),
            FragmentKind::Parameter { name, fallback, source } => {
                match (self.parameter(name, state), fallback) {
                    (Some(value), Some(fallback)) if value.is_empty() => (fallback.clone(), true),
                    (Some(value), Some(_)) if self.symbols.may_be_empty(&value) => (OPAQUE.into(), true),
                    (Some(value), _) => (value, true),
                    (None, _) => (self.host(source, state, 0), false),
                }
            }
            FragmentKind::Substitution { .. } => {
                let value = captures.value(piece).unwrap_or(OPAQUE.into());
                let is_own = !matches!(self.symbols.sole(&value), Some(Symbol::Host { .. }));
                (value, is_own)
            }
            FragmentKind::Process(_) => (OPAQUE.into(), true),
            FragmentKind::Arithmetic(expression) => match captures.value(piece) {
                Some(number) => (number, true),
                None => (self.unknown_expansion(&format!("$(({expression}))"), state), false),
            },
            FragmentKind::Other(source) => (self.unknown_expansion(source, state), false),
        };
        if value.is_ascii() {
            return (value, is_own);
        }
        let requote = |character| match self.symbols.get(character).cloned() {
            Some(Symbol::Host { source, instance, .. }) => {
                self.symbols.character(Symbol::Host { source, instance, quoted: piece.quoted })
            }
            _ => character,
        };
        (value.chars().map(requote).collect(), is_own)
    }

    fn unknown_expansion(&mut self, source: &str, state: &State) -> String {
        let comparisons = ["==", "!=", "<=", ">="].iter().map(|operator| source.matches(operator).count());
        let assigns = source.matches('=').count() > comparisons.sum::<usize>() + source.matches("==").count();
        let is_plain_default = source.contains(":-") || source.contains(":+") || source.starts_with("$'");
        if assigns && !is_plain_default
            || source.contains("++")
            || source.contains("--") && source.starts_with("$((")
        {
            self.transcript.lose_track("an expansion that assigns");
        }
        self.host(source, state, 0)
    }

    /// Expands a word without splitting it or matching it against file names.
    pub(crate) fn value(&mut self, token: &Token, state: &State, captures: &Captures) -> String {
        let value: String = token.pieces.iter().map(|piece| self.piece(piece, state, captures).0).collect();
        if value.len() > VALUE_BYTES { OPAQUE.into() } else { value }
    }

    /// Expands a command's words. The arguments of `export` and `local` are assignments, so they are not split.
    pub(crate) fn arguments(&mut self, words: &[Token], state: &State, captures: &Captures) -> Vec<Field> {
        if matches!(words.first().and_then(Token::text), Some("export" | "local" | "readonly")) {
            return words.iter().map(|word| self.whole_field(word, state, captures)).collect();
        }
        self.fields(words, state, captures)
    }

    pub(crate) fn whole_field(&mut self, token: &Token, state: &State, captures: &Captures) -> Field {
        let is_substituted = token.pieces.iter().any(|piece| !matches!(piece.kind, FragmentKind::Text(_)));
        Field { text: self.value(token, state, captures), bytes: token.bytes.clone(), is_substituted }
    }

    pub(crate) fn fields(&mut self, tokens: &[Token], state: &State, captures: &Captures) -> Vec<Field> {
        let mut fields = Vec::with_capacity(tokens.len());
        for token in tokens {
            let first = fields.len();
            let is_substituted = self.split_token(token, state, captures, &mut fields);
            fields[first..].iter_mut().for_each(|field| field.is_substituted = is_substituted);
        }
        fields
    }

    /// Adds the fields of one word, and says whether anything of the recipe's own was filled in.
    fn split_token(
        &mut self,
        token: &Token,
        state: &State,
        captures: &Captures,
        fields: &mut Vec<Field>,
    ) -> bool {
        let field = |text| Field { text, bytes: token.bytes.clone(), is_substituted: false };
        let (mut current, mut is_substituted): (Option<String>, _) = (None, false);
        for piece in &token.pieces {
            let (mut text, is_own) = self.piece(piece, state, captures);
            is_substituted |= is_own;
            let splits = !piece.quoted && !matches!(piece.kind, FragmentKind::Text(_));
            if splits && self.splits_unpredictably(&text, token, state) {
                text = OPAQUE.into();
            }
            if !piece.quoted {
                text = self.symbols.mark_globs(text, state.shell.is_bash && !splits);
            }
            if !splits {
                current = Some(match current {
                    Some(start) => start + &text,
                    None => text,
                });
                continue;
            }
            for character in text.chars() {
                match character {
                    ' ' | '\t' | '\n' => fields.extend(current.take().map(field)),
                    _ => current.get_or_insert_default().push(character),
                }
            }
        }
        fields.extend(current.map(field));
        is_substituted
    }

    fn splits_unpredictably(&mut self, text: &str, token: &Token, state: &State) -> bool {
        let is_probe =
            token.pieces.len() == 1 && first_unknown(text).is_some_and(|unknown| text.parse() == Ok(unknown));
        if is_probe {
            if state.has_launched() {
                self.transcript.needed_probes().hides_checks(text)
            } else {
                self.transcript.needed_probes().hides_launch(text)
            }
        }
        is_probe
            || state.shell.variables.contains_key("IFS")
            || text.chars().any(|character| matches!(self.symbols.get(character), Some(Symbol::Output(_))))
    }
}
