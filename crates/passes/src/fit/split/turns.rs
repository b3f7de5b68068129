//! Working out which pieces a split has, and in which order they run.
//!
//! Each tiled node of a stretch is a **stream**, which yields its pieces in order. A turn is worked
//! out in two steps:
//!
//! 1. Going backwards through the stretch, each stream is given a goal: how many of its rows the
//!    turn needs.
//! 2. The results of the stretch are pulled to their goals. Before a stream makes a piece, it pulls
//!    the streams that this piece reads. So each piece is made as late as it can be.
//!
//! The turns may run along the axis in either direction. Here **rows** count from the end that they
//! start at, and a **range** is of the axis as it is stored.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Value, ValueMap};
use tuck_ops::{Along, Oracle};

use super::estimate::{AddedNode, DemandTable, Estimator};
use super::progress::Progress;
use super::recipe::{Halo, NodeTiling, Split};
use crate::fit::baseline::Baseline;
use crate::fit::context::Context;
use crate::fit::problem::Fitting;

/// How many pieces these splits have, if they are fewer than `limit`. No graph is written.
pub(in crate::fit) fn piece_count_below(
    context: &Context<'_>,
    baseline: &Baseline,
    splits: &[Split],
    limit: usize,
) -> Option<usize> {
    let mut planner = TurnPlanner::new(&context.asked, baseline, splits);
    // A piece of the baseline stays one unless it is cut again.
    let stays = |&value: &Value| baseline.is_piece(value) && planner.tilings.get(value).is_none();
    let mut count = baseline.graph().values().filter(stays).count();
    for split in splits {
        context.oracle.poll();
        let turns = planner.turns_of(split);
        count += turns.iter().flatten().filter(|it| !baseline.is_cut_or_join(it.value)).count();
        if count >= limit {
            return None;
        }
    }
    (count < limit).then_some(count)
}

/// The pieces of one turn, in the order that they run.
pub(super) type Turn = Vec<PlannedPiece>;

/// A range of the axis that a node of the baseline is cut along.
pub(super) struct PlannedPiece {
    pub(super) value: Value,
    pub(super) range: Range<usize>,
}

/// The direction in which a split's turns go along their axes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TurnOrder {
    Forward,
    Backward,
}

impl TurnOrder {
    /// Converts rows to a range of an axis of this extent, or a range to rows.
    fn orient(self, range: Range<usize>, extent: usize) -> Range<usize> {
        match self {
            Self::Forward => range,
            Self::Backward => extent - range.end..extent - range.start,
        }
    }
}

/// The rows of a stream that a piece of another one reads.
struct NeededRows {
    stream: Value,
    tiling: NodeTiling,
    rows: Range<usize>,
}

/// How each node of a baseline is cut, if it is.
pub(super) struct Tilings<'a> {
    baseline: &'a Baseline,
    of_nodes: ValueMap<Option<NodeTiling>>,
}

impl Tilings<'_> {
    pub(super) fn get(&self, value: Value) -> Option<NodeTiling> {
        self.of_nodes[value]
    }

    /// The tiled nodes of a split, in order.
    pub(super) fn streams(
        &self,
        split: &Split,
    ) -> impl DoubleEndedIterator<Item = (Value, NodeTiling)> {
        split.nodes().filter_map(|value| Some((value, self.get(value)?)))
    }

    /// Those of them that are read after the split.
    pub(super) fn results(&self, split: &Split) -> Vec<Value> {
        let streams = self.streams(split).map(|(value, _)| value);
        streams.filter(|&value| self.baseline.is_read_after(value, split.recipe.last)).collect()
    }

    /// Whether a result is never joined, since every reader is tiled and reads it along the axis
    /// that it is cut along. Each piece is then a buffer of its own, which can lie wherever bytes
    /// come free.
    pub(super) fn stays_in_pieces(&self, result: Value) -> bool {
        let baseline = self.baseline;
        let along = self.get(result).map(|tiling| tiling.along);
        let reads_in_pieces = |&user: &Value| {
            let Some(tiling) = self.get(user) else { return false };
            let index_map = &baseline.meaning(user).index_map;
            let follows = |position: usize| {
                let follower = index_map.follower(position, tiling.along);
                follower.is_some_and(|(axis, _)| Some(Along::Axis(axis)) == along)
            };
            let mut operands = baseline.graph()[user].operands.iter().enumerate();
            operands.all(|(position, &operand)| operand != result || follows(position))
        };
        // The pieces of a spill or an update are joined where they lie, at no cost to the arena.
        baseline.is_in_arena(result)
            && !baseline.is_output(result)
            && baseline.users[result].iter().all(reads_in_pieces)
    }

    /// What these rows of a stream read of each operand that is a stream of the same split.
    fn needs(
        &self,
        split: &Split,
        direction: TurnOrder,
        value: Value,
        rows: Range<usize>,
    ) -> impl Iterator<Item = NeededRows> {
        let index_map = &self.baseline.meaning(value).index_map;
        let operands = self.baseline.graph()[value].operands.iter().enumerate();
        let inside = operands.filter(|&(_, &operand)| operand >= split.first);
        inside.filter_map(move |(position, &operand)| {
            let reader = self.get(value)?;
            let tiling = self.get(operand)?;
            let (_, window) = index_map.follower(position, reader.along)?;
            let read = window.read(&direction.orient(rows.clone(), reader.extent), tiling.extent);
            let rows = direction.orient(read, tiling.extent);
            (!rows.is_empty()).then_some(NeededRows { stream: operand, tiling, rows })
        })
    }
}

