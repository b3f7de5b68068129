//! The formulas that run in one pass, and their near misses.

use tuck_ir::Scalar;

use crate::harness::case;

/// Each is applied to `V`.
const EPILOGUES: [&str; 10] = [
    "t = add(V, c); mul(mul(t, 0.5), add(erf(mul(t, 0.7071067811865476)), 1.0))",
    "relu(add(V, r))",
    "min(max(add(r, add(V, s)), 0.0), 6.0)",
    "t = add(mul(V, s), c); mul(t, sigmoid(t))",
    "min(mul(add(V, c), 0.125), 1.0)",
    "add(add(add(add(V, r), s), c), r)",
    "max(min(add(V, add(r, mul(s, c))), 1.0), 2.0)",
    "mul(add(V, s), sigmoid(add(r, c)))",
    "sub(r, add(V, mul(s, c)))",
    "t = add(V, r); mul(t, sigmoid(mul(t, 2.0)))",
];

/// The parameters that an expression reads, for a result of 15 rows and these columns.
fn operands_of(epilogue: &str, cols: usize) -> String {
    let shapes = [("r", format!("15, {cols}")), ("s", "15, 1".into()), ("c", cols.to_string())];
    let is_read = |name: &str| epilogue.split(['(', ')', ',', ' ']).any(|word| word == name);
    let read = shapes.iter().filter(|(name, _)| is_read(name));
    read.map(|(name, shape)| format!(", {name}: f32[{shape}]")).collect()
}

#[test]
fn after_a_product() {
    for (epilogue, cols) in EPILOGUES.iter().zip([81, 13, 70, 33].into_iter().cycle()) {
        let parameters =
            format!("a: f32[15, 131], b: f32[131, {cols}]{}", operands_of(epilogue, cols));
        let body = epilogue.replace('V', "matmul(a, b)");
        case(&parameters, &format!("fused {{ {body} }}")).check();
    }
}

#[test]
fn on_numbers_that_are_large_or_not_finite() {
    let extremes = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -200.0, 200.0, -88.0];
    for epilogue in EPILOGUES {
        let parameters = format!("x: f32[15, 71]{}", operands_of(epilogue, 71));
        let body = epilogue.replace('V', "x");
        case(&parameters, &format!("fused {{ {body} }}"))
            .with(|operand, position, random| match extremes.get(position % 23) {
                Some(&extreme) if operand == 0 => Scalar::Float(extreme),
                _ => random,
            })
            .check();
    }
}
