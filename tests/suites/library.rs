//! The Rust library, used as a dependent crate uses it.

use tuck::{Compiler, DType, Error, Graph, Program, Tensor};

const LAYER: &str = "graph main(x: f32[1, 2], w: weight f32[2, 2]) {\n  h = matmul(x, w)\n  y = relu(h)\n  return y\n}\n";
const CLAMP: &str = "
op: clamp_above
inputs: [x]
attributes: { limit: { type: float } }
results: [{ dtype: dtype(x), shape: shape(x) }]
variants: [{ over: x }]
";

fn floats(shape: &[usize], elements: &[f32]) -> Tensor {
    Tensor::new(shape, elements).unwrap()
}

fn run_layer(program: &Program) -> Vec<f32> {
    let mut runner =
        program.runner().weight("w", floats(&[2, 2], &[1.0, -2.0, 3.0, -4.0])).build().unwrap();
    runner.run(&[("x", &floats(&[1, 2], &[1.0, 1.0]))]).unwrap()["y"].to_vec()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &[&str]) {
    let said = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| said.contains(word)), "not all of {words:?} are in:\n{said}");
}

/// A compiler whose pipeline starts with this pass.
fn starting_with(pass: &str) -> Compiler {
    let pipeline = "passes: [./first.yaml, inplace, schedule, lower, pack]";
    Compiler::new().file("first.yaml", pass).file("mine.yaml", pipeline).pipeline("./mine.yaml")
}

#[test]
fn a_program_is_inspected_and_run() {
    let program = Compiler::new().compile_text(LAYER).unwrap();
    let described = |nodes: Vec<tuck::Node>| {
        nodes.iter().map(|it| format!("{}: {}", it.name(), it.ty())).collect::<Vec<_>>()
    };
    assert_eq!(described(program.inputs()), ["x: f32[1, 2]"]);
    assert_eq!(described(program.weights()), ["w: f32[2, 2]"]);
    assert_eq!(described(program.outputs()), ["y: f32[1, 2]"]);
    assert_eq!(program.steps()[0].op(), "matmul+relu");
    let json: tuck::Json = program.json().unwrap().parse().unwrap();
    assert_eq!(json["arena_bytes"], program.arena_bytes());
    assert_eq!(program.warnings(), "");
    assert_eq!(run_layer(&program), [4.0, 0.0]);
    assert_eq!(run_layer(&Compiler::new().compile_text(&program.to_string()).unwrap()), [4.0, 0.0]);
}

#[test]
fn threads_share_a_program_that_was_read_from_disk() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("layer.tuck"), LAYER).unwrap();
    let program =
        Compiler::new().pipeline("reference").compile(folder.path().join("layer.tuck")).unwrap();
    let results = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| run_layer(&program))).map(|it| it.join().unwrap())
    });
    assert_eq!(results, [[4.0, 0.0]; 2]);
}

#[test]
fn settings_reach_the_passes() {
    let arena =
        |align| Compiler::new().set("pack.align", align).compile_text(LAYER).unwrap().arena_bytes();
    assert!(arena("4") < arena("256"));
    assert_refused(Compiler::new().budget(4).compile_text(LAYER), &["budget"]);
    assert_refused(
        Compiler::new().dim("batch", 2).compile_text(LAYER),
        &["no dimension called `batch`"],
    );
    assert_refused(Compiler::new().target("cpo").compile_text(LAYER), &["did you mean `cpu`?"]);
}

#[test]
fn mistakes_are_refused_with_their_place_and_fix() {
    assert_refused(
        Compiler::new().compile_text(&LAYER.replace("relu", "rellu")),
        &[":3:7", "did you mean `relu`?"],
    );
    let program = Compiler::new().compile_text(LAYER).unwrap();
    let (square, row) = (floats(&[2, 2], &[0.0; 4]), floats(&[1, 2], &[0.0; 2]));
    assert_refused(program.runner().build(), &["the weight `w` was not given"]);
    assert_refused(program.runner().weight("v", square.clone()).build(), &["no weight called `v`"]);
    assert_refused(program.runner().weight("w", row.clone()).build(), &["f32[2, 2]", "f32[1, 2]"]);
    let mut runner = program.runner().weight("w", square.clone()).build().unwrap();
    assert_refused(runner.run(&[]), &["the input `x` was not given"]);
    assert_refused(runner.run(&[("x", &square)]), &["is f32[1, 2], but was given f32[2, 2]"]);
    assert_refused(runner.run(&[("z", &row)]), &["no input called `z`"]);
}

