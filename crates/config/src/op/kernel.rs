//! What an op declares about the target's own code for it, once that has been read.

use tuck_ir::{Name, Site};

use crate::code::Code;

/// The `kernel` of an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelDeclaration {
    /// The mapping that declares it.
    pub site: Site,
    /// Whether each tensor that has no format of its own is dense and row-major.
    pub is_dense: bool,
    /// The format of each input, by position.
    pub input_formats: Vec<Option<FormatRule>>,
    /// The format of the result.
    pub result_format: Option<FormatRule>,
    /// The memory that its tensors must lie in, but for weights.
    pub memory: Option<Name>,
    /// The bytes of working space that it needs.
    pub scratch: Option<Code>,
    /// What a call costs.
    pub cost: Option<Code>,
    /// For each axis of the result, what a piece's bounds are multiples of.
    pub grains: Option<Code>,
}

impl KernelDeclaration {
    /// The name of the result in a kernel's expressions.
    pub const RESULT: &str = "out";
    /// The name of the working space among the arguments of a kernel's C function.
    pub const SCRATCH: &str = "scratch";

    /// Every expression. Each may read the op's inputs and attributes, and [`Self::RESULT`].
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let formats = self.input_formats.iter().chain([&self.result_format]).flatten();
        let in_formats = formats.flat_map(|format| [&format.order, &format.pad_to, &format.align]);
        in_formats.chain([&self.scratch, &self.cost, &self.grains]).flatten()
    }
}

/// How a kernel needs one tensor to be stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatRule {
    /// The axes, outermost first.
    pub order: Option<Code>,
    /// What each axis is padded to a multiple of.
    pub pad_to: Option<Code>,
    /// What the address is a multiple of, in bytes.
    pub align: Option<Code>,
}
