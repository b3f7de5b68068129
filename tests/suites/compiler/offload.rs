//! Weights and activations in remote memory. Random graphs go through `offload` in `random`.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use tempfile::NamedTempFile;
use tuck_driver::{Outcome, Request};
use tuck_eval::{Drawer, compare, evaluate, tolerance};
use tuck_ir::{Graph, Name, Node, Tensor};
use tuck_program::Program;
use tuck_run::{Executor, Moved, Options, Weight};

use crate::database;

const KIB: usize = 1024;

const LOOKUP: &str = "graph main(ids: i64[2], table: weight f32[100, 8]) {
  y = gather(table, ids)
  return y
}";

/// Two skip connections of 32 KiB, one after the other, each round a softmax that needs every row.
const SKIPS: &str = "graph main(x: f32[1, 1, 64, 16], a: weight f32[8, 1, 3, 3], \
                     m: weight f32[8, 8, 1, 1], c: weight f32[1, 16, 1, 1]) {
  h = relu(conv(x, a, pads=[1, 1, 1, 1]))
  q = softmax(conv(max_pool(h, kernel_shape=[2, 2], strides=[2, 2]), m), axis=2)
  u = reshape(expand(reshape(q, shape=[1, 8, 32, 1, 8, 1]), shape=[1, 8, 32, 2, 8, 2]), \
      shape=[1, 8, 64, 16])
  z = conv(concat(u, h, axis=1), c)
  g = relu(conv(z, a, pads=[1, 1, 1, 1]))
  r = softmax(conv(max_pool(g, kernel_shape=[2, 2], strides=[2, 2]), m), axis=2)
  v = reshape(expand(reshape(r, shape=[1, 8, 32, 1, 8, 1]), shape=[1, 8, 32, 2, 8, 2]), \
      shape=[1, 8, 64, 16])
  y = conv(concat(v, g, axis=1), c)
  return y
}";

struct Ran {
    program: Arc<Program>,
    decisions: String,
    moved: Moved,
    spill_bytes: usize,
}

/// Draws a graph's weights into a file, and says where each lies.
fn write_weights(
    file: &mut NamedTempFile,
    graph: &Graph,
    drawer: &Drawer,
) -> BTreeMap<Name, Weight> {
    let mut weights = BTreeMap::new();
    for (_, node) in graph.weights() {
        // The odd byte leaves the elements unaligned.
        file.write_all(&[0]).unwrap();
        let offset = file.as_file().metadata().unwrap().len();
        file.write_all(drawer.draw(node).bytes()).unwrap();
        weights.insert(node.name.clone(), Weight::File { path: file.path().into(), offset });
    }
    weights
}

/// Runs a graph through `offload`, changed by `extra`, with its weights in a file, and compares it
/// with the evaluator.
fn run(text: &str, extra: &str, budget: Option<usize>) -> Outcome<Ran> {
    let mut db = database();
    db.set_file("p.tuck", text.to_string());
    db.set_file("mine.yaml", format!("extends: offload\n{extra}"));
    db.set_file("small.yaml", "alignment: 64\nremote_memory: 16KiB");
    let mut request = Request { budget, verify_each: true, ..Request::new("p.tuck", "mine.yaml") };
    for (option, value) in [("fit.trials", "3"), ("fit.extra_flops", "0")] {
        request.overrides.settings.insert(option.into(), value.into());
    }
    let compilation = db.compile(&request)?;
    let program = compilation.program()?;
    let oracle = compilation.oracle();
    let graph = compilation.model()?.ir.graph();
    let drawer = Drawer::new(oracle, graph, 1)?;
    let mut file = NamedTempFile::new().unwrap();
    let weights = write_weights(&mut file, graph, &drawer);
    let mut weight = |node: &Node| Ok(weights[&node.name].clone());
    let options = Options { poison: true, ..Options::default() };
    let mut executor = Executor::new(oracle, &program, &mut weight, options)?;
    for (_, input) in graph.inputs() {
        executor.input_mut(&input.name).unwrap().copy_from_slice(drawer.draw(input).bytes());
    }
    executor.run()?;

    let evaluated = evaluate(oracle, graph, &mut |node: &Node| Ok(drawer.draw(node)))?;
    for (output, expected) in graph.outputs.iter().zip(evaluated) {
        let bytes = executor.output(&output.name).unwrap().to_vec();
        let actual = Tensor::from_bytes(expected.ty().clone(), bytes).unwrap();
        let comparison = compare(&expected, &actual, tolerance(expected.ty().dtype));
        assert_eq!(comparison.first_wrong, None, "{program}");
    }

    let decisions = compilation
        .notes(compilation.pipeline().passes.len())
        .map(|note| format!("{note}\n"))
        .collect();
    let spill_bytes = tuck_program::Offloaded::of(oracle, &program.plan)?.spill_bytes;
    Ok(Ran { program, decisions, moved: executor.moved(), spill_bytes })
}

fn refusal<T>(outcome: Outcome<T>) -> String {
    outcome.err().expect("it is refused")[0].message.clone()
}

#[test]
fn weights_larger_than_the_budget_are_each_loaded_once() {
    let text = "graph main(x: f32[4, 64], a: weight f32[64, 512], b: weight f32[512, 64]) {
      y = matmul(relu(matmul(x, a)), b)
      return y
    }";
    let ran = run(text, "", Some(32 * KIB)).unwrap();
    assert!(ran.program.arena_bytes() <= 32 * KIB);
    assert_eq!(ran.moved, Moved { loaded: 256 * KIB as u64, stored: 0 });
}

