//! The search of `inplace`, against plain enumeration and on graphs where the greedy plan is wrong.

use std::sync::Arc;

use fastrand::Rng;
use tuck_config::{Target, options};
use tuck_driver::Compilation;
use tuck_ir::{Graph, Plan, Value, Variant};
use tuck_lower::Lowering;
use tuck_ops::Oracle;
use tuck_plan::{AliasModel, Arrivals, Footprint, Reordering};

use crate::seeds;
use crate::support::with_compilation;

/// With no rules, the only forms are those that compute a value once for each reader.
const SEARCHED: &str =
    "passes: [{ plain: { engine: inplace, overlap: false } }, schedule, lower, pack]";
const GREEDY: &str =
    "passes: [{ plain: { engine: inplace, overlap: false, effort: 0 } }, schedule, lower, pack]";

/// A graph of six ops on matrices of 16 rows, which returns whatever nothing reads.
fn random_graph(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut values = vec![("x".to_string(), 16), ("z".to_string(), 4)];
    let mut unread = Vec::new();
    let mut weights = String::new();
    let mut lines = String::new();
    for index in 0..6 {
        // Reading a recent value keeps the orders few enough to list.
        let (a, width) = values[rng.usize(values.len() - 2..values.len())].clone();
        let (b, other_width) = values[rng.usize(..values.len())].clone();
        let (op, width) = match rng.usize(..6) {
            0 | 1 if width == other_width => (format!("add({a}, {b})"), width),
            1 | 2 => (format!("concat({a}, {b}, axis=1)"), width + other_width),
            3 if width > 4 => (format!("slice({a}, starts=[0], ends=[4], axes=[1])"), 4),
            4 => {
                let columns = 4 << rng.usize(..4);
                weights += &format!(", w{index}: weight f32[{width}, {columns}]");
                (format!("matmul({a}, w{index})"), columns)
            }
            _ => (format!("tanh({a})"), width),
        };
        let name = format!("v{index}");
        lines += &format!("{name} = {op}\n");
        unread.retain(|unread: &String| !op.contains(unread));
        unread.push(name.clone());
        values.push((name, width));
    }
    let outputs = unread.join(", ");
    format!("graph main(x: f32[16, 16], z: f32[16, 4]{weights}) {{\n{lines}return {outputs}\n}}")
}

/// The plan of every set of variants that can hold together.
fn every_plan(oracle: &dyn Oracle, graph: &Graph) -> Vec<Plan> {
    let plain = tuck_plan::plain(oracle, graph).unwrap();
    let mut variants: Vec<(Value, Variant)> = Vec::new();
    for (value, meaning) in oracle.meanings(&plain.graph).unwrap().iter_enumerated() {
        variants.extend(meaning.proposals().into_iter().map(|it| (value, it.variant)));
    }

    let model = AliasModel::new(oracle, plain, &Arrivals::default(), Reordering::Allowed).unwrap();
    let mut models = vec![model];
    for (value, variant) in variants {
        for mut model in models.clone() {
            if model.propose(value, &variant).is_ok() {
                models.push(model);
            }
        }
    }
    models.into_iter().map(|model| model.finish().plan).collect()
}

/// Every order of a plan in which the parameters come first.
fn every_order(plan: &Plan) -> Vec<Vec<Value>> {
    let graph = &plan.graph;
    let mut orders = vec![Vec::from_iter(graph.values().filter(|&it| graph[it].op.is_parameter()))];
    while orders[0].len() < graph.nodes.len() {
        let mut longer = Vec::new();
        for order in &orders {
            for next in graph.values().filter(|value| !order.contains(value)) {
                if plan.predecessors(next).all(|earlier| order.contains(&earlier)) {
                    longer.push([order.as_slice(), &[next]].concat());
                }
            }
        }
        orders = longer;
    }
    orders
}

fn packed_arena(oracle: &dyn Oracle, plan: Plan) -> usize {
    let asked =
        Lowering { options: &options::Lower::default(), target: &Target::default(), kept: &[] };
    let program = tuck_lower::lower(oracle, Arc::new(plan), asked).unwrap().program;
    tuck_lower::pack(&program, 64, &options::Pack { effort: 50_000, ..Default::default() }, &|| ())
        .0
        .arena_bytes()
}

/// The least arena of any plan of a graph, in any of the orders that give that plan its least peak.
fn least_arena(oracle: &dyn Oracle, graph: &Graph) -> usize {
    let mut least = usize::MAX;
    for plan in every_plan(oracle, graph) {
        let footprint = Footprint::of(&plan, &[]);
        let peak = |order: &Vec<Value>| footprint.profile(order).into_iter().max().unwrap();
        let orders = every_order(&plan);
        let peaks: Vec<usize> = orders.iter().map(peak).collect();
        let least_peak = *peaks.iter().min().unwrap();
        for (order, peak) in orders.iter().zip(peaks) {
            // No arena is below its peak.
            if peak == least_peak && peak < least {
                least = least.min(packed_arena(oracle, plan.reordered(order).plan));
            }
        }
    }
    least
}

