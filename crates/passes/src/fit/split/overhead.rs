//! What it costs at run time to compute a node in pieces.

use tuck_ir::Value;
use tuck_ops::Along;

use super::demand::DemandedRows;
use super::recipe::NodeTiling;
use crate::fit::baseline::Baseline;
use crate::fit::cost::Cost;

/// The share of a step's time that a piece with no work is charged. It is still a node to plan.
const IDLE_PIECE: f64 = 1.0 / 16.0;

/// What cutting a node adds to the arithmetic and to the time, given its typical `piece`.
pub(super) fn cost_of_pieces(
    baseline: &Baseline,
    value: Value,
    tiling: NodeTiling,
    piece: &DemandedRows,
) -> Cost {
    let mut cost = Cost::default();
    let meaning = baseline.meaning(value);
    let result = &meaning.result;
    let costs = baseline.costs;
    let flops = meaning.flops as f64;
    let extent = tiling.extent as f64;
    let pieces = (extent / piece.advance).ceil();

    let does_work = baseline.does_work(value);
    cost.time += pieces * costs.step.get() * if does_work { 1.0 } else { IDLE_PIECE };
    // In remote memory, a piece is one run of bytes for each index of the axes outside the cut.
    if let Along::Axis(axis) = tiling.along
        && meaning.exchange().is_some()
    {
        let runs: usize = result.shape[..axis].iter().product();
        cost.time += pieces * costs.remote_run.get() * runs as f64;
    }

    // A halo that is computed again repeats arithmetic, and so does adding up partial sums.
    let computed_rows = (piece.needed.end - piece.needed.start).min(extent);
    let repeated_share = (computed_rows / piece.advance - 1.0).max(0.0);
    let mut added_flops = flops * repeated_share;
    if tiling.along == Along::Sum {
        added_flops += (pieces - 1.0) * result.elements() as f64;
    }
    if let Some(chain) = &meaning.chain {
        added_flops += (pieces - 1.0) * chain.flops_at_border(tiling.along) as f64;
    }

    // A kernel's own cost covers its reads and its idle lanes.
    if meaning.declares_cost() {
        let overhead = (pieces - 1.0) * meaning.piece_overhead(tiling.along).as_f64();
        cost.flops += added_flops;
        cost.time +=
            baseline.compute_time_of(value) * repeated_share + overhead * costs.kernel.get();
        return cost;
    }

    // A piece that is thin in the innermost axis leaves some of the vector lanes idle.
    let mut idle_time = 0.0;
    if tiling.along == Along::Axis(result.rank().saturating_sub(1)) {
        let whole_time =
            flops * costs.operation.get() + baseline.dense_bytes(value) as f64 * costs.byte.get();
        idle_time = whole_time * (costs.lanes.get() / piece.advance - 1.0).max(0.0);
    }

    let revisited = bytes_revisited(baseline, value, tiling.along);
    let cache_discount = if revisited <= costs.cache.bytes() as f64 { 0.5 } else { 1.0 };
    let revisit_time = (pieces - 1.0) * revisited * costs.byte.get() * cache_discount;

    cost.flops += added_flops;
    cost.time += added_flops * costs.operation.get() + idle_time + revisit_time;
    cost
}

/// The bytes that every piece of a node goes through again.
fn bytes_revisited(baseline: &Baseline, value: Value, along: Along) -> f64 {
    let meaning = baseline.meaning(value);
    if along == Along::Sum {
        // The partial sums are read and written.
        return 2.0 * baseline.dense_bytes(value) as f64;
    }
    let mut bytes = 0.0;
    // An op without arithmetic, such as a gather, reads little of an operand that isn't cut.
    if meaning.flops > 0 {
        for (position, &operand) in baseline.graph()[value].operands.iter().enumerate() {
            if meaning.index_map.follower(position, along).is_none() {
                bytes += baseline.dense_bytes(operand) as f64;
            }
        }
    }
    bytes
}
