//! What the editor shows between an edit and its plan, and while a line is broken.

use serde_json::{Value, json};

use crate::client::{Editor, assert_says};
use crate::sync::ENDLESS;

const FILE: &str = "a.tuck";
const LAYERS: u32 = 12;

/// A chain of layers, in each of which `s` is written over `h`.
fn layers() -> String {
    let mut text = "graph main(s0: f32[8, 8], w: weight f32[8, 8]) {\n".to_string();
    for i in 1..=LAYERS {
        text += &format!("  h{i} = matmul(s{}, w)\n  s{i} = sin(h{i})\n", i - 1);
    }
    text + &format!("  return s{LAYERS}\n}}\n")
}

/// The line of a layer's `s`, before any edit.
fn line_of(layer: u32) -> u32 {
    2 * layer
}

/// The text with a line more in layer 2. It has a `max`, so its plan never comes.
fn endless_layers() -> String {
    layers().replace("  s2 = sin(h2)", "  m = max(h2, s1)\n  s2 = sin(m)")
}

/// An editor that has the plan of [`layers`].
fn planned() -> Editor {
    let workspace = json!({ "inlayHint": { "refreshSupport": true } });
    let options = json!({ "pipeline": "pipelines/endless.yaml" });
    let mut editor = Editor::with(json!({ "workspace": workspace }), options);
    let pipeline = ENDLESS.replace("  - lower", "  - inplace\n  - schedule\n  - lower\n  - pack");
    editor.save("pipelines/endless.yaml", &pipeline);
    assert!(editor.set(FILE, &layers()).is_empty());
    editor.hear("workspace/inlayHint/refresh");
    editor
}

/// The column and the label of each hint on a line.
fn hints(editor: &mut Editor, line: u32) -> Vec<(u64, String)> {
    let mut params = editor.at(FILE, line, 0);
    params["range"]["end"]["character"] = 200.into();
    let found = editor.ask("textDocument/inlayHint", params);
    let hint = |hint: &Value| {
        assert_eq!(hint["position"]["line"], line);
        (hint["position"]["character"].as_u64().unwrap(), hint["label"].as_str().unwrap().into())
    };
    found.as_array().unwrap().iter().map(hint).collect()
}

fn labels(editor: &mut Editor, line: u32) -> Vec<String> {
    hints(editor, line).into_iter().map(|(_, label)| label).collect()
}

#[test]
fn hints_and_hovers_far_from_an_edit_stay_until_the_new_plan_comes() {
    let mut editor = planned();
    let far = hints(&mut editor, line_of(9));
    assert_eq!(far, [(4, ": f32[8, 8]".into()), (14, "over h9".into())]);
    assert_says(labels(&mut editor, line_of(3)), "over h3");

    assert!(editor.set(FILE, &endless_layers()).is_empty());
    assert_eq!(hints(&mut editor, line_of(9) + 1), far);
    let hover = editor.hover(FILE, line_of(9) + 1, 2);
    assert_says(&hover, "As last planned: over h9");
    assert!(!hover.contains("of the arena"), "an offset may have changed: {hover}");

    // The edited lines and their neighbours have only their types.
    for line in [line_of(1), line_of(2), line_of(2) + 1, line_of(3) + 1] {
        assert_eq!(labels(&mut editor, line), [": f32[8, 8]"], "line {line}");
        assert!(!editor.hover(FILE, line, 2).contains("planned"), "line {line}");
    }

    editor.set(FILE, &endless_layers().replace("max(", "add("));
    editor.hear("workspace/inlayHint/refresh");
    assert_says(labels(&mut editor, line_of(2) + 1), "over m");
    let hover = editor.hover(FILE, line_of(9) + 1, 2);
    assert!(hover.contains("of the arena") && !hover.contains("last planned"), "{hover}");
}

#[test]
fn a_new_reader_disturbs_a_value_however_far_off_its_line_is() {
    let mut editor = planned();
    editor.set(FILE, &layers().replace("sin(h12)", "max(h12, h4)"));
    assert_eq!(labels(&mut editor, line_of(4)), [": f32[8, 8]"]);
    assert_says(labels(&mut editor, line_of(8)), "over h8");
}

#[test]
fn nothing_is_kept_of_a_value_whose_type_has_changed() {
    let mut editor = planned();
    editor.set(FILE, &endless_layers().replace("s0: f32[8,", "s0: f32[4,"));
    assert_eq!(labels(&mut editor, line_of(9) + 1), [": f32[4, 8]"]);

    // Nor where a broken line hides the change.
    editor.set(FILE, &layers().replace("s0: f32[8,", "s0: f32[4,").replace("sin(h2)", "sin("));
    assert_eq!(labels(&mut editor, line_of(9)), [""; 0]);
    assert_eq!(editor.hover(FILE, line_of(9), 2), "");
}

#[test]
fn nothing_is_kept_after_a_change_to_the_pipeline() {
    let mut editor = planned();
    editor.set(FILE, &endless_layers());
    editor.set("pipelines/endless.yaml", ENDLESS);
    assert_eq!(labels(&mut editor, line_of(9) + 1), [": f32[8, 8]"]);
}

#[test]
fn a_broken_line_leaves_the_types_and_hovers_above_and_below_it() {
    for broken in ["sin(", "sin(h6, h6, h6)", "sni(h6)"] {
        let mut editor = planned();
        let lines = [line_of(1), line_of(11)];
        let before = lines.map(|line| hints(&mut editor, line));
        assert_eq!(editor.set(FILE, &layers().replace("sin(h6)", broken)).len(), 1);

        assert_eq!(lines.map(|line| hints(&mut editor, line)), before, "{broken}");
        for line in lines {
            let hover = editor.hover(FILE, line, 2);
            assert!(hover.contains("f32[8, 8]") && hover.contains("over h"), "{hover}");
        }
        assert_eq!(labels(&mut editor, line_of(6)), [""; 0]);
        assert_eq!(editor.hover(FILE, line_of(6), 2), "");
        assert_eq!(editor.lenses(FILE), [Value::Null; 0]);
    }
}

#[test]
fn a_stray_brace_leaves_the_hints_below_it() {
    let mut editor = planned();
    let before = hints(&mut editor, line_of(11));
    assert_eq!(editor.set(FILE, &layers().replace("sin(h6)", "sin(h6) }")).len(), 1);
    assert!(!before.is_empty());
    assert_eq!(hints(&mut editor, line_of(11)), before);
}

#[test]
fn a_lens_waits_for_the_new_plan_and_a_cancelled_compile_leaves_nothing_stale() {
    let mut editor = planned();
    let before = editor.lenses(FILE);
    editor.set(FILE, &endless_layers());
    let waiting = editor.start("textDocument/codeLens", editor.at(FILE, 0, 0));
    // By the time that this is answered, the last plan has had its chance to answer for the lens.
    assert_says(editor.hover(FILE, line_of(9) + 1, 2), "last planned");

    let wider = layers().replace("s0: f32[8,", "s0: f32[64,");
    editor.set(FILE, &wider);
    assert_eq!(editor.response(waiting)["error"]["code"], -32801);
    editor.set("fresh.tuck", &wider);
    let title = |lenses: Vec<Value>| lenses[0]["title"].clone();
    let after = title(editor.lenses(FILE));
    assert_eq!(after, title(editor.lenses("fresh.tuck")));
    assert_ne!(after, title(before));
}
