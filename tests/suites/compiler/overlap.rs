//! Results that overlap their operands: when the planner chooses that, and what it saves. Random
//! graphs in `random::overlaps` test that it is right.

use tuck_driver::Request;
use tuck_eval::{Drawer, compare, tolerance};
use tuck_ir::{Node, Tensor};
use tuck_program::Program;
use tuck_run::{Executor, Options, Weight};

use crate::commands::folder::Folder;
use crate::database;
use crate::support::{value, with_program_under};

const DEFAULT: &str = "extends: default";
const WITHOUT: &str = "extends: default\nedits: [{ override: inplace, with: { overlap: false } }]";

/// An inverted residual block, whose middle tensors are much the largest.
const BLOCK: &str = "graph main(
  x: f32[1, 8, 96, 96], up: weight f32[48, 8, 1, 1], each: weight f32[48, 1, 3, 3],
  mix: weight f32[48, 48, 1, 1], down: weight f32[4, 48, 1, 1], last: weight f32[2, 4, 3, 3],
) {
  a = relu(conv(x, up))
  b = relu(conv(a, each, group=48, pads=[1, 1, 1, 1]))
  c = relu(conv(b, mix))
  d = conv(c, down)
  y = conv(d, last)
  return y
}";
const WIDE_BYTES: usize = 4 * 48 * 96 * 96;

fn program(text: &str, pipeline: &str) -> Program {
    with_program_under(text, pipeline, |_, program| program)
}

fn overlaps(program: &Program, name: &str) -> bool {
    program.overlapped_bytes(value(program, name)).is_some()
}

/// The only output of `BLOCK` on seeded data.
fn output(pipeline: &str, threads: usize) -> Tensor {
    with_program_under(BLOCK, pipeline, |oracle, program| {
        let graph = &program.plan.graph;
        let drawer = Drawer::new(oracle, graph, 1).unwrap();
        let mut weight = |node: &Node| Ok(Weight::Tensor(drawer.draw(node)));
        let options = Options { threads, poison: true, ..Options::default() };
        let mut executor = Executor::new(oracle, &program, &mut weight, options).unwrap();
        let input = drawer.draw(&graph[value(&program, "x")]);
        executor.input_mut("x").unwrap().copy_from_slice(input.bytes());
        executor.run().unwrap();
        let ty = graph[value(&program, "y")].ty.clone();
        Tensor::from_bytes(ty, executor.output("y").unwrap().to_vec()).unwrap()
    })
}

/// Why the compiler refuses a model.
fn refusal(text: &str) -> String {
    let mut db = database();
    db.set_file("model.tuck", text.to_string());
    let compilation = db.compile(&Request::new("model.tuck", "default")).unwrap();
    format!("{:?}", compilation.program().expect_err("it compiles"))
}

#[test]
fn a_chain_of_convs_needs_little_more_than_its_largest_tensor() {
    assert!(program(BLOCK, WITHOUT).arena_bytes() >= 2 * WIDE_BYTES);
    let program = program(BLOCK, DEFAULT);
    assert!(program.arena_bytes() <= WIDE_BYTES * 117 / 100, "{program}");
    assert!(overlaps(&program, "b") && overlaps(&program, "c"));
    assert!(!overlaps(&program, "y"), "a step far below the peak runs whole");
}

#[test]
fn a_priority_of_zero_or_several_tiles_turn_it_off() {
    let program_without_b = program(
        BLOCK,
        "extends: default\nedits: [{ override: inplace, with: { values: { b: 0 } } }]",
    );
    assert!(!overlaps(&program_without_b, "b"));
    let tiled = program(BLOCK, "extends: default\ntarget: { tiles: 2 }");
    assert!(!tiled.to_string().contains("overlaps"));
}

#[test]
fn the_search_does_not_count_on_an_overlap_that_is_turned_off() {
    let turned_off = |values: &str| {
        let edit = format!("{{ override: inplace, with: {{ values: {values} }} }}");
        program(BLOCK, &format!("extends: default\nedits: [{edit}]"))
    };
    // `b` can still do without its operand, as a chain.
    let chained = turned_off("{ b: 0 }");
    assert!(chained.arena_bytes() <= WIDE_BYTES * 5 / 4, "{chained}");
    // Nothing else brings `c` down, so no other step gains by running in bands.
    let whole = turned_off("{ c: 0 }");
    assert!(!whole.to_string().contains("overlaps"), "{whole}");
}

