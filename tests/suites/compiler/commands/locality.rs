//! A small change to a model or a pipeline changes few lines of its plan and its program.

use similar::{ChangeTag, TextDiff};

use super::Folder;

const BERT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/bert_base.onnx");

/// The lines that a diff from `old` to `new` removes or adds.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::from_lines(old, new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    changes.map(|change| change.value().to_string()).collect()
}

#[track_caller]
fn assert_few_change(old: &str, new: &str, most: usize) {
    let changed = changed_lines(old, new);
    assert!((1..=most).contains(&changed.len()), "these lines change:\n{}", changed.concat());
}

fn bert() -> Folder {
    let folder = Folder::with("");
    folder.write("bert.onnx", std::fs::read(BERT).unwrap());
    folder
}

const COMPILE_BERT: &str = "compile bert.onnx --dim batch=1 --dim sequence=128";

/// The write is one of a chain that runs through all twelve layers. Without it, the chain has two
/// buffers, and every buffer of half the layers must move to make room.
#[test]
fn turning_off_one_write_in_bert() {
    let folder = bert();
    let value = "/model/encoder/layer.5/output/LayerNorm/Add_1_output_0";
    let edit = format!("{{override: inplace, with: {{values: {{{value}: 0}}}}}}");
    folder.write("edited.yaml", format!("extends: default\nedits: [{edit}]\n"));

    for (form, most) in [("ir", 4), ("program", 30)] {
        let old = folder.succeeds(&format!("{COMPILE_BERT} --emit {form}"));
        let new = folder.succeeds(&format!("{COMPILE_BERT} --emit {form} --pipeline edited.yaml"));
        assert_few_change(&old, &new, most);
    }
}

#[test]
fn the_wrapped_lines_of_bert_read_back() {
    let folder = bert();
    let printed = folder.succeeds(&format!("{COMPILE_BERT} --emit ir"));
    assert!(printed.contains("\n    over `"), "no line is wrapped");
    folder.write("a.tuck", &printed).write("lower.yaml", "passes: [lower, pack]");
    let read_back = folder.succeeds("compile a.tuck --emit ir --pipeline lower.yaml");
    assert_eq!(changed_lines(&printed, &read_back), [""; 0]);
}

/// Forty residual blocks, which update one value in place. `middle` gives the twentieth's result.
fn residual_blocks(middle: &str) -> String {
    let weights = "up: weight f32[64, 256], down: weight f32[256, 64], mix: weight f32[64, 64]";
    let mut text = format!("graph main(x0: f32[8, 64], {weights}) {{\n");
    for block in 0..40 {
        let sum = format!("add(matmul(h{block}, down), x{block})");
        let result = if block == 20 { middle.replace("SUM", &sum) } else { sum };
        text += &format!("h{block} = tanh(matmul(x{block}, up))\nx{} = {result}\n", block + 1);
    }
    text + "y = reduce_sum(x40, axes=[0])\nreturn y\n}\n"
}

#[test]
fn adding_an_op_that_has_no_variant_in_place() {
    let folder = Folder::with(&residual_blocks("SUM"));
    folder.write("b.tuck", residual_blocks("matmul(SUM, mix)"));
    for (form, most) in [("ir", 12), ("program", 24)] {
        // As chains the blocks would update nothing in place.
        let options = format!("--set inplace.chains=false --emit {form}");
        let old = folder.succeeds(&format!("compile a.tuck {options}"));
        let new = folder.succeeds(&format!("compile b.tuck {options}"));
        assert_few_change(&old, &new, most);
    }
}

/// What a plan's lines print as, once they are read and proved.
fn reprinted(lines: &str) -> String {
    let folder = Folder::with(&format!("plan main(x: f32[4, 4]) {{\n{lines}\nreturn y\n}}\n"));
    folder.write("lower.yaml", "passes: [lower, {pack: {feedback: false}}]");
    folder.succeeds("verify a.tuck --pipeline lower.yaml");
    folder.succeeds("compile a.tuck --emit ir --pipeline lower.yaml")
}

#[test]
fn a_place_means_the_same_from_the_buffer_as_from_a_neighbour() {
    let from_buffer = reprinted(
        "a = neg(x) @ y
         b = abs(x) @ y + 16
         c = exp(x) @ y + 32
         d = relu(c) over c @ y + 32
         e = concat(b, d, axis=0) holds b, d @ y + 16
         y = concat(a, e, axis=0) holds a, e",
    );
    let from_neighbours = reprinted(
        "a = neg(x) @ y
         b = abs(x) @ e
         c = exp(x) @ e + 16
         d = relu(c)
           over c
         e = concat(b, d, axis=0) holds b, d @ y + 16
         y = concat(a, e, axis=0) holds a, e",
    );
    assert_eq!(from_buffer, from_neighbours);
    assert!(from_buffer.contains("exp(x) @ e + 16\n"), "{from_buffer}");
}

#[test]
fn a_write_in_place_may_start_the_buffer_that_its_operand_lies_in() {
    let printed = reprinted("a = neg(x) @ y\ny = abs(a) over a");
    assert!(printed.contains("neg(x) @ y\n") && printed.contains("over a @ y\n"), "{printed}");
}

#[test]
fn places_that_have_no_start_are_refused() {
    let plan = "plan main(x: f32[4]) {\na = neg(x) @ y\ny = abs(a) @ a\nreturn y\n}";
    Folder::with(plan).refuses("compile a.tuck", &["the place of `a` depends on itself"]);

    let program = "program main(x: f32[4]) {
      buffer x at y + 16 { 0:16 live start to y }
      buffer y at 0 { 0:16 live y to end }
      y = neg(x)
      return y
    }";
    Folder::with(program).refuses("compile a.tuck", &["`y` has no buffer on tile 0 above"]);
}