#[test]
fn a_gather_loads_only_its_rows_along_any_axis() {
    assert_eq!(run(LOOKUP, "", None).unwrap().moved.loaded, 2 * 8 * 4);
    let text = "graph main(ids: i32[2, 3], table: weight f32[5, 100, 2]) {
      y = gather(transpose(table), ids, axis=1)
      return y
    }";
    assert_eq!(run(text, "", Some(KIB)).unwrap().moved.loaded, 6 * 10 * 4);
}

#[test]
fn a_lazy_weight_is_derived_into_remote_memory_in_pieces() {
    let text = "graph main(ids: i64[3], table: weight f32[1100, 1000], gain: weight f32[1000]) {
      y = gather(mul(table, exp(gain)), ids)
      return y
    }";
    let ran = run(text, "edits: [{ remove: simplify }]", Some(16 * KIB)).unwrap();
    assert_eq!(ran.moved, Moved { loaded: 3 * 4000, stored: 0 });
}

#[test]
fn activations_are_spilled_in_pieces_and_their_space_is_reused() {
    let ran = run(SKIPS, "", Some(30 * KIB)).unwrap();
    assert!(ran.decisions.contains("`h` is stored in remote memory"), "{}", ran.decisions);
    assert!(ran.program.to_string().contains("h.spilled~"), "{}", ran.program);
    assert_eq!((ran.moved.stored, ran.spill_bytes), (64 * KIB as u64, 32 * KIB));
}

#[test]
fn nothing_is_spilled_that_the_target_has_no_room_for() {
    // Splits alone can meet this budget too, but cost more, so they are chosen only here.
    assert_eq!(run(SKIPS, "target: ./small.yaml", Some(30 * KIB)).unwrap().moved.stored, 0);
    let text =
        "graph main(x: f32[256], w: weight f32[256, 256]) {\n y = matmul(x, w)\n return y\n}";
    let message = refusal(run(text, "target: ./small.yaml", None));
    assert!(message.contains("needs 256.00 KiB of remote memory"), "{message}");
}

#[test]
fn a_bad_index_or_a_short_file_is_a_diagnostic() {
    let mut db = database();
    db.set_file("p.tuck", LOOKUP.to_string());
    let compilation = db.compile(&Request::new("p.tuck", "offload")).unwrap();
    let program = compilation.program().unwrap();
    let file = NamedTempFile::new().unwrap();
    let start = || {
        let mut weight = |_: &Node| Ok(Weight::File { path: file.path().into(), offset: 0 });
        Executor::new(compilation.oracle(), &program, &mut weight, Options::default())
    };
    file.as_file().set_len(3199).unwrap();
    assert!(start().err().unwrap().message.contains("is too short"));

    file.as_file().set_len(3200).unwrap();
    let mut executor = start().unwrap();
    let mut look_up = |ids: [i64; 2]| {
        executor
            .input_mut("ids")
            .unwrap()
            .copy_from_slice(ids.map(i64::to_le_bytes).as_flattened());
        executor.run().map_err(|error| error.message)
    };
    assert_eq!(look_up([-100, 99]), Ok(()));
    assert!(look_up([0, 100]).unwrap_err().contains("the index 100 is out of range"));
    assert!(look_up([-101, 0]).unwrap_err().contains("the index -101 is out of range"));
    file.as_file().set_len(1000).unwrap();
    assert!(look_up([0, 99]).unwrap_err().contains("was cut short"));
}

#[test]
fn only_transfers_may_reach_remote_memory() {
    let plan = |body: &str| {
        let text = format!("plan main(x: f32[32], w: weight f32[32]) {{\n{body}\nreturn y\n}}");
        let mut db = database();
        db.set_file("p.tuck", text);
        db.compile(&Request::new("p.tuck", "offload"))?.program()
    };
    plan("s = spill(x) remote\ny = fetch(s)").unwrap();
    for (body, fault) in [
        ("s = spill(x) remote\ny = relu(s)", "reads a spilled value without fetching it"),
        ("s = spill(x)\ny = relu(s)", "doesn't lie in remote memory"),
        ("s = relu(x) remote\ny = fetch(s)", "is not spilled there"),
        ("s = spill(x) remote\nt = spill(x) @ s\ny = fetch(s)", "nor held in one"),
        ("y = fetch(x)", "fetches a value that lies in the arena"),
        ("y = add(x, w)", "reads the remote weight `w` directly"),
    ] {
        let message = refusal(plan(body));
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_piece_that_is_all_padding_is_computed_in_the_arena() {
    let text = "graph main(x: f32[1, 1, 48, 16], a: weight f32[24, 1, 3, 3], \
                b: weight f32[24, 24, 1, 1]) {
  padded = pad(conv(x, a), pads=[0, 0, 8, 1, 0, 0, 8, 1])
  y = max_pool(concat(conv(padded, b), padded, axis=1), kernel_shape=[1, 1], strides=[4, 4])
  return y
}";
    let program = run(text, "", None).unwrap().program;
    assert!(
        program.plan.graph.nodes.iter().any(|node| node.ty.elements() == 0),
        "no piece is all padding:\n{program}"
    );
}
