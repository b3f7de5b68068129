//! Writes in place that have room, but would spoil what is still to be read.

use std::sync::Arc;

use tuck::{Compiler, Tensor};
use tuck_driver::Request;
use tuck_ir::{Storage, Variant};
use tuck_program::Program;
use tuck_run::{BlockOrder, Executor, Options};

use crate::database;
use crate::support::{value, with_program};

/// Small whole numbers, so that every sum is exact.
fn numbers(count: usize, period: usize) -> Vec<f32> {
    (0..count).map(|at| (at * 5 % period) as f32 - 3.0).collect()
}

/// The output `y` of a graph, under the default pipeline.
fn run(text: &str, inputs: &[(&str, &[usize], &[f32])]) -> Vec<f32> {
    let program = Compiler::new().compile_text(text).unwrap();
    let tensors: Vec<_> =
        inputs.iter().map(|(_, shape, values)| Tensor::new(shape, values).unwrap()).collect();
    let named: Vec<_> = inputs.iter().map(|(name, ..)| *name).zip(&tensors).collect();
    program.runner().build().unwrap().run(&named).unwrap()["y"].to_vec()
}

/// Why a model is refused, under a pipeline that has these ops.
fn refusal(text: &str, ops: &str) -> Option<String> {
    let mut db = database();
    db.set_file("model.tuck", text.to_string());
    db.set_file("ops.yaml", ops.to_string());
    let included = if ops.is_empty() { "" } else { "ops: [./ops.yaml]\n" };
    db.set_file("pipeline.yaml", format!("{included}passes: [inplace, lower, pack]"));
    let compilation = db.compile(&Request::new("model.tuck", "pipeline.yaml")).unwrap();
    compilation.program().err().map(|errors| errors[0].message.to_string())
}

#[test]
fn every_row_of_a_reduction_reads_all_of_a_broadcast_operand() {
    let a = numbers(64 * 64, 11);
    let w = numbers(64, 7);
    let inputs: [(&str, &[usize], &[f32]); 2] = [("a", &[64, 64], &a), ("w", &[64], &w)];
    let graph =
        |y: &str| format!("graph main(a: f32[64, 64], w: f32[64]) {{\ny = {y}\nreturn y\n}}");
    let by_row = |term: fn(f32, f32) -> f32| -> Vec<f32> {
        a.chunks(64).map(|row| row.iter().zip(&w).map(|(&a, &w)| term(a, w)).sum()).collect()
    };

    let products = run(&graph("reduce_sum(mul(a, w), axes=[1])"), &inputs);
    assert_eq!(products, by_row(|a, w| a * w));
    let distances = run(&graph("reduce_sum(abs(sub(a, w)), axes=[1])"), &inputs);
    assert_eq!(distances, by_row(|a, w| (a - w).abs()));
}

#[test]
fn a_grid_sample_has_as_many_channels_as_corners() {
    let text = "graph main(x: f32[1, 4, 32, 32], g: f32[1, 32, 32, 2]) {
      y = grid_sample(x, g)
      return y
    }";
    let x = numbers(4 * 32 * 32, 13);
    // Each point is the corner between a pixel and those above it and to its left.
    let corner = |index: usize| index as f32 / 16.0 - 1.0;
    let g: Vec<f32> = (0..32 * 32).flat_map(|at| [corner(at % 32), corner(at / 32)]).collect();
    let mean = |at: usize| {
        let has_left = !at.is_multiple_of(32);
        let has_above = at % (32 * 32) >= 32;
        let pixels = [(true, 0), (has_left, 1), (has_above, 32), (has_left && has_above, 33)];
        let inside = pixels.into_iter().filter(|&(is_inside, _)| is_inside);
        inside.map(|(_, back)| x[at - back]).sum::<f32>() / 4.0
    };
    let expected: Vec<f32> = (0..x.len()).map(mean).collect();
    assert_eq!(run(text, &[("x", &[1, 4, 32, 32], &x), ("g", &[1, 32, 32, 2], &g)]), expected);
}

#[test]
fn a_write_to_one_slice_of_a_broadcast_spares_the_other() {
    let text = "graph main(x: f32[1, 1], w: f32[1, 4]) {
      e = expand(matmul(x, w), shape=[2, 4])
      y, q = split(e, num_outputs=2)
      z = concat(clip(q, -1.0, 6.0), f32[1, 4] {1.0, 2.0, 3.0, 4.0}, axis=1)
      return z, y
    }";
    let y = run(text, &[("x", &[1, 1], &[2.0]), ("w", &[1, 4], &[1.0, -2.0, 3.0, 4.0])]);
    assert_eq!(y, [2.0, -4.0, 6.0, 8.0]);
}

