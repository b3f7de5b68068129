//! Emitted C, against the executor. Random graphs go through C too, and `commands` tests the files.

pub(crate) mod built;
mod sizes;
mod vectors;

use std::collections::BTreeMap;

use built::Built;
use tuck_driver::Request;
use tuck_eval::{Difference, Drawer, compare, tolerance};
use tuck_ir::{DType, Name, Node, Scalar, Tensor, listed};
use tuck_ops::MAIN;
use tuck_run::{Options, Replicas, Weight};

use crate::database;

/// Asserts that the C gives what the executor does, in two runs, and gives its text. `fixed` may
/// choose a parameter.
fn agrees(
    text: &str,
    pipeline: &str,
    replicas: usize,
    fixed: impl Fn(&Node) -> Option<Tensor>,
) -> String {
    let first_wrong = |expected: &Tensor, actual: &Tensor| {
        compare(expected, actual, tolerance(actual.ty().dtype)).first_wrong
    };
    agrees_by(first_wrong, text, pipeline, replicas, fixed)
}

/// The first element that is off by more than a few roundings of its own size. No large element
/// beside it excuses that, as it does in a sum.
fn first_wrong_alone(expected: &Tensor, actual: &Tensor) -> Option<Difference> {
    let (precision, least_normal) = match expected.ty().dtype {
        DType::F16 => (2f64.powi(-10), 2f64.powi(-14)),
        DType::BF16 => (2f64.powi(-7), f64::from(f32::MIN_POSITIVE)),
        DType::F32 => (8.0 * f64::from(f32::EPSILON), f64::from(f32::MIN_POSITIVE)),
        DType::F64 => (8.0 * f64::EPSILON, f64::MIN_POSITIVE),
        _ => (0.0, 0.0),
    };
    let is_float = expected.ty().dtype.is_float();
    let mut pairs = expected.iter().zip(actual.iter()).enumerate();
    pairs.find_map(|(position, (expected, actual))| {
        let error = (expected.as_f64() - actual.as_f64()).abs();
        let is_near =
            error.is_finite() && error <= precision * expected.as_f64().abs().max(least_normal);
        let is_right = expected == actual || is_float && is_near;
        (!is_right).then_some(Difference { position, expected, actual })
    })
}

/// As [`agrees`], where `first_wrong` compares the executor's result with the C's.
fn agrees_by(
    first_wrong: impl Fn(&Tensor, &Tensor) -> Option<Difference>,
    text: &str,
    pipeline: &str,
    replicas: usize,
    fixed: impl Fn(&Node) -> Option<Tensor>,
) -> String {
    let mut db = database();
    db.set_file("a.tuck", text.to_string());
    let mut request = Request { graph: MAIN.into(), ..Request::new("a.tuck", pipeline) };
    request.overrides.replicas = Some(replicas);
    let compilation = db.compile(&request).unwrap();
    let oracle = compilation.oracle();
    let program = compilation.program().unwrap();
    let source = compilation.source().unwrap();
    let draw = |seed: usize| -> BTreeMap<Name, Tensor> {
        let drawer = Drawer::new(oracle, source.graph(), seed as u64).unwrap();
        let parameters = source.graph().nodes.iter().filter(|node| node.op.is_parameter());
        let whole = |node: &Node| Node { ty: node.ty.whole(), ..node.clone() };
        parameters
            .map(|node| {
                (node.name.clone(), fixed(node).unwrap_or_else(|| drawer.draw(&whole(node))))
            })
            .collect()
    };
    let data: Vec<_> = (0..replicas).map(draw).collect();
    // Each replica has inputs of its own, and all have the weights of the first.
    let weight = |_, node: &Node| data[0][&node.name].clone();
    let built = Built::new(oracle, &program, &weight);
    let given = &mut |replica, node: &Node| Ok(Weight::Tensor(weight(replica, node)));
    let mut executors = Replicas::new(oracle, &program, given, Options::default()).unwrap();
    for round in 0..2 {
        for (replica, data) in data.iter().enumerate() {
            for (value, Node { name, .. }) in program.plan.graph.inputs() {
                executors[replica].input_mut(name).unwrap().copy_from_slice(data[name].bytes());
                built.fill(replica, value, &data[name]);
            }
        }
        executors.run().unwrap();
        assert_eq!(built.run(round), 0);
        for replica in 0..replicas {
            for output in &program.plan.graph.outputs {
                let name = &output.name;
                let actual = built.output(replica, output.value);
                let ty = actual.ty();
                let bytes = executors[replica].output(name).unwrap().to_vec();
                let expected = Tensor::from_bytes(ty.clone(), bytes).unwrap();
                let wrong = first_wrong(&expected, &actual);
                assert_eq!(wrong, None, "`{name}`: {ty}, on replica {replica} in round {round}");
            }
        }
    }
    built.emitted.source
}

