//! Writing splits out as pieces.
//!
//! Pieces are pulled: a node makes its next piece when a reader needs it, after pulling what that
//! piece reads. A reader gets a `cut` of one piece, or a `join` of several, which is how a halo is
//! kept.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Diagnostic, Graph, Name, Op, OpKind, Origin, Piece, Provenance, Scalar, Size, StorageKind,
    Tensor, Value, Whole, counted,
};
use tuck_ops::{Along, Builder, Checked, Cut, Oracle, Read, prune};

use super::Fitting;
use super::base::Base;
use super::detach::detach_tails;
use super::estimate::{Halo, Split, Stride, Sweep};

/// How a split's pieces are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Buffers {
    /// A piece is written straight into its reader's window, and its halo stays there. This takes
    /// fewer copies.
    Shared,
    /// Each piece, window and halo has a buffer of its own. This packs closer.
    Plain,
}

/// A value that is being computed in pieces. Rows count from the end that the turns start at.
struct Stream {
    stride: Stride,
    whole: Arc<Whole>,
    /// The rows that are computed, and those that this turn must reach.
    done: usize,
    target: usize,
    /// The pieces so far, with their ranges of the axis.
    pieces: Vec<(Range<usize>, Value)>,
    /// The latest join, which the next reader may be able to use too.
    window: Option<(Range<usize>, Value)>,
}

struct Writer<'a> {
    base: &'a Base,
    builder: Builder<'a>,
    buffers: Buffers,
    /// Each value of the base, once it exists whole.
    moved: Vec<Value>,
    /// How each value is cut, if it is.
    strides: Vec<Option<Stride>>,
    /// The values of the split that is being written.
    streams: BTreeMap<Value, Stream>,
    /// The results of earlier splits that stay in pieces.
    scattered: BTreeMap<Value, Stream>,
    /// Whether the turns go from the last row to the first.
    is_backward: bool,
    /// For each value that was made in pieces, whether that went backward.
    was_backward: FxHashMap<Value, bool>,
    /// The stem and the next number for the pieces, cuts and windows of each value.
    counters: FxHashMap<(Value, &'static str), (Name, usize)>,
}

/// The base with these splits made, and a decision for each.
pub(super) fn apply(
    oracle: &dyn Oracle,
    base: &Base,
    asked: &Fitting<'_>,
    splits: &[Split],
    target: usize,
    buffers: Buffers,
) -> Checked<(Graph, Vec<Diagnostic>)> {
    let (graph, mut notes) = (base.graph(), base.notes.clone());
    let mut strides: Vec<Option<Stride>> = vec![None; graph.nodes.len()];
    for split in splits {
        let mut sweep = Sweep::new(base, asked, split.recipe);
        for index in (split.first.index()..=split.recipe.last.index()).rev() {
            strides[index] = sweep.take(Value::at(index)).ok().flatten();
        }
    }
    let (streams, scattered, was_backward, counters) = Default::default();
    let (builder, moved) = (Builder::rebuilding(oracle, graph), graph.values().collect());
    let mut writer = Writer {
        base,
        buffers,
        builder,
        moved,
        strides,
        streams,
        scattered,
        is_backward: false,
        was_backward,
        counters,
    };
    let mut next = 0;
    for split in splits {
        (next..=split.recipe.last.index()).for_each(|index| writer.open(Value::at(index)));
        next = split.recipe.last.index() + 1;
        notes.extend(writer.run(split, target)?);
    }
    (next..graph.nodes.len()).for_each(|index| writer.copy(Value::at(index)));
    let split = prune(oracle, &writer.builder.finish_like(graph, &writer.moved)).graph;
    Ok((if buffers == Buffers::Plain { detach_tails(oracle, &split)? } else { split }, notes))
}

pub(super) fn join(axis: usize, copy: bool) -> Op {
    Op::named("join", [("axis", axis.into()), ("copy", copy.into())])
}

