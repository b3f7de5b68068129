//! What counts as a difference.

use tuck_eval::compare;

use crate::value;

fn first_wrong(expected: &str, actual: &str) -> Option<usize> {
    compare(&value(expected), &value(actual), 0.01)
        .first_wrong
        .map(|difference| difference.position)
}

#[test]
fn errors_are_relative_to_the_largest_finite_magnitude() {
    assert_eq!(first_wrong("f32[3] {inf, -100, 0}", "f32[3] {inf, -100, 0.9}"), None);
    assert_eq!(first_wrong("f32[3] {inf, -100, 0}", "f32[3] {inf, -100, 1.1}"), Some(2));
    assert_eq!(first_wrong("f32[2] {0, 0}", "f32[2] {-0.0, 0.1}"), Some(1));
    assert_eq!(compare(&value("f32[2] {8, 1}"), &value("f32[2] {7, 3}"), 0.0).worst, 0.25);
}

#[test]
fn values_that_are_not_finite_must_agree_in_place() {
    assert_eq!(first_wrong("f32[2] {nan, -inf}", "f32[2] {nan, -inf}"), None);
    for (expected, actual) in
        [("nan", "1"), ("1", "nan"), ("inf", "-inf"), ("inf", "nan"), ("1", "inf")]
    {
        assert_eq!(
            first_wrong(&format!("f32[1] {{{expected}}}"), &format!("f32[1] {{{actual}}}")),
            Some(0)
        );
    }
}

#[test]
fn integers_must_agree_exactly() {
    assert_eq!(first_wrong("i64[1] {9007199254740992}", "i64[1] {9007199254740993}"), Some(0));
}
