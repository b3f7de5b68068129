//! The loops in vectors, at each width that this machine has and as plain C99, against the evaluator.

use std::collections::BTreeMap;

use tuck_c::EmitOptions;
use tuck_driver::Request;
use tuck_eval::{Difference, Drawer, compare, evaluate, tolerance};
use tuck_ir::{DType, Name, Node, Scalar, Tensor};

use super::built::Built;
use super::{first_wrong_alone, returning};
use crate::database;

/// The flags of each width, other than those that every test builds with.
fn other_widths() -> Vec<&'static str> {
    let mut widths = vec!["-DMODEL_NO_VECTORS"];
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            widths.push("-mavx2 -mfma -mf16c");
        }
        if is_x86_feature_detected!("avx512f") {
            widths.push("-mavx512f -Wstack-usage=65536");
        }
    }
    widths
}

/// Asserts that each build of a graph's C gives what the evaluator does, and gives its text.
/// `fixed` may choose a parameter.
fn every_build_agrees(
    first_wrong: fn(&Tensor, &Tensor) -> Option<Difference>,
    text: &str,
    options: &EmitOptions,
    fixed: impl Fn(&Node) -> Option<Tensor>,
) -> String {
    let mut db = database();
    db.set_file("a.tuck", text.to_string());
    let compilation = db.compile(&Request::new("a.tuck", "default")).unwrap();
    let oracle = compilation.oracle();
    let program = compilation.program().unwrap();
    let source = compilation.source().unwrap();
    let graph = source.graph();

    let drawer = Drawer::new(oracle, graph, 1).unwrap();
    let draw = |node: &Node| (node.name.clone(), fixed(node).unwrap_or_else(|| drawer.draw(node)));
    let parameters = graph.nodes.iter().filter(|node| node.op.is_parameter());
    let data: BTreeMap<Name, Tensor> = parameters.map(draw).collect();
    let expected = evaluate(oracle, graph, &mut |node| Ok(data[&node.name].clone())).unwrap();

    let built = Built::with_options(oracle, &program, &|_, node| data[&node.name].clone(), options);
    let check = |round: usize, build: &str| {
        for (value, node) in program.plan.graph.inputs() {
            built.fill(0, value, &data[&node.name]);
        }
        assert_eq!(built.run(round), 0);
        for (output, expected) in program.plan.graph.outputs.iter().zip(&expected) {
            let wrong = first_wrong(expected, &built.output(0, output.value));
            assert_eq!(wrong, None, "`{}`, built with {build}", output.name);
        }
    };
    check(0, "the strict flags");
    check(1, "the sanitizers");
    for flags in other_widths().into_iter().filter(|_| options.has_vectors) {
        built.rebuild(flags);
        check(0, flags);
    }
    built.emitted.source
}

