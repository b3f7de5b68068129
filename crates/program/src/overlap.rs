//! The bytes that a step's result shares with an operand that it overlaps.
//!
//! The two have separate buffers, and the members of both are alive at the step. Whatever counts
//! live bytes, or takes a member's end for the death of its bytes, must allow for that.

use std::ops::Range;

use tuck_ir::Value;

use crate::{Block, Member, Program};

impl Program {
    /// The bytes of the arena that pass from an operand's buffer to the result's during a step.
    pub fn overlapped_bytes(&self, step: Value) -> Option<Range<usize>> {
        let variant = &self.plan[step].variant;
        variant.ordered_sweep()?;
        let operand = self.plan.graph[step].operands[variant.operand()];
        let is_one_buffer = self.plan[operand].buffer == self.plan[step].buffer;
        if is_one_buffer || self.arena_of(operand) != self.arena_of(step) {
            return None;
        }
        let result = self.span_in_arena(step)?;
        let operand = self.span_in_arena(operand)?;
        let shared = result.start.max(operand.start)..result.end.min(operand.end);
        (!shared.is_empty()).then_some(shared)
    }

    /// The bytes of a member that don't pass from one buffer to another during a step. They count
    /// from the start of the block.
    pub fn outside_overlap(
        &self,
        step: Value,
        block: &Block,
        member: &Member,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let Range { start, end } = member.bytes;
        let is_in_arena = |_: &Range<usize>| self.arena_of(step) == Some(block.tile);
        let shared = self.overlapped_bytes(step).filter(is_in_arena).unwrap_or_default();
        let within = |byte: usize| byte.saturating_sub(block.offset).max(start).min(end);
        let sides = [start..within(shared.start), within(shared.end)..end];
        sides.into_iter().filter(|side| !side.is_empty())
    }

    /// From a value's lowest byte to its highest, if its buffer lies in order on one tile.
    fn span_in_arena(&self, value: Value) -> Option<Range<usize>> {
        let block = self.buffer_of(value)?.sole_block()?;
        let width = self.plan.graph[value].ty.dtype.bytes() as isize;
        let byte = |element: isize| block.offset.checked_add_signed(element.checked_mul(width)?);
        let span = self.plan[value].view.span();
        Some(byte(span.start)?..byte(span.end)?)
    }
}
