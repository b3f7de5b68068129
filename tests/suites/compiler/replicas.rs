//! Collectives, and replicas on threads.

use tuck::{Compiler, Tensor};
use tuck_config::Overrides;
use tuck_ir::{DType, Op, Type};
use tuck_ops::{Grouping, Oracle, ShardingIndices};

use crate::database;

fn floats(shape: &[usize], elements: &[f32]) -> Tensor {
    Tensor::new(shape, elements).unwrap()
}

#[track_caller]
fn assert_same(actual: &Tensor, expected: &Tensor) {
    assert_eq!((actual.ty(), actual.to_vec::<f64>()), (expected.ty(), expected.to_vec()));
}

/// The value of an expression on each replica, where each has one row of `x`.
fn dealt(expression: &str, x: &Tensor) -> Tensor {
    let ty = x.ty();
    let replicas = ty.shape()[0];
    let row = &ty.shape()[1..];
    let dtype = format!("{:?}", ty.dtype()).to_lowercase();
    let text = format!("graph main(x: {dtype}{row:?}) {{\n  y = {expression}\n  return y\n}}\n");
    let program = Compiler::new().replicas(replicas).compile_text(&text).unwrap();
    let mut runner = program.runner().build().unwrap();
    runner.run(&[("x", x)]).unwrap().remove("y").unwrap()
}

#[test]
fn groups_are_strided() {
    let grouping = Grouping { stride: 2, size: 2 };
    let groups = [0, 1, 4, 5].map(|replica| grouping.members(replica).collect::<Vec<_>>());
    assert_eq!(groups, [[0, 2], [1, 3], [4, 6], [5, 7]]);
    let x = floats(&[8], &[0., 1., 2., 3., 4., 5., 6., 7.]);
    let gathered = dealt("replicated_all_gather(x, stride=2, size=2)", &x).to_vec::<f32>();
    assert_eq!(gathered, [0., 2., 1., 3., 0., 2., 1., 3., 4., 6., 5., 7., 4., 6., 5., 7.]);
}

#[test]
fn two_replicas_reduce_scatter_and_gather() {
    let x = floats(&[2, 3], &[1., 2., 3., 10., 20., 30.]);
    assert_same(&dealt("all_reduce(x)", &x), &floats(&[2, 3], &[11., 22., 33., 11., 22., 33.]));
    assert_same(&dealt("reduce_scatter(x)", &x), &floats(&[2, 2], &[11., 22., 33., 0.]));
    assert_same(
        &dealt("reduce_scatter(x, op=\"local\")", &x),
        &floats(&[2, 2], &[1., 2., 30., 0.]),
    );
    assert_same(
        &dealt("replicated_all_gather(x)", &x),
        &floats(&[2, 6], &x.to_vec::<f32>().repeat(2)),
    );
    assert_same(
        &dealt("replicated_all_gather(x, shape=[5])", &x),
        &floats(&[2, 5], &[1., 2., 3., 10., 20.].repeat(2)),
    );
}

#[test]
fn every_operator_works_on_every_type() {
    let x = Tensor::new(&[3, 3], &[2, 0, 0, 3, 6, 0, 4, 3, 0]).unwrap();
    let results = [
        ("add", [9, 9, 0]),
        ("mean", [3, 3, 0]),
        ("mul", [24, 0, 0]),
        ("min", [2, 0, 0]),
        ("max", [4, 6, 0]),
        ("logical_and", [1, 0, 0]),
        ("logical_or", [1, 1, 0]),
        ("square_add", [29, 45, 0]),
    ];
    for dtype in ["f32", "f16", "i32", "u32"] {
        let reduced = |op: &str| {
            dealt(&format!("cast(all_reduce(cast(x, to={dtype}), op=\"{op}\"), to=i32)"), &x)
        };
        for (op, expected) in results {
            assert_eq!(reduced(op).to_vec::<i32>(), expected.repeat(3), "{op} on {dtype}");
        }
        assert_same(&reduced("local"), &x);
    }
}

#[test]
fn a_sum_is_rounded_once() {
    let x = floats(&[3], &[1e8, 1., -1e8]);
    assert_eq!(dealt("all_reduce(x)", &x).to_vec::<f32>(), [1.; 3]);
}

#[test]
fn a_strided_tensor_of_several_blocks_is_reduced_in_place() {
    let rows = 301;
    let columns = 307;
    let x: Vec<i32> = (0..3 * rows * columns).map(|position| position as i32).collect();
    let x = Tensor::new(&[3, rows, columns], &x).unwrap();
    let sums = dealt("transpose(all_reduce(transpose(x), in_place=true))", &x).to_vec::<i32>();
    let expected: Vec<_> =
        (0..rows * columns).map(|position| 3 * (position + rows * columns) as i32).collect();
    assert!(sums == expected.repeat(3));
}

