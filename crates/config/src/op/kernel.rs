//! What an op declares about the target's own code for it, once that has been read.

use tuck_ir::{Diagnostic, Name, Site, SweepDirection};

use super::declaration::OpDeclaration;
use crate::code::Code;
use crate::files::Files;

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
    /// The operand that its result may overlap, and the order that it works in.
    pub overlap: Option<OverlapRule>,
    /// Its function, unless C calls a hook for it.
    pub c: Option<CDeclaration>,
}

impl KernelDeclaration {
    /// The name of the result in a kernel's expressions.
    pub const RESULT: &str = "out";
    /// The name of the working space among the arguments of a kernel's C function.
    pub const SCRATCH: &str = "scratch";
    /// The name of the order that tuck has chosen, among the arguments of a kernel that has both.
    pub const IS_BACKWARD: &str = "is_backward";

    /// Whether it can work in either order, and so is told which.
    pub fn has_both_orders(&self) -> bool {
        self.overlap.as_ref().is_some_and(|rule| rule.direction == SweepDirection::Either)
    }

    /// Every expression but the arguments of its function. Each may read the op's inputs and
    /// attributes, and [`Self::RESULT`].
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let formats = self.input_formats.iter().chain([&self.result_format]).flatten();
        let in_formats = formats.flat_map(|format| [&format.order, &format.pad_to, &format.align]);
        let in_overlap =
            self.overlap.iter().flat_map(|it| [&it.axis, &it.band, &it.lead, &it.when]);
        in_formats.chain(in_overlap).chain([&self.scratch, &self.cost, &self.grains]).flatten()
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

/// How a kernel works through its result, so that this may overlap an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OverlapRule {
    /// The mapping that declares it.
    pub site: Site,
    /// The operand's position.
    pub over: usize,
    /// Which band comes first.
    pub direction: SweepDirection,
    /// The axis of the result that the bands divide.
    pub axis: Option<Code>,
    /// How many indices of that axis a band has.
    pub band: Option<Code>,
    /// The least lead, in bytes.
    pub lead: Option<Code>,
    /// Its condition.
    pub when: Option<Code>,
}

/// The C function of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CDeclaration {
    /// The mapping that declares it.
    pub site: Site,
    /// The path of the file that defines it.
    pub file: Name,
    /// Its name.
    pub function: Name,
    /// What a step passes it.
    pub arguments: Vec<Code>,
    /// The sizes that it passes after those, which are no constants of the step's function.
    pub variables: Vec<Code>,
}

impl CDeclaration {
    /// The text of the function's file.
    pub fn read_file(&self, files: &dyn Files) -> Result<String, Diagnostic> {
        files.text(&self.file).map_err(|error| error.at(self.site.field("file"), "named here"))
    }
}

impl OpDeclaration {
    /// Refuses a kernel whose C file can't be read, whether or not any C will be written.
    pub fn check_c_file(&self, files: &dyn Files) -> Result<(), Diagnostic> {
        match self.kernel.as_ref().and_then(|kernel| kernel.c.as_ref()) {
            Some(c) => c.read_file(files).map(drop),
            None => Ok(()),
        }
    }
}