/// Works out the turns of a candidate's splits, which it must be asked for in order.
pub(super) struct TurnPlanner<'a> {
    baseline: &'a Baseline,
    pub(super) tilings: Tilings<'a>,
    progress: ValueMap<Progress>,
    /// The direction of the split in hand.
    direction: TurnOrder,
    /// For the root of each joined result, the direction in which it was filled.
    filled_in: FxHashMap<Value, TurnOrder>,
}

impl<'a> TurnPlanner<'a> {
    pub(super) fn new(asked: &Fitting<'_>, baseline: &'a Baseline, splits: &[Split]) -> Self {
        // These are the very tilings that the estimates were made for.
        let mut of_nodes = baseline.graph().table(None);
        let mut table = DemandTable::for_baseline(baseline);
        for split in splits {
            let mut estimator = Estimator::new(baseline, asked, split.recipe, &mut table);
            for value in split.nodes().rev() {
                if let AddedNode::Tiled(tiling) = estimator.extend(value) {
                    of_nodes[value] = Some(tiling);
                }
            }
        }
        Self {
            baseline,
            tilings: Tilings { baseline, of_nodes },
            progress: baseline.graph().table(Progress::default()),
            direction: TurnOrder::Forward,
            filled_in: FxHashMap::default(),
        }
    }

    /// All the turns of the next split.
    pub(super) fn turns_of(&mut self, split: &Split) -> Vec<Turn> {
        let last = self.tilings.get(split.recipe.last);
        let turn_count = last.expect("a menu offers no split of a whole last node").piece_count();
        let results = self.tilings.results(split);
        self.direction = self.choose_direction(split);

        let mut turns = Vec::with_capacity(turn_count);
        for number in 1..=turn_count {
            self.set_goals(split, number, turn_count);
            let mut turn = Turn::new();
            for &result in results.iter().rev() {
                self.pull(split, result, &mut turn);
            }
            turns.push(turn);
        }

        for result in results.into_iter().filter(|&it| !self.tilings.stays_in_pieces(it)) {
            self.filled_in.insert(self.baseline.root(result), self.direction);
        }
        turns
    }

    /// A result can slide into an operand's bytes only if those are freed in the opposite order to
    /// that in which they were filled. So a split runs against the one that made its largest
    /// operand.
    fn choose_direction(&self, split: &Split) -> TurnOrder {
        // The parts of a sum are always added in rising order.
        if self.tilings.streams(split).any(|(_, tiling)| tiling.along == Along::Sum) {
            return TurnOrder::Forward;
        }
        let baseline = self.baseline;
        let streams = self.tilings.streams(split);
        let operands = streams.flat_map(|(value, _)| &baseline.graph()[value].operands);
        let size_and_direction = |&operand: &Value| {
            let direction = self.filled_in.get(&baseline.root(operand))?;
            Some((baseline.bytes(operand), *direction))
        };
        match operands.filter_map(size_and_direction).max() {
            Some((_, TurnOrder::Forward)) => TurnOrder::Backward,
            Some((_, TurnOrder::Backward)) | None => TurnOrder::Forward,
        }
    }

    /// Works out how far each stream must get in a turn, which counts from 1. Knowing that, a
    /// stream can make even pieces that serve all its readers.
    fn set_goals(&mut self, split: &Split, turn: usize, turns: usize) {
        for (value, tiling) in self.tilings.streams(split).rev() {
            let progress = &mut self.progress[value];
            let mut wanted = progress.demand.take().unwrap_or(0..0);
            if tiling.is_sink {
                wanted.end = if tiling.piece_count() == turns {
                    turn * tiling.piece_rows
                } else {
                    tiling.extent * turn / turns
                };
            } else if split.recipe.halo == Halo::Recompute {
                // Forget the earlier turns, and start again at the first row that this one reads.
                progress.done = wanted.start / tiling.grain * tiling.grain;
            }

            // A result must be complete in the end, even if the stretch reads only a part of it.
            let goal = if turn == turns && self.baseline.is_read_after(value, split.recipe.last) {
                tiling.extent
            } else {
                wanted.end.next_multiple_of(tiling.grain).min(tiling.extent)
            };
            progress.goal = goal.max(progress.done);

            let new_rows = progress.rows_left(tiling);
            if new_rows.is_empty() {
                continue;
            }
            let needs = self.tilings.needs(split, self.direction, value, new_rows);
            for NeededRows { stream, tiling, rows } in needs {
                let progress = &mut self.progress[stream];
                if progress.is_far_ahead(&rows, tiling, split.recipe.halo) {
                    continue;
                }
                let demand = progress.demand.get_or_insert(rows.clone());
                *demand = demand.start.min(rows.start)..demand.end.max(rows.end);
            }
        }
    }

    /// Brings a stream to its goal, and the streams that it reads as far as that takes.
    fn pull(&mut self, split: &Split, result: Value, turn: &mut Turn) {
        // Each entry is a stream, and the rows that the entry below it is waiting for.
        let mut stack = vec![(result, 0..self.progress[result].goal)];
        while let Some((value, wanted)) = stack.last().cloned() {
            let progress = &self.progress[value];
            let tiling = self.tilings.get(value).expect("only streams are pulled");
            if progress.has(&wanted, tiling) {
                stack.pop();
                continue;
            }
            let rows = progress.next_piece(&wanted, tiling, split.recipe.halo);
            let needs = self.tilings.needs(split, self.direction, value, rows.clone());
            let missing = needs.filter(|it| !self.progress[it.stream].has(&it.rows, it.tiling));
            // The latest operand goes first, since pulling it may pull the earlier ones too.
            if let Some(need) = missing.max_by_key(|need| need.stream) {
                stack.push((need.stream, need.rows));
                continue;
            }
            self.progress[value].add_piece(&rows, tiling);
            turn.push(PlannedPiece { value, range: self.direction.orient(rows, tiling.extent) });
        }
    }
}