/// The C of the cases of `vectors.txt`, once it has agreed.
fn odd_sizes_agree(dtype: &str, has_vectors: bool) -> String {
    let parameters = "x: T[2, 6, 7, 37], w: weight T[19, 6, 3, 3], p: weight T[19, 6, 1, 1], \
                      d: weight T[6, 1, 3, 3], e: weight T[19, 1, 3, 3], b: weight T[6], \
                      m: T[35, 107], n: T[107, 67], q: T[2, 35, 21], \
                      m_t: T[107, 35], n_t: T[67, 107], q_t: T[2, 21, 35]";
    let cases = include_str!("vectors.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .filter(|line| dtype == "f32" || !line.starts_with("fused"));
    let text = returning(&parameters.replace('T', dtype), cases.map(String::from));
    let first_wrong = |expected: &Tensor, actual: &Tensor| {
        compare(expected, actual, tolerance(actual.ty().dtype)).first_wrong
    };
    let options = EmitOptions { has_vectors, ..EmitOptions::default() };
    every_build_agrees(first_wrong, &text, &options, |_| None)
}

#[test]
fn every_width_agrees_at_odd_sizes() {
    let source = odd_sizes_agree("f32", true);
    assert!(source.contains("weigh_score_lanes") && !source.contains("sum_tile"));
}

#[test]
fn every_width_agrees_on_f16() {
    assert!(odd_sizes_agree("f16", true).contains("convolve_tile_f16_f16"));
}

#[test]
fn every_width_multiplies_floats_by_codes() {
    let parameters = "x: f32[2, 40, 5, 21], w: u8[10, 20, 3, 3], p: i8[10, 40, 1, 1], \
                      d: i8[40, 1, 3, 3], b: f32[10], e: f32[40], one: f32[1]";
    let expressions = [
        "conv(x, w, b, neg(b), group=2, pads=[1, 1, 1, 1], \
         zero_points=[0, 255, 1, 2, 3, 4, 5, 6, 7, 8, 128])",
        "conv(x, p, b, b, zero_points=[0, 0])",
        "conv(x, d, e, e, group=40, pads=[1, 2, 0, 1], zero_points=[0, -9])",
        "conv_transpose(x, d, one, exp(one), strides=[2, 2], zero_points=[0, 5])",
    ];
    // The sums of eighths are exact, but no integers.
    let element = |dtype: DType, position: usize| match dtype {
        DType::F32 => Scalar::Float((position * 157 % 31) as f64 / 8.0),
        _ => Scalar::Int((position * 157 % 251) as i128).cast(dtype),
    };
    let program = returning(parameters, expressions.map(String::from));
    for has_vectors in [true, false] {
        let options = EmitOptions { has_vectors, ..EmitOptions::default() };
        let source = every_build_agrees(first_wrong_alone, &program, &options, |node| {
            Some(Tensor::from_fn(node.ty.clone(), |at| element(node.ty.dtype, at)))
        });
        assert_eq!(source.contains("convolve_tile_u8_f32"), has_vectors);
    }
}

#[test]
fn every_width_gives_exactly_the_products_of_bytes() {
    let parameters = "x: u8[2, 40, 5, 21], s: i8[1, 40, 5, 21], w: i8[10, 20, 3, 3], \
                      d: i8[40, 1, 3, 3], b: i32[10], m: u8[9, 700], n: i8[700, 5]";
    let quantized =
        |sums: &str| format!("quantize_linear(cast({sums}, to=f32), 512.0, i8[] {{-5}})");
    let grouped = "conv(x, w, b, group=2, pads=[1, 1, 1, 1], \
                   zero_points=[200, -128, 1, 2, 3, 4, 5, 6, 7, 8, 127])";
    let expressions = [
        grouped.into(),
        quantized(grouped),
        quantized("conv(s, d, group=40, strides=[1, 2], pads=[1, 1, 1, 1], zero_points=[-7, 3])"),
        "cast(conv(x, d, group=40, pads=[1, 2, 0, 1], zero_points=[255, -9]), to=f32)".into(),
        // Its sums are past what a float holds exactly.
        "matmul(m, n, zero_points=[0, -128, -128, -128, -127, 127])".into(),
        "max_pool(s, kernel_shape=[2, 3], strides=[1, 2], pads=[1, 1, 0, 1])".into(),
        "add(s, s)".into(),
    ];
    let byte = |position: usize| Scalar::Int((position * 157 % 251) as i128);
    let options = EmitOptions { has_vectors: true, ..EmitOptions::default() };
    let source = every_build_agrees(
        first_wrong_alone,
        &returning(parameters, expressions),
        &options,
        |node| Some(Tensor::from_fn(node.ty.clone(), |at| byte(at).cast(node.ty.dtype))),
    );
    assert!(source.contains("saturate_lanes_i8") && !source.contains("sum_tile"));
}

#[test]
fn a_target_without_vectors_has_none_in_its_c() {
    assert!(!odd_sizes_agree("f32", false).contains("LANES"));
}

#[test]
fn functions_of_vectors_are_within_a_few_roundings() {
    const EDGES: [f64; 12] =
        [0.0, -0.0, 0.5, -1.5, 2.5, 1e-30, 88.7, -87.0, 3e38, f64::INFINITY, -1e99, f64::NAN];
    let names = "exp sigmoid tanh erf sqrt floor ceil round abs sign relu";
    let text = returning("a: f32[1003]", names.split(' ').map(|name| format!("{name}(a)")));
    let options = EmitOptions { has_vectors: true, ..EmitOptions::default() };
    every_build_agrees(first_wrong_alone, &text, &options, |node| {
        let sweep = |at: usize| ((at as f64 - 500.0) / 150.0).powi(3);
        let element = |at: usize| EDGES.get(at).copied().unwrap_or_else(|| sweep(at));
        Some(Tensor::from_fn(node.ty.clone(), |at| Scalar::Float(element(at)).cast(node.ty.dtype)))
    });
}
