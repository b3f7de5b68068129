//! Moving one family into the buffer of another.
//!
//! A variant fixes the view of a result relative to that of an operand. So either the result moves
//! to where the operand lies, or the operand moves to where the result lies. The one that moves
//! takes its whole family along. That is possible if it fills its family's buffer, and if strides
//! can describe where each of the other members ends up.

use tuck_ir::{Placement, Value, Variant, View};

use super::AliasModel;
use super::refusal::Refusal;
use super::remap::Remap;

/// The most values that one proposal may move.
const MAX_MOVED: usize = 4096;

/// A member of a family, with one view that it might have.
pub(super) struct MemberView {
    pub(super) value: Value,
    pub(super) view: View,
}

/// Where all the members of a family are to lie.
pub(super) struct Relocation {
    /// The buffer that they leave.
    from: Value,
    /// The buffer that they move into.
    into: Value,
    pub(super) members: Vec<MemberView>,
}

/// One of the two ways to bring a result and an operand together.
struct Attempt {
    mover: Value,
    host: Value,
    /// The mover's view in the host's buffer, if strides can describe it.
    view: Option<View>,
}

impl AliasModel<'_> {
    /// Finds where the values must lie for a variant to hold.
    pub(super) fn find_relocation(
        &self,
        value: Value,
        variant: &Variant,
    ) -> Result<Relocation, Refusal> {
        let mut first_refusal = None;
        for Attempt { mover, host, view } in self.attempts(value, variant)? {
            let Some(view) = view else { continue };
            match self.relocate(mover, &view, self.plan[host].buffer) {
                Ok(relocation) => return Ok(relocation),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        Err(first_refusal.unwrap_or(Refusal::NoStrides { value }))
    }

    /// Both ways to make a variant hold, the better first.
    fn attempts(&self, value: Value, variant: &Variant) -> Result<[Attempt; 2], Refusal> {
        let position = variant.operand();
        let operand = self.plan.graph[value].operands[position];
        let buffer = self.plan[operand].buffer;
        if self.plan[value].buffer == buffer {
            return Err(Refusal::AlreadyInBuffer { value: operand, buffer });
        }

        let meaning = self.meaning(value);
        let result_view = &self.plan[value].view;
        let operand_view = &self.plan[operand].view;
        let mut move_result = Attempt { mover: value, host: operand, view: None };
        let mut move_operand = Attempt { mover: operand, host: value, view: None };
        match variant {
            Variant::View => {
                move_result.view = self.oracle.aliases(meaning, operand_view);
                move_operand.view = meaning.operand_view(result_view);
            }
            Variant::Over(_) => {
                if operand_view.repeats() {
                    return Err(Refusal::WritesBroadcast { writer: value });
                }
                move_result.view = operand_view.reshaped(&meaning.result.shape);
                move_operand.view = result_view.reshaped(&meaning.operands[position].shape);
            }
            // A result that holds its operand would not fit in the operand's buffer.
            _ => move_operand.view = meaning.held(position).map(|it| result_view.region(&it)),
        }

        // Where the views already agree, either family may move, and the smaller one is less work.
        let views_agree = move_result.view.as_ref() == Some(result_view);
        if views_agree && self.family(operand).len() < self.family(value).len() {
            Ok([move_operand, move_result])
        } else {
            Ok([move_result, move_operand])
        }
    }

    /// The views of a whole family, if `mover` is given this view of the buffer `into`.
    pub(super) fn relocate(
        &self,
        mover: Value,
        view: &View,
        into: Value,
    ) -> Result<Relocation, Refusal> {
        let from = self.plan[mover].buffer;
        if !self.fills_buffer(mover) {
            return Err(Refusal::AlreadyInBuffer { value: mover, buffer: from });
        }
        let family = self.family(mover);
        if family.len() > MAX_MOVED {
            return Err(Refusal::TooCostly);
        }

        let remap = Remap::new(&self.plan[mover].view, view);
        // A move into a broadcast gives distinct elements one address. A write that was apart from
        // the rest of the family may then reach it, although its own view doesn't repeat.
        let moves_into_broadcast = view.repeats();
        let mut members = Vec::new();
        for &value in family {
            if self.is_pinned[value] {
                return Err(Refusal::Pinned { value });
            }
            let view = remap.apply(&self.plan[value].view).ok_or(Refusal::NoStrides { value })?;
            if self.must_be_row_major[value] && !view.is_dense() {
                return Err(Refusal::NotRowMajor { value });
            }
            if self.has_format[value] && view.axes() != self.plan[value].view.axes() {
                return Err(Refusal::KernelFormat { value });
            }
            // A value that moves to another buffer with a view that repeats is about to become a
            // view itself, and so will write nothing.
            let is_exempt = value == mover && into != from;
            let is_written = self.plan[value].variant != Variant::View && !is_exempt;
            if is_written && (moves_into_broadcast || view.repeats()) {
                return Err(Refusal::WritesBroadcast { writer: value });
            }
            members.push(MemberView { value, view });
        }
        Ok(Relocation { from, into, members })
    }

    /// Exchanges the views in the plan with those of a relocation. A second call undoes the first.
    pub(super) fn swap_views(&mut self, relocation: &mut Relocation) {
        for MemberView { value, view } in &mut relocation.members {
            self.spans[*value] = view.span();
            std::mem::swap(&mut self.plan.storage[*value].view, view);
        }
    }

    /// Makes one family of two, once the members that move have their new views.
    pub(super) fn merge_families(&mut self, relocation: &Relocation, placement: Option<Placement>) {
        let members = std::mem::take(&mut self.families[relocation.from]);
        for &member in &members {
            self.plan.storage[member].buffer = relocation.into;
        }
        self.families[relocation.into].extend(members);
        self.placements[relocation.into] = placement;
    }

    /// The values that share a value's buffer, itself included.
    pub(super) fn family(&self, value: Value) -> &[Value] {
        &self.families[self.plan[value].buffer]
    }

    /// Whether a value reaches each element of its buffer exactly once.
    pub(super) fn fills_buffer(&self, value: Value) -> bool {
        let storage = &self.plan[value];
        let buffer_elements = self.plan.graph[storage.buffer].ty.elements();
        storage.view.elements() == buffer_elements && !storage.view.repeats()
    }
}
