//! The proof for exchanges: every access fits its remote buffer, and the transfers of a segment,
//! which are in flight together, give what they would give one after another.

use tuck_ir::{StorageKind, Value, Variant};
use tuck_ops::{Checked, Direction, Exchange, Oracle, Resource, constant_row, remote_buffers};

use super::in_place::reads;
use super::{Checker, fault};

impl Checker<'_> {
    pub(super) fn exchanges(&self, oracle: &dyn Oracle) -> Checked<()> {
        let plan = &self.program.plan;
        remote_buffers(oracle, &plan.graph)?;
        let mut segment: Vec<(Value, Exchange)> = Vec::new();
        for value in
            plan.graph.values().filter(|&value| plan.does_work(value) || plan[value].is_merged)
        {
            let exchange =
                oracle.meaning(&plan.graph, value)?.exchange().filter(|_| plan.does_work(value));
            if !plan[value].is_merged {
                segment = Vec::from_iter(exchange.map(|exchange| (value, exchange)));
                continue;
            }
            let is_beside =
                segment.last().is_some_and(|last| plan[last.0].within == plan[value].within);
            let Some(exchange) = exchange.filter(|_| is_beside) else {
                return Err(fault(
                    self.name(value),
                    "is merged, but it and the step before it aren't exchanges of one graph",
                ));
            };
            for (other, earlier) in &segment {
                let clash = if self.disturbs(oracle, value, *other)?
                    || self.disturbs(oracle, *other, value)?
                {
                    "one writes bytes that the other uses"
                } else if self.may_share_row((value, &exchange), (*other, earlier)) {
                    "one may store the row that the other uses"
                } else {
                    continue;
                };
                let error = fault(
                    self.name(value),
                    format!("is in flight with `{}`, but {clash}", self.name(*other)),
                );
                return Err(error.at_value(self.name(*other), "merged with this"));
            }
            segment.push((value, exchange));
        }
        Ok(())
    }

    fn may_share_row(
        &self,
        (a, first): (Value, &Exchange),
        (b, second): (Value, &Exchange),
    ) -> bool {
        let [a, b] = [a, b].map(|access| constant_row(&self.program.plan.graph, access));
        matches!(first.resource, Resource::Buffer(_))
            && first.resource == second.resource
            && [first.direction, second.direction].contains(&Direction::Store)
            && a.zip(b).is_none_or(|(a, b)| a == b)
    }

    /// Whether the result of `writer` meets what `other` reads or writes.
    fn disturbs(&self, oracle: &dyn Oracle, writer: Value, other: Value) -> Checked<bool> {
        let (plan, meaning) =
            (&self.program.plan, oracle.meaning(&self.program.plan.graph, other)?);
        let operands = plan.graph[other]
            .operands
            .iter()
            .enumerate()
            .filter(|(position, _)| reads(&meaning, *position));
        let is_in_arena = |value: Value| {
            plan.kind(value) == StorageKind::Arena && plan[value].variant != Variant::Unset
        };
        for used in operands.map(|(_, &operand)| operand).chain([other]) {
            let meets = if is_in_arena(writer) && is_in_arena(used) {
                self.bytes(writer, &plan[writer].view)?.meets(&self.bytes(used, &plan[used].view)?)
            } else {
                plan[writer].buffer == plan[used].buffer
            };
            if meets {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
