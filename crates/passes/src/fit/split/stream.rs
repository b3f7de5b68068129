//! Writing splits out as pieces.
//!
//! [`turns`](super::turns) says which pieces there are. Each tiled node of a stretch has a
//! [`Stream`], which holds those of its pieces that have been written.
//!
//! A piece reads a `cut` of one piece of its operand, or a **window**, which is a `join` of cuts of
//! several. That is all there is to keeping a halo: a later turn cuts it from an earlier piece.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Op, OpKind, Piece, Region, Size, Type, Value, Whole, counted};
use tuck_ops::{Addends, Along, Checked, Cut, Oracle, Read, cut_again};

use super::nodes::{HeldRange, SplitEditor};
use super::recipe::{Buffers, Halo, NodeTiling, Split};
use super::select::SplitSelection;
use super::turns::{PlannedPiece, TurnPlanner};
use crate::fit::baseline::Baseline;
use crate::fit::problem::{Fitted, Fitting};

/// The baseline's graph with these splits.
pub(in crate::fit) fn apply(
    oracle: &dyn Oracle,
    asked: &Fitting<'_>,
    baseline: &Baseline,
    selection: &SplitSelection,
    buffers: Buffers,
) -> Checked<Fitted> {
    let graph = baseline.graph();
    let mut streamer = Streamer {
        oracle,
        baseline,
        target: selection.target,
        buffers,
        planner: TurnPlanner::new(asked, baseline, &selection.splits),
        editor: SplitEditor::new(oracle, graph, buffers),
        streams: BTreeMap::new(),
        unjoined: BTreeMap::new(),
        notes: baseline.notes.clone(),
    };

    let mut splits = selection.splits.iter().peekable();
    for value in graph.values() {
        match streamer.planner.tilings.get(value) {
            Some(tiling) => streamer.open_stream(value, tiling),
            None => streamer.editor.keep(value)?,
        }
        if let Some(split) = splits.next_if(|split| split.recipe.last == value) {
            streamer.write_split(split)?;
        }
    }
    Ok(Fitted { graph: streamer.editor.finish()?, notes: streamer.notes })
}

/// A value that is being computed in pieces.
struct Stream {
    tiling: NodeTiling,
    /// What its pieces are pieces of.
    whole: Arc<Whole>,
    /// The pieces so far, in the order that they were made.
    pieces: Vec<HeldRange>,
    /// The latest window, which the next reader may be able to use too.
    window: Option<HeldRange>,
}

