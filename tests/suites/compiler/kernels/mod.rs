//! Target kernels and the targets that bring them, on the back end in `board.yaml`.

mod proofs;
mod random;
mod targets;

use serde_json::{Value as Json, json};

use crate::c::built::compile_strictly;
use crate::commands::folder::Folder;

const BOARD: &str = include_str!("board.yaml");
const KERNELS: &str = include_str!("kernels.c");

/// Two convs as a model has them, which the target's rule must select.
const CONVS: &str =
    "graph main(x: f32[1, 3, 24, 24], w: weight f32[6, 3, 3, 3], v: weight f32[5, 6, 3, 3]) {
  a = conv(x, w, pads=[1, 1, 1, 1])
  y = conv(a, v, pads=[1, 1, 1, 1])
  return y
}";

/// A large value between a small input and a small output, which splitting can do without.
const BULGE: &str =
    "graph main(x: f32[1, 64, 32, 2], w: weight f32[30, 3, 3, 2], v: weight f32[2, 3, 3, 30]) {
  a = board_conv(x, w, border=[1, 1, 1, 1], lanes=4)
  y = board_conv(a, v, border=[1, 1, 1, 1], strides=[2, 2], lanes=4)
  return y
}";

/// A folder with this model as `a.tuck`, and the back end.
fn with_board(model: &str) -> Folder {
    let folder = Folder::with(model);
    folder.write("board.yaml", BOARD).write("kernels.c", KERNELS);
    folder.write("lanes.h", include_str!("lanes.h"));
    folder
}

fn plan(folder: &Folder, options: &str) -> Json {
    let text = folder.succeeds(&format!("compile a.tuck --emit json {options}"));
    serde_json::from_str(&text).unwrap()
}

fn steps(plan: &Json) -> &[Json] {
    plan["steps"].as_array().unwrap()
}

fn ops(plan: &Json) -> Vec<&str> {
    steps(plan).iter().map(|step| step["op"].as_str().unwrap()).collect()
}

#[test]
fn padded_kernels_need_one_conversion_in_and_one_out() {
    let folder = with_board(CONVS);
    let plan = plan(&folder, "--target board.yaml");
    assert_eq!(ops(&plan), ["transpose", "board_conv", "board_conv", "transpose"]);
    let second = &steps(&plan)[2];
    assert_eq!(second["reads"][0]["strides"].as_array().unwrap()[1..], [192, 8, 1]);
    assert_eq!(second["reads"][1]["strides"], json!([72, 24, 8, 1]));
    assert_eq!(second["reads"][1]["offset"].as_u64().unwrap() % 128, 0);

    let report = folder.succeeds("verify a.tuck --target board.yaml --c");
    assert!(report.contains("board_conv: its C agrees with its body in 2 calls"), "{report}");
}

#[test]
fn the_table_of_weights_gives_a_formatted_weights_strides_and_padding() {
    let folder = Folder::with(
        "graph main(x: f32[2, 3], w: weight f32[3, 5]) {\n  y = project(x, w)\n  return y\n}",
    );
    folder.write(
        "mine.yaml",
        "ops:
  - op: project
    inputs: [x, w]
    body: matmul(x, w)
    kernel: { formats: { w: { order: [1, 0], pad_to: [8, 1] } } }
",
    );
    let plan = plan(&folder, "--target mine.yaml");
    assert_eq!(plan["weights"][0]["strides"], json!([1, 8]));
    assert_eq!(plan["weights"][0]["bytes"], 5 * 8 * 4);
}

#[test]
fn padding_cancels_across_the_segments_of_a_long_model() {
    let mut model = "graph main(x0: f32[1, 6, 6, 3], w: weight f32[3, 1, 1, 3]) {\n".to_string();
    for layer in 1..=200 {
        model += &format!("  x{layer} = board_conv(x{}, w, lanes=4)\n", layer - 1);
    }
    let plan = plan(&with_board(&(model + "  return x200\n}")), "--target board.yaml");
    assert_eq!(ops(&plan).iter().filter(|&&op| op != "board_conv").count(), 2);
}

