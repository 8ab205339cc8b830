//! Refuses input on which brush-parser would panic, overflow the stack or take exponential time.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use brush_parser::Token;

use crate::recipe::characters::is_symbol;

const LINE_BYTES: usize = 256 << 10;
const NESTING: usize = 32;
/// The parser reads the inside of a `case` or of parentheses more than once.
const BACKTRACKING_NESTING: usize = 8;
const EXPANSION_NESTING: usize = 5;
const EXPANSIONS: usize = 500;
/// More digits than this may not fit the parser's integers.
const DIGITS: usize = 9;

/// A clause that says why a line cannot be read.
pub(crate) type Unreadable = String;

/// Checks the limits that protect the tokenizer and the word parser.
pub(super) fn check_text(text: &str) -> Result<(), Unreadable> {
    if text.len() > LINE_BYTES {
        return Err(format!("a line is longer than {} KiB", LINE_BYTES >> 10));
    }
    if text.contains(|character| character == '\0' || is_symbol(character)) {
        return Err("a line holds a NUL or a private-use character".into());
    }
    // A quote in a comment or a here-document misleads the exact check, so this one ignores quotes.
    let (mut count, mut depth) = (0, 0_usize);
    for pair in text.as_bytes().windows(2) {
        match pair {
            [b'$', b'(' | b'{' | b'['] => (count, depth) = (count + 1, depth + 1),
            [_, b')' | b'}' | b']'] => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > NESTING {
            return Err(too_deep());
        }
        if count > EXPANSIONS {
            return Err(format!("a line has more than {EXPANSIONS} expansions"));
        }
    }
    check_expansions(text)
}

fn too_deep() -> Unreadable {
    format!("expansions are nested more than {EXPANSION_NESTING} deep")
}

/// Bounds the brackets that are open inside an expansion or a subscript.
pub(super) fn check_expansions(text: &str) -> Result<(), Unreadable> {
    let mut closers = Vec::new();
    let mut previous = b' ';
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        let quoted = closers.last() == Some(&b'"');
        let opens = previous == b'$' || !quoted && !closers.is_empty();
        match byte {
            b'\\' => drop(bytes.next()),
            b'\'' if !quoted => drop(bytes.find(|&byte| byte == b'\'')),
            _ if closers.last() == Some(&byte) => drop(closers.pop()),
            b'"' => closers.push(b'"'),
            b'(' if opens => closers.push(b')'),
            b'{' if previous == b'$' => closers.push(b'}'),
            b'[' if previous == b'$' || !quoted && previous.is_ascii_alphanumeric() => closers.push(b']'),
            b' ' if closers == b"]" => closers.clear(),
            _ => {}
        }
        if closers.len() > EXPANSION_NESTING
            && closers.iter().filter(|&&closer| closer != b'"').count() > EXPANSION_NESTING
        {
            return Err(too_deep());
        }
        previous = byte;
    }
    Ok(())
}

/// Checks the limits that protect the grammar.
pub(super) fn check_tokens(tokens: &[Token]) -> Result<(), Unreadable> {
    let mut closers = Vec::new();
    let mut starts_command = true;
    let mut negations = 0;
    for (index, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        let is_operator = matches!(token, Token::Operator(..));
        negations += usize::from(text == "!" && closers.contains(&"]]"));
        match text {
            "(" => closers.push(")"),
            ")" | "]]" if closers.last() == Some(&text) => drop(closers.pop()),
            "{" => closers.push("}"),
            _ if !starts_command => {}
            "if" => closers.push("fi"),
            "case" => closers.push("esac"),
            "for" | "while" | "until" => closers.push("done"),
            "[[" => closers.push("]]"),
            "coproc" => return Err("a line starts a coprocess".into()),
            _ if closers.last() == Some(&text) => drop(closers.pop()),
            _ => {}
        }
        if closers.len() > NESTING || negations > NESTING {
            return Err(format!("commands are nested more than {NESTING} deep"));
        }
        if closers.iter().filter(|closer| matches!(**closer, ")" | "esac")).count() > BACKTRACKING_NESTING {
            return Err(format!("`case` and parentheses are nested more than {BACKTRACKING_NESTING} deep"));
        }
        if is_oversized_descriptor(token, tokens.get(index + 1)) {
            return Err(format!("{text} is too large for a file descriptor"));
        }
        starts_command = if is_operator {
            !text.contains(['<', '>'])
        } else {
            text == "{" || starts_command && keeps_command_position(text)
        };
    }
    Ok(())
}

fn keeps_command_position(word: &str) -> bool {
    ["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "}", "!", "time", "-p"]
        .contains(&word)
}

fn is_oversized_descriptor(token: &Token, next: Option<&Token>) -> bool {
    token.to_str().len() > DIGITS
        && token.to_str().bytes().all(|byte| byte.is_ascii_digit())
        && next.is_some_and(|next| {
            next.to_str().starts_with(['<', '>']) && next.location().start.index == token.location().end.index
        })
}

/// Calls the parser, and turns a panic that the limits did not foresee into a silent error.
pub(crate) fn shielded<T>(parse: impl FnOnce() -> Result<T, Unreadable>) -> Result<T, Unreadable> {
    thread_local!(static PARSING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !PARSING.get() {
                report(panic);
            }
        }));
    });
    PARSING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    PARSING.set(false);
    result.unwrap_or_else(|_| Err("the shell parser cannot read a line".into()))
}
