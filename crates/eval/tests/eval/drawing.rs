//! Drawn parameters suit their uses.

use std::collections::HashSet;

use tuck_eval::{Drawer, compare, evaluate};
use tuck_ir::{Graph, Node, Tensor};

use crate::{graph, oracle, run};

fn drawn(graph: &Graph, name: &str, seed: u64) -> Tensor {
    Drawer::new(&oracle(), graph, seed)
        .unwrap()
        .draw(graph.nodes.iter().find(|node| &*node.name == name).unwrap())
}

fn integers(tensor: &Tensor) -> Vec<i128> {
    tensor.iter().map(|element| element.as_int()).collect()
}

#[test]
fn a_draw_depends_on_the_seed_and_the_name() {
    let one = graph("a: f32[8], b: f32[8]", "y = add(a, b)");
    let other = graph("b: f32[8]", "y = neg(b)");
    assert_eq!(drawn(&one, "b", 1), drawn(&other, "b", 1));
    assert_ne!(drawn(&one, "b", 1), drawn(&one, "b", 2));
    assert_ne!(drawn(&one, "b", 1), drawn(&one, "a", 1));
}

#[test]
fn results_stay_finite() {
    for expression in [
        "div(x, sqrt(add(transpose(w), 1e-5)))",
        "log(mul(x, w))",
        "log(neg(x))",
        "sqrt(sub(x, 3))",
        "sqrt(matmul(x, w))",
        "fused { pow(x, w) }",
        "asin(add(x, w))",
        "atanh(mul(x, 4))",
        "acosh(concat(x, w, axis=0))",
        "div(x, cast(i, to=f32))",
        "div(x, spread(w))",
        "mul(sub(1, cast(i, to=f32)), -3e38)",
    ] {
        let result = run(
            &graph("x: f32[9, 9], w: weight f32[9, 9], i: i64[9]", &format!("y = {expression}")),
            0,
        );
        assert!(result.unwrap().iter().all(|element| element.as_f64().is_finite()), "{expression}");
    }
}

#[test]
fn the_base_of_a_square_may_be_negative() {
    for square in
        ["mul(x, x)", "fused { mul(x, x) }", "pow(x, 2)", "pow(x, cast(i64[] {2}, to=f32))"]
    {
        let x = drawn(&graph("x: f32[32]", &format!("y = sqrt({square})")), "x", 0);
        assert!(x.iter().any(|element| element.as_f64() < 0.0), "{square}");
    }
}

#[test]
fn indices_stay_in_range_and_vary() {
    for expression in [
        "gather(x, i, axis=1)",
        "gather(x, add(cast(i, to=i32), 2))",
        "gather(x, add(i, i))",
        "gather(x, mul(i, 3))",
        "gather(x, where(less(i, 0), add(i, 9), i))",
        "gather(x, cum_sum(i, axis=1))",
        "gather_elements(x, reshape(i, shape=[-1, 1]))",
        "gather_nd(x, i)",
        "concat(gather(x, i), gather(transpose(x), i), axis=2)",
    ] {
        let graph = graph("x: f32[9, 5], i: i64[50, 2]", &format!("y = {expression}"));
        assert!(run(&graph, 0).is_ok(), "{expression}");
        assert!(
            integers(&drawn(&graph, "i", 0)).into_iter().collect::<HashSet<_>>().len() > 1,
            "{expression}"
        );
    }
}

#[test]
fn a_scatter_writes_no_element_twice() {
    let graph = graph("x: f32[6, 3], i: i64[6, 3]", "y = scatter_elements(x, i, x)");
    let targets: HashSet<_> =
        integers(&drawn(&graph, "i", 0)).into_iter().zip((0..3).cycle()).collect();
    assert_eq!(targets.len(), 18);
}

#[test]
fn an_integer_divisor_is_never_zero() {
    assert!(
        !integers(&drawn(&graph("a: i8[99], b: i8[99]", "y = mod(a, b)"), "b", 0)).contains(&0)
    );
}

#[test]
fn deep_networks_neither_explode_nor_forget_their_input() {
    for (layer, depth) in [
        ("relu(add(matmul(IN, W), B))", 30),
        ("add(IN, add(matmul(relu(IN), transpose(W)), B))", 120),
        ("add(IN, fused { t = matmul(IN, W); mul(mul(t, sigmoid(t)), B) })", 120),
    ] {
        let weights: String = (0..depth)
            .map(|i| format!(", w{i}: weight f32[96, 96], b{i}: weight f32[96]"))
            .collect();
        let line = |i: usize| {
            let layer = layer.replace("IN", &format!("x{i}")).replace('W', &format!("w{i}"));
            format!("x{} = {}\n", i + 1, layer.replace('B', &format!("b{i}")))
        };
        let lines: String = (0..depth).map(line).collect();
        let graph = graph(&format!("x0: f32[4, 96]{weights}"), &format!("{lines}y = x{depth}"));
        let drawers = [0, 1].map(|seed| Drawer::new(&oracle(), &graph, seed).unwrap());
        let [first, second] = [0, 1].map(|input| {
            let mut draw =
                |node: &Node| Ok(drawers[if &*node.name == "x0" { input } else { 0 }].draw(node));
            evaluate(&oracle(), &graph, &mut draw).unwrap().remove(0)
        });
        let largest = first.iter().map(|element| element.as_f64().abs()).fold(0.0, f64::max);
        assert!((0.1..300.0).contains(&largest), "{layer} reaches {largest}");
        assert!(compare(&first, &second, 0.02).first_wrong.is_some(), "{layer} ignores its input");
    }
}
