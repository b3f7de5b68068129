//! Several memories: where values are placed, what is moved, and what is refused.

use serde_json::{Value as Json, json};
use tuck_ir::Layout;
use tuck_program::{Program, check, check_capacities};

use crate::commands::folder::{Folder, floats};
use crate::support::{value, with_program_under};

/// Three kernels in a row. Each tensor has 4 KiB.
const CHAIN: &str = "graph main(x: f32[64, 16], w: weight f32[16, 16]) {
  a = dense(x, w)
  b = dense(a, w)
  y = dense(b, w)
  return y
}";

/// A pipeline whose op `dense` runs in `sram`.
fn npu(target: &str) -> String {
    format!(
        "extends: default
target: {{ {target} }}
ops:
  - op: dense
    inputs: [x, w]
    body: relu(matmul(x, w))
    kernel: {{ dense: true, memory: sram }}
"
    )
}

fn memories(sram: &str) -> String {
    format!("memories: {{ sram: {{ size: {sram} }}, dram: {{ size: 1MiB }} }}")
}

fn folder(model: &str, target: &str) -> Folder {
    let folder = Folder::with(model);
    folder.write("npu.yaml", npu(target));
    folder
}

/// The JSON of a model, which must also compute the right values.
fn plan(model: &str, target: &str) -> Json {
    let folder = folder(model, target);
    folder.succeeds("verify a.tuck --pipeline npu.yaml");
    serde_json::from_str(&folder.succeeds("compile a.tuck --pipeline npu.yaml --emit json"))
        .unwrap()
}

/// Each step's op, and the memory that it writes to.
fn steps(plan: &Json) -> Vec<String> {
    let described = |step: &Json| format!("{} {}", step["op"], step["writes"]["memory"]);
    plan["steps"].as_array().unwrap().iter().map(|it| described(it).replace('"', "")).collect()
}

#[test]
fn consecutive_kernels_pass_their_results_on_where_they_lie() {
    let plan = plan(CHAIN, &format!("{}, inputs: dram, outputs: dram", memories("8KiB")));
    assert_eq!(steps(&plan), ["move sram", "dense sram", "dense sram", "dense sram", "move dram"]);
    assert_eq!(plan["moved_bytes"], 8192);
    let sram = json!({ "name": "sram", "bytes": 8192, "capacity": 8192, "caller": false });
    assert_eq!(plan["memories"][0], sram);
}

#[test]
fn a_value_that_waits_is_moved_out_but_its_copy_serves_the_next_kernel() {
    let model = CHAIN.replace("y = dense(b, w)", "c = dense(b, w)\n  y = add(c, a)");
    let plan = plan(&model, &memories("8KiB"));
    let expected = ["dense sram", "move dram", "dense sram", "dense sram", "add sram"];
    assert_eq!(steps(&plan), expected);
}

#[test]
fn a_kernel_that_its_memory_cannot_hold_runs_in_pieces() {
    let plan = plan(CHAIN, &memories("2KiB"));
    assert_eq!(steps(&plan).iter().filter(|step| *step == "dense sram").count(), 12);
    assert_eq!(plan["memories"][0]["bytes"], 2048);
    assert_eq!(plan["steps"][1]["region"], json!([[0, 16], [0, 16]]));
}

/// A folder whose kernel stores its weight in this format, and has 2 KiB to work in.
fn with_weight_format(model: &str, format: &str) -> Folder {
    let formats = format!("dense: true, formats: {{ w: {{ {format} }} }}");
    let folder = Folder::with(model);
    folder.write("npu.yaml", npu(&memories("2KiB")).replace("dense: true", &formats));
    folder
}

fn piece_count(folder: &Folder) -> usize {
    folder.succeeds("verify a.tuck --pipeline npu.yaml");
    let plan = folder.succeeds("compile a.tuck --pipeline npu.yaml --emit json");
    let steps = steps(&serde_json::from_str(&plan).unwrap());
    steps.iter().filter(|step| step.starts_with("dense")).count()
}

#[test]
fn a_kernel_is_cut_whatever_the_format_of_its_weight() {
    // A single row can only be cut into columns, each with its own part of the weight.
    let row = "graph main(x: f32[1, 6], w: weight f32[6, 900]) {\n  y = dense(x, w)\n  return y\n}";
    for format in ["order: [1, 0]", "pad_to: [1, 7]", "order: [1, 0], pad_to: [5, 1], align: 64"] {
        assert_eq!(piece_count(&with_weight_format(CHAIN, format)), 12, "{format}");
        assert_eq!(piece_count(&with_weight_format(row, format)), 2, "{format}");
    }
}

#[test]
fn a_kernel_is_cut_though_its_weight_is_updated() {
    let model = "graph main(x: f32[1, 6], w: weight f32[6, 900]) {
      y = dense(x, w)
      next = mul(w, reduce_max(y))
      return y, next into w
    }";
    assert!(piece_count(&with_weight_format(model, "align: 4")) > 1);
}

