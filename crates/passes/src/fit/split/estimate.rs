//! Estimating what a split saves and costs, from index maps alone.
//!
//! In each turn, the last node of a stretch computes one piece, and each earlier node computes what
//! the later ones then need. So the [`Estimator`] walks backwards from the last node, and carries
//! that [demand](super::demand) along. When it reaches a value, the demand on it says how that value
//! is cut, and the value's index map turns this into a demand on its operands.
//!
//! How a node is cut depends only on the nodes after it. So one walk estimates the stretches of
//! every length that end at the same node.

use tuck_ir::{Value, ValueMap, Variant};
use tuck_ops::{Along, Reach};

use super::demand::{DemandedRows, OperandDemand};
use super::overhead::cost_of_pieces;
use super::profile::Profile;
use super::recipe::{Halo, NodeTiling, SplitEstimate, SplitRecipe};
use super::tiling::{PieceWish, choose_tiling};
use crate::fit::baseline::Baseline;
use crate::fit::cost::Cost;
use crate::fit::problem::Fitting;

/// How much larger than its tiling says a piece may be, rather than leave a sliver.
const OVERSIZE: f64 = 1.25;
/// A part of a concat is read only briefly if it has at most this fraction of the rows.
const THIN_PART: f64 = 0.25;
/// No value runs further ahead of the last node than this fraction of its rows. Such a stretch has
/// done most of its work before the first turn ends, and is little better than two shorter ones.
const MAX_HEAD_START: f64 = 0.75;
/// The fraction of the room in an operand's stripes that one long buffer can't use.
const STRIPE_WASTE: f64 = 0.8;
/// The fraction of a piece that a cut along a second axis is expected to save.
const SECOND_CUT_SAVING: f64 = 0.9;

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

/// The demand on each value of a baseline. One table serves all its walks, in turn.
pub(super) struct DemandTable {
    demands: ValueMap<Option<OperandDemand>>,
    /// The values whose entries may be set.
    used: Vec<Value>,
}

impl DemandTable {
    pub(super) fn for_baseline(baseline: &Baseline) -> Self {
        Self { demands: baseline.graph().table(None), used: Vec::new() }
    }
}

/// The walk backwards from a recipe's last node.
pub(super) struct Estimator<'a> {
    baseline: &'a Baseline,
    asked: &'a Fitting<'a>,
    recipe: SplitRecipe,
    /// The demands on the values before the stretch so far, which are its operands.
    table: &'a mut DemandTable,
    /// The fraction of its axis that the last node does in a turn.
    pace: f64,

    /// The bytes that outlast a turn.
    profile: Profile,
    /// The bytes of pieces that are alive at each node of a turn, counted back from the last.
    transient_bytes: Vec<f64>,
    most_transient_bytes: f64,
    /// The largest piece that is as thin as it can be.
    largest_thinnest_bytes: f64,
    /// The bytes of the dying operands that are freed in several stripes at once.
    striped_bytes: f64,
    /// The root of the operand in whose bytes the last node adds up its sum.
    accumulator: Option<Value>,

    has_halo: bool,
    next_distinct_size: usize,
    cost: Cost,
}

impl<'a> Estimator<'a> {
    /// An empty stretch. The first node to extend it by is the recipe's last.
    pub(super) fn new(
        baseline: &'a Baseline,
        asked: &'a Fitting<'a>,
        recipe: SplitRecipe,
        table: &'a mut DemandTable,
    ) -> Self {
        for value in table.used.drain(..) {
            table.demands[value] = None;
        }
        Self {
            baseline,
            asked,
            recipe,
            table,
            pace: 1.0,
            profile: Profile::default(),
            transient_bytes: Vec::new(),
            most_transient_bytes: 0.0,
            largest_thinnest_bytes: 0.0,
            striped_bytes: 0.0,
            accumulator: None,
            has_halo: false,
            next_distinct_size: 0,
            cost: Cost::default(),
        }
    }

