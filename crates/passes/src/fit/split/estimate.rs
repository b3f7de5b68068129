//! Estimating what a split saves and costs, from index maps alone.
//!
//! In each turn, the last node of a stretch computes one piece, and each earlier node computes what
//! the later ones then need. So the [`Estimator`] walks backwards from the last node, and carries
//! that **demand** along: which rows of which earlier values are read in a typical turn. When it
//! reaches a value, the demand on it says how that value is cut, and the value's index map turns
//! this into a demand on its operands.
//!
//! How a node is cut depends only on the nodes after it. So one walk estimates the stretches of
//! every length that end at the same node.
//!
//! Rows are counted in real numbers here, since the typical turn is an average.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Value, Variant};
use tuck_ops::{Along, Reach, Window};

use super::recipe::{Halo, NodeTiling, Sliding, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::cost::Cost;
use crate::fit::problem::Fitting;

/// The share of a step's time that a piece with no work is charged. It is still a node to plan.
const IDLE_PIECE: f64 = 1.0 / 16.0;
/// How much larger than its tiling says a piece may be, rather than leave a sliver.
const OVERSIZE: f64 = 1.25;

/// What a split is expected to take.
#[derive(Clone, Copy, Debug)]
pub(super) struct SplitEstimate {
    peak_if_sliding: usize,
    peak_if_not_sliding: usize,
    pub(super) cost: Cost,
}

impl SplitEstimate {
    /// The most bytes that are alive while the stretch runs.
    pub(super) fn peak(&self, sliding: Sliding) -> usize {
        match sliding {
            Sliding::Assumed => self.peak_if_sliding,
            Sliding::Doubted => self.peak_if_not_sliding,
        }
    }
}

/// What becomes of the node that a stretch is extended by.
#[derive(Clone, Copy)]
pub(super) enum AddedNode {
    /// It is computed in pieces.
    Tiled(NodeTiling),
    /// It runs whole, before the first turn.
    Whole,
    /// No stretch of this recipe can reach back so far.
    Impossible,
}

/// What the nodes of the stretch so far need of an earlier value.
struct OperandDemand {
    /// `None` if they need all of it at once.
    rows: Option<DemandedRows>,
    /// The last node of a turn that needs those rows.
    last_reader: Value,
}

/// The rows of a value that its readers need in one turn.
struct DemandedRows {
    axis: usize,
    needed: Range<f64>,
    /// How many rows further on the next turn is.
    advance: f64,
}

/// The rows that one typical piece of a node computes.
struct TypicalPiece {
    computed: Range<f64>,
    /// How many rows further on the next piece is.
    advance: f64,
}

/// How many rows of a tiled value are alive.
struct LiveRows {
    /// Those that are alive all the time.
    resident: f64,
    /// Those that are alive only from their node to its last reader, in each turn.
    transient: f64,
}

/// The walk backwards from a recipe's last node.
pub(super) struct Estimator<'a> {
    baseline: &'a Baseline,
    asked: &'a Fitting<'a>,
    recipe: SplitRecipe,
    /// The demands on the values before the stretch so far, which are its operands.
    demands: FxHashMap<Value, OperandDemand>,
    /// The fraction of its axis that the last node does in a turn.
    pace: f64,

    /// The bytes of pieces that are alive at each node of a turn, counted back from the last.
    transient_bytes: Vec<f64>,
    most_transient_bytes: f64,
    /// The bytes that are alive through all the turns: halos, and values that are computed whole.
    resident_bytes: f64,
    /// The bytes of the results that can't slide, and so take all their room from the first turn.
    rigid_result_bytes: f64,
    /// The bytes of the operands that nothing needs after the stretch.
    dying_bytes: f64,
    /// The bytes of those dying operands that can't be freed before the last turn.
    rigid_dying_bytes: f64,

    has_halo: bool,
    next_distinct_size: usize,
    cost: Cost,
}

impl<'a> Estimator<'a> {
    /// An empty stretch. The first node to extend it by is the recipe's last.
    pub(super) fn new(baseline: &'a Baseline, asked: &'a Fitting<'a>, recipe: SplitRecipe) -> Self {
        Self {
            baseline,
            asked,
            recipe,
            demands: FxHashMap::default(),
            pace: 1.0,
            transient_bytes: Vec::new(),
            most_transient_bytes: 0.0,
            resident_bytes: 0.0,
            rigid_result_bytes: 0.0,
            dying_bytes: 0.0,
            rigid_dying_bytes: 0.0,
            has_halo: false,
            next_distinct_size: 0,
            cost: Cost::default(),
        }
    }