impl Writer<'_> {
    fn copy(&mut self, value: Value) {
        let node = &self.base.graph()[value];
        let operands: Vec<_> = node.operands.iter().map(|operand| self.moved[*operand]).collect();
        self.moved[value] = self.builder.copy(node, &operands);
    }

    /// Starts a node's stream, or copies the node if it runs whole.
    fn open(&mut self, value: Value) {
        let Some(stride) = self.strides[value] else { return self.copy(value) };
        let (graph, node) = (self.base.graph(), &self.base.graph()[value]);
        let operands = node
            .operands
            .iter()
            .map(|&operand| (graph[operand].name.clone(), graph[operand].ty.clone()))
            .collect();
        let whole = Arc::new(Whole { name: node.name.clone(), op: node.op.clone(), operands });
        self.streams.insert(
            value,
            Stream { stride, whole, done: 0, target: 0, pieces: Vec::new(), window: None },
        );
    }

    /// Rows as a range of the axis, or the other way round.
    fn oriented(&self, range: Range<usize>, extent: usize) -> Range<usize> {
        if self.is_backward { extent - range.end..extent - range.start } else { range }
    }

    /// A result slides into an operand's bytes only if they are freed in the opposite order to that
    /// in which they were filled. So a split runs against the one that made its largest operand. A
    /// sum always runs forward.
    fn choose_direction(&mut self) {
        let operands = self.streams.keys().flat_map(|&value| &self.base.graph()[value].operands);
        let made = operands.filter_map(|&operand| {
            Some((self.base.bytes(operand), *self.was_backward.get(&self.base.maker(operand))?))
        });
        let sums = self.streams.values().any(|stream| stream.stride.along == Along::Sum);
        self.is_backward = !sums && made.max().is_some_and(|(_, was_backward)| !was_backward);
    }

    fn run(&mut self, split: &Split, target: usize) -> Checked<Vec<Diagnostic>> {
        self.choose_direction();
        let last = split.recipe.last;
        let pace = self
            .streams
            .get(&last)
            .ok_or_else(|| Diagnostic::bug("a split's last node can't be cut"))?
            .stride;
        let turns = pace.extent.div_ceil(pace.rows);
        let escapes = |value: &Value| self.base.last_read[*value] > last.index();
        let results: Vec<Value> = self.streams.keys().copied().filter(escapes).collect();
        for turn in 1..=turns {
            self.aim(turn, turns, &results, split.recipe.halo);
            results.iter().rev().try_for_each(|&result| self.pull(result, split.recipe.halo))?;
        }
        let notes =
            [self.describe(split, turns)].into_iter().chain(self.describe_fetches()).collect();
        for result in results {
            // The pieces of a spill or an update are joined where they lie, at no cost to the
            // arena.
            let is_local = self.base.plan.kind(result) == StorageKind::Arena;
            if is_local && self.may_scatter(result) {
                self.scattered.extend(self.streams.remove_entry(&result));
                continue;
            }
            let stream = &self.streams[&result];
            let mut pieces = stream.pieces.clone();
            pieces.sort_by_key(|piece| piece.0.start);
            let pieces: Vec<_> = pieces.into_iter().map(|piece| piece.1).collect();
            self.moved[result] = match stream.stride.along {
                Along::Sum => pieces[pieces.len() - 1],
                Along::Axis(axis) => {
                    let copy = is_local && self.has_room_to_copy(result, split, target);
                    self.add(result, ".joined", &join(axis, copy), &pieces)?
                }
            };
            self.was_backward.insert(self.base.maker(result), self.is_backward);
        }
        self.streams.clear();
        Ok(notes)
    }

    /// A result needs no join if it is only ever read in pieces along the same axis. Its pieces are
    /// then buffers of their own, which the packer can put wherever bytes come free.
    fn may_scatter(&self, value: Value) -> bool {
        let (graph, along) = (self.base.graph(), self.streams[&value].stride.along);
        let follows = |&user: &Value| {
            let mut positions = (0..graph[user].operands.len())
                .filter(|&position| graph[user].operands[position] == value);
            let map = &self.base.meaning(user).index_map;
            self.strides[user].is_some_and(|own| {
                positions.all(|position| {
                    map.follower(position, own.along)
                        .is_some_and(|(axis, _)| Along::Axis(axis) == along)
                })
            })
        };
        self.base.last_read[value] < graph.nodes.len() && self.base.users[value].iter().all(follows)
    }

    /// Loose pieces fit the holes that a finished operand leaves, where one long buffer may not.
    /// That is worth a copy if the result can't simply lie beside the operands, and there is room
    /// for it twice afterwards.
    fn has_room_to_copy(&self, value: Value, split: &Split, target: usize) -> bool {
        let [before, after] =
            [split.first.index(), split.recipe.last.index() + 1].map(|at| self.base.carried[at]);
        let bytes = self.base.bytes(value);
        after + bytes <= target + target / 16 && before + bytes > target / 2
    }

    fn describe(&self, split: &Split, turns: usize) -> Diagnostic {
        let name = |value: Value| &self.base.graph()[value].name;
        let last = name(split.recipe.last);
        let axis = match split.recipe.along {
            Along::Axis(axis) => format!("axis {axis} of `{last}`"),
            Along::Sum => format!("the axis that `{last}` sums over"),
        };
        let has_halo = self.streams.values().any(|stream| stream.window.is_some());
        let halo = if split.recipe.halo == Halo::Recompute {
            ", computing halos again"
        } else if has_halo {
            ", keeping halos"
        } else {
            ""
        };
        let message = format!(
            "the {} from `{}` to `{last}` run in {turns} turns along {axis}{halo}",
            counted(self.streams.len(), "op"),
            name(split.first)
        );
        self.streams.keys().rev().fold(Diagnostic::note("split", message), |note, &value| {
            note.at_value(name(value), "computed in pieces")
        })
    }

    fn describe_fetches(&self) -> impl Iterator<Item = Diagnostic> {
        self.streams.iter().filter(|(value, _)| self.base.meaning(**value).fetches(0)).map(
            |(&value, stream)| {
                let (node, graph) = (&self.base.graph()[value], self.base.graph());
                let source = &graph[self.base.plan[node.operands[0]].buffer].name;
                let (rows, extent) =
                    (stream.pieces.iter().map(|piece| piece.0.len()).max(), stream.stride.extent);
                let (size, piece) =
                    (Size(node.ty.bytes()), Size(node.ty.bytes() / extent * rows.unwrap_or(0)));
                Diagnostic::note(
                    "offload",
                    format!("{size} of `{source}` is loaded in pieces of up to {piece}"),
                )
                .at_value(source, "loaded in pieces")
                .at_value(&node.name, "its copy in the arena")
            },
        )
    }

    /// The rows of each streamed operand that these rows of a node read.
    fn needs(&self, value: Value, rows: Range<usize>) -> Vec<(Value, Range<usize>)> {
        let stride = self.streams[&value].stride;
        let range = self.oriented(rows, stride.extent);
        let need = |(position, &operand): (usize, &Value)| {
            let extent = self.streams.get(&operand)?.stride.extent;
            let read = self
                .base
                .meaning(value)
                .index_map
                .follower(position, stride.along)?
                .1
                .read(&range, extent);
            (!read.is_empty()).then(|| (operand, self.oriented(read, extent)))
        };
        self.base.graph()[value].operands.iter().enumerate().filter_map(need).collect()
    }

    /// Works out how far each node must get in a turn. Knowing that, it can make even pieces for
    /// all its readers.
    fn aim(&mut self, turn: usize, turns: usize, results: &[Value], halo: Halo) {
        let mut wanted: FxHashMap<Value, Range<usize>> = FxHashMap::default();
        for value in self.streams.keys().rev().copied().collect::<Vec<_>>() {
            let Some(stream) = self.streams.get_mut(&value) else { continue };
            let Stride { extent, grain, rows, is_sink, .. } = stream.stride;
            let mut range = wanted.remove(&value).unwrap_or(0..0);
            if is_sink {
                range.end = if extent.div_ceil(rows) == turns {
                    turn * rows
                } else {
                    extent * turn / turns
                };
            } else if halo == Halo::Recompute {
                (stream.done, stream.pieces, stream.window) =
                    (range.start / grain * grain, Vec::new(), None);
            }
            let end = if turn == turns && results.contains(&value) {
                extent
            } else {
                range.end.next_multiple_of(grain).min(extent)
            };
            stream.target = end.max(stream.done);
            let rows = stream.done..stream.target;
            for (operand, need) in
                if rows.is_empty() { Vec::new() } else { self.needs(value, rows) }
            {
                wanted
                    .entry(operand)
                    .and_modify(|range| {
                        *range = range.start.min(need.start)..range.end.max(need.end)
                    })
                    .or_insert(need);
            }
        }
    }

    /// Brings a node to its target.
    fn pull(&mut self, result: Value, halo: Halo) -> Checked<()> {
        let mut pending = vec![(result, self.streams[&result].target)];
        while let Some(&(value, wanted)) = pending.last() {
            let Stream { stride, done, target, .. } = self.streams[&value];
            if done >= wanted {
                pending.pop();
                continue;
            }
            // A piece may be a little over its size, rather than leave a sliver. It is never the
            // whole.
            let left = target.max(wanted) - done;
            let parts = if halo == Halo::Keep { (4 * left).div_ceil(5 * stride.rows) } else { 1 };
            let size = left
                .div_ceil(parts)
                .next_multiple_of(stride.grain)
                .min(stride.extent - done)
                .min(stride.extent - stride.grain);
            let missing = self
                .needs(value, done..done + size)
                .into_iter()
                .filter(|(operand, need)| self.streams[operand].done < need.end);
            match missing.max_by_key(|(operand, _)| *operand) {
                Some((operand, need)) => pending.push((operand, need.end)),
                None => self.piece(value, done..done + size)?,
            }
        }
        Ok(())
    }

    fn piece(&mut self, value: Value, rows: Range<usize>) -> Checked<()> {
        let (stream, meaning) = (&self.streams[&value], self.base.meaning(value));
        let cut = Cut {
            along: stream.stride.along,
            range: self.oriented(rows.clone(), stream.stride.extent),
        };
        let op =
            OpKind::Piece(Piece { whole: stream.whole.clone(), region: meaning.region_of(&cut) })
                .into();
        let partial = stream.pieces.last().map(|piece| piece.1);
        let (mut operands, mut fetched) = (Vec::new(), Vec::new());
        for read in meaning.restrict(self.builder.oracle(), &cut)?.reads {
            let Read::Operand(position, region) = read else {
                operands.extend(partial);
                continue;
            };
            let operand = self.base.graph()[value].operands[position];
            let made = match (
                fetched.iter().find(|(key, _)| *key == (operand, region.clone())),
                meaning.index_map.follower(position, cut.along),
            ) {
                (Some(&(_, made)), _) => made,
                _ if region.is_empty() => {
                    let ty = meaning.operands[position].with_shape(region.shape());
                    self.add(
                        operand,
                        ".none",
                        &Tensor::from_fn(ty, |_| Scalar::Int(0)).into(),
                        &[],
                    )?
                }
                (None, Some((axis, _))) => self.fetch(operand, axis, region.0[axis].clone())?,
                (None, None) => self.moved[operand],
            };
            fetched.push(((operand, region), made));
            operands.push(made);
        }
        let piece = self.add(value, "", &op, &operands)?;
        self.streams.entry(value).and_modify(|stream| {
            stream.done = rows.end;
            stream.pieces.push((cut.range, piece));
        });
        Ok(())
    }

    /// A range of one axis of a value.
    fn fetch(&mut self, value: Value, axis: usize, range: Range<usize>) -> Checked<Value> {
        let Some(stream) = self.streams.get(&value).or(self.scattered.get(&value)) else {
            return self.cut(
                value,
                axis,
                &(0..self.base.graph()[value].ty.shape[axis], self.moved[value]),
                &range,
            );
        };
        let mut sources: Vec<_> = stream
            .pieces
            .iter()
            .filter(|piece| piece.0.start < range.end && range.start < piece.0.end)
            .cloned()
            .collect();
        if let Some(window) = stream.window.as_ref().filter(|window| {
            sources.len() > 1 && window.0.start <= range.start && range.end <= window.0.end
        }) {
            sources = vec![window.clone()];
        }
        sources.sort_by_key(|piece| piece.0.start);
        let parts = sources
            .iter()
            .map(|source| self.cut(value, axis, source, &range))
            .collect::<Checked<Vec<_>>>()?;
        if let [only] = parts[..] {
            return Ok(only);
        }
        let window =
            self.add(value, ".window", &join(axis, self.buffers == Buffers::Plain), &parts)?;
        if let Some(stream) = self.streams.get_mut(&value).or(self.scattered.get_mut(&value)) {
            stream.window = Some((range, window));
        }
        Ok(window)
    }

    /// What `source`, which holds some range of a value, has of `range`.
    fn cut(
        &mut self,
        value: Value,
        axis: usize,
        (held, source): &(Range<usize>, Value),
        range: &Range<usize>,
    ) -> Checked<Value> {
        let (start, end) =
            (range.start.max(held.start) - held.start, range.end.min(held.end) - held.start);
        if end - start == held.len() {
            return Ok(*source);
        }
        self.add(
            value,
            ".cut",
            &Op::named(
                "cut",
                [("axis", axis.into()), ("start", start.into()), ("end", end.into())],
            ),
            &[*source],
        )
    }

    /// Adds a node that is named after a value of the base, and numbered: `h~3`, or `h.cut~3`.
    fn add(
        &mut self,
        value: Value,
        kind: &'static str,
        op: &Op,
        operands: &[Value],
    ) -> Checked<Value> {
        let node = &self.base.graph()[value];
        let (stem, count) = self
            .counters
            .entry((value, kind))
            .or_insert_with(|| (format!("{}{kind}", node.name).into(), 0));
        let name = self.builder.names().fresh(&if kind == ".joined" {
            stem.clone()
        } else {
            format!("{stem}~{count}").into()
        });
        *count += 1;
        let is_own = matches!(kind, "" | ".joined");
        let origin = match is_own {
            true => node.stood_for_by(Provenance::Split),
            false => Origin { placement: node.origin.placement, ..Origin::default() },
        };
        self.builder.define(&name, origin, |builder| builder.add(op, operands))
    }
}
