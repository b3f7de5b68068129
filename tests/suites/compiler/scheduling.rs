//! The scheduler against brute force on small graphs, and against the known best order of wide
//! ones.

use std::collections::BTreeMap;

use fastrand::Rng;
use tuck_driver::{Ir, Request};
use tuck_ir::{Plan, Value, listed};
use tuck_plan::{Footprint, Schedule, Scheduling, schedule};

use crate::database;

/// Up to eight steps over vectors of very different lengths, so that the order matters.
fn graph(rng: &mut Rng) -> String {
    let mut lengths = vec![rng.usize(1..20)];
    let mut is_read = vec![true];
    let mut lines = String::new();
    for next in 1..=rng.usize(4..=8) {
        let a = rng.usize(..next);
        let b = rng.usize(..next);
        let growth = rng.usize(1..60);
        let (expression, length) = match rng.u8(..8) {
            0 | 1 => (format!("concat(v{a}, v{b}, axis=0)"), lengths[a] + lengths[b]),
            2 if lengths[a] == lengths[b] || lengths[b] == 1 => {
                (format!("add(v{a}, v{b})"), lengths[a])
            }
            2 => (format!("neg(v{a})"), lengths[a]),
            3 => (format!("slice(v{a}, starts=[0], ends=[{growth}])"), lengths[a].min(growth)),
            4 | 5 => (format!("reduce(v{a}, by='sum', axes=[0])"), 1),
            _ => (format!("pad(v{a}, pads=[0, {growth}], mode='edge')"), lengths[a] + growth),
        };
        is_read[a] = true;
        is_read[b] |= expression.contains(", v");
        lines += &format!("  v{next} = {expression}\n");
        lengths.push(length);
        is_read.push(false);
    }
    let unread = (0..lengths.len()).filter(|&value| !is_read[value]);
    let outputs = listed(unread.map(|value| format!("v{value}")));
    format!("graph main(v0: f32[{}]) {{\n{lines}  return {outputs}\n}}", lengths[0])
}

fn peak(footprint: &Footprint, order: &[Value]) -> usize {
    footprint.profile(order).into_iter().max().unwrap()
}

/// Whether a value has yet to run, and all that it waits for has.
fn can_follow(plan: &Plan, done: &[Value], value: Value) -> bool {
    !done.contains(&value) && plan.predecessors(value).all(|earlier| done.contains(&earlier))
}

/// The least peak of all the orders that start with `done`.
fn least_peak(plan: &Plan, footprint: &Footprint, done: &[Value]) -> usize {
    let ready = plan.graph.values().filter(|&value| can_follow(plan, done, value));
    let peaks = ready.map(|value| least_peak(plan, footprint, &[done, &[value]].concat()));
    peaks.min().unwrap_or_else(|| peak(footprint, done))
}

#[test]
fn no_order_has_a_lower_peak_than_the_schedule() {
    let mut db = database();
    let mut improved = 0;
    db.set_file("inplace.yaml", "passes: [inplace: { effort: 0 }]");
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let text = graph(rng);
        db.set_file("model.tuck", text.clone());
        let compilation = db.compile(&Request::new("model.tuck", "inplace.yaml")).unwrap();
        let Ir::Plan(aliased) = compilation.after(1).unwrap() else {
            panic!("`inplace` makes a plan")
        };
        let plain = tuck_plan::plain(compilation.oracle(), compilation.model().unwrap().ir.graph())
            .unwrap();
        let kept = if rng.bool() { vec![Value::at(0)] } else { vec![] };
        for (plan, kept) in [(&plain, &kept[..]), (&*aliased, &[])] {
            let footprint = Footprint::of(plan, kept);
            let priorities = &BTreeMap::new();
            let scheduling =
                Scheduling { kept, priorities, fetches: &[], effort: 1_000_000, poll: &|| () };
            let Schedule { order, profile, .. } = schedule(plan, scheduling);
            assert_eq!(order.len(), plan.graph.nodes.len());
            assert!(
                (0..order.len()).all(|at| can_follow(plan, &order[..at], order[at])),
                "seed {seed}:\n{plan}"
            );
            assert_eq!(profile, footprint.profile(&order));
            let least = least_peak(plan, &footprint, &[]);
            assert_eq!(peak(&footprint, &order), least, "seed {seed}:\n{plan}");
            let written_order: Vec<_> = plan.graph.values().collect();
            improved += usize::from(least < peak(&footprint, &written_order));
        }
    }
    assert!(improved > 40, "the order mattered in only {improved} plans");
}

#[test]
fn readers_of_one_value_run_as_they_are_needed_whatever_their_order_in_the_text() {
    const READERS: usize = 40;
    let mut db = database();
    for seed in 0..4 {
        let mut readers: Vec<_> =
            (0..READERS).map(|at| format!("  b{at} = mul(x, {at}.5)\n")).collect();
        Rng::with_seed(seed).shuffle(&mut readers);
        let product =
            (1..READERS).fold("b0".to_owned(), |so_far, at| format!("matmul({so_far}, b{at})"));
        let text = format!(
            "graph main(x: f32[8, 8]) {{\n{}  y = {product}\n  return y\n}}",
            readers.concat()
        );
        db.set_file("model.tuck", text);
        let compilation = db.compile(&Request::new("model.tuck", "default")).unwrap();
        // `x`, and a matmul's operands and result.
        assert_eq!(compilation.program().unwrap().arena_bytes(), 4 * 256, "seed {seed}");
    }
}