    /// The estimate for the stretch so far, which has been extended back to `first`.
    pub(super) fn estimate(&self, first: Value) -> SplitEstimate {
        let before = self.baseline.carried_before(first) as f64;
        let after = self.baseline.carried_after(self.recipe.last) as f64;
        // If results slide, the bytes outside the stretch change evenly, and so peak at one end.
        let in_first_turn = before + self.rigid_result_bytes;
        let in_last_turn = after + self.rigid_dying_bytes;
        // If they don't, all the operands and all the results lie side by side.
        let side_by_side = after + self.dying_bytes;
        SplitEstimate {
            peak_if_sliding: (in_first_turn.max(in_last_turn) + self.inner_bytes()) as usize,
            peak_if_not_sliding: (side_by_side + self.inner_bytes()) as usize,
            cost: self.cost,
        }
    }

    /// The bytes that the inside of the stretch takes. Extending it never lowers them.
    pub(super) fn inner_bytes(&self) -> f64 {
        self.resident_bytes + self.most_transient_bytes
    }

    /// Whether neighbouring pieces of some node read some of the same rows.
    pub(super) fn has_halo(&self) -> bool {
        self.has_halo
    }

    /// A size of piece above which a recipe with smaller pieces would still cut every node so far
    /// as this one does. It is 0 if they are all as finely cut as they can be.
    pub(super) fn next_distinct_size(&self) -> usize {
        self.next_distinct_size
    }

    /// Extends the stretch by the node just before it.
    pub(super) fn extend(&mut self, value: Value) -> AddedNode {
        let baseline = self.baseline;
        let last = self.recipe.last;
        let op = &baseline.graph()[value].op;
        self.transient_bytes.push(0.0);

        // A value is stored whole before any of it is loaded, so no stretch holds both ends of a
        // spill.
        if baseline.is_spilled(value)
            && baseline.users[value].first().is_none_or(|&user| user <= last)
        {
            return AddedNode::Impossible;
        }
        if op.is_parameter() {
            return AddedNode::Impossible;
        }
        // These take no room in the arena, and no time in a run.
        if op.is_source() || baseline.is_fixed_weight(value) {
            return AddedNode::Whole;
        }

        let demand = self.take_demand(value);
        let Some(tiling) = self.choose_tiling(value, demand.as_ref()) else {
            self.count_whole(value);
            return AddedNode::Whole;
        };
        // Pieces that compute their halos again overlap, so they can't be joined into a result.
        if self.recipe.halo == Halo::Recompute
            && !tiling.is_sink
            && baseline.is_read_after(value, last)
        {
            return AddedNode::Impossible;
        }
        if value == last {
            self.pace = 1.0 / tiling.piece_count() as f64;
        }
        self.count_tiled(value, tiling, demand);
        AddedNode::Tiled(tiling)
    }

    /// How a node is cut, given what its readers need of it. `None` means that it runs whole.
    fn choose_tiling(
        &mut self,
        value: Value,
        demand: Option<&OperandDemand>,
    ) -> Option<NodeTiling> {
        let along = match demand {
            Some(demand) => Along::Axis(demand.rows.as_ref()?.axis),
            None => self.axis_of_sink(value)?,
        };
        // The partial sums of an update would be whole, and in the arena.
        if along == Along::Sum && (!self.asked.rounding || self.baseline.is_update(value)) {
            return None;
        }
        let meaning = self.baseline.meaning(value);
        let (extent, grain) = meaning.index_map.divisible(along, &meaning.result)?;

        let largest = self.largest_cut_bytes(value, along).max(1);
        let wanted = (self.recipe.piece_bytes as f64 / largest as f64 * extent as f64) as usize;
        // There are at most `max_pieces` pieces, and at least two.
        let fewest_rows = extent.div_ceil(self.asked.options.max_pieces.max(2));
        let rows = wanted.max(fewest_rows).min(extent.div_ceil(2));
        let piece_rows = (rows / grain).max(1) * grain;
        if piece_rows > grain && piece_rows > fewest_rows {
            let bytes_of_piece = piece_rows as f64 / extent as f64 * largest as f64;
            self.next_distinct_size = self.next_distinct_size.max(bytes_of_piece as usize + 1);
        }
        Some(NodeTiling { along, extent, grain, piece_rows, is_sink: demand.is_none() })
    }