impl Stream {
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
    /// The live bytes that the splits were selected to stay within.
    target: usize,
    buffers: Buffers,
    planner: TurnPlanner<'a>,
    editor: SplitEditor<'a>,
    /// The streams of the split that is being written.
    streams: BTreeMap<Value, Stream>,
    /// The results of earlier splits that were left in pieces.
    unjoined: BTreeMap<Value, Stream>,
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
        let stream = Stream { tiling, whole, pieces: Vec::new(), window: None };
        self.streams.insert(value, stream);
    }

    fn stream_mut(&mut self, value: Value) -> &mut Stream {
        self.streams.get_mut(&value).expect("only the nodes that have a stream have pieces")
    }

    /// Writes all the turns of a split, whose streams are open.
    fn write_split(&mut self, split: &Split) -> Checked<()> {
        let turns = self.planner.turns_of(split);
        for turn in &turns {
            if split.recipe.halo == Halo::Recompute {
                // A turn reads nothing that an earlier one has computed.
                for stream in self.streams.values_mut().filter(|it| !it.tiling.is_sink) {
                    stream.pieces.clear();
                    stream.window = None;
                }
            }
            for PlannedPiece { value, range } in turn {
                self.write_piece(*value, range.clone())?;
            }
        }

        self.notes.push(self.describe_split(split, turns.len()));
        for (&value, stream) in &self.streams {
            if self.baseline.is_fetch(value) {
                self.notes.push(describe_fetch(self.baseline, value, stream));
            }
        }
        for result in self.planner.tilings.results(split) {
            self.finish_result(result, split)?;
        }
        self.streams.clear();
        Ok(())
    }

    /// Adds the piece that computes this range of a node. All that it reads has been computed.
    fn write_piece(&mut self, value: Value, range: Range<usize>) -> Checked<()> {
        let baseline = self.baseline;
        let meaning = baseline.meaning(value);
        let stream = &self.streams[&value];
        let cut = Cut { along: stream.tiling.along, range };
        let op = piece_op(baseline, value, stream, &cut);
        let sum_so_far = stream.pieces.last().map(|previous| previous.value);

        let mut operands = Vec::new();
        let mut regions_read: Vec<RegionRead> = Vec::new();
        for read in self.reads_of(value, &cut)? {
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
                let ty = meaning.operands[position].of_region(&region);
                self.editor.add_empty(operand, ty)?
            } else if let Some((axis, _)) = meaning.index_map.follower(position, cut.along) {
                // A piece that waits for a later split would pin down all of a larger buffer.
                let is_copied = self.buffers == Buffers::Separate
                    && self.unjoined.contains_key(&operand)
                    && baseline.embeds_operand(value, position);
                self.read_range(operand, axis, region.range(axis), is_copied)?
            } else {
                self.editor.whole(operand)?
            };
            operands.push(read);
            regions_read.push(RegionRead { operand, region, value: read });
        }

        let piece = self.editor.add_piece(value, &op, &operands)?;
        self.stream_mut(value).pieces.push(HeldRange { range: cut.range, value: piece });
        Ok(())
    }

    /// What a cut of a node reads.
    fn reads_of(&self, value: Value, cut: &Cut) -> Checked<Vec<Read>> {
        let meaning = self.baseline.meaning(value);
        if self.baseline.is_cut_or_join(value) {
            let read = |(position, ty): (usize, &Type)| {
                Read::Operand(position, meaning.index_map.read(cut, position, &ty.shape))
            };
            return Ok(meaning.operands.iter().enumerate().map(read).collect());
        }
        let has_room = self.baseline.addend_to_overwrite(value).is_some();
        let addends = if has_room { Addends::First } else { Addends::Last };
        meaning.reads_of_cut(self.oracle, cut, addends)
    }

    /// A new value that holds just this range of one axis of an old one.
    fn read_range(
        &mut self,
        old: Value,
        axis: usize,
        range: Range<usize>,
        is_copied: bool,
    ) -> Checked<Value> {
        let Some(stream) = self.streams.get_mut(&old).or(self.unjoined.get_mut(&old)) else {
            let extent = self.baseline.graph()[old].ty.shape[axis];
            let whole = HeldRange { range: 0..extent, value: self.editor.whole(old)? };
            return self.editor.cut(old, axis, &whole, &range);
        };

        let mut parts = Vec::new();
        for source in stream.sources_of(&range) {
            parts.push(self.editor.cut(old, axis, &source, &range)?);
        }
        if let [only] = parts[..]
            && !is_copied
        {
            return Ok(only);
        }
        let window = self.editor.add_window(old, axis, &parts)?;
        stream.window = Some(HeldRange { range, value: window });
        Ok(window)
    }

    /// Makes a result of the split available to the nodes after it.
    fn finish_result(&mut self, result: Value, split: &Split) -> Checked<()> {
        if self.planner.tilings.stays_in_pieces(result) {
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
                let is_copied = self.baseline.is_in_arena(result)
                    && self.is_worth_joining_by_copy(result, split);
                let buffers = if is_copied { Buffers::Separate } else { Buffers::Shared };
                self.editor.add_joined(result, axis, &pieces, buffers)?
            }
        };
        self.editor.set_whole(result, whole);
        Ok(())
    }

    /// Loose pieces fit the holes that a finished operand leaves, where one long buffer may not.
    /// That is worth a copy if the result can't easily lie beside the operands, and there is about
    /// room for it twice afterwards.
    fn is_worth_joining_by_copy(&self, result: Value, split: &Split) -> bool {
        let bytes = self.baseline.bytes(result);
        let beside_operands = self.baseline.carried_before(split.first) + bytes;
        let while_copying = self.baseline.carried_after(split.recipe.last) + bytes;
        beside_operands > self.target / 2 && while_copying <= self.target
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

/// The op that computes a cut of a node.
fn piece_op(baseline: &Baseline, value: Value, stream: &Stream, cut: &Cut) -> Op {
    let op = &baseline.graph()[value].op;
    match op.kind() {
        OpKind::Piece(piece) => cut_again(piece, cut),
        // It works along another axis, and does the same on fewer rows.
        _ if baseline.is_cut_or_join(value) => op.clone(),
        _ => {
            let region = baseline.meaning(value).region_of(cut);
            OpKind::Piece(Piece { whole: stream.whole.clone(), region }).into()
        }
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
