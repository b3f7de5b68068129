//! Unsound rules are marked.

use crate::client::{Editor, assert_says, range};

const RULES: &str = "engine: rewrite
rules:
  - name: right
    match: neg(neg(x))
    to: x
  - name: wrong
    match: sub(a, neg(b))
    to: sub(a, b)
";

#[test]
fn an_unsound_rule_is_marked_after_the_quick_answers_and_moves_with_its_text() {
    let mut editor = Editor::new();
    for (line, text) in [(7, RULES.to_string()), (8, format!("# A comment.\n{RULES}"))] {
        assert!(editor.set("signs.yaml", &text).is_empty());
        let found = editor.diagnostics("signs.yaml", |found| !found.is_empty());
        assert_eq!(found.len(), 1, "{found:?}");
        assert_eq!(found[0]["range"], range(line, 8, 17));
        assert_says(&found[0]["message"], "`wrong` is unsound");
    }
    editor
        .set("signs.yaml", &RULES.replace("sub(a, b)", "add(a, b)").replace("to: x", "to: neg(x)"));
    let found = editor.diagnostics("signs.yaml", |found| !found.is_empty());
    assert_eq!(found.len(), 1, "{found:?}");
    assert_says(&found[0]["message"], "`right` is unsound");
}
