//! A printed graph parses back to an equal one.

use std::sync::Arc;

use tuck_ir::{DType, Graph, Name, Op, Origin, Provenance, Scalar, Tensor, Type, Value};
use tuck_ops::Builder;

use crate::{graph, main_of, with_oracle};

fn assert_round_trips(original: &Graph) {
    let text = original.to_string();
    let parsed = graph(&text);
    assert_eq!(parsed.to_string(), text);
    assert!(parsed == *original, "{text}");
}

/// Names that need quotes or nearly do, with bars between them. One is empty.
const ODD_NAMES: &str = "/layer.0/Conv_output_0|onnx::MatMul_12|0|1e5|a b|a.|a..b|a.1|a~3|a~03|\
    a~1~2|~1|a`b|a\\b|a\nb|a#b|$(i)|é|名||\
    t|i|add|shape|main|graph|plan|program|return|weight|whole|piece|fused|buffer|\
    for|in|if|then|else|and|or|not|as|by|from|\
    over|view|lazy|holds|after|strides|start|end|true|false|nan|inf|f32|bool|_";

#[test]
fn odd_names() {
    let plain = graph(
        "graph main(p: f32[2], q: weight f32[2]) {
           r = neg(p)
           s = add(r, q)
           u = fused { v = abs(s); mul(v, v) }
           return u, r
         }",
    );
    let sum = Value::at(3);
    for odd in ODD_NAMES.split('|').map(Name::from) {
        // The name takes each place in turn: an input, a weight, a value, a fused op's operand and
        // the output.
        for renamed in plain.values() {
            let mut graph = plain.clone();
            graph.nodes[renamed].name = odd.clone();
            graph.nodes[sum].origin = Origin {
                sources: Arc::new([odd.clone(), "z".into()]),
                by: Some(Provenance::Named(odd.clone())),
                placement: None,
            };
            graph.outputs[0].name = odd.clone();
            assert_round_trips(&graph);
        }
    }
}

#[test]
fn constants_of_every_type() {
    let floats = [
        0.0,
        -0.0,
        0.1,
        -1.0,
        1e-7,
        1e-45,
        5e-324,
        7.038_530_691_851_209e-26,
        65504.0,
        3e38,
        1e300,
    ];
    let floats =
        floats.into_iter().chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]).map(Scalar::Float);
    for dtype in DType::ALL {
        let elements: Vec<_> = match dtype.integer_range() {
            Some((least, greatest)) => [least, 0, 1, greatest].map(Scalar::Int).into(),
            None => floats.clone().collect(),
        };
        let shapes = [vec![elements.len()], vec![2, 1, 2], vec![1], vec![3, 0]];
        let tensors = shapes
            .map(|shape| Tensor::from_fn(Type::new(dtype, shape), |position| elements[position]));
        for tensor in tensors
            .into_iter()
            .chain(elements.iter().map(|&element| Tensor::scalar(dtype, element)))
        {
            assert_round_trips(&with_oracle(|oracle| {
                let mut builder = Builder::new(oracle);
                let constant = builder.add(&Op::from(tensor.clone()), &[]).unwrap();
                builder.finish([("y".into(), constant)])
            }));
            if tensor.ty().rank() == 0 {
                assert_round_trips(&graph(&main_of(&format!(
                    "y = fused {{ equal(cast(x, to={dtype}), {tensor}) }}"
                ))));
            }
        }
    }
}

#[test]
fn attributes() {
    for expression in [
        "slice(x, starts=[-1, 1], ends=[-99, 99], steps=[-1, 2])",
        "reshape(x, shape=[-1, 2])",
        "transpose(x, perm=[-1, 0])",
        "reduce(x, by='max', axes=[1, 0])",
        "reduce(x, by='sum', axes=[])",
        "arg_sort(x, k=2, largest=true)",
        "pad(x, pads=[1, 0, 0, 2], value=-inf)",
        "pad(x, pads=[1, 0, 0, 2], value=nan)",
        "pad(x, pads=[1, 0, 0, 2], value=-0.0)",
        "pad(x, pads=[1, 0, 0, 2], value=0.1)",
        "pad(cast(x, to=u64), pads=[1, 0, 0, 2], value=18446744073709551615)",
        "pad(less(x, 0), pads=[1, 0, 0, 2], value=true)",
        "resize(x, sizes=[2, 9], scales=[0.6, 1.5], mode='cubic', cubic_coeff_a=-0.5)",
        "conv_transpose(f32[1, 1, 2] {1, 2}, f32[1, 1, 1] {3}, pads=[-1, 0])",
    ] {
        assert_round_trips(&graph(&main_of(&format!("y = {expression}"))));
    }
}

#[test]
fn fused_ops() {
    for lines in [
        "y = fused { relu(add(matmul(x, w), 1)) }",
        "y = fused { mul(x, x) }",
        "y = fused { e = exp(sub(x, reduce(x, by='max', axes=[1]))); \
                     div(e, reduce(e, by='sum', axes=[1])) }",
        "y = fused { b = abs(x); a = neg(x); add(mul(a, a), mul(b, b)) }",
        "y = fused { add(neg(x), neg(x)) }",
        "y = fused { neg(fused { a = abs(x); mul(a, a) }) }",
        "y = fused { b = neg(x); add(b, fused { a = abs(b); mul(a, add(a, b)) }) }",
        "t = neg(x)\ny = fused { a = abs(x); mul(a, add(a, t)) }",
        "y = fused { where(less(i, 0), 0.5, 1.5) }",
        "y = fused { mul(cast(i, to=f16), 0.1) }",
    ] {
        assert_round_trips(&graph(&main_of(lines)));
    }
}

#[test]
fn pieces() {
    let rows = "whole `/h`(x: f32[4, 6], w: f32[6, 3]) = fused { relu(matmul(x, w)) }
        for n in 0:4 {
          x~$(n) = cut(x, axis=0, start=$(n), end=$(1 + n))
          `/h`~$(n) = piece `/h`[$(n):$(1 + n), 0:3](x~$(n), w)
        }
        y = join(`/h`~0, `/h`~1, `/h`~2, `/h`~3, axis=0)";
    let sum = "whole h(x: f32[4, 6]) = fused { reduce(mul(x, x), by='mean', axes=[1]) }
        x~0 = cut(x, axis=1, start=0, end=2)
        h~0 = piece h[0:4, 0:1, 0:2](x~0, x~0)
        x~1 = cut(x, axis=1, start=2, end=6)
        y = piece h[0:4, 0:1, 2:6](x~1, x~1, h~0)";
    let [rows, sum] = [rows, sum].map(|lines| graph(&main_of(lines)));
    assert!(rows.to_string().contains("for i in"));
    assert_round_trips(&rows);
    assert_round_trips(&sum);
}