#[test]
fn a_stored_program_does_not_grow_when_it_is_packed_again() {
    let stored = program(BLOCK, DEFAULT);
    let again = program(&stored.to_string(), "passes: [pack: { effort: 0 }]");
    assert!(again.arena_bytes() <= stored.arena_bytes());
}

#[test]
fn a_piece_overlaps_its_operand_too() {
    let text = "graph main(top: f32[256, 96], bottom: f32[16, 96], w: weight f32[96, 92]) {
      whole h(x: f32[272, 96], w: f32[96, 92]) = matmul(x, w)
      x = concat(top, bottom, axis=0)
      first = cut(x, axis=0, start=0, end=256)
      upper = piece h[0:256, 0:92](first, w)
      second = cut(x, axis=0, start=256, end=272)
      lower = piece h[256:272, 0:92](second, w)
      y = join(upper, lower, axis=0)
      return y
    }";
    let folder = Folder::with(text);
    folder.write("p.yaml", "passes: [inplace, lower, pack]");
    assert!(
        folder
            .succeeds("compile a.tuck --pipeline p.yaml --emit program")
            .contains("overlaps first")
    );
    assert!(folder.succeeds("verify a.tuck --pipeline p.yaml").contains("verified"));
}

#[test]
fn explain_and_json_give_the_order() {
    let text = "plan main(x: f32[256, 64], w: weight f32[64, 48]) {
      y = matmul(x, w) overlaps x lead 1536 axis 0 band 8 forward
      return y
    }";
    let folder = Folder::with(text);
    let explained = folder.succeeds("explain a.tuck y");
    assert!(
        explained.contains("over 46.50 KiB of `x`, at a lead of at least 1.50 KiB"),
        "{explained}"
    );

    let plan: serde_json::Value =
        serde_json::from_str(&folder.succeeds("compile a.tuck --emit json")).unwrap();
    let expected =
        serde_json::json!({ "operand": 0, "lead": 1536, "axis": 0, "band": 8, "backward": false });
    assert_eq!(plan["steps"][0]["overlap"], expected);
    assert_eq!(plan["live_bytes"], plan["arena_bytes"]);
}

#[test]
fn threads_share_the_bands_and_change_nothing() {
    let expected = output(WITHOUT, 1);
    let alone = output(DEFAULT, 1);
    assert_eq!(compare(&expected, &alone, tolerance(alone.ty().dtype)).first_wrong, None);
    assert!(output(DEFAULT, 3) == alone);
}

#[test]
fn an_operand_that_is_needed_later_is_not_overlapped() {
    let text = "graph main(x: f32[256, 96], w: weight f32[96, 92]) {
      y = matmul(x, w)
      return y
    }";
    assert!(overlaps(&program(text, DEFAULT), "y"));
    assert!(!overlaps(&program(text, "extends: default\nkeep: true"), "y"));
    assert!(!overlaps(&program(&text.replace("return y", "return y, x"), DEFAULT), "y"));
}

#[test]
fn an_input_and_an_output_that_could_be_state_stay_apart() {
    let text = "graph main(x: f32[256, 96], w: weight f32[96, 96]) {
      y = matmul(x, w)
      return y
    }";
    assert_eq!(program(text, DEFAULT).arena_bytes(), 2 * 4 * 256 * 96);
}

#[test]
fn a_written_plan_gets_its_lead_only_if_that_is_safe() {
    let plan = |note: &str| {
        format!(
            "plan main(x: f32[256, 64], w: weight f32[64, 48]) {{
              y = matmul(x, w) overlaps x {note}
              return y
            }}"
        )
    };
    let band_bytes = 4 * 8 * 48;
    let safe = program(&plan(&format!("lead {band_bytes} axis 0 band 8 forward")), DEFAULT);
    assert_eq!(safe.arena_bytes(), 4 * 256 * 64 + band_bytes);

    let short = refusal(&plan(&format!("lead {} axis 0 band 8 forward", band_bytes - 64)));
    assert!(short.contains("`y` overlaps `x` by too much"), "{short}");
    let across = refusal(&plan(&format!("lead {band_bytes} axis 1 band 8 backward")));
    assert!(across.contains("`y` overlaps `x` by too much"), "{across}");
    for sweep in ["axis 2 band 8", "axis 0 band 0", "axis 0 band 256"] {
        assert!(refusal(&plan(&format!("lead 64 {sweep}"))).contains("can't be computed in bands"));
    }
}
