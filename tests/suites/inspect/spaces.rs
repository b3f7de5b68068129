//! Characters in YAML that only look like spaces.

use crate::{Folder, says};

#[test]
fn one_that_changes_the_meaning_is_named_where_it_is() {
    for (text, place) in [
        ("extends:\u{a0}default\n", "p.yaml:1:9"),
        ("# a\u{a0}comment\nextends: default\u{a0}\n", "p.yaml:2:"),
        ("passes:\n\u{a0}\u{a0}- inplace\n", "p.yaml:2:1"),
        ("passes:\n  -\u{a0}inplace\n  - schedule\n", "p.yaml:2:4"),
        ("passes: [inplace,\u{202f}schedule]\n", "p.yaml:1:18"),
        ("extends: default\n\u{a0}\ntarget: cpu\n", "p.yaml:2:1"),
    ] {
        let refusal = Folder::with(&[("p.yaml", text)]).refusal("check p.yaml");
        says(&refusal, &["a non-breaking space", place]);
    }
    let refusal = Folder::with(&[("p.yaml", "extends\u{200b}: default")]).refusal("check p.yaml");
    says(&refusal, &["a zero-width space (U+200B)", "p.yaml:1:8"]);
}

#[test]
fn one_in_a_comment_or_a_sentence_is_allowed() {
    for description in ["fits 64\u{a0}KiB of RAM\u{a0}", "Note:\u{a0}small", "'64\u{a0}KiB'"] {
        let text = format!("#\u{a0}Mine\ndoc: {description}\nextends: default\n");
        Folder::with(&[("p.yaml", &text)]).output("show pipeline p.yaml");
    }
}