#[test]
fn a_piece_is_a_call_with_its_own_padding() {
    let folder = with_board(BULGE);
    let whole = plan(&folder, "--target board.yaml");
    let split = plan(&folder, "--target board.yaml --pipeline smallest");
    let arena = |plan: &Json| plan["arena_bytes"].as_u64().unwrap();
    assert!(arena(&split) < arena(&whole) / 2, "{} of {}", arena(&split), arena(&whole));

    let borders: Vec<_> = steps(&split).iter().map(|step| &step["attributes"]["border"]).collect();
    assert!(borders.contains(&&json!([1, 1, 0, 1])), "{borders:?}");
    assert!(borders.contains(&&json!([0, 1, 1, 1])), "{borders:?}");
    folder.succeeds("verify a.tuck --target board.yaml --pipeline smallest --c");
}

#[test]
fn a_kernel_with_a_padded_weight_is_cut_to_fit_its_memory() {
    let folder = with_board(BULGE);
    let memories = "alignment: 8\nmemories: { sram: { size: 24KiB }, dram: { size: 1MiB } }";
    let board = BOARD.replace("alignment: 8", memories);
    folder.write("board.yaml", board.replace("overlap: { over: x }", "memory: sram"));
    folder.succeeds("verify a.tuck --target board.yaml --c");
}

#[test]
fn grains_of_zero_keep_a_kernel_whole() {
    let folder = with_board(BULGE);
    folder.write("board.yaml", BOARD.replace("overlap: { over: x }", "grains: [0, 0, 0, 0]"));
    let plan = plan(&folder, "--target board.yaml --pipeline smallest");
    assert_eq!(ops(&plan).iter().filter(|&&op| op == "board_conv").count(), 2);
}

const SAME_SIZE: &str = "graph main(x: f32[1, 48, 32, 4], w: weight f32[5, 3, 3, 4]) {
  y = board_conv(x, w, border=[1, 1, 1, 1])
  return y
}";

#[test]
fn a_declared_order_lets_the_result_overlap_its_operand() {
    let folder = with_board(SAME_SIZE);
    let arena = || plan(&folder, "--target board.yaml")["arena_bytes"].as_u64().unwrap();
    let result_bytes = 48 * 32 * 5 * 4;
    let overlapped = arena();
    assert!(overlapped < result_bytes * 11 / 10, "{overlapped}");
    folder.succeeds("verify a.tuck --target board.yaml --c");

    folder.write("board.yaml", BOARD.replace("{ over: x }\n", "{ over: x, lead: 16384 }\n"));
    assert!(arena() >= 16384 + 48 * 32 * 4 * 4, "{}", arena());

    // The code goes forward, whatever the declaration says.
    folder.write("board.yaml", BOARD.replace("{ over: x }\n", "{ over: x, order: backward }\n"));
    folder.succeeds("verify a.tuck --target board.yaml");
    folder.refuses("verify a.tuck --target board.yaml --c", &["differs from its body"]);
}

#[test]
fn verify_finds_each_kind_of_mistake_in_a_kernels_c() {
    let mistakes = [
        ("channel < in[3]", "channel < depth", "differs from its body"),
        ("sums[filter] = bias ? bias[filter] : 0;", "", "differs from its body"),
        ("    int depth = ", "    sums[out[3]] = 1;\n    int depth = ", "outside its result"),
        ("    int depth = ", "    __builtin_trap();\n    int depth = ", "stopped in the step"),
        ("const float *bias, ", "", "can't build the emitted C"),
    ];
    let folder = with_board(CONVS);
    for (right, wrong, said) in mistakes {
        folder.write("kernels.c", KERNELS.replacen(right, wrong, 1));
        folder.refuses("verify a.tuck --target board.yaml --c", &[said]);
    }
}

