//! One call of a kernel, whole or as a piece, and the room that it needs in the kernel's memory.

use tuck_ir::{Op, Plan, Region, StorageKind, Value, Variant, View};
use tuck_ops::{Format, Meaning};

use crate::formats::has_format;

/// What a call reads or writes of one of the plan's values.
#[derive(Clone)]
pub(super) struct CallTensor {
    pub(super) value: Value,
    pub(super) region: Region,
    /// The buffer that it lies in, unless it has no elements, or is a weight that no run copies.
    pub(super) buffer: Option<Value>,
    /// Whether the region is stored as the kernel needs it. Otherwise it needs a copy, in whichever
    /// memory it lies.
    pub(super) is_well_stored: bool,
    is_padded: bool,
    /// The view of such a copy.
    pub(super) copy_view: View,
    /// The room that the copy takes.
    pub(super) copy_bytes: usize,
}

impl CallTensor {
    /// `alignment` is that of the kernel's memory.
    pub(super) fn new(
        plan: &Plan,
        value: Value,
        region: Region,
        format: Option<&Format>,
        alignment: usize,
    ) -> Self {
        let ty = &plan.graph[value].ty;
        let is_in_arena = plan.kind(value) == StorageKind::Arena && !region.is_empty();
        let copy_view = format.map_or_else(|| View::dense(&region.shape()), |it| it.view.clone());
        let slots = format.map_or(copy_view.elements(), |format| format.padded.elements());
        let alignment = alignment.max(format.map_or(1, |format| format.alignment));
        Self {
            value,
            buffer: is_in_arena.then(|| plan[value].buffer),
            is_well_stored: format.is_none_or(|it| region_has_format(plan, value, &region, it)),
            is_padded: format.is_some_and(Format::is_padded),
            copy_view,
            copy_bytes: (slots * ty.dtype.bytes()).next_multiple_of(alignment),
            region,
        }
    }

    /// The same tensor as an operand. A weight that is stored in another way than the kernel needs
    /// is converted when the program is loaded, unless it is updated. Then each run must copy it.
    fn into_operand(mut self, plan: &Plan) -> Self {
        let buffer = plan[self.value].buffer;
        let is_updated = || plan.graph.updates().iter().any(|&(_, weight)| weight == buffer);
        if self.buffer.is_none() && !self.is_well_stored && is_updated() {
            self.buffer = Some(buffer);
        }
        self
    }

    pub(super) fn is_whole(&self, plan: &Plan) -> bool {
        self.region == Region::whole(&plan.graph[self.value].ty.shape)
    }

    /// Whether it must be copied, given which buffers lie in the kernel's memory.
    pub(super) fn is_staged(&self, is_resident: &dyn Fn(Value) -> bool) -> bool {
        self.buffer.is_some_and(|buffer| !(self.is_well_stored && is_resident(buffer)))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.value == other.value
            && self.region == other.region
            && self.copy_view == other.copy_view
    }
}

/// Whether a region of a value has a format, wherever along its axis it is cut.
fn region_has_format(plan: &Plan, value: Value, region: &Region, format: &Format) -> bool {
    let ty = &plan.graph[value].ty;
    let view = &plan[value].view;
    let at_start = view.region(&Region::whole(&region.shape()));
    let mut cut_axes = (0..ty.rank()).filter(|&axis| region.range(axis).len() < ty.shape[axis]);
    has_format(plan, value, &at_start, format)
        && cut_axes.all(|axis| {
            let (_, stride) = view.axes()[axis];
            let (stored_extent, _) = format.padded.axes()[axis];
            // Padding after a cut would be the next piece's elements.
            stored_extent == region.range(axis).len()
                && (stride.unsigned_abs() * ty.dtype.bytes()).is_multiple_of(format.alignment)
        })
}

/// A step's kernel, or a piece of it.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) op: Op,
    pub(super) operands: Vec<CallTensor>,
    pub(super) result: CallTensor,
    /// The operand that it writes over, whether both are copies or neither is.
    pub(super) overwritten: Option<usize>,
    scratch_bytes: usize,
}

impl Call {
    /// The call that writes a `region` of a step's result, from `reads` of the step's operands.
    pub(super) fn new(
        plan: &Plan,
        step: Value,
        meaning: &Meaning,
        reads: Vec<OperandRead>,
        region: Region,
        alignment: usize,
    ) -> Self {
        let is_overwritten =
            |read: &OperandRead| plan[step].variant == Variant::Over(read.position);
        let overwritten = reads.iter().position(is_overwritten);
        let mut operands = Vec::new();
        for (index, OperandRead { position, region }) in reads.into_iter().enumerate() {
            let value = plan.graph[step].operands[position];
            let format = meaning.operand_format(index);
            operands
                .push(CallTensor::new(plan, value, region, format, alignment).into_operand(plan));
        }
        let mut result = CallTensor::new(plan, step, region, meaning.result_format(), alignment);

        let stays_in_place = |&index: &usize| {
            let operand: &CallTensor = &operands[index];
            meaning.overwrites(index)
                && operand.is_well_stored == result.is_well_stored
                && operand.copy_bytes == result.copy_bytes
                && operand.copy_view.coalesced() == result.copy_view.coalesced()
        };
        let kept = overwritten.filter(stays_in_place);
        // A call that can't work in place must not write where it reads. All of a step can, if its
        // operand needs no copy.
        let is_as_planned = |index: usize| result.is_whole(plan) && operands[index].is_well_stored;
        if overwritten != kept && !overwritten.is_some_and(is_as_planned) {
            result.is_well_stored = false;
        }
        let scratch_bytes = meaning.scratch_bytes().next_multiple_of(alignment);
        Self { op: meaning.op.clone(), operands, result, overwritten: kept, scratch_bytes }
    }

    /// Has its padded tensors copied. No room was kept for their padding where they lie, if the
    /// step is too large for its memory.
    pub(super) fn distrust_padding(&mut self) {
        let is_padded = |it: &CallTensor| it.is_padded && it.buffer.is_some();
        let target =
            self.operands.iter().find(|it| is_padded(it) && it.buffer == self.result.buffer);
        if is_padded(&self.result) || target.is_some() {
            self.result.is_well_stored = false;
        }
        for (position, operand) in self.operands.iter_mut().enumerate() {
            let follows_result = self.overwritten == Some(position) && !self.result.is_well_stored;
            operand.is_well_stored &= !is_padded(operand) && !follows_result;
        }
    }

    /// Its operands, and then its result.
    pub(super) fn tensors(&self) -> impl Iterator<Item = &CallTensor> {
        self.operands.iter().chain([&self.result])
    }

    /// The room that it needs besides the buffers that are resident.
    pub(super) fn room(&self, is_resident: &dyn Fn(Value) -> bool) -> usize {
        let mut copies: Vec<&CallTensor> = Vec::new();
        let own_result = Some(&self.result).filter(|_| self.overwritten.is_none());
        for tensor in self.operands.iter().chain(own_result) {
            if tensor.is_staged(is_resident) && !copies.iter().any(|copy| copy.is_same(tensor)) {
                copies.push(tensor);
            }
        }
        copies.iter().map(|copy| copy.copy_bytes).fold(self.scratch_bytes, usize::saturating_add)
    }

    /// The room that it needs in an empty memory.
    pub(super) fn room_alone(&self) -> usize {
        self.room(&|_| false)
    }
}

/// A region of one of a step's operands.
pub(super) struct OperandRead {
    pub(super) position: usize,
    pub(super) region: Region,
}
