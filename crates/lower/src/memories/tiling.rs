//! Cutting a step into pieces that its kernel's memory can hold.
//!
//! The pieces are the same as those of `fit`, and come from the op's index map. A step that `fit`
//! has made a piece already is cut further, into smaller pieces of the same whole.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Limit, OpKind, Piece, Plan, Region, StorageKind, Value, Variant, Whole};
use tuck_ops::{Along, Checked, Derivation, Meaning, Oracle, Read};

use super::call::{Call, OperandRead};

/// A kernel may refuse pieces that its index map allows, as when it takes channels only in
/// sixteens. So this many doublings of the grain are tried.
const MAX_DOUBLINGS: usize = 8;
/// An inner axis must move this many times fewer bytes to be preferred. Along the outermost, the
/// moves are contiguous, and the rows that are done with can be freed.
const INNER_AXIS_HANDICAP: f64 = 1.25;

/// An axis that a step can be cut along.
pub(super) struct CutAxis {
    pub(super) axis: usize,
    /// The indices of the whole that the step computes.
    range: Range<usize>,
    /// What the length of every piece is a multiple of.
    grain: usize,
    /// A piece of that length.
    pub(super) finest: Call,
}

/// A step in pieces.
pub(super) struct Tiling {
    pub(super) axis: usize,
    pub(super) pieces: Vec<Call>,
}

/// Makes the pieces of one step.
pub(super) struct Tiler<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    step: Value,
    /// That of the kernel's memory.
    alignment: usize,
    whole: Arc<Whole>,
    whole_meaning: Arc<Meaning>,
    /// The part of the whole that the step computes.
    region: Region,
    /// What each of the step's operands is of the whole's.
    reads: Vec<Read>,
    pub(super) axes: Vec<CutAxis>,
}