fn arena(compilation: &Compilation<'_>) -> usize {
    compilation.program().unwrap().arena_bytes()
}

/// The message of the decision with this code.
fn decision(compilation: &Compilation<'_>, code: &str) -> Option<String> {
    let mut notes = compilation.notes(compilation.pipeline().passes.len());
    notes.find(|note| note.code == code).map(|note| note.message.clone())
}

#[test]
fn the_search_finds_what_plain_enumeration_does() {
    let mut improved = 0;
    let mut proved = 0;
    let seeds = seeds("TUCK_EXTRACTION", 24);
    for seed in seeds.clone() {
        let text = random_graph(seed);
        let greedy = with_compilation(&text, GREEDY, arena);
        with_compilation(&text, SEARCHED, |compilation| {
            let source = compilation.after(0).unwrap();
            let least = least_arena(compilation.oracle(), source.graph());
            let found = arena(compilation);
            let planned = compilation.after(1).unwrap();
            if planned.graph().nodes.len() == source.graph().nodes.len() {
                assert_eq!(found, least, "seed {seed}:\n{text}");
            } else {
                // It computes something twice, which the enumeration never does.
                assert!(found <= least, "seed {seed}:\n{text}");
            }
            improved += usize::from(found < greedy);
            proved += usize::from(decision(compilation, "best-plan").unwrap().contains("proved"));
        });
    }
    let count = seeds.count();
    assert!(improved >= count / 10, "only {improved} of the graphs need a search");
    assert!(proved >= count * 3 / 4, "only {proved} of the plans are proved best");
}

/// Either `b` or `c` may write over `a`, and it makes no difference which.
const TIE: &str = "graph main(x: f32[64]) {
  a = exp(x)
  b = relu(a)
  c = neg(a)
  y = mul(b, c)
  return y
}";

fn is_in_place(text: &str, options: &str, name: &str) -> bool {
    let pipeline = format!("passes: [{{ inplace: {{ overlap: false, {options} }} }}, lower]");
    with_compilation(text, &pipeline, |compilation| {
        let program = compilation.program().unwrap();
        program.plan[crate::support::value(&program, name)].variant != Variant::Fresh
    })
}

#[test]
fn a_priority_breaks_a_tie() {
    assert!(is_in_place(TIE, "", "b"));
    assert!(is_in_place(TIE, "values: { c: 50 }", "c"));
    assert!(!is_in_place(TIE, "values: { c: 50 }", "b"));
}

/// As a view, `column` would keep all of `x` alive beside `wide`.
const COLUMN: &str = "graph main(x: f32[64, 64], w: weight f32[1, 128]) {
  column = slice(x, starts=[0], ends=[1], axes=[1])
  wide = matmul(column, w)
  return wide
}";

#[test]
fn a_priority_does_not_buy_a_larger_arena_but_0_does() {
    assert!(is_in_place(COLUMN, "effort: 0", "column"));
    assert!(!is_in_place(COLUMN, "values: { column: 500 }", "column"));
    assert!(!is_in_place(TIE, "values: { b: 0, c: 0 }", "b"));
    assert!(!is_in_place(TIE, "values: { b: 0, c: 0 }", "c"));
}

#[test]
fn the_runner_up_is_given_with_its_price() {
    with_compilation(COLUMN, SEARCHED, |compilation| {
        assert!(decision(compilation, "best-plan").unwrap().contains("proved best"));
        assert_eq!(
            decision(compilation, "runner-up").unwrap(),
            "the runner-up would take 15.50 KiB more: in it `column` is a view of `x`"
        );
    });
}

#[test]
fn without_effort_there_is_no_search() {
    with_compilation(COLUMN, GREEDY, |compilation| {
        assert_eq!(decision(compilation, "best-plan"), None);
    });
}

#[test]
fn only_a_rule_that_may_recompute_has_a_product_computed_twice() {
    // With a second `matmul(z, w)` added onto `t`, `p` dies before `t` is made.
    let text = "graph main(z: f32[64, 4], w: weight f32[4, 64], u: weight f32[1, 64]) {
      p = matmul(z, w)
      s = reduce_max(p, axes=[1])
      t = matmul(s, u)
      y = add(p, t)
      return y
    }";
    let products = |recompute: bool| {
        let sides = "match: 'add(matmul(a, b), c)', to: 'fused { add(matmul(a, b), c) }'";
        let rule = format!("{{ name: accumulate, {sides}, recompute: {recompute} }}");
        let pipeline = format!(
            "passes: [{{ mine: {{ engine: inplace, overlap: false, rules: [{rule}] }} }}, lower]"
        );
        with_compilation(text, &pipeline, |compilation| {
            let program = compilation.program().unwrap();
            let meanings = compilation.oracle().meanings(&program.plan.graph).unwrap();
            meanings.iter().filter(|meaning| meaning.accumulates()).count()
        })
    };
    assert_eq!(products(true), 3);
    assert_eq!(products(false), 2);
}