    /// The axis for a node that nothing in the stretch reads.
    fn axis_of_sink(&self, value: Value) -> Option<Along> {
        let SplitRecipe { last, along, .. } = self.recipe;
        if value == last {
            return Some(along);
        }
        // If one of its operands is cut already, it follows that, and so can read the same pieces.
        let graph = self.baseline.graph();
        let meaning = self.baseline.meaning(value);
        for (position, operand) in graph[value].operands.iter().enumerate() {
            if let Some(OperandDemand { rows: Some(rows), .. }) = self.demands.get(operand)
                && let Reach::Window(window) = meaning.index_map.operands[position][rows.axis]
            {
                return Some(window.along);
            }
        }
        // Otherwise the best guess is that its axes mean what those of the last node do.
        let is_like_last = along != Along::Sum && meaning.result.rank() == graph[last].ty.rank();
        is_like_last.then_some(along)
    }

    /// The size of the largest tensor that cutting a node divides: its result, or an operand.
    fn largest_cut_bytes(&self, value: Value, along: Along) -> usize {
        let baseline = self.baseline;
        let index_map = &baseline.meaning(value).index_map;
        let mut largest = if along == Along::Sum { 0 } else { baseline.bytes(value) };
        for (position, &operand) in baseline.graph()[value].operands.iter().enumerate() {
            if index_map.follower(position, along).is_some() {
                largest = largest.max(baseline.bytes(operand));
            }
        }
        largest
    }

    /// The bytes that a value adds to the arena. A view adds none.
    fn own_bytes(&self, value: Value) -> f64 {
        if self.baseline.is_view(value) { 0.0 } else { self.baseline.bytes(value) as f64 }
    }

    /// Counts a node that runs whole, and so needs all of its operands.
    fn count_whole(&mut self, value: Value) {
        let baseline = self.baseline;
        if baseline.outlives(value, self.recipe.last) {
            self.rigid_result_bytes += self.own_bytes(value);
        } else {
            self.resident_bytes += self.own_bytes(value);
        }
        for &operand in &baseline.graph()[value].operands {
            self.add_demand(operand, OperandDemand { rows: None, last_reader: value });
        }
    }

    /// Counts a node that runs in pieces, and passes the demand on to its operands.
    fn count_tiled(&mut self, value: Value, tiling: NodeTiling, demand: Option<OperandDemand>) {
        let baseline = self.baseline;
        let last_reader = demand.as_ref().map_or(value, |demand| demand.last_reader);
        let rows = demand.and_then(|demand| demand.rows).unwrap_or_else(|| {
            // A sink keeps pace with the last node. Its axis is already in its tiling.
            let advance = self.pace * tiling.extent as f64;
            DemandedRows { axis: 0, needed: 0.0..advance, advance }
        });
        let has_halo = rows.needed.end - rows.needed.start > rows.advance + 0.5;
        self.has_halo |= has_halo;

        // A piece that is written over its operand's takes no more bytes, unless it must outlast
        // the turn.
        let is_result = baseline.outlives(value, self.recipe.last);
        let overwritten =
            if has_halo || is_result { None } else { self.overwritten_operand(value) };
        let own_bytes = self.own_bytes(value);
        let new_bytes = if overwritten.is_some() { 0.0 } else { own_bytes };
        let piece = self.count_pieces(value, last_reader, tiling, &rows, new_bytes);
        if is_result && !self.can_slide(value, tiling.along) {
            self.rigid_result_bytes += own_bytes;
        }
        if tiling.along == Along::Sum {
            self.count_partial_sums(value);
        }
        self.count_cost(value, tiling, &piece);

        let index_map = &baseline.meaning(value).index_map;
        for (position, &operand) in baseline.graph()[value].operands.iter().enumerate() {
            // A result that lies in its operand's bytes keeps those alive for its own readers.
            let shares_bytes = own_bytes == 0.0 || overwritten == Some(position);
            let last_reader = if shares_bytes { last_reader } else { value };
            let follower = index_map.follower(position, tiling.along);
            let rows = follower.map(|(axis, window)| piece.reads(axis, window));
            self.add_demand(operand, OperandDemand { rows, last_reader });
        }
    }

    /// The position of the operand that a node writes over, unless a later node of the stretch
    /// reads that too.
    fn overwritten_operand(&self, value: Value) -> Option<usize> {
        let Variant::Over(position) = self.baseline.plan[value].variant else { return None };
        let operand = self.baseline.graph()[value].operands[position];
        (!self.demands.contains_key(&operand)).then_some(position)
    }

