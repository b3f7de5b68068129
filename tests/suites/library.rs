//! The Rust library, used as a dependent crate uses it.

use std::thread;

use tuck::{Compiler, DType, Dim, Error, Graph, Json, Node, Program, Runner, Tensor};

const LAYER: &str = "graph main(x: f32[1, 2], w: weight f32[2, 2]) {
  h = matmul(x, w)
  y = relu(h)
  return y
}
";

/// Its output is written over its input.
const NEGATION: &str = "graph main(x: f32[3]) {
  y = neg(x)
  return y
}
";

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

fn layer_runner(program: &Program) -> Runner {
    let weight = floats(&[2, 2], &[1.0, -2.0, 3.0, -4.0]);
    program.runner().weight("w", weight).build().unwrap()
}

fn run_on_ones(runner: &mut Runner) -> Vec<f32> {
    let ones = floats(&[1, 2], &[1.0, 1.0]);
    runner.run(&[("x", &ones)]).unwrap()["y"].to_vec()
}

/// The result of a program like `LAYER`, whose `h` is then `[4, -6]`.
fn run_layer(compiler: &Compiler, text: &str) -> Vec<f32> {
    run_on_ones(&mut layer_runner(&compiler.compile_text(text).unwrap()))
}

fn runner_of(text: &str) -> Runner {
    Compiler::new().compile_text(text).unwrap().runner().build().unwrap()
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
    let described = |nodes: Vec<Node>| -> Vec<String> {
        nodes.iter().map(|node| format!("{}: {}", node.name(), node.ty())).collect()
    };
    assert_eq!(described(program.inputs()), ["x: f32[1, 2]"]);
    assert_eq!(described(program.weights()), ["w: f32[2, 2]"]);
    assert_eq!(described(program.outputs()), ["y: f32[1, 2]"]);
    assert_eq!(program.steps()[0].op(), "matmul+relu");
    let json: Json = program.json().unwrap().parse().unwrap();
    assert_eq!(json["arena_bytes"], program.arena_bytes());
    assert_eq!(program.warnings(), "");
    assert_eq!(run_on_ones(&mut layer_runner(&program)), [4.0, 0.0]);
    assert_eq!(run_layer(&Compiler::new(), &program.to_string()), [4.0, 0.0]);
}

#[test]
fn threads_share_a_program_that_was_read_from_disk() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("layer.tuck");
    std::fs::write(&path, LAYER).unwrap();
    let program = Compiler::new().pipeline("reference").compile(&path).unwrap();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(run_on_ones(&mut layer_runner(&program)), [4.0, 0.0]));
        }
    });
}

#[test]
fn a_runner_outlives_its_program_in_a_struct_and_on_another_thread() {
    struct Service {
        runner: Runner,
    }

    let program = Compiler::new().compile_text(LAYER).unwrap();
    let mut service = Service { runner: layer_runner(&program) };
    drop(program);
    let worker = thread::spawn(move || {
        assert_eq!(run_on_ones(&mut service.runner), [4.0, 0.0]);
        // The program's text is still there to be quoted.
        assert_refused(service.runner.run(&[]), &["graph main(x: f32[1, 2]"]);
    });
    worker.join().unwrap();
}

#[test]
fn inputs_and_outputs_are_lent_where_they_lie() {
    let mut runner = runner_of(NEGATION);
    for scale in [1.0, 10.0] {
        let input = runner.input_mut::<f32>("x").unwrap();
        input.copy_from_slice(&[scale, 2.0 * scale, -scale]);
        let address = input.as_ptr();
        runner.run_in_place().unwrap();

        let output = runner.output::<f32>("y").unwrap();
        assert_eq!(output, [-scale, -2.0 * scale, scale]);
        assert_eq!(output.as_ptr(), address, "a copy was made");
    }
    runner.run(&[("x", &floats(&[3], &[1.0; 3]))]).unwrap();
    assert_eq!(runner.output::<f32>("y").unwrap(), [-1.0; 3]);
}

