//! Diffs mark the changed words.

use similar::TextDiff;
use tuck::cli::DiffStyle as Style;

use crate::{Folder, says};

const OLD: &str = "a: f32[4] = relu(x)\n\nb: f32[4] = exp(a) over a\n";
const NEW: &str = "a: f32[4] = relu(x)\n\nc: i8[2] = cast(z)\nb: f32[8] = exp(a)\n";

#[test]
fn a_line_is_compared_with_the_one_that_it_became() {
    let lines = [
        "@@ -1,3 +1,4 @@",
        " a: f32[4] = relu(x)",
        "",
        "-b: f32[4] = exp(a) over a",
        "?       ^           ^^^^^^",
        "+c: i8[2] = cast(z)",
        "+b: f32[8] = exp(a)",
        "?       ^",
    ];
    assert_eq!(Style::Carets.hunks(OLD, NEW), lines.join("\n") + "\n");
}

#[test]
fn the_unified_style_adds_nothing() {
    for (old, new) in [(OLD, NEW), ("", NEW), (OLD, ""), (OLD, OLD), ("", "")] {
        let plain = TextDiff::from_lines(old, new).unified_diff().to_string();
        assert_eq!(Style::Unified.hunks(old, new), plain);
    }
}

#[test]
fn colour_comes_only_from_the_diff() {
    let diff = Style::Colour.hunks("y = neg(a)\n", "y = neg(\x1bc)\n");
    let removed = "\x1b[31m-y = neg(\x1b[7ma\x1b[27m)\x1b[0m";
    let added = "\x1b[32m+y = neg(\x1b[7m\\u001bc\x1b[27m)\x1b[0m";
    assert_eq!(diff, format!("@@ -1 +1 @@\n{removed}\n{added}\n"));
}

#[test]
fn carets_allow_for_wide_characters_and_tabs() {
    let diff = Style::Carets.hunks("出力\t= neg(a)\n", "出力\t= neg(入力)\n");
    assert!(diff.ends_with("+出力\t= neg(入力)\n?    \t      ^^^^\n"), "{diff}");
}

#[test]
fn lines_find_each_other_in_a_long_block() {
    let line = |n: usize, size: usize| format!("v{n}: f32[{size}] = neg(u{n})\n");
    let old: String = (0..3000).map(|n| line(n, 4)).collect();
    let new: String = (1000..3000).map(|n| line(n, 8)).collect();
    let diff = Style::Carets.hunks(&old, &new);
    let marks: Vec<&str> = diff.lines().filter(|line| line.starts_with('?')).collect();
    assert_eq!(marks, ["?           ^"; 4000]);
}

#[test]
fn compile_marks_words_in_plain_text_only_if_asked() {
    let folder = Folder::with(&[]);
    let before = folder.output("compile m.tuck --after 0");
    let after = folder.output("compile m.tuck --emit ir");
    let unified = folder.output("compile --diff m.tuck");
    let diff = TextDiff::from_lines(&before, &after);
    assert_eq!(unified, diff.unified_diff().header("as read", "after schedule").to_string());

    let words = folder.output("compile m.tuck --diff=words");
    says(&words, &["\n-graph main(", "\n?^^^^^\n", "\n+plan main(", "\n?^^^^\n"]);
    let unmarked: String = words.split_inclusive('\n').filter(|it| !it.starts_with('?')).collect();
    assert_eq!(unmarked, unified.replace("\n \n", "\n\n"));
}