#[test]
fn weights_are_dealt_out_or_shared() {
    let text = "graph main(x: f32[2], own: weight f32[1], all: weight f32[2]) {
  y = mul(add(x, replicated_all_gather(abs(own))), exp(all))
  return y
}";
    let program = Compiler::new().replicas(2).compile_text(text).unwrap();
    let runner = program
        .runner()
        .weight("own", floats(&[2, 1], &[1., -2.]))
        .weight("all", floats(&[2], &[0., 0.]));
    let y = runner.build().unwrap().run(&[("x", &floats(&[2], &[10., 20.]))]).unwrap().remove("y");
    assert_same(&y.unwrap(), &floats(&[2, 2], &[11., 22., 11., 22.]));
}

#[test]
fn each_replica_has_its_own_remote_memory() {
    let text = "graph main(x: f32[1]) {
  old = remote_load(x, buffer=0)
  remote_store(x, buffer=0)
  y = replicated_all_gather(old)
  return y
}";
    let program = Compiler::new().replicas(2).compile_text(text).unwrap();
    let mut runner = program.runner().build().unwrap();
    let mut run =
        |x: [f32; 2]| runner.run(&[("x", &floats(&[2, 1], &x))]).unwrap()["y"].to_vec::<f32>();
    assert_eq!([run([1., 2.]), run([3., 4.])], [[0.; 4], [1., 2., 1., 2.]]);
}

#[test]
fn when_one_replica_fails_all_stop_and_can_run_again() {
    let text =
        "graph main(x: i32[1]) {\n  y = all_reduce(gather(f32[2] {1, 2}, x))\n  return y\n}\n";
    let program = Compiler::new().replicas(4).compile_text(text).unwrap();
    let mut runner = program.runner().build().unwrap();
    let mut run =
        |indices: [i32; 4]| runner.run(&[("x", &Tensor::new(&[4, 1], &indices).unwrap())]);
    let said = run([0, 1, 7, 9]).unwrap_err().to_string();
    assert!(said.contains("on replica 2") && said.contains('7'), "{said}");
    assert_eq!(run([0, 1, 1, 1]).unwrap()["y"].to_vec::<f32>(), [7.; 4]);
}

#[test]
#[should_panic(expected = "only this one")]
fn when_one_replica_panics_none_hangs() {
    let program = Compiler::new()
        .file(
            "ops.yaml",
            "{ op: risky, inputs: [x], results: [{ dtype: dtype(x), shape: shape(x) }] }",
        )
        .file("mine.yaml", "{ extends: default, ops: [./ops.yaml] }")
        .pipeline("mine.yaml")
        .replicas(3)
        .compile_text("graph main(x: f32[1]) {\n  y = all_reduce(risky(x))\n  return y\n}\n")
        .unwrap();
    let builder = program.runner().kernel("risky", |call| {
        assert!(call.read::<f32>(0, 0)? != 1., "only this one");
        Ok(call.write(0, 0f32)?)
    });
    _ = builder.build().unwrap().run(&[("x", &floats(&[3, 1], &[0., 1., 2.]))]);
}

/// The gradient of `w`, which is `[1, 2]` on one replica and `[3, 4]` on the other. Each weighs the
/// value by its own `x`.
fn gradient(expression: &str, x: &Tensor, average: bool) -> Result<Vec<f32>, tuck::Error> {
    let ty = x.ty();
    let row = &ty.shape()[1..];
    let text = format!(
        "graph main(x: f32{row:?}, w: weight f32[2]) {{\n  \
         y = mul({expression}, x)\n  return y\n}}\n"
    );
    let compiler =
        Compiler::new().pipeline("gradients").set("autodiff.average", &average.to_string());
    let program = compiler.replicas(2).compile_text(&text)?;
    let mut runner = program.runner().weight("w", floats(&[2, 2], &[1., 2., 3., 4.])).build()?;
    Ok(runner.run(&[("x", x)])?["grad.w"].to_vec())
}

