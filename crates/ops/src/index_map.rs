//! Index maps: which region of each operand a region of the result reads.

use std::ops::Range;

use tuck_ir::{Region, Type};

/// Which axis of an op's work a cut divides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Along {
    /// An axis of the result.
    Axis(usize),
    /// The axis that the op reduces, whose partial results accumulate.
    Sum,
}

/// A part of an op's work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The axis.
    pub along: Along,
    /// The part of it.
    pub range: Range<usize>,
}

/// An operand axis that follows an axis of the work.
///
/// Index `i` reads from `(i * mul + low) / div` to `(i * mul + high) / div`, both rounded down and
/// included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub along: Along,
    pub mul: i64,
    pub div: i64,
    pub low: i64,
    pub high: i64,
}

impl Window {
    /// The first index that index `i` reads, which may lie outside the operand.
    pub fn first(&self, i: i64) -> i64 {
        self.at(i, self.low)
    }

    /// The index just past those that the indices below `end` read.
    pub fn end(&self, end: i64) -> i64 {
        self.at(end - 1, self.high) + 1
    }

    fn at(&self, i: i64, offset: i64) -> i64 {
        let exact =
            (i128::from(i) * i128::from(self.mul) + i128::from(offset)).div_euclid(self.div.into());
        exact.clamp(-(1 << 60), 1 << 60) as i64
    }

    /// What `range` reads of an axis of this extent.
    pub fn read(&self, range: &Range<usize>, extent: usize) -> Range<usize> {
        let clamp = |index: i64| index.clamp(0, extent as i64) as usize;
        let start = clamp(self.first(range.start as i64));
        start..clamp(self.end(range.end as i64)).max(start)
    }
}

/// How one axis of an operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Every part of the work reads all of it.
    Whole,
    /// It follows an axis of the work.
    Window(Window),
}

impl Reach {
    /// Index `i` reads index `i`.
    pub(crate) fn same(along: Along) -> Self {
        Self::sliding(along, 1, 0, 1)
    }

    /// Index `i` reads `span` indices from `i * stride + first`.
    pub(crate) fn sliding(along: Along, stride: usize, first: i64, span: usize) -> Self {
        Self::Window(Window {
            along,
            mul: stride as i64,
            div: 1,
            low: first,
            high: first + span as i64 - 1,
        })
    }

    /// Each `div` indices read the `mul` that match them. Cuts must fall on multiples of `div`.
    pub(crate) fn blocks(axis: usize, mul: usize, div: usize) -> Self {
        Self::Window(Window {
            along: Along::Axis(axis),
            mul: mul as i64,
            div: div as i64,
            low: 0,
            high: mul as i64 - 1,
        })
    }

    /// The axes of an operand that is broadcast against a result of this rank.
    pub(crate) fn broadcast(operand: &[usize], rank: usize) -> Vec<Self> {
        let reach = |(axis, &extent): (usize, &usize)| match extent {
            1 => Self::Whole,
            _ => Self::same(Along::Axis(axis + rank - operand.len())),
        };
        operand.iter().enumerate().map(reach).collect()
    }
}

/// Which region of each operand a region of the result reads, and where the result may be cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexMap {
    /// For each operand, how each of its axes is read.
    pub operands: Vec<Vec<Reach>>,
    /// For each axis of the result, what its cuts must be multiples of. Nothing means that it can't
    /// be cut.
    pub grains: Vec<Option<usize>>,
    /// The extent of the axis that the op reduces, where parts of that can be accumulated.
    pub sum: Option<usize>,
}

impl IndexMap {
    /// The safe answer: everything is read, and nothing can be cut.
    pub(crate) fn opaque(operands: &[Type], result: &Type) -> Self {
        let whole = |operand: &Type| vec![Reach::Whole; operand.rank()];
        Self {
            operands: operands.iter().map(whole).collect(),
            grains: vec![None; result.rank()],
            sum: None,
        }
    }

    /// A map whose result may be cut anywhere.
    pub(crate) fn new(operands: Vec<Vec<Reach>>, result: &Type) -> Self {
        Self { operands, grains: vec![Some(1); result.rank()], sum: None }
    }

    /// A map in which every operand has the result's axes, and is read index for index but on the
    /// `pinned` ones.
    pub(crate) fn parallel(operands: usize, result: &Type, pinned: impl Fn(usize) -> bool) -> Self {
        let reach = |axis| if pinned(axis) { Reach::Whole } else { Reach::same(Along::Axis(axis)) };
        let grains = (0..result.rank()).map(|axis| (!pinned(axis)).then_some(1)).collect();
        Self {
            operands: vec![(0..result.rank()).map(reach).collect(); operands],
            grains,
            sum: None,
        }
    }

    /// The extent and the grain of an axis of the work, if there is more than one piece to cut it
    /// into.
    pub fn divisible(&self, along: Along, result: &Type) -> Option<(usize, usize)> {
        let (extent, grain) = match along {
            Along::Axis(axis) => (*result.shape.get(axis)?, self.grains[axis]?),
            Along::Sum => (self.sum?, 1),
        };
        (extent > grain && result.elements() > 0).then_some((extent, grain))
    }

    /// The axis of an operand that follows `along`, and how.
    pub fn follower(&self, operand: usize, along: Along) -> Option<(usize, Window)> {
        self.operands[operand].iter().enumerate().find_map(|(axis, reach)| match reach {
            Reach::Window(window) if window.along == along => Some((axis, *window)),
            _ => None,
        })
    }

    /// What a cut reads of an operand of this shape.
    pub fn read(&self, cut: &Cut, operand: usize, shape: &[usize]) -> Region {
        match self.follower(operand, cut.along) {
            Some((axis, window)) => {
                Region::whole(shape).with(axis, window.read(&cut.range, shape[axis]))
            }
            None => Region::whole(shape),
        }
    }
}