#[test]
fn a_kernel_that_updates_a_weight_writes_its_pieces_there() {
    let model = "graph main(x: f32[64, 16], w: weight f32[16, 16], state: weight f32[64, 16]) {
      y = add(x, state)
      next = dense(y, w)
      return y, next into state
    }";
    assert_eq!(piece_count(&with_weight_format(model, "order: [1, 0]")), 2);
}

#[test]
fn a_program_with_pieces_and_scratch_reads_back_and_verifies() {
    let folder = Folder::with(CHAIN);
    folder.write("npu.yaml", npu(&memories("2KiB")).replace("dense: true", "scratch: 64"));
    let printed = folder.succeeds("compile a.tuck --pipeline npu.yaml --emit program");
    folder.write("b.tuck", &printed);
    assert_eq!(folder.succeeds("compile b.tuck --pipeline npu.yaml --emit program"), printed);
    folder.succeeds("verify b.tuck --pipeline npu.yaml");
}

#[test]
fn the_busiest_value_gets_the_cheapest_memory() {
    let model = "graph main(x: f32[256], z: f32[256]) {
      a = cum_sum(x, axis=0)
      b = cum_sum(a, axis=0)
      y = concat(reduce_max(b, axes=[0]), reduce_max(z, axes=[0]), reduce_max(mul(z, b), axes=[0]), axis=0)
      return y
    }";
    let target = "memories: { slow: { cost: 9 }, fast: { size: 1KiB, cost: 1 } }";
    let plan = plan(model, target);
    // `a` is written and read at once, while `z` waits for its readers.
    assert_eq!(steps(&plan)[0], "cum_sum fast");
    assert_eq!(plan["inputs"][1]["memory"], "slow");
    assert_eq!(plan["moved_bytes"], 0);
}

#[test]
fn the_callers_buffers_are_no_part_of_the_arena_and_an_input_there_is_only_read() {
    let model = "graph main(x: f32[256]) {\n  y = relu(x)\n  return y, y as again\n}";
    let plan = plan(model, "inputs: caller, outputs: { y: caller }");
    assert_eq!(plan["inputs"][0]["memory"], "input.x");
    assert_eq!(plan["outputs"][0]["memory"], "output.y");
    assert_eq!(steps(&plan), ["relu arena", "move output.y"]);
    assert_eq!(plan["arena_bytes"], 1024);
}

#[test]
fn a_written_move_costs_no_copy_if_its_operand_can_be_computed_there() {
    let model = "graph main(x: f32[8, 8], w: weight f32[8, 8]) {
      h = move(matmul(x, w), to='dram')
      y = matmul(h, move(w, to='sram'))
      return y
    }";
    let mut steps = steps(&plan(model, &memories("8KiB")));
    steps.sort();
    assert_eq!(steps, ["matmul dram", "matmul sram", "move sram"]);
}

#[test]
fn one_memory_keeps_the_interface_of_one_arena() {
    let model = "graph main(x: f32[256]) {\n  y = relu(x)\n  return y\n}";
    let folder = folder(model, "vectors: true, memories: { ram: { size: 8KiB } }");
    folder.succeeds("compile a.tuck --pipeline npu.yaml --emit c -o named");
    folder.succeeds("compile a.tuck --emit c -o plain");
    assert_eq!(folder.read("named/model.h"), folder.read("plain/model.h"));
    assert_eq!(folder.read("named/model.c"), folder.read("plain/model.c"));
}

#[test]
fn c_moves_pieces_to_a_kernel_and_its_scratch_lies_beside_them() {
    let folder = folder(CHAIN, &format!("{}, inputs: caller, outputs: caller", memories("1KiB")));
    let kernel = "scratch: 64, c: { file: dense.c, function: dense, arguments: [x, w, out, scratch, 'shape(x)[0]'] }";
    let pipeline = String::from_utf8(folder.read("npu.yaml")).unwrap();
    folder.write("npu.yaml", pipeline.replace("dense: true", kernel));
    folder.write(
        "dense.c",
        "static void dense(const float *x, const float *w, float *y, void *scratch, int rows) {
            float *sums = scratch;
            for (int row = 0; row < rows; row++, x += 16, y += 16) {
                for (int j = 0; j < 16; j++) sums[j] = 0;
                for (int k = 0; k < 256; k++) sums[k % 16] += x[k / 16] * w[k];
                for (int j = 0; j < 16; j++) y[j] = sums[j] > 0 ? sums[j] : 0;
            }
        }\n",
    );
    folder.succeeds("verify a.tuck --pipeline npu.yaml --c");
    let plan = folder.succeeds("compile a.tuck --pipeline npu.yaml --emit json");
    let plan: Json = serde_json::from_str(&plan).unwrap();
    assert_eq!(plan["steps"][1]["scratch"]["memory"], "sram");
}