impl<'a> Tiler<'a> {
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        plan: &'a Plan,
        step: Value,
        alignment: usize,
    ) -> Checked<Self> {
        let node = &plan.graph[step];
        let meaning = oracle.meaning(&plan.graph, step)?;
        let (whole, whole_meaning, region, reads) = if let OpKind::Piece(piece) = node.op.kind() {
            let derivation = meaning.derivation.as_ref();
            let derivation =
                derivation.ok_or_else(|| Diagnostic::bug("a piece has no derivation"))?;
            let reads = reads_of_whole(derivation);
            (piece.whole.clone(), derivation.whole.clone(), piece.region.clone(), reads)
        } else {
            let operands = node.operands.iter().map(|&operand| &plan.graph[operand]);
            let named = operands.clone().map(|it| (it.name.clone(), it.ty.clone())).collect();
            let whole = Whole { name: node.name.clone(), op: node.op.clone(), operands: named };
            let reads = operands
                .enumerate()
                .map(|(position, it)| Read::Operand(position, Region::whole(&it.ty.shape)));
            (whole.into(), meaning, Region::whole(&node.ty.shape), reads.collect())
        };
        let axes = Vec::new();
        let mut tiler =
            Self { oracle, plan, step, alignment, whole, whole_meaning, region, reads, axes };
        // The region of a part of a sum has one more range than its result has axes.
        let is_part_of_sum = tiler.region.shape().len() > node.ty.rank();
        // An update is one step or one join of steps, so a piece of it can't become a join too.
        let is_whole_update = plan.is_update(step) && !matches!(node.op.kind(), OpKind::Piece(_));
        if (plan.kind(step) == StorageKind::Arena || is_whole_update) && !is_part_of_sum {
            tiler.axes = (0..node.ty.rank()).filter_map(|axis| tiler.cut_axis(axis)).collect();
        }
        Ok(tiler)
    }

    fn cut_axis(&self, axis: usize) -> Option<CutAxis> {
        let meaning = &self.whole_meaning;
        let (_, least_grain) = meaning.index_map.divisible(Along::Axis(axis), &meaning.result)?;
        let range = self.region.range(axis);
        let grains = (0..=MAX_DOUBLINGS).map(|doublings| least_grain << doublings);
        grains.take_while(|&grain| grain < range.len()).find_map(|grain| {
            let finest = self.sample(axis, &range, grain, 1)?;
            Some(CutAxis { axis, range: range.clone(), grain, finest })
        })
    }

    /// A piece of so many grains. It is from the middle, where no border shortens what it reads.
    fn sample(
        &self,
        axis: usize,
        range: &Range<usize>,
        grain: usize,
        grains: usize,
    ) -> Option<Call> {
        let length = grain * grains;
        let start = range.start + (range.len() - length) / 2 / grain * grain;
        self.piece(axis, start..start + length)
    }

    /// The piece that computes these indices of the whole, if the kernel can run it.
    fn piece(&self, axis: usize, range: Range<usize>) -> Option<Call> {
        let region = self.region.clone().with(axis, range);
        let piece = Piece { whole: self.whole.clone(), region };
        let (derivation, _) = Derivation::of(self.oracle, &piece, self.reads.len()).ok()?;
        let mut reads = Vec::new();
        for read in reads_of_whole(&derivation) {
            reads.push(self.of_own_operand(&read)?);
        }

        let node = &self.plan.graph[self.step];
        let type_of = |read: &OperandRead| {
            self.plan.graph[node.operands[read.position]].ty.with_shape(read.region.shape())
        };
        let types: Vec<_> = reads.iter().map(type_of).collect();
        let written = relative(&piece.region, &self.region)?;
        let op = OpKind::Piece(piece).into();
        let meaning = self.oracle.shape(&op, &types).ok()?;

        let stays_in_place = |read: &OperandRead| {
            let operand = &self.plan[node.operands[read.position]];
            operand.view.region(&read.region) == self.plan[self.step].view.region(&written)
        };
        // A piece of a write in place must not cover what the later pieces read.
        let is_overwritten =
            |read: &&OperandRead| self.plan[self.step].variant == Variant::Over(read.position);
        if !reads.iter().filter(is_overwritten).all(stays_in_place) {
            return None;
        }
        let mut call = Call::new(self.plan, self.step, &meaning, reads, written, self.alignment);
        call.distrust_padding();
        // A piece of an update is written straight into its weight, and can't be moved there.
        (call.result.buffer.is_some() || call.result.is_well_stored).then_some(call)
    }

    /// A read of the whole's operand, as one of the step's own.
    fn of_own_operand(&self, read: &Read) -> Option<OperandRead> {
        let Read::Operand(wanted, region) = read else { return None };
        self.reads.iter().enumerate().find_map(|(position, own)| match own {
            Read::Operand(held, within) if held == wanted => {
                Some(OperandRead { position, region: relative(region, within)? })
            }
            _ => None,
        })
    }

    /// The pieces that move the fewest bytes in this much room. If none fit it, they are those that
    /// need the least.
    pub(super) fn tile(
        &self,
        room: usize,
        is_resident: &dyn Fn(Value) -> bool,
    ) -> Checked<Option<Tiling>> {
        let mut options = Vec::new();
        for (position, along) in self.axes.iter().enumerate() {
            let (grains, sample) = self.longest(along, room, is_resident);
            let count = along.range.len().div_ceil(along.grain * grains);
            let handicap = if position == 0 { 1.0 } else { INNER_AXIS_HANDICAP };
            options.push(TilingOption {
                along,
                count,
                excess: sample.room(is_resident).saturating_sub(room),
                cost: self.moved_bytes(&sample, count, is_resident) as f64 * handicap,
            });
        }
        options.sort_by(|a, b| a.excess.cmp(&b.excess).then(a.cost.total_cmp(&b.cost)));
        for TilingOption { along, count, .. } in options {
            let name = &self.plan.graph[self.step].name;
            // A piece comes with a cut and two moves.
            Limit::OPS.check(count.saturating_mul(4), format_args!("`{name}`, in its pieces,"))?;
            if let Some(tiling) = self.even_pieces(along, count) {
                return Ok(Some(tiling));
            }
        }
        Ok(None)
    }

    /// The most grains that a piece can have in this much room, but at least one, and such a piece.
    fn longest(
        &self,
        along: &CutAxis,
        room: usize,
        is_resident: &dyn Fn(Value) -> bool,
    ) -> (usize, Call) {
        // A binary search: `fitting` grains fit, or are the fewest there can be.
        let mut fitting = 1;
        let mut longest = along.finest.clone();
        let mut too_long = along.range.len().div_ceil(along.grain);
        while fitting + 1 < too_long {
            let grains = fitting.midpoint(too_long);
            match self.sample(along.axis, &along.range, along.grain, grains) {
                Some(piece) if piece.room(is_resident) <= room => {
                    fitting = grains;
                    longest = piece;
                }
                _ => too_long = grains,
            }
        }
        (fitting, longest)
    }

    /// What so many pieces move in and out. An operand that each reads whole is moved once.
    fn moved_bytes(
        &self,
        piece: &Call,
        count: usize,
        is_resident: &dyn Fn(Value) -> bool,
    ) -> usize {
        let staged = piece.tensors().filter(|tensor| tensor.is_staged(is_resident));
        staged.map(|it| it.copy_bytes * if it.is_whole(self.plan) { 1 } else { count }).sum()
    }

    /// At most `count` pieces, all of one length but for the last.
    fn even_pieces(&self, along: &CutAxis, count: usize) -> Option<Tiling> {
        let CutAxis { axis, range, grain, .. } = along;
        let length = range.len().div_ceil(*grain).div_ceil(count) * grain;
        let starts = range.clone().step_by(length);
        let pieces = starts.map(|start| self.piece(*axis, start..range.end.min(start + length)));
        Some(Tiling { axis: *axis, pieces: pieces.collect::<Option<_>>()? })
    }
}

/// The fewest pieces along one axis that fit some room, or else the most.
struct TilingOption<'a> {
    along: &'a CutAxis,
    count: usize,
    /// The bytes by which a piece is too large.
    excess: usize,
    cost: f64,
}

/// What a piece reads of its whole's operands, through both cuts if it has two.
fn reads_of_whole(Derivation { outer, inner, .. }: &Derivation) -> Vec<Read> {
    let Some(outer) = outer else { return inner.reads.clone() };
    let through_outer = |read: &Read| {
        let Read::Operand(index, Region(ranges)) = read else { return Read::Partial };
        let Read::Operand(position, Region(within)) = &outer.part.reads[*index] else {
            return Read::Partial;
        };
        let shifted =
            ranges.iter().zip(within).map(|(it, by)| by.start + it.start..by.start + it.end);
        Read::Operand(*position, Region(shifted.collect()))
    };
    inner.reads.iter().map(through_outer).collect()
}

/// A region, counted from the start of one that contains it.
fn relative(Region(inner): &Region, Region(outer): &Region) -> Option<Region> {
    let shifted = |(inner, outer): (&Range<usize>, &Range<usize>)| {
        if inner.is_empty() {
            return Some(0..0);
        }
        let is_within = outer.start <= inner.start && inner.end <= outer.end;
        is_within.then(|| inner.start - outer.start..inner.end - outer.start)
    };
    inner.iter().zip(outer).map(shifted).collect::<Option<_>>().map(Region)
}
