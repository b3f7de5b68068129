//! The gradients that ops declare.

use indexmap::IndexMap;
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, Site};

use super::header::{OpHeader, bad_op};
use crate::code::{Code, Source};
use crate::yaml::Document;

/// Each input's name, and the expression for its gradient.
pub(super) type GradientEntry = IndexMap<Name, Source>;

/// The gradient that an op declares for one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputGradient {
    /// The input's position.
    pub input: usize,
    /// The expression for its gradient.
    pub code: Code<Block>,
}

/// The gradients that an op declares, which need not cover all its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpGradient {
    /// The gradients, in the order that they are written.
    pub inputs: Vec<InputGradient>,
}

impl OpGradient {
    /// The name of the op's result.
    pub const RESULT: &str = "out";
    /// The name of the result's gradient.
    pub const OF_RESULT: &str = "grad";
    /// What a gradient evaluates to where it declares nothing for these operands.
    pub const UNDECLARED: &str = "none";
    /// The names that a gradient reads besides the op's own.
    pub const NAMES: [&str; 3] = [Self::RESULT, Self::OF_RESULT, Self::UNDECLARED];

    /// Reads an op's gradients from a file that maps the names of ops to them, if it has the op.
    pub fn read(file: &Document, header: &OpHeader) -> Result<Option<Self>, Diagnostic> {
        let Some(entry) = file.get(&header.name) else { return Ok(None) };
        Self::declare(&entry.read()?, header, &entry.site).map(Some)
    }

    pub(super) fn declare(
        entry: &GradientEntry,
        header: &OpHeader,
        site: &Site,
    ) -> Result<Self, Diagnostic> {
        if entry.is_empty() {
            return Ok(Self::default());
        }
        let attributes = header.attributes.iter().map(|slot| &slot.name);
        for name in header.input_names().chain(attributes) {
            if Self::NAMES.contains(&&**name) {
                let message =
                    format!("the name `{name}` is reserved in an op that declares gradients");
                return Err(bad_op(site.clone(), message, "rename the op's input or attribute"));
            }
        }
        let mut inputs = Vec::new();
        for (name, source) in entry {
            inputs.push(InputGradient {
                input: header.input_position(name, site.key(name))?,
                code: Code::block(&source.text, site.field(name))?,
            });
        }
        Ok(Self { inputs })
    }

    /// The gradient of the input at this position.
    pub fn of(&self, input: usize) -> Option<&Code<Block>> {
        self.inputs.iter().find(|declared| declared.input == input).map(|declared| &declared.code)
    }
}