#[test]
fn the_json_finds_each_weight_in_the_image() {
    let model = "graph main(x: f32[2, 2], v: weight f32[2], w: weight f32[2, 2]) {
      y = add(matmul(x, transpose(w)), neg(v))
      return y
    }";
    let folder = Folder::with(model);
    folder.write("w/v.npy", floats("(2,)", &[5.0, 6.0]));
    folder.write("w/w.npy", floats("(2, 2)", &[1.0, 2.0, 3.0, 4.0]));
    folder.succeeds("compile a.tuck --pipeline reference --emit weights --weights w -o out");
    let plan = folder.succeeds("compile a.tuck --pipeline reference --emit json");
    let plan: Json = serde_json::from_str(&plan).unwrap();
    let image = folder.read("out/model.weights");
    let first_element = |tensor: &Json| {
        let offset = tensor["offset"].as_u64().unwrap() as usize;
        f32::from_le_bytes(image[offset..offset + 4].try_into().unwrap())
    };

    assert_eq!(plan["weight_image_bytes"], image.len());
    let transposed = &plan["steps"][0]["reads"][1];
    assert_eq!((first_element(transposed), &transposed["strides"]), (1.0, &json!([1, 2])));
    let negated = &plan["weights"][1];
    assert_eq!((first_element(negated), &negated["sources"]), (-5.0, &json!(["v"])));
}

#[test]
fn a_file_that_places_inputs_is_a_target_and_not_an_op() {
    let folder = Folder::with(CHAIN);
    folder.write("board.yaml", "inputs: caller\n");
    assert!(folder.succeeds("check board.yaml").contains("a valid target"));
}

#[test]
fn bad_memories_are_refused_at_their_place() {
    let refuses = |target: &str, wanted: &[&str]| {
        folder(CHAIN, target).refuses("compile a.tuck --pipeline npu.yaml", wanted);
    };
    refuses(&memories("100"), &["npu.yaml:7", "`a` (dense) doesn't fit `sram`", "needs 128"]);
    refuses("memories: { sarm: {} }", &["npu.yaml:7", "no memory called `sram`", "sarm"]);
    refuses("alignment: 8", &["npu.yaml:7", "no memory called `sram`"]);
    refuses(
        "memories: { sram: { size: 1KiB }, dram: { size: 2KiB } }",
        &["npu.yaml:2", "smallest"],
    );
    refuses("memories: { sram: {} }, inputs: dram", &["npu.yaml:2", "no memory called `dram`"]);
    refuses(
        "memories: { sram: {} }, outputs: { z: sram }",
        &["npu.yaml:2", "no output called `z`"],
    );
    refuses("memories: { weights: {} }", &["npu.yaml:2", "can't be called `weights`"]);
    refuses("memories: { 'a-b': {} }", &["npu.yaml:2", "can't be called `a-b`"]);
    refuses("memories: { sram: {} }, tiles: 4", &["npu.yaml:2", "4 tiles"]);
    refuses("memories: { sram: {} }, replicas: 2", &["npu.yaml:2", "2 replicas"]);
}

/// What the checker says of a program that it accepted until `spoil` changed it.
fn fault(spoil: impl FnOnce(&mut Program)) -> String {
    let pipeline = npu(&format!("{}, inputs: caller, outputs: dram", memories("8KiB")));
    with_program_under(CHAIN, &pipeline, |oracle, mut program| {
        spoil(&mut program);
        let outcome = check(oracle, &program, &[]).and_then(|()| check_capacities(&program));
        outcome.expect_err("the checker misses the bug").message.to_string()
    })
}

fn put(program: &mut Program, name: &str, memory: usize, offset: usize) {
    let owner = value(program, name);
    let buffer = program.buffers.iter_mut().find(|buffer| buffer.owner == owner).unwrap();
    buffer.layout = Layout::whole(memory, 64 * 16);
    buffer.blocks[0].tile = memory;
    buffer.blocks[0].offset = offset;
}

#[test]
fn the_checker_catches_a_value_in_the_wrong_place() {
    let in_dram = fault(|program| put(program, "b", 1, 1 << 16));
    assert_eq!(in_dram, "`b` needs `b` in `sram`, but it lies in `dram`");
    let misaligned = fault(|program| put(program, "y.dram", 1, 4));
    assert_eq!(misaligned, "`y.dram` starts at byte 4 of `dram`, which aligns to 64");
    let too_high = fault(|program| put(program, "b", 0, 8192));
    assert_eq!(too_high, "`b` ends at byte 12288 of `sram`, which has 8.00 KiB");
    let in_callers = fault(|program| put(program, "b", 2, 4096));
    assert!(in_callers.contains("lies in a buffer of the caller's"), "{in_callers}");
}
