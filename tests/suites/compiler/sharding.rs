//! Replicated tensor sharding: the reorder, its proof, and results that don't depend on it.

use std::collections::BTreeMap;

use tuck::{Compiler, Program, Tensor};
use tuck_driver::Request;
use tuck_ir::{Layout, Share, View};
use tuck_ops::Grouping;
use tuck_program::Reorder;

use crate::database;

/// The last is small enough for a tensor of a few elements to be spread, and so for its shards to
/// be padded on each tile.
const TARGETS: [&str; 3] = ["cpu", "tiles64", "small.yaml"];
const SMALL: &str = "tiles: 3\nalignment: 4\nleast_share: 4\n";

/// Only `c` has a size that 4 divides.
const NETWORK: &str =
    "graph main(x: f32[ROWS, 7], a: weight f32[7, 9], b: weight f32[9], c: weight f32[9, 4], \
     d: weight f32[3]) {
  h = tanh(add(matmul(x, a), b))
  k = tanh(matmul(h, c))
  y = mul(slice(matmul(matmul(k, transpose(c)), transpose(a)), starts=[2], ends=[5], axes=[1]), \
      exp(d))
  return y
}";
const WEIGHTS: [(&str, &[usize]); 4] = [("a", &[7, 9]), ("b", &[9]), ("c", &[9, 4]), ("d", &[3])];

/// Distinct values from -0.5 to 0.5.
fn wave(shape: &[usize], phase: usize) -> Tensor {
    let elements =
        (0..shape.iter().product()).map(|at: usize| (1.7 * (at + 31 * phase) as f32).sin() / 2.0);
    Tensor::new(shape, &elements.collect::<Vec<_>>()).unwrap()
}

fn compiler(pipeline: &str, target: &str, replicas: usize) -> Compiler {
    Compiler::new().file("small.yaml", SMALL).pipeline(pipeline).target(target).replicas(replicas)
}

fn runner(program: &Program) -> tuck::Runner {
    let mut builder = program.runner();
    for (phase, (name, shape)) in WEIGHTS.into_iter().enumerate() {
        builder = builder.weight(name, wave(shape, phase));
    }
    builder.build().unwrap()
}

#[track_caller]
fn assert_near(actual: &[f32], expected: &[f32], what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    assert!(
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-5),
        "{what}: {actual:?} is not {expected:?}"
    );
}

fn weight_bytes(program: &Program) -> u64 {
    let json: serde_json::Value = serde_json::from_str(&program.json().unwrap()).unwrap();
    json["weight_bytes"].as_u64().unwrap()
}

/// Each replica's shard of a tensor that counts from 1.
fn shards(shares: &[(usize, View)], size: usize) -> Vec<Vec<usize>> {
    let shares = shares.iter().map(|(tile, elements)| Share {
        tile: *tile,
        elements: elements.clone(),
        padding: 0,
    });
    let reorder = Reorder {
        grouping: Grouping { stride: 1, size },
        reference: Layout::new(shares.collect()),
    };
    let shard = |position: usize| {
        let mut shard = vec![0; reorder.slots()];
        reorder.slice(position).runs(0..shard.len(), |slots, first| {
            for (slot, element) in slots.zip(first + 1..) {
                shard[slot] = element;
            }
        });
        shard
    };
    (0..size).map(shard).collect()
}

#[test]
fn each_tile_is_divided_among_the_replicas() {
    let run = |start, length| View::new(start, [(length, 1)]);
    assert_eq!(shards(&[(0, run(0, 3)), (1, run(3, 3))], 2), [[1, 0, 4, 0], [2, 3, 5, 6]]);
    assert_eq!(shards(&[(0, run(0, 7))], 4), [[1, 0], [2, 3], [4, 5], [6, 7]]);
    assert_eq!(shards(&[(0, run(0, 2))], 4), [[1], [2], [0], [0]]);
    let column = |first| View::new(first, [(2, 3)]);
    assert_eq!(
        shards(&[(1, column(0)), (0, column(1)), (1, column(2))], 2),
        [[2, 1, 4], [5, 3, 6]]
    );
}

