//! What the emitted code needs of a C compiler's floats. Each need that it has becomes a check, so
//! that code which would be wrong doesn't compile, and other code still does.

use crate::names::words;

/// The helpers of floats that give an infinity or NaN a meaning of its own, or make one from a
/// finite operand. A compiler that assumes finite floats may drop their tests.
const HELPERS_OF_INFINITIES: [&str; 17] = [
    "is_nan",
    "relu",
    "sign",
    "sigmoid",
    "max",
    "min",
    "mod",
    "saturate",
    "truth",
    "pick",
    "equal",
    "less",
    "less_or_equal",
    "greater",
    "greater_or_equal",
    "arg_sort",
    "narrow",
];

const INFINITIES: &str = include_str!("support/infinities.c");
const DOUBLES: &str = include_str!("support/doubles.c");

/// The checks that these functions need.
pub(crate) fn float_checks(functions: &[String]) -> Vec<String> {
    let all_words = || functions.iter().flat_map(|function| words(function));
    let mut checks = Vec::new();
    if all_words().any(needs_infinities) {
        checks.push(INFINITIES.into());
    }
    if all_words().any(needs_doubles) {
        checks.push(DOUBLES.into());
    }
    checks
}

fn needs_infinities(word: &str) -> bool {
    let is_float_instance = |helper: &&str| {
        let Some(types) = word.strip_prefix(helper) else { return false };
        ["_f16", "_bf16", "_f32", "_f64", "_lanes"].iter().any(|float| types.starts_with(float))
    };
    matches!(word, "INFINITY" | "NAN") || HELPERS_OF_INFINITIES.iter().any(is_float_instance)
}

/// Whether a word is the type `f64`, or a helper for it. Some small processors' `double` is less.
fn needs_doubles(word: &str) -> bool {
    word.split('_').any(|part| part == "f64")
}
