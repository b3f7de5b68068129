//! Seeing through the copies that grouped attention makes of its keys and values.
//!
//! Exporters repeat each head with an expand, and merge the repeats with the heads by a reshape. No
//! view can do that, so it is a copy. A chain whose batch axes are split again reads the expand.

use tuck_ir::{Graph, Value};

use super::find::regroups_batches;
use crate::{Oracle, Primitive, Work};

/// The most views between an expand and the matmul that reads it.
const MAX_VIEWS: usize = 6;

/// A right factor that is the matrices of an expand, in other batch axes.
#[derive(Clone, Copy)]
pub(super) struct RepeatedHeads {
    pub(super) factor: Value,
    pub(super) expanded: Value,
    /// Whether each matrix is transposed on the way, as keys are.
    pub(super) is_transposed: bool,
}

impl RepeatedHeads {
    /// Those that a node's matmul reads, if it has one and they fill its batches.
    pub(super) fn read_by(oracle: &dyn Oracle, graph: &Graph, reader: Value) -> Option<Self> {
        let meaning = oracle.meaning(graph, reader).ok()?;
        let kernel = meaning.kernel.as_ref()?;
        let head = &kernel.steps[kernel.head()?];
        let Work::Apply(Primitive::MatMul(_)) = head.work else { return None };
        let factor = graph[reader].operands[head.operands[1]];
        let (batch, _) = graph[factor].ty.shape.split_last_chunk::<2>()?;
        if batch != head.ty.shape.split_last_chunk::<2>()?.0 {
            return None;
        }

        let mut found = Self { factor, expanded: factor, is_transposed: false };
        for _ in 0..=MAX_VIEWS {
            let view = oracle.meaning(graph, found.expanded).ok()?;
            match view.primitive()? {
                Primitive::Expand(_) => return (found.expanded != factor).then_some(found),
                Primitive::Transpose(op) if op.perm == matrix_transpose(op.perm.len()) => {
                    found.is_transposed ^= op.perm.len() >= 2;
                }
                _ if regroups_batches(&view) => {}
                _ => return None,
            }
            found.expanded = graph[found.expanded].operands[0];
        }
        None
    }
}

/// The permutation that swaps the last two of so many axes.
pub(super) fn matrix_transpose(rank: usize) -> Vec<usize> {
    let mut perm: Vec<usize> = (0..rank).collect();
    perm[rank.saturating_sub(2)..].reverse();
    perm
}