/// A graph that returns each of some expressions.
fn returning(parameters: &str, expressions: impl IntoIterator<Item = String>) -> String {
    let mut names = Vec::new();
    let mut lines = String::new();
    for (number, expression) in expressions.into_iter().enumerate() {
        // A failure then names the op.
        let name = format!("{}_{number}", expression.split(['(', ' ']).next().unwrap());
        lines += &format!("  {name} = {expression}\n");
        names.push(name);
    }
    format!("graph main({parameters}) {{\n{lines}  return {}\n}}\n", listed(names))
}

#[test]
fn every_elementwise_op_agrees_on_the_edges_of_every_type() {
    const FLOATS: &str = "floor ceil round reciprocal sqrt exp expm1 log log1p sigmoid erf \
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh is_nan";
    const EDGES: [f64; 16] = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        2.5,
        -3.5,
        7.0,
        0.3,
        33.0,
        -64.0,
        3e-6,
        300.0,
        -200.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    for dtype in DType::ALL {
        let is_float = dtype.is_float();
        let is_integer = dtype.is_integer();
        let calls = |names: &'static str, operands: &'static str, applies: bool| {
            names
                .split_whitespace()
                .filter(move |_| applies)
                .map(move |name| format!("{name}({operands})"))
        };
        let groups = [
            calls(FLOATS, "a", is_float),
            calls("abs neg sign relu", "a", is_float || is_integer),
            calls("add sub mul div pow mod fmod max min", "a, b", is_float || is_integer),
            calls("equal less less_or_equal greater greater_or_equal", "a, b", true),
            calls("atan2", "a, b", is_float),
            calls("bitwise_not", "a", is_integer),
            calls("bitwise_and bitwise_or bitwise_xor shift_left shift_right", "a, b", is_integer),
            calls("high_mul rounding_shift_right", "a, b", dtype == DType::I32),
            calls("leading_zeros", "a", dtype == DType::I32),
            calls(
                "lookup",
                "a, table=[9, -300, 4], first=1, to=i16",
                is_integer && dtype.bytes() < 8,
            ),
            calls("and or xor", "a, b", dtype == DType::Bool),
            calls("not", "a", dtype == DType::Bool),
            calls("where", "less(a, b), a, b", true),
            calls("arg_sort", "b, largest=true, k=9", true),
            calls("reduce", "b, by=\"max\"", true),
        ];
        let casts = DType::ALL.map(|to| format!("cast(a, to={to})"));
        let text = returning(
            &format!("a: {dtype}[16, 1], b: {dtype}[16]"),
            groups.into_iter().flatten().chain(casts),
        );
        println!("{text}");
        agrees_by(first_wrong_alone, &text, "reference", 1, |node| {
            Some(Tensor::from_fn(node.ty.clone(), |at| Scalar::Float(EDGES[at]).cast(dtype)))
        });
    }
}

#[test]
fn every_other_primitive_agrees() {
    let cases = include_str!("primitives.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    for dtype in ["f32", "f16", "bf16", "f64"] {
        let parameters = "x: T[2, 6, 9, 7], w: weight T[10, 3, 3, 2], d: weight T[6, 1, 3, 3], \
                          b: weight T[6], m: T[3, 70, 67], n: T[67, 37]";
        let text = returning(parameters, cases.clone().map(String::from))
            .replace("T[", &format!("{dtype}["));
        agrees(&text, if dtype == "f32" { "default" } else { "reference" }, 1, |_| None);
    }
}

#[test]
fn products_with_codes_agree() {
    let parameters = "x: f32[2, 3, 77], h: f16[77], u: weight u8[5, 39], i: weight i8[5, 39], \
                      bytes: weight i8[5, 77], s: weight f32[5, 3], t: weight f16[5, 1], \
                      zu: weight u8[5, 2], zi: weight i8[5, 2]";
    let products = [
        "relu(block_matmul(x, u, s, bits=4, block_size=32, zero_point=8))",
        "block_matmul(x, u, s, zu, bits=4, block_size=32)",
        "block_matmul(x, i, s, zi, bits=4, block_size=32)",
        "block_matmul(x, bytes, s, s, bits=8, block_size=32)",
        "block_matmul(h, i, t, bits=4, block_size=77)",
    ];
    agrees(&returning(parameters, products.map(String::from)), "default", 1, |_| None);
}

