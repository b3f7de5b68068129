//! Writing splits out as pieces.
//!
//! Each tiled node of a stretch becomes a [`Stream`], which yields its pieces in order. A turn is
//! written in two steps:
//!
//! 1. Going backwards through the stretch, each stream is given a goal: how many of its rows the
//!    turn needs.
//! 2. The results of the stretch are pulled to their goals. Before a stream makes a piece, it pulls
//!    the streams that this piece reads. So each piece is made as late as it can be.
//!
//! A piece reads a `cut` of one piece of its operand, or a **window**, which is a `join` of cuts of
//! several. That is all there is to keeping a halo: a later turn cuts it from an earlier piece.
//!
//! The turns may run along the axis in either direction. Here **rows** count from the end that they
//! start at, and a **range** is of the axis as it is stored.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, OpKind, Piece, Region, Size, Value, ValueMap, Whole, counted};
use tuck_ops::{Along, Checked, Cut, Oracle, Read};

use super::estimate::{AddedNode, Estimator};
use super::nodes::{HeldRange, SplitEditor};
use super::recipe::{Buffers, Halo, NodeTiling, Split};
use crate::fit::baseline::Baseline;
use crate::fit::problem::{Fitted, Fitting};

/// The baseline's graph with these splits, which were selected to meet `target`.
pub(in crate::fit) fn apply(
    oracle: &dyn Oracle,
    baseline: &Baseline,
    asked: &Fitting<'_>,
    splits: &[Split],
    target: usize,
    buffers: Buffers,
) -> Checked<Fitted> {
    let graph = baseline.graph();
    let mut streamer = Streamer {
        oracle,
        baseline,
        target,
        tilings: tilings(baseline, asked, splits),
        editor: SplitEditor::new(oracle, graph, buffers),
        streams: BTreeMap::new(),
        unjoined: BTreeMap::new(),
        direction: TurnOrder::Forward,
        filled_in: FxHashMap::default(),
        notes: baseline.notes.clone(),
    };

    let mut splits = splits.iter().peekable();
    for value in graph.values() {
        match streamer.tilings[value] {
            Some(tiling) => streamer.open_stream(value, tiling),
            None => streamer.editor.keep(value)?,
        }
        if let Some(split) = splits.next_if(|split| split.recipe.last == value) {
            streamer.write_split(split)?;
        }
    }
    Ok(Fitted { graph: streamer.editor.finish()?, notes: streamer.notes })
}

/// How each node is cut, if it is. These are the very tilings that the estimates were made for.
fn tilings(
    baseline: &Baseline,
    asked: &Fitting<'_>,
    splits: &[Split],
) -> ValueMap<Option<NodeTiling>> {
    let mut tilings = baseline.graph().table(None);
    for split in splits {
        let mut estimator = Estimator::new(baseline, asked, split.recipe);
        for value in split.recipe.nodes_backwards().take_while(|&value| value >= split.first) {
            if let AddedNode::Tiled(tiling) = estimator.extend(value) {
                tilings[value] = Some(tiling);
            }
        }
    }
    tilings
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

/// A value that is being computed in pieces.
struct Stream {
    tiling: NodeTiling,
    /// What its pieces are pieces of.
    whole: Arc<Whole>,
    /// How many rows have been computed.
    done: usize,
    /// How many rows must have been computed by the end of this turn.
    goal: usize,
    /// The pieces so far, in the order that they were made.
    pieces: Vec<HeldRange>,
    /// The latest window, which the next reader may be able to use too.
    window: Option<HeldRange>,
}

impl Stream {
    /// How many rows the next piece has, if the stream must get to `wanted` rows.
    fn next_piece_rows(&self, wanted: usize, halo: Halo) -> usize {
        let NodeTiling { extent, grain, piece_rows, .. } = self.tiling;
        // What is left of the turn is divided evenly. A piece may be a quarter over its size,
        // rather than leave a sliver.
        let left = self.goal.max(wanted) - self.done;
        let piece_count = match halo {
            Halo::Keep => (4 * left).div_ceil(5 * piece_rows),
            Halo::Recompute => 1,
        };
        let rows = left.div_ceil(piece_count).next_multiple_of(grain);
        // A piece is never the whole.
        rows.min(extent - self.done).min(extent - grain)
    }

    /// The pieces, or the window, to cut a range from, in the order of the axis.
    fn sources_of(&self, range: &Range<usize>) -> Vec<HeldRange> {
        let overlaps =
            |source: &&HeldRange| source.range.start < range.end && range.start < source.range.end;
        let mut sources: Vec<HeldRange> = self.pieces.iter().filter(overlaps).cloned().collect();
        // Cutting the latest window saves joining the same pieces again.
        if sources.len() > 1
            && let Some(window) = &self.window
            && window.range.start <= range.start
            && range.end <= window.range.end
        {
            return vec![window.clone()];
        }
        sources.sort_by_key(|source| source.range.start);
        sources
    }
}

/// The rows of a stream that a piece of another one reads.
struct NeededRows {
    stream: Value,
    rows: Range<usize>,
}

/// A region of an old value, and the new value that holds it.
struct RegionRead {
    operand: Value,
    region: Region,
    value: Value,
}

/// Writes the splits of one candidate. Its tables are keyed by the values of the baseline.
struct Streamer<'a> {
    oracle: &'a dyn Oracle,
    baseline: &'a Baseline,
    target: usize,
    tilings: ValueMap<Option<NodeTiling>>,
    editor: SplitEditor<'a>,
    /// The streams of the split that is being written.
    streams: BTreeMap<Value, Stream>,
    /// The results of earlier splits that were left in pieces.
    unjoined: BTreeMap<Value, Stream>,
    /// The direction of the split that is being written.
    direction: TurnOrder,
    /// For the root of each joined result, the direction in which it was filled.
    filled_in: FxHashMap<Value, TurnOrder>,
    notes: Vec<Diagnostic>,
}