    /// Whether a result of the stretch can take its bytes a piece at a time.
    fn can_slide(&self, result: Value, along: Along) -> bool {
        let Along::Axis(axis) = along else { return false };
        self.baseline.has_contiguous_pieces(result, axis)
            && !self.baseline.is_concatenated_after(result, self.recipe.last)
    }

    /// Counts the room that a node's pieces and halo take, where all its rows would take `bytes`.
    fn count_pieces(
        &mut self,
        value: Value,
        last_reader: Value,
        tiling: NodeTiling,
        rows: &DemandedRows,
        bytes: f64,
    ) -> TypicalPiece {
        let extent = tiling.extent as f64;
        let grain = tiling.grain as f64;
        let row_bytes = bytes / extent;
        let keeps_halo = self.recipe.halo == Halo::Keep;

        // The readers see `span` rows at once. The new ones among them may come in several pieces.
        let span = (rows.needed.end - rows.needed.start).max(grain).min(extent);
        let pieces_per_turn = if keeps_halo {
            (rows.advance / tiling.piece_rows as f64 / OVERSIZE).ceil().max(1.0)
        } else {
            1.0
        };
        let advance = (rows.advance / pieces_per_turn).max(grain);
        let halo = (span - rows.advance.max(advance)).max(0.0);

        let live = if tiling.along == Along::Sum {
            // Partial sums are added up in the result, which is counted elsewhere.
            LiveRows { resident: 0.0, transient: 0.0 }
        } else if !keeps_halo {
            LiveRows { resident: 0.0, transient: span }
        } else if pieces_per_turn > 1.0 {
            // The span stays alive while the earlier nodes run again for each of its pieces.
            LiveRows { resident: span, transient: 0.0 }
        } else if halo > advance / 2.0 {
            // A thin piece is copied into the span, where a thick one is written there.
            LiveRows { resident: halo, transient: advance + span }
        } else {
            LiveRows { resident: halo, transient: span }
        };
        self.resident_bytes += live.resident * row_bytes;
        self.add_transient(value, last_reader, live.transient * row_bytes);

        // Each piece takes one more step, which copies its halo.
        if keeps_halo && halo > 0.0 {
            let costs = self.baseline.costs;
            let copy_time = costs.step.get() + halo * row_bytes * costs.byte.get();
            self.cost.time += extent / advance * copy_time;
        }
        let computed = if keeps_halo || tiling.along == Along::Sum { advance } else { span };
        TypicalPiece { computed: rows.needed.end - computed..rows.needed.end, advance }
    }

    /// Counts bytes that are alive from the node `first` to the node `last` in each turn.
    fn add_transient(&mut self, first: Value, last: Value, bytes: f64) {
        let end = self.recipe.last.index();
        if bytes == 0.0 {
            return;
        }
        let mut most = self.most_transient_bytes;
        for alive in &mut self.transient_bytes[end - last.index()..=end - first.index()] {
            *alive += bytes;
            most = most.max(*alive);
        }
        self.most_transient_bytes = most;
    }

    /// Partial sums that are wider than the result, as those of a quantized product are, can't lie
    /// in its place.
    fn count_partial_sums(&mut self, value: Value) {
        if let Some(kernel) = &self.baseline.meaning(value).kernel
            && let Some(step) = kernel.summing_step()
        {
            let bytes = kernel.steps[step].ty.bytes();
            if bytes > self.baseline.bytes(value) {
                self.resident_bytes += bytes as f64;
            }
        }
    }

