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

fn program(mut rng: Rng, count: usize, main_lines: Range<usize>) -> String {
    let (mut functions, mut text) = (Vec::new(), String::new());
    for name in ["f", "g", "h", "i", "j", "k"].into_iter().take(count).chain(["main"]) {
        let mut values: Vec<_> =
            (0..rng.usize(1..=3)).map(|position| format!("x{position}")).collect();
        let weight = |position: usize| if name == "main" && position == 2 { "weight " } else { "" };
        let parameters = values
            .iter()
            .enumerate()
            .map(|(position, name)| format!("{name}: {}{TYPE}", weight(position)));
        text += &format!("graph {name}({}) {{\n", listed(parameters));
        let arity = values.len();
        for _ in 0..if name == "main" { rng.usize(main_lines.clone()) } else { rng.usize(..4) } {
            let (count, expression) = line(&mut rng, &values, &functions);
            let names: Vec<_> =
                (0..count).map(|result| format!("v{}", values.len() + result)).collect();
            text += &format!("  {} = {expression}\n", listed(&names));
            values.extend(names);
        }
        let outputs = rng.usize(1..=2);
        let returned =
            (0..outputs).map(|position| format!("{} as y{position}", recent(&mut rng, &values)));
        text += &format!("  return {}\n}}\n", listed(returned));
        functions.push((name, arity, outputs));
    }
    text
}

fn recent<'a>(rng: &mut Rng, values: &'a [String]) -> &'a str {
    &values[rng.usize(..values.len()).max(rng.usize(..values.len()))]
}

/// An expression, and its number of results.
fn line(rng: &mut Rng, values: &[String], functions: &[(&str, usize, usize)]) -> (usize, String) {
    if let Some(&(name, arity, outputs)) = rng.choice(functions).filter(|_| rng.bool()) {
        return (outputs, format!("{name}({})", listed((0..arity).map(|_| recent(rng, values)))));
    }
    let (a, b) = (recent(rng, values), recent(rng, values));
    let row = format!("slice({a}, starts=[1], ends=[2])");
    let expressions = [
        format!("neg({a})"),
        format!("sub({a}, {b})"),
        format!("add({a}, 3)"),
        format!("identity({a})"),
        format!("transpose({a})"),
        format!("expand({row}, shape=[4, 4])"),
        format!("concat(neg({row}), slice({b}, starts=[0], ends=[3]), axis=0)"),
    ];
    (1, expressions[rng.usize(..expressions.len())].clone())
}
