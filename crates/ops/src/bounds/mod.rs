//! Ops on bounded types, whose extents depend on the sizes of a run.
//!
//! A bounded op has no arithmetic of its own. In each run it is the static op that [`Meaning::at`]
//! gives: the same op, with that run's numbers in place of the extents in its operands' types and
//! its attributes. Inference shows that this op is well typed at every size, and that its result is
//! the bounded result at that size. What it can't show, it refuses.
//!
//! The passes see the op at its bound. Each answer that would hold only there is withheld:
//!
//! - `primitives` infers the extents of a result, with `reshapes` and `slices`.
//! - `sharing` says which views and held operands stay in their places at every size.
//! - `cuts` takes from an index map the cuts that would move with the sizes.
//! - `numbers` makes tensors of extents, and `at_sizes` gives the static op.
//!
//! A body needs nothing more. There `shape(x)` gives extents, which no function takes for plain
//! numbers, and a comparison has a value only if that is the same at every size.

mod at_sizes;
mod cuts;
mod numbers;
mod primitives;
mod reshapes;
mod sharing;
mod slices;

use std::collections::BTreeSet;

pub(crate) use cuts::with_extents_of_whole;
pub(crate) use primitives::{BoundedResult, infer_extents};
use tuck_ir::{Diagnostic, Dimension, Extent, Graph, Op, Type, listed};

use crate::Meaning;

/// The code of every refusal that is due to a bounded dimension.
pub const BOUND: &str = "bound";

impl Meaning {
    /// Whether what the op does depends on the sizes of a run.
    pub fn is_bounded(&self) -> bool {
        is_bounded(&self.op, &self.operands) || self.result.is_bounded()
    }

    /// The dimensions whose sizes bear on what the op does.
    pub fn dimensions(&self) -> BTreeSet<Dimension> {
        let mut dimensions = dimensions_of(self.local_op(), &self.operands);
        dimensions.extend(self.result.dimensions());
        dimensions.extend(self.body().into_iter().flat_map(Graph::dimensions));
        dimensions
    }
}

/// Whether an op or one of its operands names a bounded dimension.
pub(crate) fn is_bounded(op: &Op, operands: &[Type]) -> bool {
    op.is_bounded() || operands.iter().any(Type::is_bounded)
}

/// The bounded dimensions that an op and its operands name.
pub(crate) fn dimensions_of(op: &Op, operands: &[Type]) -> BTreeSet<Dimension> {
    let mut dimensions = op.dimensions();
    dimensions.extend(operands.iter().flat_map(Type::dimensions));
    dimensions
}

/// The refusal of an op that can't carry the bounded dimensions of its operands and attributes.
pub(crate) fn refusal(op: &Op, operands: &[Type], why: &str) -> Diagnostic {
    let subject = format!("`{}` on ({})", op.label(), listed(operands));
    cannot_carry(&subject, &Vec::from_iter(dimensions_of(op, operands)), why)
}

/// The refusal of an op, a pass or a target that can't carry these dimensions.
pub fn cannot_carry(subject: &str, dimensions: &[Dimension], why: &str) -> Diagnostic {
    let names = listed(dimensions.iter().map(|dimension| format!("`{}`", dimension.name)));
    let (noun, fixed) = match dimensions {
        [_] => ("dimension", "it"),
        _ => ("dimensions", "one of them, or each,"),
    };
    let message = format!("{subject} can't carry the bounded {noun} {names}: {why}");
    let help = format!("give {fixed} a fixed size, and compile once for each size that you need");
    Diagnostic::error(BOUND, message).help(help)
}

/// The extents that two shapes broadcast to. Only an axis that is always 1 is stretched.
pub(crate) fn broadcast_extents(a: &[Extent], b: &[Extent]) -> Option<Vec<Extent>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut extents = long.to_vec();
    for (extent, other) in extents.iter_mut().rev().zip(short.iter().rev()) {
        if extent.constant() == Some(1) {
            *extent = other.clone();
        } else if other.constant() != Some(1) && other != extent {
            return None;
        }
    }
    Some(extents)
}
