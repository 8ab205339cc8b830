//! What the shell accepts as the name of a variable.

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Gives every word of `source` that could name a variable.
pub(crate) fn names(source: &str) -> impl Iterator<Item = &str> {
    source.split(|character| !is_name_character(character))
}