#[test]
fn tensors_check_their_size_and_convert_their_elements() {
    assert_refused(Tensor::new(&[2, 2], &[1u8]), &["4 elements"]);
    assert_refused(Tensor::new(&[usize::MAX, 2], &[true]), &["2^40"]);
    assert_refused(Tensor::from_bytes(DType::F16, &[2], vec![0]), &["4 bytes"]);
    let half = Tensor::from_bytes(DType::F16, &[2], vec![0, 0x3c, 0, 0]).unwrap();
    assert_eq!(
        (half.ty().dtype(), half.to_vec::<f32>(), half.to_vec::<bool>()),
        (DType::F16, vec![1.0, 0.0], vec![true, false])
    );
    assert_eq!(Tensor::new(&[], &[u64::MAX]).unwrap().to_vec::<u64>(), [u64::MAX]);
}

#[test]
fn a_kernel_computes_an_opaque_op_in_place() {
    let program = Compiler::new()
        .file("ops.yaml", CLAMP)
        .file("mine.yaml", "{ extends: default, ops: [./ops.yaml] }")
        .pipeline("mine.yaml")
        .compile_text("graph main(x: f32[64]) {\n  y = clamp_above(x, limit=2)\n  return y\n}\n")
        .unwrap();
    assert_eq!(program.arena_bytes(), 256);
    assert_refused(program.runner().build(), &["clamp_above"]);
    let x = floats(&[64], &[[1.0, 5.0]; 32].concat());
    let builder = program.runner().kernel("clamp_above", |call| {
        let limit = call.attribute("limit").and_then(|limit| limit.as_f64()).ok_or("no limit")?;
        for position in 0..call.result_type().elements() {
            call.write(position, call.read::<f64>(0, position)?.min(limit))?;
        }
        Ok(())
    });
    assert_eq!(
        builder.build().unwrap().run(&[("x", &x)]).unwrap()["y"].to_vec::<f32>(),
        [[1.0, 2.0]; 32].concat()
    );
    let straying = program.runner().kernel("clamp_above", |call| Ok(call.write(64, 0.0f32)?));
    assert_refused(straying.build().unwrap().run(&[("x", &x)]), &["no position 64"]);
}

#[test]
fn an_engine_is_given_its_options_and_redefines_values() {
    let compiler =
        starting_with("{ engine: leak, slope: 0.25 }").engine("leak", |graph, options| {
            for node in graph.nodes().iter().filter(|node| node.op() == "relu") {
                let x = &node.operands()[0];
                assert_eq!(graph.node(x).unwrap().op(), "matmul");
                graph
                    .redefine(node.name(), &format!("max({x}, mul({x}, {}))", options["slope"]))?;
            }
            Ok(())
        });
    assert_eq!(run_layer(&compiler.compile_text(LAYER).unwrap()), [4.0, -1.5]);
    assert_eq!(
        run_layer(
            &compiler
                .compile_text(&LAYER.replace("h = ", "`a/b` = ").replace("(h)", "(`a/b`)"))
                .unwrap()
        ),
        [4.0, -1.5]
    );
    assert_eq!(
        run_layer(&compiler.set("first.slope", "0.5").compile_text(LAYER).unwrap()),
        [4.0, -3.0]
    );
}

#[test]
fn an_engine_cannot_break_the_graph() {
    for (name, expression, why) in [
        ("y", "transpose(h)", "gives f32[2, 1] in place of f32[1, 2]"),
        ("h", "neg(y)", "`y` does not come before it"),
        ("x", "neg(w)", "a parameter"),
        ("y", "rellu(h)", "did you mean `relu`?"),
        ("y", "relu(g)", "`g` is not defined"),
        ("z", "x", "no such value"),
    ] {
        let engine =
            move |graph: &mut Graph<'_>, _: &tuck::Json| Ok(graph.redefine(name, expression)?);
        let compiler = starting_with("engine: mine").engine("mine", engine);
        assert_refused(compiler.compile_text(LAYER), &["the engine `mine` failed", why]);
    }
}

#[test]
fn a_misspelt_engine_gets_the_nearest_name() {
    for (typo, meant) in [("quantise", "`quantize`?"), ("rewrit", "`rewrite`?")] {
        let compiler = starting_with(&format!("engine: {typo}")).engine("quantize", |_, _| Ok(()));
        assert_refused(compiler.compile_text(LAYER), &["first.yaml:1:9", meant]);
    }
}
