//! Elementwise ops, reductions, and bodies of both.

use tuck_ir::{DType, Scalar};

use crate::harness::{FLOATS, case, check_for, numbers, pair_member};

const SPECIAL: [f64; 9] =
    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5];

const SOFTMAX: &str = "fused { e = exp(sub(x, reduce(x, by='max', axes=AXES))); \
    div(e, reduce(e, by='sum', axes=AXES)) }";
const LAYER_NORM: &str = "fused { d = sub(x, reduce(x, by='mean', axes=AXES)); \
    add(mul(div(d, sqrt(add(reduce(mul(d, d), by='mean', axes=AXES), 0.001))), g), r) }";

/// Checks each op on random values, and floats also on every pair of special values.
fn check_ops(dtypes: impl IntoIterator<Item = DType>, ops: &str, operands: &str) {
    for dtype in dtypes {
        for op in ops.split_whitespace() {
            let parameters = format!("a: {dtype}[3, 37], b: {dtype}[3, 37]");
            let call = format!("{op}({operands})");
            case(&parameters, &call).check();
            if dtype.is_float() {
                let special = |operand, position, _| {
                    Scalar::Float(SPECIAL[pair_member(operand, position, SPECIAL.len())])
                };
                case(&parameters, &call).with(special).check();
            }
        }
    }
}

#[test]
fn unary_ops() {
    check_ops(numbers(), "abs neg sign relu", "a");
    check_ops(
        FLOATS,
        "floor ceil round reciprocal sqrt exp expm1 log log1p sigmoid erf is_nan",
        "a",
    );
    check_ops(FLOATS, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "a");
    check_ops([DType::Bool], "not", "a");
    check_ops(numbers().filter(|dtype| dtype.is_integer()), "bitwise_not", "a");
}

#[test]
fn binary_ops() {
    check_ops(numbers(), "add sub mul div pow mod fmod max min", "a, b");
    check_ops(DType::ALL, "equal less less_or_equal greater greater_or_equal", "a, b");
    check_ops([DType::Bool], "and or xor", "a, b");
    let integers = numbers().filter(|dtype| dtype.is_integer());
    check_ops(integers, "bitwise_and bitwise_or bitwise_xor shift_left shift_right", "a, b");
    for exponent in ["2.0", "3.0", "0.5"] {
        check_ops([DType::F32], "pow", &format!("a, {exponent}"));
    }
}

#[test]
fn casts_and_choices() {
    for to in DType::ALL {
        check_for(DType::ALL, "x: T[5, 19]", &format!("cast(x, to={to})"));
        case("x: f32[18]", &format!("cast(x, to={to})"))
            .with(|_, at, _| Scalar::Float(SPECIAL[at % 9] * 300.0))
            .check();
    }
    check_for(DType::ALL, "c: bool[4, 1, 19], a: T[4, 3, 19], b: T[3, 1]", "where(c, a, b)");
}

#[test]
fn chains_broadcast_and_mix_types() {
    for shape in ["", "0, 3", "1, 1", "7", "2, 5, 9, 11", "3, 50000"] {
        let parameters = format!("x: T[{shape}], r: T[{shape}]");
        check_for(
            [DType::F32, DType::I16],
            &parameters,
            "fused { t = add(x, r); sub(mul(t, t), relu(x)) }",
        );
    }
    let parameters = "x: T[2, 5, 9, 11], c: T[5, 1, 1], w: T[11], s: T[], n: i64[9, 1]";
    check_for(
        FLOATS,
        parameters,
        "fused { where(less(x, w), mul(add(x, c), s), tanh(mul(c, w))) }",
    );
    check_for(
        [DType::F32],
        parameters,
        "fused { add(cast(add(n, cast(greater(x, 0.0), to=i64)), to=f32), x) }",
    );
}

#[test]
fn the_longest_body_has_registers_enough() {
    let mut body = "x".to_owned();
    for op in ["add", "max", "sub"].into_iter().cycle().take(47) {
        body = format!("{op}({body}, r)");
    }
    check_for(
        [DType::F64],
        "x: T[3, 900], r: T[3, 900]",
        &format!("fused {{ reduce({body}, by='sum', axes=[1]) }}"),
    );
}

#[test]
fn reductions() {
    for by in ["sum", "mean", "product", "max", "min"] {
        for axes in ["[2]", "[0]", "[0, 2]", "[0, 1, 2]", "[]"] {
            check_for(
                [DType::F32, DType::I8],
                "x: T[3, 2, 21]",
                &format!("reduce(x, by='{by}', axes={axes})"),
            );
        }
        let along_rows = format!("reduce(x, by='{by}', axes=[1])");
        for shape in ["3, 0", "0, 3", "3, 1", "5, 9"] {
            check_for(numbers(), &format!("x: T[{shape}]"), &along_rows);
        }
        case("x: f32[70, 69]", &along_rows).with_nan_at(0, 70).check();
    }
    for (by, shape) in [("max", "9, 2"), ("min", "9, 2"), ("max", "2, 0"), ("min", "2, 0")] {
        check_for(
            [DType::Bool],
            &format!("x: T[{shape}]"),
            &format!("reduce(x, by='{by}', axes=[1])"),
        );
    }
}

#[test]
fn bodies_that_reduce_short_and_long_rows() {
    for (shape, axes) in [
        ("2, 40, 33", "[2]"),
        ("2, 40, 33", "[1]"),
        ("3, 2, 3000", "[2]"),
        ("2, 3, 9001", "[1, 2]"),
    ] {
        let parameters =
            format!("x: T[{shape}], r: T[{shape}], g: T[{}]", shape.rsplit(' ').next().unwrap());
        for body in [SOFTMAX, LAYER_NORM, "fused { sqrt(reduce(mul(x, x), by='sum', axes=AXES)) }"]
        {
            check_for([DType::F32], &parameters, &body.replace("AXES", axes));
        }
    }
    check_for(FLOATS, "x: T[4, 50]", &SOFTMAX.replace("AXES", "[1]"));
    check_for(
        numbers(),
        "x: T[4, 50], p: T[4, 1]",
        "fused { add(reduce(x, by='sum', axes=[1]), p) }",
    );
}