#[test]
fn collectives_have_gradients() {
    let pairs = floats(&[2, 2], &[1., 2., 10., 20.]);
    let of = |expression: &str, x: &Tensor| gradient(expression, x, false).unwrap();
    assert_eq!(of("all_reduce(w)", &pairs), [11., 22., 11., 22.]);
    assert_eq!(of("all_reduce(w, op=\"mean\")", &pairs), [5.5, 11., 5.5, 11.]);
    assert_eq!(of("all_reduce(w, op=\"square_add\")", &pairs), [22., 88., 66., 176.]);
    assert_eq!(of("all_reduce(w, op=\"local\")", &pairs), [1., 2., 10., 20.]);
    assert_eq!(
        of("reduce_scatter(w, op=\"local\")", &floats(&[2, 1], &[5., 7.])),
        [5., 7., 5., 7.]
    );
    let triples = floats(&[2, 3], &[1., 2., 3., 10., 20., 30.]);
    assert_eq!(of("replicated_all_gather(w, shape=[3])", &triples), [1., 2., 30., 0.]);
    let said = gradient("reduce_scatter(w)", &pairs, false).unwrap_err().to_string();
    assert!(said.contains("`reduce_scatter`") && said.contains("gradient"), "{said}");
}

#[test]
fn gradients_are_averaged_on_request() {
    assert_eq!(
        gradient("w", &floats(&[2, 2], &[1., 2., 10., 20.]), true).unwrap(),
        [5.5, 11., 5.5, 11.]
    );
}

/// The weights after five steps on a batch of eight rows, which the replicas divide.
fn trained(compiler: Compiler, replicas: usize) -> Vec<Vec<f32>> {
    let wave = |shape: &[usize], phase: usize| {
        let elements =
            (0..shape.iter().product::<usize>()).map(|at| ((at * at + phase) as f32).sin());
        floats(shape, &elements.collect::<Vec<_>>())
    };
    let rows = 8 / replicas;
    let text = format!(
        "graph main(x: f32[{rows}, 3], u: weight f32[3, 5], v: weight f32[5, 2]) {{
  y = matmul(tanh(matmul(x, u)), v)
  return y
}}"
    );
    let program = compiler
        .pipeline("train")
        .set("learning_rate", "0.1")
        .replicas(replicas)
        .compile_text(&text)
        .unwrap();
    assert_eq!(program.to_string().matches("all_reduce").count(), if replicas > 1 { 2 } else { 0 });
    let mut runner = program
        .runner()
        .weight("u", wave(&[3, 5], 1))
        .weight("v", wave(&[5, 2], 2))
        .build()
        .unwrap();
    let x = wave(&[replicas, rows, 3], 3);
    let target = wave(&[replicas, rows, 2], 4);
    for _ in 0..5 {
        runner.run(&[("x", &x), ("targets", &target)]).unwrap();
    }
    runner.updated_weights().unwrap().values().map(Tensor::to_vec).collect()
}

#[test]
fn four_replicas_learn_what_one_does_from_the_whole_batch() {
    for (optimiser, target) in [("sgd", "cpu"), ("adam", "cpu"), ("sgd", "tiles64")] {
        let compiler = Compiler::new().set("optimiser", optimiser).target(target);
        let alone = trained(compiler.clone(), 1);
        let together = trained(compiler, 4);
        assert!(alone.len() == together.len() && alone.len() >= 4);
        for (expected, all) in alone.iter().zip(&together) {
            let first = &all[..expected.len()];
            assert_eq!(*all, first.repeat(4), "the replicas have drifted apart");
            assert!(
                first.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
                "{first:?} is not {expected:?}"
            );
        }
    }
}

#[test]
fn ops_say_what_must_be_sharded_together() {
    let db = database();
    let (_, oracle) = db.pipeline("default", &Overrides::default()).unwrap();
    let indices = |name: &str, shapes: &[&[usize]]| {
        let types: Vec<_> = shapes.iter().map(|&shape| Type::new(DType::F32, shape)).collect();
        let answer = oracle.shape(&Op::named(name, []), &types).unwrap().sharding_indices();
        answer.map(|ShardingIndices { operands, has_result }| (operands, has_result))
    };
    assert_eq!(indices("all_reduce", &[&[4]]), Some((vec![0], true)));
    assert_eq!(indices("reduce_scatter", &[&[4]]), Some((vec![], true)));
    assert_eq!(indices("replicated_all_gather", &[&[4]]), Some((vec![0], false)));
    assert_eq!(indices("add", &[&[4], &[4]]), Some((vec![0, 1], true)));
    assert_eq!(indices("mul", &[&[], &[4]]), Some((vec![1], true)));
    assert_eq!(indices("softmax", &[&[4]]), None);
    assert_eq!(indices("matmul", &[&[4, 4], &[4, 4]]), None);
}
