//! Marks a test with what it needs of the host. Rust's test runner can ignore a test only at compile time, so this is a macro.

use std::process::Command;

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Goes above `#[test]`, as in `#[needs(namespaces, ccache, "test -w /dev/kvm")]`.
///
/// A need is `namespaces`, `root`, the name of a program, or a shell command in quotes that must succeed. Where one is
/// not met the test is ignored, unless the variable `CI` is set. A test that runs without it fails.
#[proc_macro_attribute]
pub fn needs(list: TokenStream, test: TokenStream) -> TokenStream {
    let needs = list.into_iter().filter(|token| !matches!(token, TokenTree::Punct(_)));
    let needs = Vec::from_iter(needs.map(|token| Need::named(&token.to_string())));

    let mut tokens = Vec::from_iter(test);
    let Some(TokenTree::Group(body)) = tokens.pop() else { panic!("`needs` goes on a function") };
    // Naming the variable has Cargo compile the test again when it changes.
    let mut statements = code("let _ = option_env!(\"CI\");");
    statements.extend(needs.iter().map(Need::assertion).chain([body.stream()]));
    let mut checked = Group::new(Delimiter::Brace, statements);
    checked.set_span(body.span());
    tokens.push(checked.into());

    let lacking = needs.iter().find(|need| std::env::var_os("CI").is_none() && !need.is_met());
    let ignore = lacking.map(|need| code(&format!("#[ignore = {:?}]", format!("needs {}", need.name))));
    ignore.into_iter().chain([TokenStream::from_iter(tokens)]).collect()
}

struct Need {
    name: String,
    /// A shell command that succeeds where the need is met.
    probe: String,
}

impl Need {
    fn named(token: &str) -> Self {
        let name = token.trim_matches('"');
        let probe = match token {
            "namespaces" => "unshare -Urmnpf --mount-proc true".to_owned(),
            "root" => "test $(id -u) = 0".to_owned(),
            _ if name == token => format!("command -v {name}"),
            _ if name.contains('\\') => panic!("write the command {token} without a backslash"),
            _ => name.to_owned(),
        };
        Self { name: name.to_owned(), probe }
    }

    fn is_met(&self) -> bool {
        Command::new("sh").args(["-c", &self.probe]).output().is_ok_and(|output| output.status.success())
    }

    /// The host may have changed since the test was compiled, so the test asks again.
    fn assertion(&self) -> TokenStream {
        let Self { name, probe } = self;
        code(&format!(
            "assert!(::std::process::Command::new(\"sh\").args([\"-c\", {probe:?}]).output().unwrap().status.success(), \
             \"this test needs {{}}\", {name:?});"
        ))
    }
}

fn code(text: &str) -> TokenStream {
    text.parse().expect("the text is Rust")
}