#[test]
fn every_collective_agrees() {
    let operators =
        ["add", "mean", "mul", "min", "max", "logical_and", "logical_or", "square_add", "local"];
    let reductions = operators.into_iter().flat_map(|op| {
        [
            format!("all_reduce(x, op=\"{op}\")"),
            format!("reduce_scatter(transpose(k), op=\"{op}\", stride=2, size=3)"),
        ]
    });
    let text = returning(
        "x: f32[3, 701], k: i32[5, 2]",
        reductions.chain(["replicated_all_gather(transpose(x), size=2)".into()]),
    );
    agrees(&text, "default", 6, |_| None);
}

const LAYERS: &str = "graph main(x: f32[4, 130], w: weight f32[130, 131], v: weight f32[131, 3]) {
  y = matmul(tanh(matmul(x, w)), v)
  return y
}";

#[test]
fn weights_may_be_updated_sharded_and_remote() {
    for (pipeline, replicas) in
        [("train", 1), ("offload", 1), ("train_offload", 1), ("sharded", 3), ("train_sharded", 3)]
    {
        let source = agrees(LAYERS, pipeline, replicas, |_| None);
        assert_eq!(
            source.contains("model_remote_load"),
            pipeline.contains("offload"),
            "{pipeline}"
        );
        assert_eq!(source.contains("model_shift"), replicas > 1, "{pipeline}");
    }
}

#[test]
fn pieces_come_out_as_loops_and_called_graphs_as_functions() {
    let wide = "graph main(x: f32[256, 8], w: weight f32[8, 512], v: weight f32[512, 8]) {
  y = matmul(cum_sum(matmul(x, w), axis=1), v)
  return y
}";
    let source = agrees(wide, "smallest", 1, |_| None);
    let (_, run) = source.split_once("int model_run").unwrap();
    assert!(run.contains("for (idx i0") && run.lines().count() < 40, "{run}");

    let calls = "graph block(x: f32[8, 8]) {\n  y = softmax(matmul(x, x))\n  return y\n}
graph main(x: f32[8, 8]) {\n  y = block(neg(block(x)))\n  return y\n}";
    assert_eq!(agrees(calls, "reference", 1, |_| None).matches("graph_block_").count(), 3);
}

#[test]
fn an_index_out_of_range_is_a_code() {
    let mut db = database();
    db.set_file("a.tuck", returning("x: f32[4, 2], at: i64[1]", ["gather(x, at)".into()]));
    let compilation = db.compile(&Request::new("a.tuck", "default")).unwrap();
    let program = compilation.program().unwrap();
    let built = Built::new(compilation.oracle(), &program, &|_, _| unreachable!());
    let (input, node) = program.plan.graph.inputs().last().unwrap();
    for (index, code) in [(3, 0), (-4, 0), (4, 1), (-5, 1), (1 << 32, 1), (i64::MIN, 1)] {
        built.fill(0, input, &Tensor::from_fn(node.ty.clone(), |_| Scalar::Int(index.into())));
        assert_eq!(built.run(1), code, "{index}");
    }
}

#[test]
fn products_of_bytes_subtract_their_zero_points() {
    let parameters = "x: u8[2, 4, 5, 7], w: i8[10, 2, 3, 3], d: i8[4, 1, 3, 3], t: u8[4, 5, 2, 2], \
                      b: i32[10], m: i8[7, 3]";
    let expressions = [
        "conv(x, w, b, group=2, pads=[1, 1, 1, 1], \
         zero_points=[200, -128, 1, 2, 3, 4, 5, 6, 7, 8, 127])",
        "conv(x, d, group=4, pads=[1, 0, 1, 2], strides=[2, 1], zero_points=[7, -1, 2, -3, 4])",
        "quantize_linear(cast(conv(x, d, group=4, zero_points=[255, -9]), to=f32), 99.0, \
         i8[] {-5})",
        "conv_transpose(x, t, strides=[2, 2], zero_points=[3, 250, 0, 9, 128, 255])",
        "matmul(x, m, zero_points=[128, -7, 0, 7])",
    ];
    let byte = |position: usize| Scalar::Int((position * 157 % 256) as i128 - 128);
    let text = returning(parameters, expressions.map(String::from));
    agrees(&text, "default", 1, |node| Some(Tensor::from_fn(node.ty.clone(), byte)));
}