    /// The estimate for the stretch so far, which has been extended back to `first`.
    pub(super) fn estimate(&self, first: Value) -> SplitEstimate {
        let last = self.recipe.last;
        let before = self.baseline.carried_before(first) as f64;
        let after = self.baseline.carried_after(last) as f64;
        let reused = if self.accumulator.is_some() { self.baseline.bytes(last) } else { 0 };
        let with_pieces = |bytes: f64| (bytes + self.most_transient_bytes) as usize - reused;
        // Loose pieces can be copied together once the stripes are gone.
        let room_to_join = (STRIPE_WASTE * self.striped_bytes).min(self.profile.result_bytes());
        SplitEstimate {
            peak_if_sliding: with_pieces(self.profile.peak_if_sliding(before, after)),
            arena_if_joined: (after + room_to_join) as usize,
            peak_if_rigid: with_pieces(self.profile.peak_if_rigid(before)),
            second_cut_saving: (SECOND_CUT_SAVING * self.largest_thinnest_bytes) as usize,
            cost: self.cost,
        }
    }

    /// The least bytes that the inside of the stretch takes. Extending it hardly ever lowers them.
    pub(super) fn least_inner_bytes(&self) -> usize {
        let saving = SECOND_CUT_SAVING * self.largest_thinnest_bytes;
        (self.profile.most_inner_bytes() + self.most_transient_bytes - saving) as usize
    }

    /// What the stretch so far adds to a run.
    pub(super) fn cost(&self) -> Cost {
        self.cost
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
        let Some(tiling) = self.tiling_of(value, demand.as_ref()) else {
            self.count_whole(value);
            return AddedNode::Whole;
        };
        // Pieces that compute their halos again overlap, so they can't be joined into a result. Nor
        // can rows be received twice.
        if self.recipe.halo == Halo::Recompute
            && !tiling.is_sink
            && (baseline.is_read_after(value, last) || baseline.meaning(value).receives())
        {
            return AddedNode::Impossible;
        }
        if let Some(OperandDemand { rows: Some(rows), .. }) = &demand
            && !rows.is_brief
            && rows.needed.end - rows.travel * self.pace > MAX_HEAD_START * tiling.extent as f64
        {
            return AddedNode::Impossible;
        }
        if value == last {
            self.start_turns(tiling);
        }
        self.count_tiled(value, tiling, demand);
        AddedNode::Tiled(tiling)
    }

    /// Takes note of how the last node is cut.
    fn start_turns(&mut self, tiling: NodeTiling) {
        let baseline = self.baseline;
        let last = self.recipe.last;
        self.pace = tiling.piece_rows as f64 / tiling.extent as f64;
        self.profile = Profile::new(self.pace);
        if tiling.along == Along::Sum && baseline.outlives(last, last) {
            let addend = baseline.addend_to_overwrite(last);
            self.accumulator = addend.map(|addend| baseline.root(addend));
        }
    }

    /// How a node is cut, given what its readers need of it. `None` means that it runs whole.
    fn tiling_of(&mut self, value: Value, demand: Option<&OperandDemand>) -> Option<NodeTiling> {
        let along = match demand {
            Some(demand) => Along::Axis(demand.rows.as_ref()?.axis),
            None => self.axis_of_sink(value)?,
        };
        // The partial sums of an update would be whole, and in the arena.
        if along == Along::Sum && (!self.asked.rounding || self.baseline.is_update(value)) {
            return None;
        }
        let wish = PieceWish {
            along,
            bytes: self.recipe.piece_bytes,
            max_count: self.asked.options.max_pieces,
            is_sink: demand.is_none(),
            is_last: value == self.recipe.last,
        };
        let chosen = choose_tiling(self.baseline, value, wish)?;
        self.next_distinct_size = self.next_distinct_size.max(chosen.least_bytes);
        Some(chosen.tiling)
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
        for (position, &operand) in graph[value].operands.iter().enumerate() {
            if let Some(OperandDemand { rows: Some(rows), .. }) = &self.table.demands[operand]
                && let Reach::Window(window) = meaning.index_map.operands[position][rows.axis]
            {
                return Some(window.along);
            }
        }
        // Otherwise the best guess is that its axes mean what those of the last node do.
        let is_like_last = along != Along::Sum && meaning.result.rank() == graph[last].ty.rank();
        is_like_last.then_some(along)
    }

