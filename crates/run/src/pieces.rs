//! Cutting the computation of a lazy weight into pieces that each read a bounded number of bytes.

use std::sync::Arc;

use tuck_ir::{Node, OpKind, Piece, Plan, Region, Value, Whole};
use tuck_ops::{Addends, Along, Checked, Cut, Meaning, Oracle, Read};

/// About how much of its operands one piece reads.
const PIECE_BYTES: usize = 4 << 20;

/// A region of a lazy weight, and the regions of its operands that give it.
pub(crate) struct WeightPiece {
    /// The op that computes the region, from one operand for each of `reads`.
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) region: Region,
    pub(crate) reads: Vec<OperandRegion>,
}

pub(crate) struct OperandRegion {
    /// The position of the operand among the lazy weight's.
    pub(crate) operand: usize,
    pub(crate) region: Region,
}

/// The pieces of a lazy weight. One that is small, or can't be cut, is a single piece.
pub(crate) fn pieces_of(
    oracle: &dyn Oracle,
    plan: &Plan,
    value: Value,
) -> Checked<Vec<WeightPiece>> {
    let node = &plan.graph[value];
    let meaning = oracle.meaning(&plan.graph, value)?;
    let cuts = choose_cuts(plan, node, &meaning).unwrap_or_default();
    if cuts.len() < 2 {
        let mut reads = Vec::new();
        for (operand, ty) in meaning.operands.iter().enumerate() {
            reads.push(OperandRegion { operand, region: Region::whole(&ty.shape) });
        }
        return Ok(vec![WeightPiece { meaning, region: Region::whole(&node.ty.shape), reads }]);
    }

    let operands = node.operands.iter().map(|&operand| &plan.graph[operand]);
    let whole = Arc::new(Whole {
        name: node.name.clone(),
        op: node.op.clone(),
        operands: operands.map(|operand| (operand.name.clone(), operand.ty.clone())).collect(),
    });
    cuts.iter().map(|cut| piece_for(oracle, &meaning, &whole, cut)).collect()
}

fn piece_for(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    whole: &Arc<Whole>,
    cut: &Cut,
) -> Checked<WeightPiece> {
    let mut reads = Vec::new();
    let mut types = Vec::new();
    for read in meaning.reads_of_cut(oracle, cut, Addends::Last)? {
        if let Read::Operand(operand, region) = read {
            types.push(meaning.operands[operand].with_shape(region.shape()));
            reads.push(OperandRegion { operand, region });
        }
    }
    let region = meaning.region_of(cut);
    let op = OpKind::Piece(Piece { whole: whole.clone(), region: region.clone() });
    Ok(WeightPiece { meaning: oracle.shape(&op.into(), &types)?, region, reads })
}

/// An axis of the result that can be cut. The greatest is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CuttableAxis {
    /// The stride of the largest operand's axis that follows this one.
    stride: usize,
    along: Along,
    extent: usize,
    /// What the length of a cut must be a multiple of.
    grain: usize,
}

/// Cuts along the coarsest axis of the largest operand, so that each piece touches few of its
/// pages.
fn choose_cuts(plan: &Plan, node: &Node, meaning: &Meaning) -> Option<Vec<Cut>> {
    let (largest, _) = meaning.operands.iter().enumerate().max_by_key(|(_, ty)| ty.bytes())?;
    let cuttable = |axis: usize| {
        let along = Along::Axis(axis);
        let (operand_axis, _) = meaning.index_map.follower(largest, along)?;
        let (_, stride) = plan[node.operands[largest]].view.axes()[operand_axis];
        let (extent, grain) = meaning.index_map.divisible(along, &meaning.result)?;
        Some(CuttableAxis { stride: stride.unsigned_abs(), along, extent, grain })
    };
    let CuttableAxis { along, extent, grain, .. } =
        (0..meaning.result.rank()).filter_map(cuttable).max()?;

    let bytes_read: usize = meaning.operands.iter().map(|ty| ty.bytes()).sum();
    let count = bytes_read.div_ceil(PIECE_BYTES).max(1);
    let length = extent.div_ceil(count).next_multiple_of(grain);
    let starts = (0..extent).step_by(length);
    Some(starts.map(|start| Cut { along, range: start..extent.min(start + length) }).collect())
}
