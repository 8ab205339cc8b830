//! Calls brush-parser, and finds the bytes that the parts of its tree came from.

use brush_parser::{ParserOptions, SourceSpan};

use super::limits::{self, Unreadable};
use super::tree::{Bytes, List};

const SUBSTITUTION_NESTING: usize = 8;

/// Ties a script to the bytes of the recipe line that it comes from.
#[derive(Clone)]
pub(crate) enum Anchor {
    /// The script is spelled out in the line, from this byte on.
    At(usize),
    /// The script is what these bytes expand to, so they stand for every part of it.
    Within(Bytes),
}

impl Anchor {
    /// The bytes of the line that stand for these bytes of the script.
    pub(crate) fn of(&self, local: Bytes) -> Bytes {
        match self {
            Self::At(offset) => offset + local.start..offset + local.end,
            Self::Within(bytes) => bytes.clone(),
        }
    }
}

pub(crate) fn parse(text: &str, anchor: Anchor) -> Result<List, Unreadable> {
    limits::check_text(text)?;
    limits::shielded(|| parse_nested(text, anchor, 0))
}

pub(crate) fn options() -> ParserOptions {
    ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() }
}

pub(super) fn parse_nested(text: &str, anchor: Anchor, depth: usize) -> Result<List, Unreadable> {
    if depth > SUBSTITUTION_NESTING {
        return Err("command substitutions are nested too deeply".into());
    }
    let invalid = || "a line is not valid shell".to_owned();
    let mut tokens =
        brush_parser::uncached_tokenize_str(text, &options().tokenizer_options()).map_err(|_| invalid())?;
    limits::check_tokens(&tokens)?;
    separate_parentheses(&mut tokens);
    let program = brush_parser::parse_tokens(&tokens, &options()).map_err(|_| invalid())?;
    let offsets = if text.is_ascii() { Vec::new() } else { text.char_indices().map(|(at, _)| at).collect() };
    let mut reader = TreeReader { text, anchor, depth, offsets, tokens: &tokens, reached: 0 };
    let lists: Result<Vec<_>, _> = program.complete_commands.iter().map(|list| reader.list(list)).collect();
    Ok(lists?.into_iter().flatten().collect())
}

/// Puts in separators where the grammar would mistake `( (a) )` for arithmetic, or `esac )` for a pattern.
fn separate_parentheses(tokens: &mut Vec<brush_parser::Token>) {
    for index in (1..tokens.len()).rev() {
        let (left, right) = (&tokens[index - 1], &tokens[index]);
        let apart = left.location().end.index != right.location().start.index;
        let pair = (left.to_str(), right.to_str());
        if pair == ("(", "(") && apart || pair == ("esac", ")") {
            tokens.insert(index, brush_parser::Token::Operator("\n".into(), left.location().clone()));
        }
    }
}

/// Walks brush-parser's tree in source order. That tree counts characters instead of bytes, and gives no position
/// for a redirection or for the end of an `if`, so positions are taken from the tokens.
pub(super) struct TreeReader<'a> {
    pub(crate) text: &'a str,
    pub(super) anchor: Anchor,
    pub(crate) depth: usize,
    /// The byte offset of each character. This is empty if the text is ASCII.
    offsets: Vec<usize>,
    pub(crate) tokens: &'a [brush_parser::Token],
    /// The first token that has not been passed.
    pub(crate) reached: usize,
}

impl TreeReader<'_> {
    fn byte(&self, character: usize) -> usize {
        let byte =
            if self.offsets.is_empty() { Some(character) } else { self.offsets.get(character).copied() };
        byte.unwrap_or(usize::MAX).min(self.text.len())
    }

    /// Gives the span's bytes in `text`. The tokenizer starts a token too early after a line continuation, so
    /// leading blanks are cut off.
    pub(super) fn local(&self, span: &SourceSpan) -> Bytes {
        let (start, end) = (self.byte(span.start.index), self.byte(span.end.index));
        let mut source = self.text.get(start..end).unwrap_or_default();
        while let Some(rest) = source.strip_prefix("\\\n").or_else(|| source.strip_prefix([' ', '\t', '\n']))
        {
            source = rest;
        }
        end - source.len()..end
    }

    pub(super) fn placed(&self, local: Bytes) -> Bytes {
        self.anchor.of(local)
    }

    pub(crate) fn pass(&mut self, span: &SourceSpan) {
        while self.tokens.get(self.reached).is_some_and(|token| token.location().end.index <= span.end.index)
        {
            self.reached += 1;
        }
    }

    /// Passes the next `keyword`.
    pub(super) fn pass_keyword(&mut self, keyword: &str) {
        let ahead = self.tokens[self.reached..].iter().position(|token| token.to_str() == keyword);
        self.reached += ahead.map_or(0, |ahead| ahead + 1);
    }

    /// Passes the separators before a command, and gives the command's first token.
    pub(super) fn begin(&mut self) -> usize {
        let separates = |text| [";", "&", "\n", "&&", "||", "|", "|&"].contains(&text);
        while self.tokens.get(self.reached).is_some_and(|token| separates(token.to_str())) {
            self.reached += 1;
        }
        self.reached
    }

    /// Gives the bytes from token `first` to the last token that has been passed.
    pub(super) fn since(&self, first: usize) -> Bytes {
        let passed = self.tokens.get(first..self.reached).unwrap_or_default();
        let start = passed.first().map_or(0, |token| self.local(token.location()).start);
        let end = passed.iter().map(|token| self.byte(token.location().end.index)).max();
        self.placed(start..end.unwrap_or(start).max(start))
    }
}
