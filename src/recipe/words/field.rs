//! An expanded word, and the form in which the analysis returns it.

use crate::recipe::characters::is_symbol;
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::model::text::RecipeText;
use crate::recipe::syntax::names::is_name;
use crate::recipe::syntax::tree::Bytes;
use crate::recipe::{Word, WordKind};

/// One word after expansion.
#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) text: String,
    pub(crate) bytes: Bytes,
    /// One of the recipe's own variables or substitutions was filled in.
    pub(crate) is_substituted: bool,
}

impl Field {
    /// Gives the field as a launch or a call of make records it, unless only the running recipe could know it.
    pub(crate) fn word(&self, symbols: &SymbolTable, recipe: RecipeText<'_>) -> Option<Word> {
        let span = recipe.span(&self.bytes);
        if !self.text.contains(is_symbol) {
            let kind = if self.is_substituted { WordKind::Substituted } else { WordKind::Verbatim };
            return Some(Word { span, text: self.text.clone(), kind });
        }
        let rebuilt = symbols.shell_source(&self.text)?;
        let text = if self.is_substituted { rebuilt } else { recipe.source(&self.bytes).into() };
        Some(Word { span, text, kind: WordKind::Dynamic })
    }
}

/// Splits `NAME=value`.
pub(crate) fn assignment(field: &Field) -> Option<(String, Field)> {
    let (name, value) = field.text.split_once('=').filter(|(name, _)| is_name(name))?;
    Some((name.into(), value_field(field, name, value)))
}

/// Gives the part of `field` after `name=`.
pub(crate) fn value_field(field: &Field, name: &str, value: &str) -> Field {
    // If the word has quotes or expansions, it is not known where the value's source begins.
    let is_plain = !field.is_substituted && field.bytes.len() == field.text.len();
    let start = field.bytes.start + if is_plain { name.len() + 1 } else { 0 };
    Field { text: value.into(), bytes: start..field.bytes.end, is_substituted: !is_plain }
}
