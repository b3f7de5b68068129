//! What the emitted code needs of a C compiler's floats. Each need that it has becomes a check, so
//! that code which would be wrong doesn't compile, and other code still does.

use crate::names::words;

/// The helpers of floats that give an infinity or NaN a meaning of its own, or make one from a
/// finite operand. A compiler that assumes finite floats may drop their tests.
const NOT_FINITE: [&str; 17] = [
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
pub(crate) fn checks(functions: &[String]) -> Vec<String> {
    let mentions = |test: fn(&str) -> bool| functions.iter().flat_map(|it| words(it)).any(test);
    let mut checks = Vec::new();
    if mentions(needs_infinities) {
        checks.push(INFINITIES.into());
    }
    if mentions(|word| word.split('_').any(|part| part == "f64")) {
        checks.push(DOUBLES.into());
    }
    checks
}

fn needs_infinities(word: &str) -> bool {
    let is_of_floats =
        |types: &str| ["_f16", "_f32", "_f64"].iter().any(|it| types.starts_with(it));
    matches!(word, "INFINITY" | "NAN")
        || NOT_FINITE.iter().any(|stem| word.strip_prefix(stem).is_some_and(is_of_floats))
}
