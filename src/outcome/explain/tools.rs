//! Finds what a test has said among the lines that ctest and Meson print around it.

use std::sync::LazyLock;

use regex::bytes::Regex;

const OF_CTEST: &str = r"(?:Internal ctest |Test project |Total Test time|Label Time Summary|Errors while running CTest| +Start +\d+: | *\d+/\d+ Test +#|\] +[\d.]+ sec|\d+% tests passed|The following tests |\t *\d+ - )|.* sec\*proc ";
const OF_MESON: &str = r" *\d+/\d+ .* [A-Z]+ +[\d.]+s|>>> |―|std(?:out|err):$|Summary of Failures:|Full log written to |(?:Ok|Expected Fail|Fail|Unexpected Pass|Skipped|Ignored|Timeout): +\d+ *$";

pub(super) fn is_a_tools(line: &[u8]) -> bool {
    static THEIRS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?-u)^(?:{OF_CTEST}|{OF_MESON})")).expect("the pattern is valid")
    });
    THEIRS.is_match(line)
}
