//! Pricing a split, from index maps alone.
//!
//! A split runs a stretch of the schedule in turns. In each, its last node computes one piece, and
//! each earlier node computes what the later ones then need. Walking back from the last node gives
//! every node's axis and its rows for a turn, and so prices the stretches of every length in one
//! sweep.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{StorageKind, Value, Variant};
use tuck_ops::{Along, Window};

use super::Fitting;
use super::base::{Base, TIME_PER_BYTE};

/// The time that starting one step takes.
const TIME_PER_STEP: f64 = 1e5;
/// The time that a transfer takes for each run of bytes that is contiguous in remote memory.
const TIME_PER_RUN: f64 = 3e4;
/// An operand that every piece reads stays in the cache if it is no larger than this.
const CACHE_BYTES: f64 = 512.0 * 1024.0;
/// Kernels work on this many elements of the last axis at once, and a thinner piece takes as long.
const LANES: f64 = 32.0;

/// What to do about the rows that two neighbouring pieces both read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halo {
    Keep,
    Recompute,
}

/// How the nodes up to `last` are cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Recipe {
    pub(super) last: Value,
    pub(super) along: Along,
    /// About how large a piece is.
    pub(super) piece_bytes: usize,
    pub(super) halo: Halo,
}

/// A stretch of the schedule, and how it is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Split {
    pub(super) first: Value,
    pub(super) recipe: Recipe,
}

/// What a split is expected to take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Price {
    /// The peak if results slide into the bytes that finished operands leave, and if they don't.
    pub(super) peaks: [usize; 2],
    pub(super) flops: f64,
    pub(super) time: f64,
}

/// How a node of the stretch is cut. One without this runs whole, before the turns start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stride {
    pub(super) along: Along,
    pub(super) extent: usize,
    pub(super) grain: usize,
    /// The most rows in a piece.
    pub(super) rows: usize,
    /// Whether no later node of the stretch reads it, so that it sets its own pace.
    pub(super) is_sink: bool,
}

/// The rows of a value that its readers need in one turn.
#[derive(Clone)]
struct Rows {
    axis: usize,
    needed: Range<f64>,
    /// How far a turn moves on.
    step: f64,
}

/// What the nodes swept so far need of an earlier value.
#[derive(Clone)]
struct Demand {
    /// Nothing if they need it whole.
    rows: Option<Rows>,
    last_reader: usize,
}