    /// Counts a node that runs whole, and so needs all of its operands.
    fn count_whole(&mut self, value: Value) {
        let baseline = self.baseline;
        let bytes = baseline.own_bytes(value) as f64;
        if baseline.outlives(value, self.recipe.last) {
            self.profile.add_result(bytes, None);
        } else {
            self.profile.add_resident(bytes);
        }
        for &operand in &baseline.graph()[value].operands {
            self.add_demand(operand, OperandDemand { rows: None, last_reader: value });
        }
    }

    /// Counts a node that runs in pieces, and passes the demand on to its operands.
    fn count_tiled(&mut self, value: Value, tiling: NodeTiling, demand: Option<OperandDemand>) {
        let baseline = self.baseline;
        let last = self.recipe.last;
        let mut last_reader = demand.as_ref().map_or(value, |demand| demand.last_reader);
        let rows = match demand.and_then(|demand| demand.rows) {
            Some(rows) => rows.in_grains(tiling.grain),
            // A sink keeps pace with the last node. Its axis is already in its tiling.
            None => DemandedRows::evenly(0, tiling.extent as f64, self.pace),
        };
        let has_halo = rows.has_halo(tiling.grain);
        self.has_halo |= has_halo;

        // A piece that is written over its operand's takes no more bytes, unless it must outlast
        // the turn.
        let is_result = baseline.outlives(value, last);
        let overwritten =
            if has_halo || is_result { None } else { self.overwritten_operand(value) };
        let own_bytes = baseline.own_bytes(value) as f64;
        let mut new_bytes = if overwritten.is_some() { 0.0 } else { own_bytes };
        if is_result && own_bytes > 0.0 {
            let front = self.can_slide(value, tiling.along).then(|| rows.front(tiling.extent));
            self.profile.add_result(own_bytes, front);
            last_reader = last;
            if front.is_none() {
                new_bytes = 0.0;
            }
        }
        if tiling.along == Along::Sum {
            new_bytes = 0.0;
            self.profile.add_resident(baseline.wide_sum_bytes(value) as f64);
        }
        let piece = self.count_pieces(value, last_reader, tiling, rows, new_bytes);
        self.cost = self.cost + cost_of_pieces(baseline, value, tiling, &piece);

        for (position, &operand) in baseline.graph()[value].operands.iter().enumerate() {
            // A later turn would find the partial sum where it looks for this operand.
            if value != last && self.accumulator == Some(baseline.root(operand)) {
                self.accumulator = None;
            }
            // A result that lies in its operand's bytes keeps those alive for its own readers.
            let shares_bytes = own_bytes == 0.0 || overwritten == Some(position);
            let last_reader = if shares_bytes { last_reader } else { value };
            if self.is_demanded(operand) {
                let rows = self.rows_read(value, position, tiling, &piece);
                self.add_demand(operand, OperandDemand { rows, last_reader });
            }
        }
    }

    /// The rows that a typical piece reads of an operand, unless it reads all of it.
    fn rows_read(
        &self,
        value: Value,
        position: usize,
        tiling: NodeTiling,
        piece: &DemandedRows,
    ) -> Option<DemandedRows> {
        let meaning = self.baseline.meaning(value);
        let (axis, window) = meaning.index_map.follower(position, tiling.along)?;
        let extent = meaning.operands[position].shape[axis] as f64;
        let is_thin_part = extent <= THIN_PART * tiling.extent as f64
            && self.recipe.halo == Halo::Keep
            && meaning.held(position).is_some();
        if is_thin_part {
            let pace = (piece.advance / extent).min(1.0);
            return Some(DemandedRows {
                is_brief: true,
                ..DemandedRows::evenly(axis, extent, pace)
            });
        }
        Some(piece.reads(axis, window))
    }

    /// The position of the operand that a node writes over, unless a later node of the stretch
    /// reads that too.
    fn overwritten_operand(&self, value: Value) -> Option<usize> {
        let Variant::Over(position) = self.baseline.plan[value].variant else { return None };
        let operand = self.baseline.graph()[value].operands[position];
        self.table.demands[operand].is_none().then_some(position)
    }

