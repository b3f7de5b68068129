//! What an edit changed in a plan.

use std::collections::HashSet;

use tuck_driver::Ir;
use tuck_ir::syntax::{Form, quoted};
use tuck_ir::{Name, Plan, Size, StorageKind, Value, Variant, counted, listed};
use tuck_ops::{Checked, Oracle};
use tuck_report::{grouped, live_bytes, table};

use crate::cli::diff::Style;
use crate::cli::progress::SegmentCounts;
use crate::support::terminal::escaped_name;

/// How many steps or choices are named, of those that came and of those that went.
const MAX_LISTED: usize = 4;

/// A plan in words. Two compilations number their values apart, so only names can be compared.
pub(super) struct PlanOutline {
    /// Only a program has one.
    arena: Option<usize>,
    peak: usize,
    steps: Vec<String>,
    in_place: Vec<String>,
}

/// What had to be done again after an edit.
pub(super) struct Work {
    /// The passes that ran, in order.
    pub(super) passes: Vec<Name>,
    pub(super) segments: SegmentCounts,
}

impl Work {
    fn rows(&self) -> Vec<[String; 2]> {
        let passes = if self.passes.is_empty() {
            "no pass".into()
        } else {
            escaped_name(&listed(&self.passes))
        };
        let mut rows = vec![["ran".into(), passes]];
        let SegmentCounts { needed, planned } = self.segments;
        if needed > 0 {
            let share = format!("{} of {} again", grouped(planned), counted(needed, "segment"));
            rows.push(["planned".into(), share]);
        }
        rows
    }
}

impl PlanOutline {
    pub(super) fn of(oracle: &dyn Oracle, ir: &Ir) -> Checked<Self> {
        let program = ir.lowered(oracle)?;
        let plan = &program.plan;
        let describe_step =
            |value: Value| format!("{} ({})", name_of(plan, value), plan.graph[value].op.label());
        Ok(Self {
            arena: (ir.form() == Form::Program).then(|| program.arena_bytes()),
            peak: live_bytes(&program),
            steps: program.steps().map(|step| describe_step(step.value)).collect(),
            in_place: plan.graph.values().filter_map(|it| describe_in_place(plan, it)).collect(),
        })
    }

    /// A table of the work that was done, and of what it changed. It is safe for a terminal.
    pub(super) fn since(&self, before: &Self, work: &Work, style: Style) -> String {
        let mut rows = work.rows();
        if let (Some(old), Some(new)) = (before.arena, self.arena) {
            rows.push(["arena".into(), size_change(old, new)]);
        }
        rows.push(["peak".into(), size_change(before.peak, self.peak)]);
        rows.extend(list_change("steps", &before.steps, &self.steps, style));
        rows.extend(list_change("in place", &before.in_place, &self.in_place, style));
        table(&rows)
    }
}

fn name_of(plan: &Plan, value: Value) -> String {
    quoted(&plan.graph[value].name).replace(char::is_control, "?")
}

/// How a value shares the arena's memory with its operands, if it does.
fn describe_in_place(plan: &Plan, value: Value) -> Option<String> {
    let operand = |position: usize| name_of(plan, plan.graph[value].operands[position]);
    let how = match &plan[value].variant {
        Variant::Over(position) => format!("over {}", operand(*position)),
        Variant::Overlaps { operand: position, .. } => format!("overlaps {}", operand(*position)),
        Variant::Holds(positions) => {
            let held: Vec<String> = positions.iter().map(|&position| operand(position)).collect();
            format!("holds {}", held.join(" "))
        }
        Variant::View if plan.kind(value) == StorageKind::Arena => format!("views {}", operand(0)),
        Variant::View | Variant::Fresh | Variant::Lazy | Variant::Unset => return None,
    };
    Some(format!("{} {how}", name_of(plan, value)))
}

fn size_change(old: usize, new: usize) -> String {
    if old == new {
        return format!("{}, as before", Size(new));
    }
    let sign = if new < old { '-' } else { '+' };
    format!("{} → {} ({sign}{})", Size(old), Size(new), Size(old.abs_diff(new)))
}

/// The rows for a list that has changed: its lengths, what came and what went.
fn list_change(label: &str, old: &[String], new: &[String], style: Style) -> Vec<[String; 2]> {
    if old == new {
        return Vec::new();
    }
    let added = only_in(new, old);
    let removed = only_in(old, new);
    let lengths = if added.is_none() && removed.is_none() {
        format!("{}, in another order", grouped(new.len()))
    } else {
        format!("{} → {}", grouped(old.len()), grouped(new.len()))
    };
    let mut rows = vec![[label.into(), lengths]];
    let marked = style.replacement(removed.as_deref().as_slice(), added.as_deref().as_slice());
    rows.extend(marked.added.into_iter().chain(marked.removed).map(|line| [String::new(), line]));
    rows
}

/// The first few of `items` that `others` lacks, if there are any, as a line of a diff.
fn only_in(items: &[String], others: &[String]) -> Option<String> {
    let others: HashSet<&String> = others.iter().collect();
    let only: Vec<&String> = items.iter().filter(|item| !others.contains(item)).collect();
    if only.is_empty() {
        return None;
    }
    let mut text = listed(only.iter().take(MAX_LISTED));
    if only.len() > MAX_LISTED {
        text += &format!(" and {} more", grouped(only.len() - MAX_LISTED));
    }
    Some(format!(" {}", escaped_name(&text)))
}
