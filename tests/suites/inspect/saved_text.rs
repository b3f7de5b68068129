//! Programs and YAML, as editors save them and as people paste them.

use crate::{Folder, says};

#[test]
fn a_false_space_that_changes_the_meaning_is_named_where_it_is() {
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
fn a_false_space_in_a_comment_or_a_sentence_is_allowed() {
    for description in ["fits 64\u{a0}KiB of RAM\u{a0}", "Note:\u{a0}small", "'64\u{a0}KiB'"] {
        let text = format!("#\u{a0}Mine\ndoc: {description}\nextends: default\n");
        Folder::with(&[("p.yaml", &text)]).output("show pipeline p.yaml");
    }
}

#[test]
fn a_slip_in_yaml_is_given_its_own_remedy() {
    for (text, remedy) in [
        ("passes:\n\t- inplace\n", "indent with spaces"),
        ("```yaml\nextends: default\n```\n", "Markdown fence"),
        ("engine:\nrules: []\n", "write a name here"),
    ] {
        says(&Folder::with(&[("p.yaml", text)]).refusal("check p.yaml"), &[remedy]);
    }
}

#[test]
fn a_header_is_read_whatever_ends_its_lines() {
    let program = "# A title\n# pipeline: reference\ngraph main(x: f32[4]) {\n  return x\n}\n";
    for ending in ["\n", "\r\n", "\r"] {
        let folder = Folder::with(&[("p.tuck", &program.replace('\n', ending))]);
        says(&folder.output("compile p.tuck"), &["through the pipeline reference"]);
    }
}