#[test]
fn the_emitted_c_holds_its_kernels_and_needs_no_other_file() {
    let folder = with_board(
        "graph main(x: f32[1, 4, 4, 3]) {\n  y = board_softmax(board_add(x, x, lanes=4))\n  return y\n}",
    );
    folder.succeeds("compile a.tuck --target board.yaml --emit c -o c");
    compile_strictly(&folder.path("c"), "model.c");
    let header = String::from_utf8(folder.read("c/model.h")).unwrap();
    assert!(header.contains("model_op_board_softmax") && !header.contains("model_op_board_add"));
    let report = folder.succeeds("verify a.tuck --target board.yaml --c");
    assert!(report.contains("board_softmax: not tested"), "{report}");
}

#[test]
fn a_kernel_is_differentiated_by_its_body_and_stays_one_step() {
    let folder = with_board(&SAME_SIZE.replace("48, 32", "5, 4"));
    assert!(ops(&plan(&folder, "--target board.yaml --pipeline train")).contains(&"board_conv"));
    folder.succeeds("verify a.tuck --target board.yaml --pipeline train --c");
}

#[test]
fn a_layout_orders_and_pads_on_one_tile() {
    let folder = Folder::with(
        "graph main(x: f32[4, 6], w: weight f32[6, 5]) {\n  y = neg(project(x, w))\n  return y\n}",
    );
    folder.write(
        "mine.yaml",
        "extends: default
ops:
  - op: project
    inputs: [x, w]
    body: matmul(x, w)
    layouts:
      wants: [{ input: w, layout: { order: [1, 0], split: [0], pad_to: 8 } }]
      result: [{ layout: { order: [1, 0], split: [0] } }]
",
    );
    let plan = plan(&folder, "--pipeline mine.yaml");
    assert_eq!(steps(&plan)[0]["reads"][1]["strides"], json!([1, 6]));
    assert_eq!(steps(&plan)[0]["writes"]["strides"], json!([1, 4]));
    folder.succeeds("verify a.tuck --pipeline mine.yaml --c");
}

#[test]
fn a_kernel_that_cant_be_had_is_refused_at_its_declaration() {
    let mistakes = [
        ("align: 128", "align: 96", "can't align a tensor to 96 bytes"),
        ("align: 128", "order: [0, 1, 1, 2]", "in the order [0, 1, 1, 2]"),
        (
            "out: { pad_to: \"[1, 1, 1, lanes]\" }",
            "out: { pad_to: [16] }",
            "can't pad f32[1, 48, 32, 5]",
        ),
        ("        w: {", "        u: {", "`u` is not an input"),
        ("cost: 100", "cost: -1e9", "not a number that is not negative"),
        ("{ over: x }\n", "{ over: x, axis: 7 }\n", "along axis 7"),
        ("./kernels.c", "./absent.c", "can't read `absent.c`"),
        ("function: board_conv", "function: f(); g", "can't be the name of a C function"),
    ];
    let folder = with_board(SAME_SIZE);
    for (right, wrong, said) in mistakes {
        folder.write("board.yaml", BOARD.replacen(right, wrong, 1));
        folder.refuses("compile a.tuck --target board.yaml", &[said, "board.yaml"]);
    }
}

#[test]
fn only_a_kernel_with_both_orders_is_told_which_to_keep() {
    let op = |kernel: &str| format!("op: flip\ninputs: [x]\nbody: neg(x)\nkernel: {kernel}\n");
    let c = "c: { file: ./kernels.c, function: flip, arguments: [x, out, is_backward] }";
    let folder = with_board(CONVS);

    folder.write("flip.yaml", op(&format!("{{ overlap: {{ over: x, order: either }}, {c} }}")));
    folder.succeeds("check flip.yaml");
    folder.write("flip.yaml", op(&format!("{{ overlap: {{ over: x }}, {c} }}")));
    folder.refuses("check flip.yaml", &["is_backward"]);
    folder.write("flip.yaml", op("{ overlap: { over: x, order: either } }"));
    folder.refuses("check flip.yaml", &["a hook is not told which order"]);
}
