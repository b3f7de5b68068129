//! Random graphs that call graphs. Every value is square, so that any may be passed to any
//! function.

use std::ops::Range;

use fastrand::Rng;
use tuck_ir::listed;
use tuck_ops::Oracle;

const TYPE: &str = "i32[4, 4]";

/// Up to three functions, each of which may call those before it, and a `main`.
pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(1..=3);
    program(rng, count, 2..9)
}

/// Six functions, and a `main` that is long enough to call several.
pub(super) fn large_graph(_: &dyn Oracle, seed: u64) -> String {
    program(Rng::with_seed(seed), 6, 12..20)
}

/// What a caller must know of a function.
struct Signature {
    name: &'static str,
    parameters: usize,
    results: usize,
}

/// The right side of a line.
struct Expression {
    text: String,
    results: usize,
}

fn program(mut rng: Rng, function_count: usize, main_lines: Range<usize>) -> String {
    let mut text = String::new();
    let mut functions = Vec::new();
    for name in ["f", "g", "h", "i", "j", "k"].into_iter().take(function_count) {
        let signature = write_function(&mut text, &mut rng, name, 0..4, &functions);
        functions.push(signature);
    }
    write_function(&mut text, &mut rng, "main", main_lines, &functions);
    text
}

fn write_function(
    text: &mut String,
    rng: &mut Rng,
    name: &'static str,
    line_counts: Range<usize>,
    callees: &[Signature],
) -> Signature {
    let parameters = rng.usize(1..=3);
    let mut values: Vec<_> = (0..parameters).map(|position| format!("x{position}")).collect();
    let declared = values.iter().enumerate().map(|(position, value)| {
        let keyword = if name == "main" && position == 2 { "weight " } else { "" };
        format!("{value}: {keyword}{TYPE}")
    });
    *text += &format!("graph {name}({}) {{\n", listed(declared));

    for _ in 0..rng.usize(line_counts) {
        let expression = expression(rng, &values, callees);
        let numbers = values.len()..values.len() + expression.results;
        let names: Vec<_> = numbers.map(|number| format!("v{number}")).collect();
        *text += &format!("  {} = {}\n", listed(&names), expression.text);
        values.extend(names);
    }

    let results = rng.usize(1..=2);
    let returned = (0..results).map(|position| format!("{} as y{position}", recent(rng, &values)));
    *text += &format!("  return {}\n}}\n", listed(returned));
    Signature { name, parameters, results }
}

/// Any value, but the later ones more often.
fn recent<'a>(rng: &mut Rng, values: &'a [String]) -> &'a str {
    let first = rng.usize(..values.len());
    let second = rng.usize(..values.len());
    &values[first.max(second)]
}

/// A call half of the time, if there is a function to call, and otherwise a few ops.
fn expression(rng: &mut Rng, values: &[String], callees: &[Signature]) -> Expression {
    if let Some(callee) = rng.choice(callees)
        && rng.bool()
    {
        let arguments = listed((0..callee.parameters).map(|_| recent(rng, values)));
        let text = format!("{}({arguments})", callee.name);
        return Expression { text, results: callee.results };
    }
    let a = recent(rng, values);
    let b = recent(rng, values);
    let row = format!("slice({a}, starts=[1], ends=[2])");
    let texts = [
        format!("neg({a})"),
        format!("sub({a}, {b})"),
        format!("add({a}, 3)"),
        format!("identity({a})"),
        format!("transpose({a})"),
        format!("expand({row}, shape=[4, 4])"),
        format!("concat(neg({row}), slice({b}, starts=[0], ends=[3]), axis=0)"),
    ];
    Expression { text: rng.choice(texts).unwrap(), results: 1 }
}
