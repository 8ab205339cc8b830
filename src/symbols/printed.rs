//! Finds the addresses that a guest prints when it crashes. This is a guess, and chooses only what a message shows.

use std::sync::LazyLock;

use regex::Regex;

/// A word that begins so is a sign of a crash.
const SIGNS: [&str; 12] = [
    "panic",
    "oops",
    "bug",
    "fault",
    "exception",
    "trap",
    "abort",
    "assert",
    "backtrace",
    "stack",
    "trace",
    "fatal",
];
/// What guests call the program counter.
const COUNTERS: [&str; 12] =
    ["pc", "ip", "rip", "eip", "epc", "sepc", "mepc", "elr", "elr_el1", "elr_el2", "elr_el3", "instruction"];

const HEX: &str = r"(?:0x([0-9a-f]{1,16})|([0-9a-f]{6,16}))\b";

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b{HEX}")));
/// As in `sepc=0x80`, `RIP: 0010:ffff80`, `pc : [<c0008000>]`, `(r15/pc): 0x80` and `instruction pointer 0x80`.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let label = format!(r"\b(?:{})(?: pointer| address| is at)?\)?", COUNTERS.join("|"));
    pattern(&format!(r"{label}[ \t:=]+(?:(?:0x)?[0-9a-f]{{1,4}}:)?[\[<]*{HEX}"))
});
static AT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\bat:? {HEX}")));
/// Linux marks with `?` what it has merely found on the stack.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\? )?\b([a-z_][\w.]*)\+0x([0-9a-f]+)/0x([0-9a-f]+)(?: \[([\w-]+)(?: [0-9a-f]+)?\])?")
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u){text}")).expect("the pattern is valid")
}

#[derive(Debug, PartialEq)]
pub(crate) struct PrintedAddress {
    /// As the guest has it.
    pub(crate) text: String,
    pub(crate) target: AddressForm,
    /// The guest has called it the program counter. Any other may be a return address.
    pub(crate) is_counter: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum AddressForm {
    Number(u64),
    /// Linux's `function+0x12/0x40 [module]`.
    Named {
        function: String,
        offset: u64,
        size: u64,
        module: Option<String>,
    },
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

fn has_word(text: &str, starts: &[&str]) -> bool {
    words(text).any(|word| starts.iter().any(|start| word.starts_with(start)))
}

pub(crate) fn is_sign_of_a_crash(line: &str) -> bool {
    has_word(line, &SIGNS)
}

/// Whether the text is worth a closer look. It takes no pattern, and so next to no time.
pub(crate) fn may_show_a_crash(text: &str) -> bool {
    let is_address =
        |word: String| word.starts_with("0x") || word.len() >= 6 && u64::from_str_radix(&word, 16).is_ok();
    words(text).any(is_address)
        && (is_sign_of_a_crash(text) || words(text).any(|word| COUNTERS.contains(&word.as_str())))
}

pub(crate) fn addresses(line: &str) -> Vec<PrintedAddress> {
    let hex = |digits: regex::Match<'_>| u64::from_str_radix(digits.as_str(), 16).ok();
    if let Some(found) = NAMED.captures(line) {
        let before = &line[..found.get_match().start()];
        let named = || {
            let (function, module) = (found[2].to_owned(), found.get(5).map(|name| name.as_str().to_owned()));
            let target = AddressForm::Named {
                function,
                offset: hex(found.get(3)?)?,
                size: hex(found.get(4)?)?,
                module,
            };
            let is_counter = words(before).any(|word| COUNTERS.contains(&word.as_str()));
            // A link register may be stale, and a warning's head repeats the counter.
            let is_a_frame = found.get(1).is_none()
                && !words(before).any(|word| ["lr", "ra", "warning"].contains(&&*word));
            is_a_frame.then(|| PrintedAddress { text: found[0].to_owned(), target, is_counter })
        };
        return Vec::from_iter(named());
    }
    let numbers = |pattern: &Regex, is_counter: bool| {
        Vec::from_iter(pattern.captures_iter(line).filter_map(|found| {
            let target = AddressForm::Number(hex(found.get(1).or(found.get(2))?)?);
            Some(PrintedAddress { text: found[0].to_owned(), target, is_counter })
        }))
    };
    let mut counters = numbers(&LABELLED, true);
    // A fault "at" an address may as well be about the data there.
    if counters.is_empty()
        && has_word(line, &SIGNS[..7])
        && !has_word(line, &["page", "access", "addr", "read", "writ"])
    {
        counters = numbers(&AT, true);
    }
    // Several numbers on a line are a dump of registers or of the stack, unless it says otherwise.
    let mut others = numbers(&ADDRESS, false);
    let is_a_list = has_word(line, &["backtrace", "call", "trace"]);
    others.retain(|_| !line.contains('=') || is_a_list);
    if !counters.is_empty() || (others.len() > 1 && !is_a_list) { counters } else { others }
}
