//! Expressions keep their meaning on the way through the registry. The functions are compared with make's in
//! `make::tests`.

use super::*;
use crate::support::error::Result;

/// Answers a probe with its argument in brackets.
struct Echo;

impl Host for Echo {
    fn probe(&self, _: &str, arguments: &[String]) -> Result<String> {
        Ok(format!("[{}]", arguments[0]))
    }
}

fn variable(name: &str, value: Value) -> Value {
    Piece::Variable(Binding::new(name.into(), value)).into()
}

#[test]
fn any_text_survives_as_an_argument() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet: Vec<char> = "a$(){}, \t\n#\\é".chars().collect();
    for _ in 0..2000 {
        let text: String =
            (0..random.usize(1..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let literal = || Value::from(text.as_str());
        let shell = Value::probe("shell", vec![literal()]);
        let value = Value::probe("if", vec![literal(), shell, literal()]);
        assert_eq!(value.force(&Echo).unwrap(), format!("[{text}]"));
        assert_eq!(
            Value::probe("if", vec![Value::default(), literal(), literal()]).force(&Echo).unwrap(),
            text
        );
        assert_eq!(evaluate(&escape(&text), &|_| None, &Echo).unwrap(), text);
    }
}

#[test]
fn kept_variables_are_written_by_name() {
    let kvm = variable("KVM", Value::probe("shell", vec!["probe".into()]));
    let value =
        Value::probe("if", vec![Value::probe("eq", vec![kvm, "yes".into()]), "a,b".into(), "c".into()]);
    let expression = value.expression(&mut |_| true);
    assert_eq!(expression, "$(if $(eq $(KVM),yes),a$(char 44)b,c)");
    assert_eq!(references(&expression), ["KVM".to_owned()].into());
    assert_eq!(evaluate(&expression, &|_| Some("yes".to_owned()), &Echo).unwrap(), "a,b");
    assert_eq!(value.force(&Echo).unwrap(), "c");
}

#[test]
fn a_loop_variable_is_no_reference() {
    let expression = "$(foreach _1,$(LIST),<$(_1)>)";
    assert_eq!(references(expression), ["LIST".to_owned()].into());
    assert_eq!(evaluate(expression, &|_| Some("a b".to_owned()), &Echo).unwrap(), "<a> <b>");
}

#[test]
fn a_slice_folds_the_variables_that_it_cuts() {
    let pieces = [variable("CUT", "@a".into()), variable("WHOLE", "b".into())].map(|value| value.pieces);
    let slice = Value { pieces: pieces.concat(), ..Value::default() }.slice(1..3);
    assert_eq!(slice.expression(&mut |_| true), "a$(WHOLE)");
    assert_eq!(slice.folded.variables, ["CUT".into()].into());
}

#[test]
fn bad_expressions_are_refused() {
    let doubling = |name: &str| {
        let next = name.parse::<u32>().ok().filter(|&level| level < 40)? + 1;
        Some(format!("$({next})$({next})"))
    };
    let complaint = |expression, variable: &dyn Fn(&str) -> Option<String>| {
        evaluate(expression, variable, &Echo).unwrap_err().message().to_owned()
    };
    assert!(complaint("$(0)", &doubling).contains("past the limit"));
    assert!(complaint("$(A)", &|_| Some("$(A)".to_owned())).contains("refers to itself"));
    assert!(complaint("$(eval x)", &|_| None).contains("unknown function `eval`"));
    assert!(complaint("$(if a", &|_| None).contains("unterminated"));
    assert!(complaint("$(subst a)", &|_| None).contains("too few arguments"));
}