#[test]
fn what_may_have_been_overwritten_is_not_used() {
    let mut runner = runner_of(NEGATION);
    assert_refused(runner.output::<f32>("y"), &["`y` is not in the arena now"]);
    assert_refused(runner.run_in_place(), &["the input `x` was not given"]);

    runner.input_mut::<f32>("x").unwrap().fill(1.0);
    runner.run_in_place().unwrap();
    assert_refused(runner.run_in_place(), &["the input `x` was not given"]);
    assert_eq!(runner.output::<f32>("y").unwrap(), [-1.0; 3]);

    runner.input_mut::<f32>("x").unwrap().fill(2.0);
    assert_refused(runner.output::<f32>("y"), &["`y` is not in the arena now"]);
}

#[test]
fn lending_checks_names_types_and_replicas() {
    let mut runner = runner_of(NEGATION);
    assert_refused(runner.input_mut::<f32>("z"), &["no input called `z`"]);
    assert_refused(runner.output::<f32>("z"), &["no output called `z`"]);
    assert_refused(runner.input_mut::<i32>("x"), &["holds f32, but was borrowed as i32"]);
    assert_refused(runner.output::<f64>("y"), &["holds f32, but was borrowed as f64"]);

    let program = Compiler::new().replicas(2).compile_text(NEGATION).unwrap();
    let mut runner = program.runner().build().unwrap();
    assert_refused(runner.input_mut::<f32>("x"), &["each of 2 replicas has its own arena"]);
}

#[test]
fn bounded_inputs_and_outputs_are_lent_at_their_sizes() {
    let mut runner =
        runner_of("dim n: 1..4\ngraph main(x: f32[2, n]) {\n y = neg(x)\n return y\n}");
    let bounded = Dim::Bounded { name: "n".into(), range: 1..=4 };
    assert_eq!(runner.inputs()[0].shape, Some(vec![Dim::Fixed(2), bounded]));
    assert_eq!(runner.input_mut::<f32>("x").unwrap().len(), 8);

    // What was lent at other sizes no longer counts as written.
    runner.set_sizes(&[("n", 2)]).unwrap();
    assert_refused(runner.run_in_place(), &["`x` was not given"]);
    for x in [[1.0f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]] {
        runner.input_mut::<f32>("x").unwrap().copy_from_slice(&x);
        runner.run_in_place().unwrap();
        assert_eq!(runner.output::<f32>("y").unwrap(), x.map(|it| -it));
    }
    assert_eq!(runner.output_shape("y").unwrap(), [2, 2]);
    assert_refused(runner.set_sizes(&[("n", 5)]), &["`n` can't be 5"]);
    assert_refused(runner.set_sizes(&[("m", 1)]), &["no bounded dimension called `m`"]);
}

#[test]
fn a_cache_sets_its_own_dimension() {
    let mut runner = runner_of(
        "dim past: 0..2
         graph main(x: f32[2, 1], old: state f32[2, past]) {
           all = concat(old, x, axis=1)
           return all, all as next into old
         }",
    );
    for x in [[1.0f32, 2.0], [3.0, 4.0]] {
        runner.input_mut::<f32>("x").unwrap().copy_from_slice(&x);
        runner.run_in_place().unwrap();
    }
    assert_eq!(runner.output::<f32>("all").unwrap(), [1.0, 3.0, 2.0, 4.0]);
    assert_eq!(runner.sizes()["past"], 2);
    assert_refused(runner.set_sizes(&[("past", 1)]), &["the state `old` is 2 long"]);
    assert_refused(runner.run(&[("x", &floats(&[2, 1], &[0.0; 2]))]), &["`old` is full"]);
    runner.reset();
    assert_eq!(runner.sizes()["past"], 0);
}

#[test]
fn a_bounded_state_that_does_not_grow_keeps_its_size_until_a_reset() {
    let mut runner = runner_of(
        "dim n: 1..4
         graph main(x: f32[n], sum: state f32[n]) {
           y = add(sum, x)
           return y, y as next into sum
         }",
    );
    let pair = floats(&[2], &[1.0, 2.0]);
    let triple = floats(&[3], &[1.0; 3]);
    runner.run(&[("x", &pair)]).unwrap();
    assert_refused(runner.run(&[("x", &triple)]), &["the state `sum` makes `n` 2"]);
    assert_eq!(runner.run(&[("x", &pair)]).unwrap()["y"].to_vec::<f32>(), [2.0, 4.0]);
    runner.reset();
    assert_eq!(runner.run(&[("x", &triple)]).unwrap()["y"].to_vec::<f32>(), [1.0; 3]);
}