    /// Counts what cutting a node adds to the arithmetic and to the time.
    fn count_cost(&mut self, value: Value, tiling: NodeTiling, piece: &TypicalPiece) {
        let meaning = self.baseline.meaning(value);
        let result = &meaning.result;
        let costs = self.baseline.costs;
        let flops = meaning.flops as f64;
        let extent = tiling.extent as f64;
        let pieces = (extent / piece.advance).ceil();

        let does_work = self.baseline.does_work(value);
        self.cost.time += pieces * costs.step.get() * if does_work { 1.0 } else { IDLE_PIECE };
        // In remote memory, a piece is one run of bytes for each index of the axes outside the cut.
        if let Along::Axis(axis) = tiling.along
            && meaning.exchange().is_some()
        {
            let runs: usize = result.shape[..axis].iter().product();
            self.cost.time += pieces * costs.remote_run.get() * runs as f64;
        }

        // A halo that is computed again repeats arithmetic, and so does adding up partial sums.
        let computed_rows = (piece.computed.end - piece.computed.start).min(extent);
        let repeated_share = (computed_rows / piece.advance - 1.0).max(0.0);
        let mut added_flops = flops * repeated_share;
        if tiling.along == Along::Sum {
            added_flops += (pieces - 1.0) * result.elements() as f64;
        }

        // A kernel's own cost covers its reads and its idle lanes.
        if meaning.declares_cost() {
            let overhead = (pieces - 1.0) * meaning.piece_overhead(tiling.along).as_f64();
            self.cost.flops += added_flops;
            self.cost.time += meaning.cost().as_f64() * repeated_share + overhead;
            return;
        }

        // A piece that is thin in the innermost axis leaves some of the vector lanes idle.
        let mut idle_time = 0.0;
        if tiling.along == Along::Axis(result.rank().saturating_sub(1)) {
            let whole_time = flops + self.baseline.dense_bytes(value) as f64 * costs.byte.get();
            idle_time = whole_time * (costs.lanes.get() / piece.advance - 1.0).max(0.0);
        }

        let revisited = self.bytes_revisited(value, tiling.along);
        let cache_discount = if revisited <= costs.cache.bytes() as f64 { 0.5 } else { 1.0 };
        let revisit_time = (pieces - 1.0) * revisited * costs.byte.get() * cache_discount;

        self.cost.flops += added_flops;
        self.cost.time += added_flops + idle_time + revisit_time;
    }

    /// The bytes that every piece of a node goes through again.
    fn bytes_revisited(&self, value: Value, along: Along) -> f64 {
        let meaning = self.baseline.meaning(value);
        if along == Along::Sum {
            // The partial sums are read and written.
            return 2.0 * self.baseline.dense_bytes(value) as f64;
        }
        let mut bytes = 0.0;
        // An op without arithmetic, such as a gather, reads little of an operand that isn't cut.
        if meaning.flops > 0 {
            for (position, &operand) in self.baseline.graph()[value].operands.iter().enumerate() {
                if meaning.index_map.follower(position, along).is_none() {
                    bytes += self.baseline.dense_bytes(operand) as f64;
                }
            }
        }
        bytes
    }

    /// Adds to the demand on an operand of the stretch.
    fn add_demand(&mut self, operand: Value, demand: OperandDemand) {
        // Any part of a weight, or of a spilled value, can be read at any time.
        if !self.baseline.is_in_arena(operand) && !self.baseline.is_update(operand) {
            return;
        }
        let demand = match self.take_demand(operand) {
            Some(earlier) => earlier.union(demand),
            None => demand,
        };
        self.count_dying(operand, &demand, 1.0);
        self.demands.insert(operand, demand);
    }

    /// Removes the demand on a value, which then no longer counts as an operand of the stretch.
    fn take_demand(&mut self, value: Value) -> Option<OperandDemand> {
        let demand = self.demands.remove(&value)?;
        self.count_dying(value, &demand, -1.0);
        Some(demand)
    }

    /// Adds an operand to the dying bytes if it dies in the stretch. A `sign` of -1 undoes that.
    fn count_dying(&mut self, operand: Value, demand: &OperandDemand, sign: f64) {
        let baseline = self.baseline;
        if baseline.outlives(operand, self.recipe.last) {
            return;
        }
        let bytes = sign * baseline.bytes(operand) as f64;
        self.dying_bytes += bytes;
        let is_freed_in_pieces = demand
            .rows
            .as_ref()
            .is_some_and(|rows| baseline.has_contiguous_pieces(operand, rows.axis));
        if !is_freed_in_pieces {
            self.rigid_dying_bytes += bytes;
        }
    }
}

impl OperandDemand {
    /// What two readers need together. If they cut the value along different axes, that is all.
    fn union(self, other: Self) -> Self {
        let rows = match (self.rows, other.rows) {
            (Some(a), Some(b)) if a.axis == b.axis => Some(DemandedRows {
                axis: a.axis,
                needed: a.needed.start.min(b.needed.start)..a.needed.end.max(b.needed.end),
                advance: a.advance.min(b.advance),
            }),
            _ => None,
        };
        Self { rows, last_reader: self.last_reader.max(other.last_reader) }
    }
}

impl TypicalPiece {
    /// The rows that this piece reads of an operand's axis. It is [`Window::read`] in real numbers.
    fn reads(&self, axis: usize, window: Window) -> DemandedRows {
        let mul = window.mul as f64;
        let div = window.div as f64;
        let start = (self.computed.start * mul + window.low as f64) / div;
        let end = ((self.computed.end - 1.0) * mul + window.high as f64 + 1.0) / div;
        DemandedRows { axis, needed: start..end, advance: self.advance * mul / div }
    }
}
