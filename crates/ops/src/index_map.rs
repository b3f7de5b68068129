//! Index maps: which region of each operand a region of the result reads.
//!
//! Each axis of an operand is either read whole, or follows one axis of the op's work through a
//! [`Window`]. In a conv with three taps, a stride of 2 and a pad of 1, row `i` of the result reads
//! rows `2i - 1` to `2i + 1`. So rows `4..8` read rows `7..16`, halo included. Tiling needs to know
//! no more than this about any op.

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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
pub struct Window {
    /// The axis of the work that it follows.
    pub along: Along,
    /// With `div`, how far the window moves for each index. This is a conv's stride.
    pub mul: i64,
    /// How many indices share a move. This is a transposed conv's stride.
    pub div: i64,
    /// The offset of the first index that is read.
    pub low: i64,
    /// The offset of the last.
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
        /// Beyond any axis, yet small enough that callers can add to it.
        const FAR: i128 = 1 << 60;
        let scaled = i128::from(i) * i128::from(self.mul) + i128::from(offset);
        scaled.div_euclid(self.div.into()).clamp(-FAR, FAR) as i64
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
    /// For each axis of the result, its **grain**: the number that cuts must be multiples of. An
    /// axis that can't be cut has none.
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

    /// The map of an op on this many operands of the result's rank, which reads each of them index
    /// for index.
    pub(crate) fn pointwise(operands: usize, result: &Type) -> Self {
        Self::pointwise_except(operands, result, |_| false)
    }

    /// The same, but the axes for which `is_whole` holds are read whole, and can't be cut.
    pub(crate) fn pointwise_except(
        operands: usize,
        result: &Type,
        is_whole: impl Fn(usize) -> bool,
    ) -> Self {
        let axes = 0..result.rank();
        let reach =
            |axis| if is_whole(axis) { Reach::Whole } else { Reach::same(Along::Axis(axis)) };
        let grain = |axis| if is_whole(axis) { None } else { Some(1) };
        Self {
            operands: vec![axes.clone().map(reach).collect(); operands],
            grains: axes.map(grain).collect(),
            sum: None,
        }
    }

    /// Takes away the cuts along one axis of the work, so that whatever followed it is read whole.
    pub(crate) fn forbid(&mut self, along: Along) {
        match along {
            Along::Axis(axis) => self.grains[axis] = None,
            Along::Sum => self.sum = None,
        }
        for reach in self.operands.iter_mut().flatten() {
            if matches!(reach, Reach::Window(window) if window.along == along) {
                *reach = Reach::Whole;
            }
        }
    }

    /// The extent and the grain of an axis of the work, if it can be cut into two pieces or more.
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

/// The greatest common divisor, by which grains are worked out.
pub(crate) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The least common multiple of two grains, of which the first is not 0.
pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}