pub(super) struct Sweep<'a> {
    base: &'a Base,
    asked: &'a Fitting<'a>,
    recipe: Recipe,
    demands: FxHashMap<Value, Demand>,
    /// The part of its axis that the last node does in a turn.
    pace: f64,
    /// The bytes of pieces alive at each node, counted back from the last.
    pieces: Vec<f64>,
    most_pieces: f64,
    /// Halos, and values that are computed whole: alive throughout.
    resident: f64,
    /// Results that have all their bytes from the first turn.
    early: f64,
    /// Operands from before the stretch that die in it: all of them, and those that keep their
    /// bytes to the end.
    dying: [f64; 2],
    /// Whether neighbouring pieces read some of the same rows.
    pub(super) has_halo: bool,
    flops: f64,
    time: f64,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(base: &'a Base, asked: &'a Fitting<'a>, recipe: Recipe) -> Self {
        let (demands, pieces) = Default::default();
        Self {
            base,
            asked,
            recipe,
            demands,
            pace: 1.0,
            pieces,
            most_pieces: 0.0,
            resident: 0.0,
            early: 0.0,
            dying: [0.0; 2],
            has_halo: false,
            flops: 0.0,
            time: 0.0,
        }
    }

    /// The price of the stretch that starts at the node last taken.
    pub(super) fn price(&self, first: Value) -> Price {
        let (before, after) = (
            self.base.carried[first] as f64,
            self.base.carried[self.recipe.last.index() + 1] as f64,
        );
        let held = [(before + self.early).max(after + self.dying[1]), after + self.dying[0]];
        Price {
            peaks: held.map(|held| (held + self.floor()) as usize),
            flops: self.flops,
            time: self.time,
        }
    }

    /// What any longer stretch takes at least.
    pub(super) fn floor(&self) -> f64 {
        self.resident + self.most_pieces
    }

    /// Extends the stretch back by one node, and says how that node is cut. It fails if no stretch
    /// can hold it.
    pub(super) fn take(&mut self, value: Value) -> Result<Option<Stride>, ()> {
        self.pieces.push(0.0);
        let base = self.base;
        // A value is stored whole before any of it is loaded, so no stretch holds both ends of a
        // spill.
        if base.plan.kind(value) == StorageKind::Remote
            && base.users[value].first().is_none_or(|&user| user <= self.recipe.last)
        {
            return Err(());
        }
        if base.plan.kind(value) == StorageKind::Weights && !base.plan.is_update(value)
            || base.graph()[value].op.is_source()
        {
            return if base.graph()[value].op.is_parameter() { Err(()) } else { Ok(None) };
        }
        let demand = self.demands.remove(&value);
        self.count_dying(value, demand.as_ref(), -1.0);
        let along = match &demand {
            Some(demand) => demand.rows.as_ref().map(|rows| Along::Axis(rows.axis)),
            None => self.sink_axis(value),
        };
        // A sum's partial results would be whole, and in the arena.
        let along = along.filter(|&along| along != Along::Sum || !base.plan.is_update(value));
        let stride = along.and_then(|along| self.stride(value, along, demand.is_none()));
        let last_reader = demand.as_ref().map_or(value.index(), |demand| demand.last_reader);
        let escapes = base.last_held(value) > self.recipe.last.index();
        let own_bytes =
            if base.plan[value].variant == Variant::View { 0.0 } else { base.bytes(value) as f64 };
        let Some(stride) = stride else {
            *(if escapes { &mut self.early } else { &mut self.resident }) += own_bytes;
            base.graph()[value]
                .operands
                .iter()
                .for_each(|&operand| self.demand(operand, None, value.index()));
            return Ok(None);
        };
        if self.recipe.halo == Halo::Recompute
            && !stride.is_sink
            && base.last_read[value] > self.recipe.last.index()
        {
            return Err(());
        }
        if value == self.recipe.last {
            self.pace = 1.0 / stride.extent.div_ceil(stride.rows) as f64;
        }
        let rows = demand.and_then(|demand| demand.rows).unwrap_or_else(|| {
            let step = self.pace * stride.extent as f64;
            Rows { axis: 0, needed: 0.0..step, step }
        });
        // A piece that is written over its operand's takes no more bytes, unless a halo of it is
        // kept.
        let has_halo = rows.needed.end - rows.needed.start > rows.step + 0.5;
        self.has_halo |= has_halo;
        let over = match base.plan[value].variant {
            Variant::Over(position)
                if !has_halo
                    && !escapes
                    && !self.demands.contains_key(&base.graph()[value].operands[position]) =>
            {
                Some(position)
            }
            _ => None,
        };
        let (computed, step) = self.place(
            value,
            stride,
            &rows,
            if over.is_some() { 0.0 } else { own_bytes },
            last_reader,
        );
        if escapes
            && !matches!(stride.along, Along::Axis(axis) if base.slides(value, axis) && !base.is_held_after(value, self.recipe.last))
        {
            self.early += own_bytes;
        }
        // Partial sums that are wider than the result, as those of a quantized product are, can't
        // lie in its place.
        if let Some(kernel) =
            base.meaning(value).kernel.as_ref().filter(|_| stride.along == Along::Sum)
        {
            let partial = kernel.summing_step().map_or(0, |step| kernel.steps[step].ty.bytes());
            self.resident += if partial > base.bytes(value) { partial as f64 } else { 0.0 };
        }
        self.pay(value, stride, step, (computed.end - computed.start).min(stride.extent as f64));
        for (position, &operand) in base.graph()[value].operands.iter().enumerate() {
            let reader = if own_bytes == 0.0 || over == Some(position) {
                last_reader
            } else {
                value.index()
            };
            let follower = base.meaning(value).index_map.follower(position, stride.along);
            self.demand(
                operand,
                follower.map(|(axis, window)| read(axis, window, &computed, step)),
                reader,
            );
        }
        Ok(Some(stride))
    }

    /// A node that nothing in the stretch reads follows an operand that is cut already, or else the
    /// last node.
    fn sink_axis(&self, value: Value) -> Option<Along> {
        let (graph, meaning) = (self.base.graph(), self.base.meaning(value));
        if value == self.recipe.last {
            return Some(self.recipe.along);
        }
        let followed =
            graph[value].operands.iter().enumerate().find_map(|(position, operand)| match meaning
                .index_map
                .operands[position][self.demands.get(operand)?.rows.as_ref()?.axis]
            {
                tuck_ops::Reach::Window(window) => Some(window.along),
                tuck_ops::Reach::Whole => None,
            });
        followed.or((self.recipe.along != Along::Sum
            && meaning.result.rank() == graph[self.recipe.last].ty.rank())
        .then_some(self.recipe.along))
    }

    fn stride(&self, value: Value, along: Along, is_sink: bool) -> Option<Stride> {
        let meaning = self.base.meaning(value);
        let (extent, grain) = meaning
            .index_map
            .divisible(along, &meaning.result)
            .filter(|_| along != Along::Sum || self.asked.rounding)?;
        let operands = self.base.graph()[value].operands.iter().enumerate();
        let cut = operands
            .filter(|(position, _)| meaning.index_map.follower(*position, along).is_some())
            .map(|(_, &operand)| self.base.bytes(operand));
        let largest = cut
            .chain((along != Along::Sum).then(|| self.base.bytes(value)))
            .max()
            .unwrap_or(0)
            .max(1);
        let wanted = (self.recipe.piece_bytes as f64 / largest as f64 * extent as f64) as usize;
        let rows = wanted
            .max(extent.div_ceil(self.asked.options.max_pieces.max(2)))
            .min(extent.div_ceil(2));
        Some(Stride { along, extent, grain, rows: (rows / grain).max(1) * grain, is_sink })
    }

    /// Counts a node's pieces and halo. It gives the rows that one piece computes, and how far each
    /// moves on.
    fn place(
        &mut self,
        value: Value,
        stride: Stride,
        rows: &Rows,
        own_bytes: f64,
        last_reader: usize,
    ) -> (Range<f64>, f64) {
        let (extent, row_bytes) = (stride.extent as f64, own_bytes / stride.extent as f64);
        let window = (rows.needed.end - rows.needed.start).max(stride.grain as f64).min(extent);
        let parts = if self.recipe.halo == Halo::Keep {
            (rows.step / stride.rows as f64 / 1.25).ceil().max(1.0)
        } else {
            1.0
        };
        let step = (rows.step / parts).max(stride.grain as f64);
        let halo = (window - rows.step.max(step)).max(0.0);
        let (resident, passing, computed) = match self.recipe.halo {
            _ if stride.along == Along::Sum => (0.0, 0.0, step),
            Halo::Recompute => (0.0, window, window),
            // A value that takes several pieces to fill its readers' window keeps it while they are
            // made.
            Halo::Keep if parts > 1.0 => (window, 0.0, step),
            // A thin piece is copied into its window, and a thick one written there.
            Halo::Keep if halo > step / 2.0 => (halo, step + window, step),
            Halo::Keep => (halo, window, step),
        };
        self.resident += resident * row_bytes;
        self.time += if self.recipe.halo == Halo::Keep && halo > 0.0 {
            extent / step * (TIME_PER_STEP + halo * row_bytes * TIME_PER_BYTE)
        } else {
            0.0
        };
        let last = self.recipe.last.index();
        for bytes in &mut self.pieces[last - last_reader..=last - value.index()] {
            *bytes += passing * row_bytes;
            self.most_pieces = self.most_pieces.max(*bytes);
        }
        (rows.needed.end - computed..rows.needed.end, step)
    }

    /// Counts what cutting a node adds to the arithmetic and to the time.
    fn pay(&mut self, value: Value, stride: Stride, step: f64, computed: f64) {
        let meaning = self.base.meaning(value);
        let (pieces, flops) = ((stride.extent as f64 / step).ceil(), meaning.flops as f64);
        // A piece that does no work is still a node to plan, and to read.
        self.time += pieces
            * if self.base.plan.does_work(value) { TIME_PER_STEP } else { TIME_PER_STEP / 16.0 };
        if let (Along::Axis(axis), Some(_)) = (stride.along, meaning.exchange()) {
            self.time += pieces
                * TIME_PER_RUN
                * meaning.result.shape[..axis].iter().product::<usize>() as f64;
        }
        let whole = (0..meaning.operands.len()).filter(|&position| {
            meaning.flops > 0 && meaning.index_map.follower(position, stride.along).is_none()
        });
        let mut again: f64 = whole.map(|position| meaning.operands[position].bytes() as f64).sum();
        let mut added = flops * (computed / step - 1.0).max(0.0);
        if stride.along == Along::Sum {
            again = 2.0 * meaning.result.bytes() as f64;
            added += (pieces - 1.0) * meaning.result.elements() as f64;
        }
        let is_innermost = stride.along == Along::Axis(meaning.result.rank().saturating_sub(1));
        let idle = if is_innermost {
            (flops + meaning.result.bytes() as f64 * TIME_PER_BYTE) * (LANES / step - 1.0).max(0.0)
        } else {
            0.0
        };
        self.flops += added;
        self.time += added
            + idle
            + (pieces - 1.0) * again * TIME_PER_BYTE * if again <= CACHE_BYTES { 0.5 } else { 1.0 };
    }

    fn demand(&mut self, operand: Value, rows: Option<Rows>, reader: usize) {
        if self.base.plan.kind(operand) != StorageKind::Arena && !self.base.plan.is_update(operand)
        {
            return;
        }
        let earlier = self.demands.remove(&operand);
        self.count_dying(operand, earlier.as_ref(), -1.0);
        let demand = match earlier {
            None => Demand { rows, last_reader: reader },
            Some(earlier) => {
                let both = earlier.rows.zip(rows).filter(|(a, b)| a.axis == b.axis);
                let joined = both.map(|(a, b)| Rows {
                    axis: a.axis,
                    needed: a.needed.start.min(b.needed.start)..a.needed.end.max(b.needed.end),
                    step: a.step.min(b.step),
                });
                Demand { rows: joined, last_reader: earlier.last_reader.max(reader) }
            }
        };
        self.count_dying(operand, Some(&demand), 1.0);
        self.demands.insert(operand, demand);
    }

    fn count_dying(&mut self, value: Value, demand: Option<&Demand>, sign: f64) {
        let Some(demand) =
            demand.filter(|_| self.base.last_held(value) <= self.recipe.last.index())
        else {
            return;
        };
        let bytes = sign * self.base.bytes(value) as f64;
        self.dying[0] += bytes;
        self.dying[1] +=
            if demand.rows.as_ref().is_some_and(|rows| self.base.slides(value, rows.axis)) {
                0.0
            } else {
                bytes
            };
    }
}

/// The rows of an operand that a piece reads, with the window taken as a real function.
fn read(axis: usize, window: Window, computed: &Range<f64>, step: f64) -> Rows {
    let (mul, div) = (window.mul as f64, window.div as f64);
    let needed = (computed.start * mul + window.low as f64) / div
        ..((computed.end - 1.0) * mul + window.high as f64 + 1.0) / div;
    Rows { axis, needed, step: step * mul / div }
}
