//! The gradients that ops declare.

use indexmap::IndexMap;
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Name, Site};

use crate::code::Source;
use crate::op::{bad, input_position};
use crate::{Code, Document, OpHeader};

pub(crate) type GradientEntry = IndexMap<Name, Source>;

/// The gradient of some of an op's inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpGradient {
    /// Each input's position, and its gradient.
    pub inputs: Vec<(usize, Code<Block>)>,
}

impl OpGradient {
    /// The name of the op's result.
    pub const RESULT: &str = "out";
    /// The name of the result's gradient.
    pub const OF_RESULT: &str = "grad";
    /// The name of the answer that declares nothing for the case in hand.
    pub const UNDECLARED: &str = "none";
    /// The names that a gradient reads besides the op's own.
    pub const NAMES: [&str; 3] = [Self::RESULT, Self::OF_RESULT, Self::UNDECLARED];

    /// This op's gradient, if a file that maps ops to their gradients has it.
    pub fn read(file: &Document, header: &OpHeader) -> Result<Option<Self>, Diagnostic> {
        file.get(&header.name)
            .map(|entry| Self::declare(&entry.read()?, header, &entry.site))
            .transpose()
    }

    pub(crate) fn declare(
        entry: &GradientEntry,
        header: &OpHeader,
        site: &Site,
    ) -> Result<Self, Diagnostic> {
        let inputs = header.inputs.iter().map(|input| &input.name);
        let mut own = inputs.chain(header.attributes.iter().map(|slot| &slot.name));
        if let Some(name) =
            own.find(|name| !entry.is_empty() && Self::NAMES.iter().any(|taken| **taken == ***name))
        {
            let message = format!("`{name}` has a meaning of its own in a gradient");
            return Err(bad(site.clone(), message, "rename the op's input or attribute"));
        }
        let input = |(name, source): (&Name, &Source)| -> Result<_, Diagnostic> {
            Ok((
                input_position(header, name, site.key(name))?,
                Code::block(&source.0, site.field(name))?,
            ))
        };
        Ok(Self { inputs: entry.iter().map(input).collect::<Result<_, _>>()? })
    }

    /// The gradient of the input at this position.
    pub fn of(&self, input: usize) -> Option<&Code<Block>> {
        self.inputs.iter().find(|declared| declared.0 == input).map(|declared| &declared.1)
    }
}
