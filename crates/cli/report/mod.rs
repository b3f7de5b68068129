//! A program's figures, for people and for programs.

mod explain;
mod json;
mod passes;
mod summary;

use std::collections::BTreeSet;

pub(crate) use explain::Explainer;
pub(crate) use json::json;
pub(crate) use passes::passes;
pub(crate) use summary::summary;
use tuck_ir::Value;
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

/// The arithmetic of a run.
pub(crate) fn flops(oracle: &dyn Oracle, program: &Program) -> Checked<u64> {
    program
        .steps()
        .try_fold(0, |sum: u64, step| Ok(sum.saturating_add(oracle.meaning(&program.plan.graph, step.value)?.flops)))
}

/// The bytes of the weights and constants that steps read. A derived weight counts in place of its sources.
pub(crate) fn weight_bytes(program: &Program) -> usize {
    let plan = &program.plan;
    let operands = program.steps().flat_map(|step| plan.graph[step.value].operands.clone());
    let owners: BTreeSet<Value> =
        operands.filter(|&operand| plan.is_static(operand)).map(|operand| plan[operand].buffer).collect();
    owners.into_iter().map(|owner| plan.graph[owner].ty.bytes()).sum()
}

/// The most that is alive at one step.
pub(crate) fn live_bytes(program: &Program) -> usize {
    program.peak().map_or(0, |(_, live)| live)
}

/// A buffer that is alive at some node.
pub(crate) struct Alive {
    /// The value that it holds there.
    pub(crate) value: Value,
    /// How many of its bytes are alive.
    pub(crate) bytes: usize,
    /// The last step to touch those bytes, or nothing if they outlast the run.
    pub(crate) until: Option<Value>,
}

/// The buffers that are alive at a node, largest first.
pub(crate) fn alive_at(program: &Program, at: Value) -> Vec<Alive> {
    let plan = &program.plan;
    // A buffer is known by the largest value that has been put in it, and of equals the latest.
    let mut holders: Vec<Option<Value>> = vec![None; plan.storage.len()];
    for (value, node) in plan.graph.iter().filter(|(value, node)| {
        node.op.is_parameter() || *value <= at && plan[*value].variant != tuck_ir::Variant::View
    }) {
        let holder = &mut holders[plan[value].buffer.index()];
        *holder = holder.filter(|&earlier| plan.graph[earlier].ty.bytes() > node.ty.bytes()).or(Some(value));
    }
    let alive = program.buffers.iter().filter_map(|buffer| {
        let members = || buffer.members.iter().filter(|member| program.lifetime(member).contains(&at.index()));
        let until = members().max_by_key(|member| program.lifetime(member).end)?.last;
        Some(Alive {
            value: holders[buffer.owner.index()].unwrap_or(buffer.owner),
            bytes: members().map(|member| member.bytes.len()).sum(),
            until,
        })
    });
    let mut alive: Vec<_> = alive.collect();
    alive.sort_by_key(|alive| std::cmp::Reverse(alive.bytes));
    alive
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count of operations, as in `3.63 GFLOP`.
pub(crate) fn arithmetic(flops: u64) -> String {
    let unit = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|unit| flops as f64 >= unit.0);
    unit.map_or(format!("{flops} FLOP"), |(scale, prefix)| format!("{:.2} {prefix}FLOP", flops as f64 / scale))
}

/// Rows in indented columns. `sides` has a `>` for each column that is aligned to the right.
pub(crate) fn table<const N: usize>(sides: &str, rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.chars().count());
        if sides.as_bytes().get(column) == Some(&b'>') {
            format!("  {padding}{text}")
        } else {
            format!("  {text}{padding}")
        }
    };
    let line = |row: &[String; N]| row.iter().enumerate().map(cell).collect::<String>().trim_end().to_string() + "\n";
    rows.iter().map(line).collect()
}
