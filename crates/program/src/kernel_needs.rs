//! What a plan's kernels need of its buffers besides their elements: padding and alignment.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tuck_ir::{Plan, Value, View};
use tuck_ops::{Checked, Format, Oracle};

use crate::Program;

/// What a kernel's scratch is aligned to at least, which suits the widest element.
pub(crate) const SCRATCH_ALIGNMENT: usize = size_of::<u64>();

/// The padding and the alignment that the steps of a plan declare.
#[derive(Default)]
pub struct KernelNeeds {
    /// For each value that some step pads, its elements and the padding, as a view of its buffer.
    padded_views: BTreeMap<Value, View>,
    /// For each owner of such a value, the byte at which the padding ends.
    padded_ends: BTreeMap<Value, usize>,
    /// By the owner of each buffer that needs one.
    alignments: BTreeMap<Value, usize>,
}

impl KernelNeeds {
    /// The needs of a plan, in which each step has its formats, on a machine of this many tiles.
    pub fn of(oracle: &dyn Oracle, plan: &Plan, tiles: usize) -> Checked<Self> {
        let mut needs = Self::default();
        for (step, meaning) in oracle.meanings(&plan.graph)?.iter_enumerated() {
            let Some(formats) = meaning.formats(tiles).filter(|_| plan.does_work(step)) else {
                continue;
            };
            let tensors = plan.graph[step].operands.iter().chain([&step]);
            for (&tensor, format) in tensors.zip(formats.operands.iter().chain([&formats.result])) {
                if let Some(format) =
                    format.as_ref().filter(|it| it.has_strides_of(&plan[tensor].view))
                {
                    needs.add(plan, tensor, format);
                }
            }
            if let Some(scratch) = plan.scratch(step) {
                needs.align(plan[scratch].buffer, SCRATCH_ALIGNMENT);
            }
        }
        Ok(needs)
    }

    fn add(&mut self, plan: &Plan, value: Value, format: &Format) {
        let owner = plan[value].buffer;
        self.align(owner, format.alignment);
        if !format.is_padded() {
            return;
        }
        let padded = format.padded.shifted(plan[value].view.offset());
        let end = padded.span().end.max(0) as usize * plan.graph[value].ty.dtype.bytes();
        let known_end = self.padded_ends.entry(owner).or_default();
        *known_end = end.max(*known_end);

        // Padded views have no gaps, so the longest covers the others.
        let known = self.padded_views.entry(value).or_insert_with(|| padded.clone());
        if padded.elements() > known.elements() {
            *known = padded;
        }
    }

    fn align(&mut self, owner: Value, alignment: usize) {
        let known = self.alignments.entry(owner).or_insert(1);
        *known = alignment.max(*known);
    }

    /// What the address of a buffer must be a multiple of.
    pub fn alignment(&self, owner: Value) -> usize {
        self.alignments.get(&owner).copied().unwrap_or(1)
    }

    /// How many bytes a buffer must have for all its padding to lie within it.
    pub fn padded_bytes(&self, owner: Value) -> usize {
        self.padded_ends.get(&owner).copied().unwrap_or(0)
    }

    /// The plan in which each view takes in its padding. It serves only to work out which bytes are
    /// alive, since such a view no longer has its value's shape.
    pub fn with_padding<'a>(&self, plan: &'a Plan) -> Cow<'a, Plan> {
        let mut plan = Cow::Borrowed(plan);
        for (&value, view) in &self.padded_views {
            plan.to_mut().storage[value].view = view.clone();
        }
        plan
    }
}

impl Program {
    /// Gives each buffer the alignment that its kernels need, which a program's text leaves out.
    pub fn align_for_kernels(&mut self, oracle: &dyn Oracle) -> Checked<()> {
        let needs = KernelNeeds::of(oracle, &self.plan, self.tiles)?;
        for buffer in &mut self.buffers {
            buffer.alignment = needs.alignment(buffer.owner);
        }
        Ok(())
    }
}