#[test]
fn a_sharded_model_gives_the_same_results_from_a_part_of_the_weights() {
    let text = NETWORK.replace("ROWS", "2");
    let x = wave(&[4, 2, 7], 9);
    let result =
        |program: &Program| runner(program).run(&[("x", &x)]).unwrap()["y"].to_vec::<f32>();
    let whole = compiler("default", "cpu", 4).compile_text(&text).unwrap();
    for target in TARGETS {
        let program = compiler("sharded", target, 4).set("least", "0").compile_text(&text).unwrap();
        assert_near(&result(&program), &result(&whole), target);
        if target == "cpu" {
            assert_eq!(
                (weight_bytes(&whole), weight_bytes(&program)),
                (4 * (63 + 9 + 36 + 3), 4 * (16 + 3 + 9 + 1))
            );
        }
    }
    let pipelines = [
        "{ extends: default, edits: [{ after: fuse, insert: [shard: { least: 0, stride: 2 }] }] }",
        "{ extends: default, edits: [{ after: inline, insert: [shard: { least: 0, size: 2 }] }] }",
        "{ extends: smallest, edits: [{ before: fit, insert: [shard: { least: 0 }] }] }",
        "{ extends: offload, edits: [{ before: fit, insert: [shard: { least: 0 }] }] }",
    ];
    for pipeline in pipelines {
        for target in ["cpu", "small.yaml"] {
            let compiler = compiler("own.yaml", target, 4).file("own.yaml", pipeline);
            let program = compiler.compile_text(&text).unwrap();
            assert!(program.steps().iter().any(|step| step.op() == "replicated_all_gather"));
            assert_near(&result(&program), &result(&whole), pipeline);
        }
    }
}

struct Trained {
    /// The weights and the optimiser's state.
    weights: BTreeMap<String, Tensor>,
    /// How many bytes of them each replica holds.
    bytes: u64,
}

/// Takes three steps on a batch of 8, which the replicas divide.
fn trained(compiler: Compiler, optimiser: &str, replicas: usize) -> Trained {
    let rows = 8 / replicas;
    let compiler = compiler.set("optimiser", optimiser).set("learning_rate", "0.05");
    let program = compiler.compile_text(&NETWORK.replace("ROWS", &rows.to_string())).unwrap();
    let mut runner = runner(&program);
    let inputs = program.inputs();
    for step in 0..3 {
        let x = wave(&[replicas, rows, 7], 10 + step);
        let target = wave(&[replicas, rows, 3], 20 + step);
        runner.run(&[("x", &x), (inputs[1].name(), &target)]).unwrap();
    }
    Trained { weights: runner.updated_weights().unwrap(), bytes: weight_bytes(&program) }
}

#[test]
fn sharded_training_gives_the_weights_of_one_replica_on_the_whole_batch() {
    let pairs =
        "{ extends: train, edits: [{ before: fold, insert: [shard: { least: 0, stride: 2 }] }] }";
    let remote =
        "{ extends: train_offload, edits: [{ before: fit, insert: [shard: { least: 0 }] }] }";
    for optimiser in ["sgd", "adam"] {
        let Trained { weights: expected, bytes: all_bytes } =
            trained(compiler("train", "cpu", 1), optimiser, 1);
        let before = wave(&[7, 9], 0).to_vec::<f32>();
        let after = expected["a"].to_vec::<f32>();
        assert!(after.iter().zip(before).any(|(a, b)| (a - b).abs() > 1e-3), "nothing was learnt");
        let sharded =
            TARGETS.map(|target| (target, compiler("train_sharded", target, 4).set("least", "0")));
        let in_pairs = ("pairs", compiler("own.yaml", "small.yaml", 4).file("own.yaml", pairs));
        let offloaded =
            ("remote", compiler("own.yaml", "cpu", 4).file("own.yaml", remote).budget(1 << 20));
        for (case, compiler) in sharded.into_iter().chain([in_pairs, offloaded]) {
            let Trained { weights: actual, bytes } = trained(compiler, optimiser, 4);
            assert!(actual.keys().eq(expected.keys()));
            for (name, weight) in &expected {
                let what = format!("`{name}` under {optimiser} on {case}");
                assert_eq!(actual[name].ty().shape()[1..], weight.ty().shape()[1..], "{what}");
                assert_near(&actual[name].to_vec(), &weight.to_vec::<f32>().repeat(4), &what);
            }
            assert!(case != "cpu" || bytes * 3 < all_bytes, "{bytes} of {all_bytes}");
        }
    }
}

