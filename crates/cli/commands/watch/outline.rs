//! What an edit changed in a plan.

use std::collections::HashSet;

use tuck_driver::Ir;
use tuck_ir::syntax::{Form, quoted};
use tuck_ir::{Name, Size, StorageKind, Value, Variant, listed};
use tuck_ops::{Checked, Oracle};
use tuck_report::{grouped, live_bytes, table};

/// How many steps or choices are named, of those that came and of those that went.
const LISTED: usize = 4;

/// A plan by its names, which stay put when an edit moves its values.
pub(super) struct Outline {
    /// Only a program has one.
    arena: Option<usize>,
    peak: usize,
    steps: Vec<String>,
    in_place: Vec<String>,
}

impl Outline {
    pub(super) fn of(oracle: &dyn Oracle, ir: &Ir) -> Checked<Self> {
        let program = ir.lowered(oracle)?;
        let (plan, graph) = (&program.plan, &program.plan.graph);
        let name = |value: Value| quoted(&graph[value].name).replace(char::is_control, "?");
        let choice = |value: Value| {
            let operand = |position: &usize| name(graph[value].operands[*position]);
            match &plan[value].variant {
                Variant::Over(position) => {
                    Some(format!("{} over {}", name(value), operand(position)))
                }
                Variant::Holds(held) => Some(format!(
                    "{} holds {}",
                    name(value),
                    held.iter().map(operand).collect::<Vec<_>>().join(" ")
                )),
                Variant::View if plan.kind(value) == StorageKind::Arena => {
                    Some(format!("{} views {}", name(value), operand(&0)))
                }
                Variant::View | Variant::Fresh | Variant::Lazy | Variant::Unset => None,
            }
        };
        Ok(Self {
            arena: (ir.form() == Form::Program).then(|| program.arena_bytes()),
            peak: live_bytes(&program),
            steps: program
                .steps()
                .map(|step| format!("{} ({})", name(step.value), graph[step.value].op.label()))
                .collect(),
            in_place: graph.values().filter_map(choice).collect(),
        })
    }

    /// A table of the passes that ran, and of what they changed.
    pub(super) fn since<'a>(&self, before: &Self, ran: impl Iterator<Item = &'a Name>) -> String {
        let ran = Some(listed(ran)).filter(|ran| !ran.is_empty()).unwrap_or("no pass".into());
        let mut rows = vec![["ran".into(), ran]];
        rows.extend(
            before
                .arena
                .zip(self.arena)
                .map(|(before, after)| ["arena".into(), sizes(before, after)]),
        );
        rows.push(["peak".into(), sizes(before.peak, self.peak)]);
        for (label, before, after) in
            [("steps", &before.steps, &self.steps), ("in place", &before.in_place, &self.in_place)]
        {
            if before == after {
                continue;
            }
            let changes: Vec<_> = [only_in('+', after, before), only_in('-', before, after)]
                .into_iter()
                .flatten()
                .collect();
            let counts = match changes.is_empty() {
                true => format!("{}, in another order", grouped(after.len())),
                false => format!("{} → {}", grouped(before.len()), grouped(after.len())),
            };
            rows.push([label.into(), counts]);
            rows.extend(changes.into_iter().map(|line| [String::new(), line]));
        }
        table(&rows)
    }
}

fn sizes(before: usize, after: usize) -> String {
    if before == after {
        return format!("{}, as before", Size(after));
    }
    let sign = if after < before { '-' } else { '+' };
    format!("{} → {} ({sign}{})", Size(before), Size(after), Size(before.abs_diff(after)))
}

/// The first few of `items` that `others` lacks, if there are any.
fn only_in(sign: char, items: &[String], others: &[String]) -> Option<String> {
    let others: HashSet<_> = others.iter().collect();
    let mut only = items.iter().filter(|item| !others.contains(item));
    let (first, more) = (listed(only.by_ref().take(LISTED)), only.count());
    let rest = if more > 0 { format!(" and {} more", grouped(more)) } else { String::new() };
    (!first.is_empty()).then(|| format!("{sign} {first}{rest}"))
}