    /// Whether a result of the stretch can take its bytes a piece at a time.
    fn can_slide(&self, result: Value, along: Along) -> bool {
        let Along::Axis(axis) = along else { return false };
        self.baseline.has_contiguous_pieces(result, axis)
            && !self.baseline.is_concatenated_after(result, self.recipe.last)
    }

    /// Counts the room that a node's pieces and halo take, where all its rows would take `bytes`.
    /// It gives the rows that a typical piece computes.
    fn count_pieces(
        &mut self,
        value: Value,
        last_reader: Value,
        tiling: NodeTiling,
        rows: DemandedRows,
        bytes: f64,
    ) -> DemandedRows {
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

        // Resident rows are alive all the time, and transient ones only from here to their reader.
        let (resident, transient) = if !keeps_halo {
            (0.0, span)
        } else if pieces_per_turn > 1.0 {
            // The span stays alive while the earlier nodes run again for each of its pieces.
            (span, 0.0)
        } else {
            (halo, span - halo)
        };
        if resident * row_bytes > 0.0 {
            self.profile.add_halo(bytes, rows.front(tiling.extent), resident / extent);
        }
        // A reader that needs a halo gets a copy of all that it reads.
        let window = rows.window.min(span);
        let overlap = if keeps_halo { (window - rows.advance.max(advance)).max(0.0) } else { 0.0 };
        let copied = if overlap > 0.0 { window } else { 0.0 };
        self.add_transient(value, last_reader, transient * row_bytes);
        self.add_transient(last_reader, last_reader, copied * row_bytes);
        if advance <= grain && halo == 0.0 {
            let piece_bytes = transient.min(grain) * row_bytes;
            self.largest_thinnest_bytes = self.largest_thinnest_bytes.max(piece_bytes);
        }

        // Each piece takes one more step, which copies its halo.
        if overlap > 0.0 {
            let costs = self.baseline.costs;
            let copy_time = costs.step.get() + overlap * row_bytes * costs.byte.get();
            self.cost.time += extent / advance * copy_time;
        }
        let computed = if keeps_halo || tiling.along == Along::Sum { advance } else { span };
        DemandedRows { needed: rows.needed.end - computed..rows.needed.end, advance, ..rows }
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

    /// Any part of a weight, or of a spilled value, can be read at any time.
    fn is_demanded(&self, operand: Value) -> bool {
        self.baseline.is_in_arena(operand) || self.baseline.is_update(operand)
    }

    /// Adds to the demand on an operand of the stretch.
    fn add_demand(&mut self, operand: Value, demand: OperandDemand) {
        if !self.is_demanded(operand) {
            return;
        }
        let demand = match self.take_demand(operand) {
            Some(earlier) => earlier.union(demand),
            None => demand,
        };
        self.count_dying(operand, &demand, 1.0);
        self.table.demands[operand] = Some(demand);
        self.table.used.push(operand);
    }

    /// Removes the demand on a value, which then no longer counts as an operand of the stretch.
    fn take_demand(&mut self, value: Value) -> Option<OperandDemand> {
        let demand = self.table.demands[value].take()?;
        self.count_dying(value, &demand, -1.0);
        Some(demand)
    }

    /// Adds an operand to the dying bytes if it dies in the stretch. A `sign` of -1 undoes that.
    fn count_dying(&mut self, operand: Value, demand: &OperandDemand, sign: f64) {
        let baseline = self.baseline;
        if baseline.outlives(operand, self.recipe.last) {
            return;
        }
        let rows = demand.rows.as_ref();
        let freed_rows = rows.filter(|rows| baseline.has_contiguous_pieces(operand, rows.axis));
        let front =
            freed_rows.map(|rows| rows.front(baseline.graph()[operand].ty.shape[rows.axis]));
        let bytes = sign * baseline.bytes(operand) as f64;
        self.profile.add_dying(bytes, front);
        if freed_rows.is_some_and(|rows| baseline.is_striped(operand, rows.axis)) {
            self.striped_bytes += bytes;
        }
    }
}
