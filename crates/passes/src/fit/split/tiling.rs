//! Choosing how thick the pieces of one node are.

use tuck_ir::Value;
use tuck_ops::Along;

use super::recipe::NodeTiling;
use crate::fit::baseline::Baseline;

/// How many nodes back a last node looks for a grain to keep in step with.
const GRAIN_REACH: usize = 12;
/// A last node's pieces grow to that grain if they are at least this fraction of it.
const NEAR_GRAIN: f64 = 0.5;

/// What a node's pieces should be like.
#[derive(Clone, Copy)]
pub(super) struct PieceWish {
    pub(super) along: Along,
    pub(super) bytes: usize,
    pub(super) max_count: usize,
    pub(super) is_sink: bool,
    /// Whether the node sets the pace of the turns.
    pub(super) is_last: bool,
}

pub(super) struct ChosenTiling {
    pub(super) tiling: NodeTiling,
    /// Any wish for at least this many bytes gives pieces as thick. It is 0 if they can't be thinner.
    pub(super) least_bytes: usize,
}

/// The tiling of a node that comes nearest to a wish, if the node can be cut along that axis.
pub(super) fn choose_tiling(
    baseline: &Baseline,
    value: Value,
    wish: PieceWish,
) -> Option<ChosenTiling> {
    let PieceWish { along, is_sink, .. } = wish;
    let meaning = baseline.meaning(value);
    let (extent, grain) = meaning.index_map.divisible(along, &meaning.result)?;

    let row_bytes = largest_cut_bytes(baseline, value, along).max(1) as f64 / extent as f64;
    let wanted = (wish.bytes as f64 / row_bytes) as usize;
    // There are at most `max_count` pieces, and at least two.
    let fewest_rows = extent.div_ceil(wish.max_count.max(2));
    let rows = wanted.max(fewest_rows).min(extent.div_ceil(2));
    let mut piece_rows = (rows / grain).max(1) * grain;

    let can_be_thinner = piece_rows > grain && piece_rows > fewest_rows;
    let least_bytes = if can_be_thinner { (piece_rows as f64 * row_bytes) as usize + 1 } else { 0 };

    // A turn that takes whole heads, or whole windows, leaves none half read for the next.
    if wish.is_last
        && let Some(step) = earlier_grain(baseline, value, along)
        && step.is_multiple_of(grain)
        && 2 * step <= extent
        && piece_rows as f64 >= NEAR_GRAIN * step as f64
    {
        piece_rows = (piece_rows / step).max(fewest_rows.div_ceil(step)) * step;
    }
    let tiling = NodeTiling { along, extent, grain, piece_rows, is_sink };
    Some(ChosenTiling { tiling, least_bytes })
}

/// The size of the largest tensor that cutting a node divides: its result, or an operand.
fn largest_cut_bytes(baseline: &Baseline, value: Value, along: Along) -> usize {
    let index_map = &baseline.meaning(value).index_map;
    let mut largest = if along == Along::Sum { 0 } else { baseline.bytes(value) };
    for (position, &operand) in baseline.graph()[value].operands.iter().enumerate() {
        let bytes = baseline.bytes(operand);
        if bytes > largest && index_map.follower(position, along).is_some() {
            largest = bytes;
        }
    }
    largest
}

/// The grain of the nearest earlier node that has one, if the way there keeps the size of a row.
fn earlier_grain(baseline: &Baseline, mut value: Value, mut along: Along) -> Option<usize> {
    for _ in 0..GRAIN_REACH {
        let index_map = &baseline.meaning(value).index_map;
        let followed = |(position, &operand): (usize, &Value)| {
            let (axis, window) = index_map.follower(position, along)?;
            (window.mul == window.div && baseline.is_in_arena(operand)).then_some((operand, axis))
        };
        let operands = baseline.graph()[value].operands.iter().enumerate();
        let (operand, axis) = operands.filter_map(followed).max()?;

        let grain = baseline.meaning(operand).index_map.grains[axis]?;
        if grain > 1 {
            return Some(grain);
        }
        value = operand;
        along = Along::Axis(axis);
    }
    None
}