#[test]
fn halves_are_lent_as_bytes() {
    let mut runner = runner_of(&NEGATION.replace("f32[3]", "f16[1]"));
    runner.input_bytes_mut("x").unwrap().copy_from_slice(&[0x00, 0x3c]);
    runner.run_in_place().unwrap();
    assert_eq!(runner.output_bytes("y").unwrap(), [0x00, 0xbc]);
}

#[test]
fn a_lent_bool_is_always_zero_or_one() {
    let mut runner = runner_of(&NEGATION.replace("f32", "bool").replace("neg", "not"));
    runner.input_bytes_mut("x").unwrap().fill(7);
    assert_refused(runner.run_in_place(), &["holds a byte that is no bool"]);

    runner.input_mut::<bool>("x").unwrap().copy_from_slice(&[true, false, true]);
    runner.run_in_place().unwrap();
    assert_eq!(runner.output::<bool>("y").unwrap(), [false, true, false]);
}

#[test]
fn a_tensor_with_no_elements_is_lent_as_an_empty_slice() {
    let mut runner = runner_of(&NEGATION.replace("[3]", "[0]"));
    assert!(runner.input_mut::<f32>("x").unwrap().is_empty());
    runner.run_in_place().unwrap();
    assert!(runner.output::<f32>("y").unwrap().is_empty());
}

#[test]
fn a_line_break_in_a_name_starts_no_line_of_a_message() {
    let mut runner = runner_of(&NEGATION.replace('x', "`a\\u000ab`"));
    assert_refused(runner.run(&[]), &["the input `a\\u000ab` was not given"]);
    assert_refused(runner.input_bytes_mut("other"), &["use one of a\\u000ab"]);
}

#[test]
fn settings_reach_the_passes() {
    let compile = |compiler: Compiler| compiler.compile_text(LAYER);
    let arena = |align| compile(Compiler::new().set("pack.align", align)).unwrap().arena_bytes();
    assert!(arena("4") < arena("256"));
    assert_refused(compile(Compiler::new().budget(4)), &["budget"]);
    assert_refused(compile(Compiler::new().dim("batch", 2)), &["no dimension called `batch`"]);
    assert_refused(compile(Compiler::new().target("cpo")), &["did you mean `cpu`?"]);
}

#[test]
fn mistakes_are_refused_with_their_place_and_fix() {
    let misspelt = LAYER.replace("relu", "rellu");
    assert_refused(Compiler::new().compile_text(&misspelt), &[":3:7", "did you mean `relu`?"]);

    let program = Compiler::new().compile_text(LAYER).unwrap();
    let square = floats(&[2, 2], &[0.0; 4]);
    let row = floats(&[1, 2], &[0.0; 2]);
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
    assert_eq!(half.ty().dtype(), DType::F16);
    assert_eq!(half.to_vec::<f32>(), [1.0, 0.0]);
    assert_eq!(half.to_vec::<bool>(), [true, false]);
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
    let outputs = builder.build().unwrap().run(&[("x", &x)]).unwrap();
    assert_eq!(outputs["y"].to_vec::<f32>(), [[1.0, 2.0]; 32].concat());

    let straying = program.runner().kernel("clamp_above", |call| Ok(call.write(64, 0.0f32)?));
    assert_refused(straying.build().unwrap().run(&[("x", &x)]), &["no position 64"]);
}

#[test]
fn an_engine_is_given_its_options_and_redefines_values() {
    let compiler = starting_with("{ engine: leak, slope: 0.25 }");
    let compiler = compiler.engine("leak", |graph, options| {
        for node in graph.nodes().iter().filter(|node| node.op() == "relu") {
            let x = &node.operands()[0];
            assert_eq!(graph.node(x).unwrap().op(), "matmul");
            graph.redefine(node.name(), &format!("max({x}, mul({x}, {}))", options["slope"]))?;
        }
        Ok(())
    });
    assert_eq!(run_layer(&compiler, LAYER), [4.0, -1.5]);

    let with_quoted_name = LAYER.replace("h = ", "`a/b` = ").replace("(h)", "(`a/b`)");
    assert_eq!(run_layer(&compiler, &with_quoted_name), [4.0, -1.5]);
    assert_eq!(run_layer(&compiler.set("first.slope", "0.5"), LAYER), [4.0, -3.0]);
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
        let engine = move |graph: &mut Graph<'_>, _: &Json| Ok(graph.redefine(name, expression)?);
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
