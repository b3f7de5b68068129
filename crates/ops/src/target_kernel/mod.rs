//! Target kernels: ops that the target's own code runs.
//!
//! An op with a `kernel` key is one step whatever its body is. The body says what the step means,
//! and a [`TargetKernel`] says what the code that runs it needs. It is not the fused form that
//! tuck's own loops run, which is [`Kernel`](crate::Kernel). No op has both, so nothing that relies
//! on the order of tuck's loops can be assumed of a target's.

mod body;
mod c_call;
mod cost;
mod format;

use tuck_ir::{Name, Op, Site, Sweep, SweepDirection};

pub(crate) use self::body::CutBody;
pub use self::body::{BodyStep, FlatBody};
pub use self::c_call::{CArgument, KernelCCall};
pub use self::cost::OpCost;
pub use self::format::{Format, StepFormats};
use crate::{Along, Declaration, IndexMap, Library, Meaning};

/// What one call of a target's code needs, on operands of given types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetKernel {
    /// The op that is called. For a piece, it has the piece's own attributes, such as its pads.
    pub call: Op,
    /// What the call computes, unless the op is opaque.
    pub body: Option<FlatBody>,
    /// What each region of the result reads, whether or not some call computes just that region.
    pub body_map: IndexMap,
    /// How each operand must be stored. Any strides will do for one that has no format.
    pub operand_formats: Vec<Option<Format>>,
    /// How the result must be stored.
    pub result_format: Option<Format>,
    /// How its result may overlap an operand.
    pub overlap: Option<DeclaredOverlap>,
    pub(crate) memory: Option<Name>,
    pub(crate) scratch_bytes: usize,
    pub(crate) cost: Option<OpCost>,
    /// For each axis of the result, what one more piece along it adds to the cost.
    pub(crate) piece_overheads: Vec<OpCost>,
}

/// The order that a target kernel works in, and the operand that its result may therefore overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeclaredOverlap {
    /// The operand's position.
    pub operand: usize,
    /// The bands, in the direction that the kernel goes, which may be either.
    pub sweep: Sweep,
    /// The lead that the kernel needs whatever its body reads, in bytes.
    pub least_lead: usize,
}

impl DeclaredOverlap {
    /// Whether the kernel's code can run in these bands, in this order.
    pub fn allows(&self, sweep: Sweep) -> bool {
        self.sweep == sweep || self.sweep == Sweep { direction: SweepDirection::Either, ..sweep }
    }
}

impl TargetKernel {
    /// The `kernel` mapping in the YAML, for a message that blames it.
    pub fn site(&self, library: &Library) -> Option<Site> {
        let declaration = library.find(&self.call.label()).and_then(Declaration::yaml)?;
        Some(declaration.kernel.as_ref()?.site.clone())
    }
}

impl Meaning {
    /// What the op costs to run: what its target kernel declares, or else its arithmetic.
    pub fn cost(&self) -> OpCost {
        let declared = self.target_kernel.as_ref().and_then(|kernel| kernel.cost);
        declared.unwrap_or(OpCost::of_arithmetic(self.flops))
    }

    /// Whether a target kernel says what the op costs, reading and writing included.
    pub fn declares_cost(&self) -> bool {
        self.target_kernel.as_ref().is_some_and(|kernel| kernel.cost.is_some())
    }

    /// What one more piece adds to a target kernel's cost, as when each call prepares its weights.
    pub fn piece_overhead(&self, along: Along) -> OpCost {
        match (&self.target_kernel, along) {
            (Some(kernel), Along::Axis(axis)) => kernel.piece_overheads[axis],
            _ => OpCost::ZERO,
        }
    }

    /// The memory in which the op needs its result, its scratch, and its operands but for weights.
    pub fn required_memory(&self) -> Option<&Name> {
        self.target_kernel.as_ref()?.memory.as_ref()
    }

    /// The working space that the op needs in the arena while it runs.
    pub fn scratch_bytes(&self) -> usize {
        self.target_kernel.as_ref().map_or(0, |kernel| kernel.scratch_bytes)
    }

    /// How the op needs this operand to be stored, unless any strides will do.
    pub fn operand_format(&self, operand: usize) -> Option<&Format> {
        self.target_kernel.as_ref()?.operand_formats[operand].as_ref()
    }

    /// How the op needs its result to be stored, unless any strides will do.
    pub fn result_format(&self) -> Option<&Format> {
        self.target_kernel.as_ref()?.result_format.as_ref()
    }

    /// Whether code other than tuck's runs the op, so that its cost is whatever it declares.
    pub fn is_external(&self) -> bool {
        self.target_kernel.is_some() || self.is_opaque()
    }

    /// The overlap that a target kernel declares.
    pub fn declared_overlap(&self) -> Option<DeclaredOverlap> {
        self.target_kernel.as_ref()?.overlap
    }

    /// Whether no pass may look inside the op's body, to rewrite it or to fuse it with others.
    pub fn is_sealed(&self) -> bool {
        self.is_pinned || self.target_kernel.is_some()
    }
}