#[test]
fn the_checker_refuses_a_reduction_over_an_operand_that_every_row_reads() {
    let products = "program main(a: f32[64, 64], w: f32[64]) {
      buffer a at 0 { 0:16384 live start to y }
      buffer w at 16384 { 0:256 live start to end }

      y: f32[64, 1] = fused { reduce_sum(mul(a, w), axes=[1]) } over w @ w from y.1 by fuse
      return y
    }";
    assert_eq!(refusal(products, "").unwrap(), "`y` can't be written over `w`");

    let distances = "plan main(points: f32[64, 64], query: f32[64]) {
      y = fused { t = sub(points, query); sqrt(reduce_sum(mul(t, t), axes=[1])) } over query @ query
      return y
    }";
    assert_eq!(refusal(distances, "").unwrap(), "`y` can't be written over `query`");

    // The last step of a grid sample, in which every channel reads the same weights.
    let sample = "plan main(taps: f32[4, 1, 4, 1024], weights: f32[1, 4, 1024]) {
      y = fused { reduce(mul(taps, weights), by='sum', axes=[2]) } over weights @ weights
      return y
    }";
    assert_eq!(refusal(sample, "").unwrap(), "`y` can't be written over `weights`");
}

#[test]
fn the_checker_refuses_such_an_operand_beside_the_one_that_is_written_over() {
    let text = "plan main(a: f32[8, 8], column: f32[8, 1]) {
      row = reshape(column, shape=[8]) view @ column
      y = fused { add(reduce_sum(mul(a, row), axes=[1]), column) } over column @ column
      return y
    }";
    let expected = "`y` overlaps, in a way that its op doesn't allow, `row`";
    assert_eq!(refusal(text, "").unwrap(), expected);
    assert_eq!(refusal(&text.replace("mul(a, row)", "mul(a, column)"), ""), None);
}

#[test]
fn the_checker_refuses_such_an_update_of_a_weight() {
    let text = "plan main(a: f32[8, 8], w: weight f32[8, 1]) {
      row = reshape(w, shape=[8]) view @ w
      y = fused { reduce_sum(mul(a, row), axes=[1]) } over row @ w
      return y into w
    }";
    assert_eq!(refusal(text, "").unwrap(), "`y` can't be written over `row`");
}

#[test]
fn the_checker_refuses_an_unread_input_that_lies_under_another() {
    let text = "plan main(unread: f32[4], x: f32[4] @ unread) {
      y = reduce_sum(x)
      return y
    }";
    let expected = "`x` shares bytes with `unread`, and both are inputs";
    assert_eq!(refusal(text, "").unwrap(), expected);
}

#[test]
fn a_declared_variant_is_taken_only_where_the_body_allows_it() {
    let op =
        "op: dot\ninputs: [a, w]\nbody: reduce_sum(mul(a, w), axes=[1])\nvariants: [{ over: w }]";
    let graph = "graph main(a: f32[8, 8], w: f32[8]) {\ny = dot(a, w)\nreturn y\n}";
    assert_eq!(refusal(graph, op), None);
    let plan = graph.replace("graph", "plan").replace("dot(a, w)", "dot(a, w) over w @ w");
    assert_eq!(refusal(&plan, op).unwrap(), "`y` can't be written over `w`");
}

#[test]
fn a_variant_that_runs_nothing_needs_a_body_that_changes_nothing() {
    let graph = "graph main(x: f32[8]) {\ny = scaled(x)\nreturn y\n}";
    for variant in ["{ view: x }", "{ over: x, idle: true }"] {
        let op = |by| format!("op: scaled\ninputs: [x]\nbody: mul(x, {by})\nvariants: [{variant}]");
        assert_eq!(refusal(graph, &op(1)), None);
        assert_eq!(
            refusal(graph, &op(2)).unwrap(),
            "`y` would run nothing, as `scaled` declares, but the body of `scaled` may change `x`"
        );
    }
}

#[test]
fn the_least_blocks_show_a_wrong_write_that_one_large_block_hides() {
    let text = "graph main(a: f32[4, 4], w: f32[4]) {
      y = fused { reduce_sum(mul(a, w), axes=[1]) }
      return y
    }";
    with_program(text, "lower", |oracle, right| {
        let y = value(&right, "y");
        let w = value(&right, "w");
        let mut wrong = right.clone();
        Arc::make_mut(&mut wrong.plan).storage[y] =
            Storage { variant: Variant::Over(1), buffer: w, ..right.plan[y].clone() };
        wrong.buffers.retain(|buffer| buffer.owner != y);

        let result = |program: &Program, block_order: BlockOrder| {
            let options = Options { block_order, ..Options::default() };
            let mut executor =
                Executor::new(oracle, program, &mut |_| unreachable!(), options).unwrap();
            for (name, values) in [("a", numbers(16, 11)), ("w", numbers(4, 7))] {
                let bytes: Vec<u8> = values.into_iter().flat_map(f32::to_ne_bytes).collect();
                executor.input_mut(name).unwrap().copy_from_slice(&bytes);
            }
            executor.run().unwrap();
            executor.output("y").unwrap().to_vec()
        };
        let expected = result(&right, BlockOrder::Fastest);
        assert_eq!(result(&wrong, BlockOrder::Fastest), expected);
        for order in [BlockOrder::Backward, BlockOrder::Shuffled(1)] {
            assert_eq!(result(&right, order), expected);
            assert_ne!(result(&wrong, order), expected);
        }
    });
}
