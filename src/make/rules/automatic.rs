//! Gives the automatic variables of a recipe, such as `$@` and `$<`.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::store::Clause;
use crate::make::symbolic::shape;
use crate::template::{Folded, Value, ValueBuilder, functions};

/// One recipe, together with the target and the prerequisites that it is run for.
pub(crate) struct BoundRecipe {
    pub(crate) clause: Rc<Clause>,
    pub(crate) target: String,
    pub(crate) stem: String,
    pub(crate) normal: Vec<Value>,
    pub(crate) order_only: Vec<Value>,
    /// The recipe is that of `.DEFAULT`.
    pub(crate) is_last_resort: bool,
}

impl BoundRecipe {
    pub(crate) fn automatic(&self, name: &str) -> Option<Value> {
        let (symbol, part) = name.split_at_checked(1).filter(|(_, part)| matches!(*part, "" | "D" | "F"))?;
        let value = match symbol {
            "@" => self.target.as_str().into(),
            "*" => self.stem.as_str().into(),
            "%" => Value::default(),
            "<" => match self.normal.first() {
                Some(first) if !first.extent().has_probe || shape::is_one_word(first) => first.clone(),
                Some(_) => Value::probe("firstword", vec![list(&self.normal)]),
                None if self.is_last_resort => self.target.as_str().into(),
                None => Value::default(),
            },
            // `$?` lists every prerequisite, as it would in a clean tree.
            "^" | "?" => list(distinct(&self.normal, &mut FxHashSet::default())),
            "+" => list(&self.normal),
            "|" if part.is_empty() => {
                let mut seen = self.normal.iter().filter_map(Value::known).collect();
                list(distinct(&self.order_only, &mut seen))
            }
            _ => return None,
        };
        Some(match part {
            "D" => apply("patsubst", vec!["%/".into(), "%".into(), apply("dir", vec![value])]),
            "F" => apply("notdir", vec![value]),
            _ => value,
        })
    }
}

fn distinct<'a>(names: &'a [Value], seen: &mut FxHashSet<String>) -> impl Iterator<Item = &'a Value> {
    names.iter().filter(|name| seen.insert(name.expression(&mut |_| false)))
}

fn list<'a>(names: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut list = ValueBuilder::default();
    for (index, name) in names.into_iter().enumerate() {
        list.text(if index > 0 { " " } else { "" });
        list.value(name);
    }
    list.finish()
}

fn apply(function: &'static str, arguments: Vec<Value>) -> Value {
    let texts = arguments.iter().map(Value::known).collect::<Option<Vec<_>>>();
    let Some(text) = texts.and_then(|texts| functions::apply(function, &texts).ok()) else {
        return Value::probe(function, arguments);
    };
    let mut folded = Folded::default();
    arguments.iter().for_each(|argument| folded.consume(argument));
    Value { folded, ..text.as_str().into() }
}
