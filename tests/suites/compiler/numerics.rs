//! Results at the ends of a type: f16 whose intermediates leave its range, and 64-bit integers on
//! a target that narrows them.

use std::sync::Arc;

use tuck_driver::Request;
use tuck_eval::evaluate;
use tuck_ir::{DType, Node, Scalar, Tensor};
use tuck_program::Program;
use tuck_run::{Executor, Options, Weight};

use crate::c::built::Built;
use crate::database;

/// The values of each parameter, by name. They repeat until its shape is full.
type Data<'a> = &'a [(&'a str, &'a [f64])];

fn given(data: Data<'_>, node: &Node) -> Tensor {
    let (_, values) = data.iter().find(|(name, _)| **name == *node.name).unwrap();
    Tensor::from_fn(node.ty.clone(), |at| Scalar::Float(values[at % values.len()]))
}

fn request(pipeline: &str) -> Request {
    Request::new("a.tuck", pipeline)
}

fn program(text: &str, pipeline: &str) -> Arc<Program> {
    let mut db = database();
    db.set_file("a.tuck", text.to_string());
    db.set_file("narrow.yaml", NARROW.to_string());
    db.compile(&request(pipeline)).unwrap().program().unwrap()
}

const NARROW: &str =
    "target: microcontroller\npasses: [fold, simplify, fuse, inplace, lower, pack]";

/// The first output, as the executor, the evaluator and, if asked, the C give it.
fn results(text: &str, pipeline: &str, data: Data<'_>, with_c: bool) -> Vec<Tensor> {
    let mut db = database();
    db.set_file("a.tuck", text.to_string());
    db.set_file("narrow.yaml", NARROW.to_string());
    let compilation = db.compile(&request(pipeline)).unwrap();
    let oracle = compilation.oracle();
    let program = compilation.program().unwrap();
    let graph = &program.plan.graph;
    let output = &graph.outputs[0];

    let weight = &mut |node: &Node| Ok(Weight::Tensor(given(data, node)));
    let mut executor = Executor::new(oracle, &program, weight, Options::default()).unwrap();
    for (_, input) in graph.inputs() {
        executor.input_mut(&input.name).unwrap().copy_from_slice(given(data, input).bytes());
    }
    executor.run().unwrap();
    let bytes = executor.output(&output.name).unwrap().to_vec();
    let mut results = vec![Tensor::from_bytes(graph[output.value].ty.clone(), bytes).unwrap()];

    let source = compilation.source().unwrap();
    let evaluated = evaluate(oracle, source.graph(), &mut |node| Ok(given(data, node)));
    results.push(evaluated.unwrap().swap_remove(0));

    if with_c {
        let built = Built::new(oracle, &program, &|_, node| given(data, node));
        for (value, input) in graph.inputs() {
            built.fill(0, value, &given(data, input));
        }
        assert_eq!(built.run(1), 0);
        results.push(built.output(0, output.value));
    }
    results
}

fn graph(parameters: &str, expression: &str) -> String {
    format!("graph main({parameters}) {{\n  y = {expression}\n  return y\n}}\n")
}

/// Asserts that every element of an expression is within a few roundings of f16 of `expected`.
#[track_caller]
fn gives(parameters: &str, expression: &str, data: Data<'_>, expected: f64) {
    for pipeline in ["reference", "default"] {
        let with_c = pipeline == "default";
        for result in results(&graph(parameters, expression), pipeline, data, with_c) {
            let is_near = |got: Scalar| (got.as_f64() - expected).abs() <= 2e-3 * expected.abs();
            assert!(result.iter().all(is_near), "{expression} under {pipeline}: {result}");
        }
    }
}

#[test]
fn an_f16_batch_norm_keeps_its_epsilon_and_its_offset() {
    let parameters = "x: f16[1, 2, 2], one: weight f16[2], zero: weight f16[2], m: weight f16[2]";
    let norm = |epsilon| format!("batch_normalization(x, one, zero, m, zero, epsilon={epsilon})");
    let tiny: Data<'_> = &[("x", &[1e-4]), ("one", &[1.0]), ("zero", &[0.0]), ("m", &[0.0])];
    gives(parameters, &norm("1e-8"), tiny, 1.0);
    let far: Data<'_> = &[("x", &[300.25]), ("one", &[1.0]), ("zero", &[0.0]), ("m", &[300.0])];
    gives(parameters, &norm("1e-5"), far, 79.057);
}

#[test]
fn f16_sums_may_pass_the_greatest_f16() {
    let large: Data<'_> = &[("x", &[2000.0])];
    gives("x: f16[1, 4096]", "lp_normalization(x)", large, 1.0 / 64.0);
    gives("x: f16[4096]", "reduce_log_sum(x, keepdims=false)", large, 15.9187);
    gives("x: f16[1, 1, 64]", "global_lp_pool(x)", large, 16000.0);
    let scores: Data<'_> = &[("x", &[0.0]), ("t", &[0.0])];
    gives(
        "x: f16[1, 2, 65536], t: i64[1, 65536]",
        "softmax_cross_entropy_loss(x, t)",
        scores,
        std::f64::consts::LN_2,
    );
}