#[test]
fn padding_never_reaches_a_result() {
    let text = "graph main(x: f32[5]) {
      least = reduce_scatter(x, op=\"min\", size=2, sharded=true)
      product = all_reduce(reduce_scatter(x, least, op=\"mul\", size=2), op=\"mul\", stride=2)
      remote_store(div(product, least), buffer=0)
      y = replicated_all_gather(remote_load(least, buffer=0), size=2)
      return y
    }";
    let rows = [[1.0, 2.0, 3.0, 4.0, 5.0], [2.0; 5], [1.0; 5], [3.0f32; 5]];
    let first = [6.0, 6.0, 9.0, 12.0, 15.0];
    let second = [6.0, 12.0, 18.0, 24.0, 30.0];
    for target in TARGETS {
        let program = compiler("default", target, 4).compile_text(text).unwrap();
        let x = Tensor::new(&[4, 5], &rows.concat()).unwrap();
        let y = program.runner().build().unwrap().run(&[("x", &x)]).unwrap()["y"].to_vec::<f32>();
        assert_eq!(y, [first, first, second, second].concat());
    }
}

#[test]
fn a_program_with_padded_shards_reads_back() {
    let text =
        "graph main(w: weight f32[3] of [9]) {\n  y = replicated_all_gather(w)\n  return y\n}";
    let printed = compiler("default", "small.yaml", 3).compile_text(text).unwrap().to_string();
    assert!(printed.contains("w: weight f32[4] of [9]"), "{printed}");
    let program = compiler("own.yaml", "small.yaml", 3)
        .file("own.yaml", "passes: [pack]")
        .compile_text(&printed)
        .unwrap();
    let mut runner = program.runner().weight("w", wave(&[9], 0)).build().unwrap();
    assert_eq!(
        runner.run(&[]).unwrap()["y"].to_vec::<f32>(),
        wave(&[9], 0).to_vec::<f32>().repeat(3)
    );
    assert_eq!(weight_bytes(&program), 4 * 4);
}

#[test]
fn a_weight_that_differs_between_replicas_is_refused() {
    let text = "graph main(x: f32[6], w: weight f32[6]) {\n  y = mul(x, exp(w))\n  return y\n}";
    let program = compiler("sharded", "cpu", 2).set("least", "0").compile_text(text).unwrap();
    let error = program.runner().weight("w", wave(&[2, 6], 0)).build().unwrap_err();
    assert!(
        error.to_string().contains("`w` is sharded, but differs on replicas 0 and 1"),
        "{error}"
    );
    program.runner().weight("w", Tensor::new(&[2, 6], &[1f32; 12]).unwrap()).build().unwrap();
}

#[test]
fn the_checker_refuses_shards_that_are_cut_differently() {
    let text = "program main(a: weight f32[2] of [4], b: weight f32[2] of [4]) {
      reorder a, sum size 2 stride 1 { 0:4 on 0 }
      reorder b size 2 stride 1 { 0:4 on 0 }
      buffer sum at 0 { 0:8 live sum to y }
      buffer y at 64 { 0:16 live y to end }
      sum = add(a, b)
      y = replicated_all_gather(sum)
      return y
    }";
    let verdict = |old: &str, new: &str| {
        let mut db = database();
        db.set_file("model.tuck", text.replace(old, new));
        db.set_file("pipeline.yaml", "{ passes: [pack], target: { replicas: 2 } }".to_string());
        let program = db.compile(&Request::new("model.tuck", "pipeline.yaml")).unwrap().program();
        program.map(drop).map_err(|errors| errors[0].message.to_string())
    };
    let own = "reorder b size 2 stride 1 { 0:4 on 0 }";
    assert_eq!(verdict(own, own), Ok(()));
    let faults = [
        (
            "reorder b size 2 stride 1 { 2:4 on 0, 0:2 on 0 }",
            "`sum` meets `b`, which has another reorder",
        ),
        (
            "reorder b size 2 stride 1 { 0:3 on 0 }",
            "`b` is cut from a whole that has only 3 of its 4 elements on any tile",
        ),
        ("reorder b size 1 stride 1 { 0:4 on 0 }", "`b` has another length than its reorder gives"),
        (
            "reorder b size 0 stride 1 { 0:4 on 0 }",
            "`b` is sharded in groups that don't divide the replicas",
        ),
        ("", "`b` is a shard, but has no reorder"),
    ];
    for (line, fault) in faults {
        assert_eq!(verdict(own, line), Err(fault.into()));
    }
}
