//! How a piece follows from its whole.
//!
//! A piece's region narrows one axis of its whole's work, or two. With two, the piece is a cut of a
//! cut: the whole is restricted along the lower axis, and the op that this gives is restricted
//! along the other. A summed axis counts as the highest.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Op, OpKind, Piece, Region};

use crate::infer::of_part;
use crate::{Addends, Along, Checked, Cut, IndexMap, Meaning, Oracle, Primitive, Read};

/// The cuts that lead from a whole to one of its pieces.
#[derive(Debug, PartialEq, Eq)]
pub struct Derivation {
    /// The op that would compute all of the value.
    pub whole: Arc<Meaning>,
    /// The first cut, if there are two.
    pub outer: Option<CutOp>,
    /// The cut that gives the piece.
    pub inner: Part,
}

/// A part of an op's work.
#[derive(Debug, PartialEq, Eq)]
pub struct Part {
    /// Which part it is.
    pub region: Region,
    /// What it reads of that op's operands.
    pub reads: Vec<Read>,
}

/// What one cut makes of an op.
#[derive(Debug, PartialEq, Eq)]
pub struct CutOp {
    /// The part that the cut takes.
    pub part: Part,
    /// The op that computes the part from its reads.
    pub local: Meaning,
}

impl Derivation {
    /// The derivation of a piece that has this many operands, and the op that computes the piece.
    pub fn of(
        oracle: &dyn Oracle,
        piece: &Piece,
        operand_count: usize,
    ) -> Checked<(Self, Meaning)> {
        let types: Vec<_> = piece.whole.operands.iter().map(|(_, ty)| ty.clone()).collect();
        let whole = oracle.shape(&piece.whole.op, &types)?;
        if let Some(cut) = whole.cut_of(&piece.region) {
            let CutOp { part, local } = CutOp::with_operands(oracle, &whole, &cut, operand_count)?;
            return Ok((Self { whole, outer: None, inner: part }, local));
        }

        let no_such_piece = || {
            let message = format!("`{}` has no piece {}", piece.whole.name, piece.region);
            let help = "narrow one axis or two, along which the op can be cut, \
                        and take all of every other axis";
            Diagnostic::error("type", message).help(help)
        };
        let (first_cut, rest) =
            first_of_two_cuts(&whole, &piece.region).ok_or_else(no_such_piece)?;
        let outer = CutOp::new(oracle, &whole, &first_cut, Addends::Last)?;
        let second_cut = outer.local.cut_of(&rest).ok_or_else(no_such_piece)?;
        let CutOp { part, local } =
            CutOp::with_operands(oracle, &outer.local, &second_cut, operand_count)?;
        Ok((Self { whole, outer: Some(outer), inner: part }, local))
    }
}

/// The cut along the lowest axis that a region narrows, and the region within that cut's result.
fn first_of_two_cuts(whole: &Meaning, region: &Region) -> Option<(Cut, Region)> {
    let Region(ranges) = region;
    let shape = &whole.result.shape;
    let axis =
        ranges.iter().zip(shape.iter()).position(|(range, &extent)| *range != (0..extent))?;
    let range = region.range(axis);
    let cut = whole.cut_of(&Region::whole(shape).with(axis, range.clone()))?;
    Some((cut, region.clone().with(axis, 0..range.len())))
}

impl CutOp {
    fn new(oracle: &dyn Oracle, op: &Meaning, cut: &Cut, addends: Addends) -> Checked<Self> {
        let restriction = op.restrict_with(oracle, cut, addends)?;
        let local = of_part(oracle, &op.op, restriction.body)?;
        Ok(Self { part: Part { region: op.region_of(cut), reads: restriction.reads }, local })
    }

    /// The number of operands tells which part of a sum reads its addends.
    fn with_operands(oracle: &dyn Oracle, op: &Meaning, cut: &Cut, count: usize) -> Checked<Self> {
        let usual = Self::new(oracle, op, cut, Addends::Last)?;
        if usual.part.reads.len() == count || cut.along != Along::Sum || !op.has_addends() {
            return Ok(usual);
        }
        Self::new(oracle, op, cut, Addends::First)
    }
}

impl Meaning {
    /// The index map by which a piece, a `cut` or a `join` can be cut along a second axis. Their own
    /// maps allow no cut, since such a cut is right only if it is declared as a piece of the same
    /// whole.
    pub fn second_index_map(&self, oracle: &dyn Oracle) -> Checked<IndexMap> {
        let all_but = |own_axis: usize| {
            IndexMap::pointwise_except(self.operands.len(), &self.result, |axis| axis == own_axis)
        };
        match (self.op.kind(), self.primitive()) {
            (OpKind::Piece(piece), _) => self.second_map_of_piece(oracle, piece),
            (_, Some(Primitive::Cut(cut))) => Ok(all_but(cut.axis)),
            (_, Some(Primitive::Join(join))) => Ok(all_but(join.axis)),
            _ => Ok(self.index_map.clone()),
        }
    }

    fn second_map_of_piece(&self, oracle: &dyn Oracle, piece: &Piece) -> Checked<IndexMap> {
        let (Derivation { whole, outer, .. }, local) =
            Derivation::of(oracle, piece, self.operands.len())?;
        let (None, Some(first_cut)) = (outer, whole.cut_of(&piece.region)) else {
            return Ok(self.index_map.clone());
        };
        // The new cut must be one that the whole allows. If it is the outer one, the op that it
        // gives must still allow the old cut.
        let allows_old_cut = |cut: Cut| {
            let outer = CutOp::new(oracle, &whole, &cut, Addends::Last);
            outer.is_ok_and(|it| it.local.cut_of(&it.local.region_of(&first_cut)).is_some())
        };
        let mut map = local.index_map;
        for (axis, grain) in map.grains.iter_mut().enumerate() {
            let along = Along::Axis(axis);
            let is_open = match whole.index_map.divisible(along, &whole.result) {
                Some((_, step)) if *grain == Some(step) && along != first_cut.along => {
                    along > first_cut.along || allows_old_cut(Cut { along, range: 0..step })
                }
                _ => false,
            };
            if !is_open {
                *grain = None;
            }
        }
        map.sum =
            map.sum.filter(|_| first_cut.along != Along::Sum && map.sum == whole.index_map.sum);
        Ok(map)
    }
}

/// The op of a piece that is cut again, along another axis.
pub fn cut_again(piece: &Piece, cut: &Cut) -> Op {
    let mut region = piece.region.clone();
    match cut.along {
        Along::Axis(axis) => region.ranges_mut()[axis] = cut.range.clone(),
        Along::Sum => region.ranges_mut().push(cut.range.clone()),
    }
    OpKind::Piece(Piece { whole: piece.whole.clone(), region }).into()
}