#[test]
fn f16_products_are_rounded_after_their_epilogue() {
    let data: Data<'_> = &[("x", &[300.0]), ("w", &[200.0])];
    let gemm = "gemm(x, w, trans_b=true, alpha=0.001)";
    gives("x: f16[3, 80], w: weight f16[5, 80]", gemm, data, 4800.0);
    gives("x: f16[1, 1, 3, 80]", "attention(x, x, x)", data, 300.0);
    let depthwise = "conv(x, w, group=2, wide=true)";
    gives("x: f16[1, 2, 9], w: weight f32[2, 1, 3]", depthwise, data, 180000.0);
    gives("x: f32[1, 2, 9], w: weight f16[2, 1, 3]", depthwise, data, 180000.0);
    gives("x: f32[3, 80], w: weight f16[80, 40]", "matmul(x, w, wide=true)", data, 4.8e6);
}

#[test]
fn f16_scales_and_constants_are_computed_in_f32() {
    let scale = "f16[] {0.001}";
    let zero = "u8[] {0}";
    let product =
        format!("qlinear_matmul(x, {scale}, {zero}, w, f16[] {{0.0001}}, {zero}, {scale}, {zero})");
    gives(
        "x: u8[1, 64], w: weight u8[64, 2]",
        &product,
        &[("x", &[200.0]), ("w", &[100.0])],
        128.0,
    );
    let folded = "mul(x, lp_normalization(f16[4] {60000, 60000, 60000, 60000}))";
    gives("x: f16[4]", folded, &[("x", &[1.0])], 0.5);
}

#[test]
fn f16_ops_hold_no_f32_tensor_where_a_kernel_can() {
    let statistics = "x: f16[1, 64, 1024], s: weight f16[64]";
    let cases = [
        (statistics, "batch_normalization(x, s, s, s, s)", 128),
        (statistics, "instance_normalization(x, s, s)", 128),
        (statistics, "group_normalization(x, s, s, num_groups=4)", 128),
        ("x: f16[256, 256]", "flatten(softmax(x))", 128),
        (
            "x: f16[256, 256], w: weight f16[256, 256], b: weight f16[256]",
            "gemm(x, w, b, trans_b=true)",
            256,
        ),
    ];
    for (parameters, expression, kibibytes) in cases {
        let arena = program(&graph(parameters, expression), "default").arena_bytes();
        assert_eq!(arena, kibibytes << 10, "{expression}");
    }
}

#[test]
fn a_narrowing_target_computes_what_the_model_does() {
    let wide = "cast(x, to=i64)";
    let cases = [
        (format!("div(mul({wide}, {wide}), 1000)"), 4_900_000),
        (format!("div(reduce_sum_square({wide}), 7)"), 2_800_000_000),
        (format!("shift_right(shift_left({wide}, 20), 18)"), 280_000),
        (format!("mod(pow({wide}, 3), 1000003)"), 343_000_000_000_000 % 1_000_003),
        (format!("sub(add({wide}, 5000000000), 4999999999)"), 70_001),
        ("cast(mul(cast(x, to=f32), 65536), to=i64)".into(), 70_000 << 16),
        ("matmul(w, w)".into(), 19_600_000_000),
        ("add(n, n)".into(), 6_000_000_000),
    ];
    let data: Data<'_> = &[("x", &[7e4]), ("w", &[7e4]), ("n", &[3e9])];
    for (expression, expected) in cases {
        let text = graph("x: i32[4], n: i64[4], w: weight i64[4]", &expression);
        for result in results(&text, "narrow.yaml", data, false) {
            assert!(result.iter().all(|got| got.as_int() == expected), "{expression}: {result}");
        }
    }
}

#[test]
fn a_narrowing_target_narrows_indices_and_what_is_made_of_them() {
    let text = "graph main(ids: i64[4], count: i64[1], table: weight f32[10, 6]) {
  best = add(mul(arg_max(gather(table, unsqueeze(ids, axes=[0])), axis=2), 1000), 1)
  next = add(count, 1)
  return best, next
}";
    let program = program(text, "narrow.yaml");
    let graph = &program.plan.graph;
    let inputs: Vec<_> = graph.inputs().map(|(_, node)| node.ty.dtype).collect();
    let outputs: Vec<_> = graph.outputs.iter().map(|it| graph[it.value].ty.dtype).collect();
    assert_eq!(inputs, [DType::I32, DType::I64]);
    assert_eq!(outputs, [DType::I32, DType::I64]);
}