impl Streamer<'_> {
    fn open_stream(&mut self, value: Value, tiling: NodeTiling) {
        let graph = self.baseline.graph();
        let node = &graph[value];
        let name_and_type =
            |&operand: &Value| (graph[operand].name.clone(), graph[operand].ty.clone());
        let operands = node.operands.iter().map(name_and_type).collect();
        let whole = Arc::new(Whole { name: node.name.clone(), op: node.op.clone(), operands });
        let stream = Stream { tiling, whole, done: 0, goal: 0, pieces: Vec::new(), window: None };
        self.streams.insert(value, stream);
    }

    fn stream_mut(&mut self, value: Value) -> &mut Stream {
        self.streams.get_mut(&value).expect("only the nodes that have a stream are pulled")
    }

    /// Writes all the turns of a split, whose streams are open.
    fn write_split(&mut self, split: &Split) -> Checked<()> {
        let last = split.recipe.last;
        let halo = split.recipe.halo;
        let Some(last_stream) = self.streams.get(&last) else {
            return Err(Diagnostic::bug("a split's last node can't be cut"));
        };
        let turns = last_stream.tiling.piece_count();
        let mut results: Vec<Value> = self.streams.keys().copied().collect();
        results.retain(|&value| self.baseline.is_read_after(value, last));
        self.direction = self.choose_direction();

        for turn in 1..=turns {
            self.set_goals(turn, turns, &results, halo);
            for &result in results.iter().rev() {
                self.pull(result, halo)?;
            }
        }

        self.notes.push(self.describe_split(split, turns));
        for (&value, stream) in &self.streams {
            if self.baseline.is_fetch(value) {
                self.notes.push(describe_fetch(self.baseline, value, stream));
            }
        }
        for result in results {
            self.finish_result(result, split)?;
        }
        self.streams.clear();
        Ok(())
    }

    /// A result can slide into an operand's bytes only if those are freed in the opposite order to
    /// that in which they were filled. So a split runs against the one that made its largest
    /// operand.
    fn choose_direction(&self) -> TurnOrder {
        // The parts of a sum are always added in rising order.
        if self.streams.values().any(|stream| stream.tiling.along == Along::Sum) {
            return TurnOrder::Forward;
        }
        let baseline = self.baseline;
        let operands = self.streams.keys().flat_map(|&value| &baseline.graph()[value].operands);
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
    fn set_goals(&mut self, turn: usize, turns: usize, results: &[Value], halo: Halo) {
        let mut demands: FxHashMap<Value, Range<usize>> = FxHashMap::default();
        let readers_first: Vec<Value> = self.streams.keys().rev().copied().collect();
        for value in readers_first {
            let stream = self.stream_mut(value);
            let tiling = stream.tiling;
            let mut wanted = demands.remove(&value).unwrap_or(0..0);
            if tiling.is_sink {
                wanted.end = if tiling.piece_count() == turns {
                    turn * tiling.piece_rows
                } else {
                    tiling.extent * turn / turns
                };
            } else if halo == Halo::Recompute {
                // Forget the earlier turns, and start again at the first row that this one reads.
                stream.done = wanted.start / tiling.grain * tiling.grain;
                stream.pieces.clear();
                stream.window = None;
            }

            // A result must be complete in the end, even if the stretch reads only a part of it.
            let goal = if turn == turns && results.contains(&value) {
                tiling.extent
            } else {
                wanted.end.next_multiple_of(tiling.grain).min(tiling.extent)
            };
            stream.goal = goal.max(stream.done);

            let new_rows = stream.done..stream.goal;
            if new_rows.is_empty() {
                continue;
            }
            for NeededRows { stream, rows } in self.needs(value, new_rows) {
                let demand = demands.entry(stream).or_insert(rows.clone());
                *demand = demand.start.min(rows.start)..demand.end.max(rows.end);
            }
        }
    }

    /// What these rows of a node read of each operand that is a stream.
    fn needs(&self, value: Value, rows: Range<usize>) -> Vec<NeededRows> {
        let tiling = self.streams[&value].tiling;
        let index_map = &self.baseline.meaning(value).index_map;
        let range = self.direction.orient(rows, tiling.extent);

        let mut needs = Vec::new();
        for (position, &operand) in self.baseline.graph()[value].operands.iter().enumerate() {
            if let Some(stream) = self.streams.get(&operand)
                && let Some((_, window)) = index_map.follower(position, tiling.along)
            {
                let extent = stream.tiling.extent;
                let read = window.read(&range, extent);
                if !read.is_empty() {
                    needs.push(NeededRows {
                        stream: operand,
                        rows: self.direction.orient(read, extent),
                    });
                }
            }
        }
        needs
    }

    /// Brings a stream to its goal, and the streams that it reads as far as that takes.
    fn pull(&mut self, result: Value, halo: Halo) -> Checked<()> {
        // Each entry is a stream, and the rows that the entry below it is waiting for.
        let mut stack = vec![(result, self.streams[&result].goal)];
        while let Some(&(value, wanted)) = stack.last() {
            let stream = &self.streams[&value];
            if stream.done >= wanted {
                stack.pop();
                continue;
            }
            let rows = stream.done..stream.done + stream.next_piece_rows(wanted, halo);
            let mut missing = self.needs(value, rows.clone());
            missing.retain(|need| self.streams[&need.stream].done < need.rows.end);
            // The latest operand goes first, since pulling it may pull the earlier ones too.
            match missing.iter().max_by_key(|need| need.stream) {
                Some(need) => stack.push((need.stream, need.rows.end)),
                None => self.write_piece(value, rows)?,
            }
        }
        Ok(())
    }

    /// Adds the piece that computes these rows of a node. All that it reads has been computed.
    fn write_piece(&mut self, value: Value, rows: Range<usize>) -> Checked<()> {
        let baseline = self.baseline;
        let meaning = baseline.meaning(value);
        let stream = &self.streams[&value];
        let range = self.direction.orient(rows.clone(), stream.tiling.extent);
        let cut = Cut { along: stream.tiling.along, range };
        let piece = Piece { whole: stream.whole.clone(), region: meaning.region_of(&cut) };
        let sum_so_far = stream.pieces.last().map(|previous| previous.value);

        let mut operands = Vec::new();
        let mut regions_read: Vec<RegionRead> = Vec::new();
        for read in meaning.restrict(self.oracle, &cut)?.reads {
            let Read::Operand(position, region) = read else {
                operands.extend(sum_so_far);
                continue;
            };
            // A piece of `mul(x, x)` reads one region twice, and needs only one cut.
            let operand = baseline.graph()[value].operands[position];
            let is_same =
                |earlier: &&RegionRead| earlier.operand == operand && earlier.region == region;
            if let Some(earlier) = regions_read.iter().find(is_same) {
                operands.push(earlier.value);
                continue;
            }

            let read = if region.is_empty() {
                let ty = meaning.operands[position].with_shape(region.shape());
                self.editor.add_empty(operand, ty)?
            } else if let Some((axis, _)) = meaning.index_map.follower(position, cut.along) {
                self.read_range(operand, axis, region.range(axis))?
            } else {
                self.editor.whole(operand)?
            };
            operands.push(read);
            regions_read.push(RegionRead { operand, region, value: read });
        }

        let piece = self.editor.add_piece(value, &OpKind::Piece(piece).into(), &operands)?;
        let stream = self.stream_mut(value);
        stream.done = rows.end;
        stream.pieces.push(HeldRange { range: cut.range, value: piece });
        Ok(())
    }

    /// A new value that holds just this range of one axis of an old one.
    fn read_range(&mut self, old: Value, axis: usize, range: Range<usize>) -> Checked<Value> {
        let Some(stream) = self.streams.get_mut(&old).or(self.unjoined.get_mut(&old)) else {
            let extent = self.baseline.graph()[old].ty.shape[axis];
            let whole = HeldRange { range: 0..extent, value: self.editor.whole(old)? };
            return self.editor.cut(old, axis, &whole, &range);
        };

        let mut parts = Vec::new();
        for source in stream.sources_of(&range) {
            parts.push(self.editor.cut(old, axis, &source, &range)?);
        }
        if let [only] = parts[..] {
            return Ok(only);
        }
        let window = self.editor.add_window(old, axis, &parts)?;
        stream.window = Some(HeldRange { range, value: window });
        Ok(window)
    }

    /// Makes a result of the split available to the nodes after it.
    fn finish_result(&mut self, result: Value, split: &Split) -> Checked<()> {
        // The pieces of a spill or an update are joined where they lie, at no cost to the arena.
        let is_in_arena = self.baseline.is_in_arena(result);
        if is_in_arena && self.is_only_read_in_pieces(result) {
            // Each piece is then a buffer of its own, which can lie wherever bytes come free.
            self.unjoined.extend(self.streams.remove_entry(&result));
            return Ok(());
        }

        let stream = &self.streams[&result];
        let mut sources: Vec<&HeldRange> = stream.pieces.iter().collect();
        sources.sort_by_key(|source| source.range.start);
        let pieces: Vec<Value> = sources.iter().map(|source| source.value).collect();
        let whole = match stream.tiling.along {
            // Each piece of a sum has added to the one before it.
            Along::Sum => pieces[pieces.len() - 1],
            Along::Axis(axis) => {
                let is_copied = is_in_arena && self.is_worth_joining_by_copy(result, split);
                let buffers = if is_copied { Buffers::Separate } else { Buffers::Shared };
                self.editor.add_joined(result, axis, &pieces, buffers)?
            }
        };
        self.editor.set_whole(result, whole);
        self.filled_in.insert(self.baseline.root(result), self.direction);
        Ok(())
    }

    /// Whether every reader of a result is tiled, and reads it along the axis that it is cut along.
    fn is_only_read_in_pieces(&self, result: Value) -> bool {
        let baseline = self.baseline;
        let along = self.streams[&result].tiling.along;
        let reads_in_pieces = |&user: &Value| {
            let Some(tiling) = self.tilings[user] else { return false };
            let index_map = &baseline.meaning(user).index_map;
            let follows = |position: usize| {
                let follower = index_map.follower(position, tiling.along);
                follower.is_some_and(|(axis, _)| Along::Axis(axis) == along)
            };
            let mut operands = baseline.graph()[user].operands.iter().enumerate();
            operands.all(|(position, &operand)| operand != result || follows(position))
        };
        !baseline.is_output(result) && baseline.users[result].iter().all(reads_in_pieces)
    }

    /// Loose pieces fit the holes that a finished operand leaves, where one long buffer may not.
    /// That is worth a copy if the result can't easily lie beside the operands, and there is about
    /// room for it twice afterwards.
    fn is_worth_joining_by_copy(&self, result: Value, split: &Split) -> bool {
        let bytes = self.baseline.bytes(result);
        let beside_operands = self.baseline.carried_before(split.first) + bytes;
        let while_copying = self.baseline.carried_after(split.recipe.last) + bytes;
        beside_operands > self.target / 2 && while_copying <= self.target + self.target / 16
    }

    fn describe_split(&self, split: &Split, turns: usize) -> Diagnostic {
        let graph = self.baseline.graph();
        let ops = counted(self.streams.len(), "op");
        let first = &graph[split.first].name;
        let last = &graph[split.recipe.last].name;
        let axis = match split.recipe.along {
            Along::Axis(axis) => format!("axis {axis} of `{last}`"),
            Along::Sum => format!("the axis that `{last}` sums over"),
        };
        let has_windows = self.streams.values().any(|stream| stream.window.is_some());
        let halos = match split.recipe.halo {
            Halo::Recompute => ", computing halos again",
            Halo::Keep if has_windows => ", keeping halos",
            Halo::Keep => "",
        };

        let message = format!(
            "the {ops} from `{first}` to `{last}` run in {turns} turns along {axis}{halos}"
        );
        let mut note = Diagnostic::note("split", message);
        for &value in self.streams.keys().rev() {
            note = note.at_value(&graph[value].name, "computed in pieces");
        }
        note
    }
}

fn describe_fetch(baseline: &Baseline, fetch: Value, stream: &Stream) -> Diagnostic {
    let graph = baseline.graph();
    let node = &graph[fetch];
    let source = &graph[baseline.plan[node.operands[0]].buffer].name;
    let most_rows = stream.pieces.iter().map(|piece| piece.range.len()).max().unwrap_or(0);
    let size = Size(node.ty.bytes());
    let piece_size = Size(node.ty.bytes() / stream.tiling.extent * most_rows);

    let message = format!("{size} of `{source}` is loaded in pieces of up to {piece_size}");
    Diagnostic::note("offload", message)
        .at_value(source, "loaded in pieces")
        .at_value(&node.name, "its copy in the arena")
}