#[test]
fn a_mean_of_integers_is_exact_where_their_sum_overflows() {
    let big = 2f64.powi(62);
    let cases: [(&str, &[f64], i128); 4] = [
        ("i64", &[big, big, big + 1024.0], (1 << 62) + 341),
        ("i64", &[-big, -big, -big - 1024.0], -(1 << 62) - 341),
        ("i64", &[9.0, -1.0, 0.0], 2),
        ("u64", &[3.0 * big, 3.0 * big, 2.0], 1 << 63),
    ];
    for (dtype, values, expected) in cases {
        let text = graph(&format!("x: {dtype}[3]"), "reduce_mean(x)");
        for result in results(&text, "default", &[("x", values)], true) {
            assert_eq!(result.get(0), Scalar::Int(expected), "{values:?}");
        }
    }
}

#[test]
fn the_gradient_of_an_f16_op_is_computed_in_f32() {
    // The square of 300 is no f16.
    let text = graph("w: weight f16[4]", "reduce_sum(gelu(mul(w, 0.01), approximate='tanh'))");
    let mut db = database();
    db.set_file("a.tuck", text);
    let compilation = db.compile(&request("gradients")).unwrap();
    let program = compilation.program().unwrap();
    let data: Data<'_> = &[("w", &[30000.0])];
    let parameter = &mut |node: &Node| Ok(given(data, node));
    let outputs = evaluate(compilation.oracle(), &program.plan.graph, parameter).unwrap();
    let gradient = outputs.last().unwrap();
    assert!(gradient.iter().all(|slope| (slope.as_f64() - 0.01).abs() < 1e-4), "{gradient}");
}

/// What the C compiler says of a graph's C under one more option, if it refuses it.
fn refusal_in_c(text: &str, option: &str) -> Option<String> {
    let mut db = database();
    db.set_file("a.tuck", text.to_string());
    let compilation = db.compile(&request("default")).unwrap();
    let program = compilation.program().unwrap();
    let emitted = tuck_c::emit(
        compilation.oracle(),
        &db.yaml(),
        &program,
        &Default::default(),
        &Default::default(),
    )
    .unwrap();
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("model.h"), emitted.header).unwrap();
    std::fs::write(folder.path().join("model.c"), emitted.source).unwrap();
    let mut cc = std::process::Command::new("cc");
    let output =
        cc.args(["-fsyntax-only", option, "model.c"]).current_dir(&folder).output().unwrap();
    if output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn c_refuses_only_the_floats_that_it_would_be_wrong_with() {
    let options = [
        ("-ffinite-math-only", "x: f32[4, 4]", "-fno-finite-math-only"),
        ("-D__DBL_MANT_DIG__=24", "x: f64[4, 4]", "8-byte doubles"),
    ];
    for (option, input, remedy) in options {
        let refusal = refusal_in_c(&graph(input, "softmax(x)"), option);
        assert!(refusal.unwrap().contains(remedy));
        assert_eq!(refusal_in_c(&graph("x: f32[4, 4]", "add(matmul(x, x), 1)"), option), None);
        assert_eq!(refusal_in_c(&graph("x: i32[4, 4]", "reduce_max(relu(x))"), option), None);
    }
}

#[test]
fn a_pixel_that_is_not_finite_spoils_only_the_boxes_that_hold_it() {
    let boxes = "f32[2, 4] {0, 0, 2, 2, 2, 2, 4, 4}";
    let text = graph("x: f32[1, 1, 4, 4]", &format!("roi_align(x, {boxes}, i64[2] {{0, 0}})"));
    for last in [f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
        let mut pixels = [1.0; 16];
        pixels[15] = last;
        for result in results(&text, "default", &[("x", &pixels)], true) {
            let means: Vec<f64> = result.iter().map(Scalar::as_f64).collect();
            assert_eq!(means[0], 1.0);
            assert_eq!(means[1].to_string(), last.to_string());
        }
    }
}

#[test]
fn a_long_sum_of_f32_neither_drifts_nor_loses_an_infinity() {
    let text = graph("x: f32[1000000]", "reduce_sum(x)");
    let in_c = |terms: &[f64]| results(&text, "default", &[("x", terms)], true)[2].get(0).as_f64();
    assert!((in_c(&[0.1]) - 1e5).abs() < 0.02);
    assert_eq!(in_c(&[1.0, f64::INFINITY]), f64::INFINITY);
}

#[test]
fn fixed_point_primitives_agree_at_ties_and_at_the_ends_of_i32() {
    let edges = [0.0, 1.0, -1.0, 6.0, -6.0, 31.0, 32.0, 1073741824.0, 2147483647.0, -2147483648.0];
    for op in ["high_mul", "rounding_shift_right"] {
        let text = graph("a: i32[10, 1], b: i32[20]", &format!("{op}(a, b)"));
        let results = results(&text, "default", &[("a", &edges), ("b", &edges)], true);
        assert!(results.iter().all(|result| *result == results[0]), "{op}: {results:?}");
    }
}
