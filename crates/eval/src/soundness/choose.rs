//! Seeded choices of shapes and attributes.
//!
//! Nothing here knows a particular op. Each choice is derived from the shapes drawn so far, in the
//! ways that ops tend to relate shapes, and the op's own typing refuses what doesn't fit.
//!
//! Every call draws from one generator. Adding, dropping or moving a call changes all the instances
//! after it, and with them the counterexamples that tuck prints.

use fastrand::Rng;
use tuck_config::{AttrType, AttributeSlot};
use tuck_ir::{Attr, DType, Scalar, Type};

use super::instance::OperandKind;

/// The most elements in any tensor of an instance without a long axis.
const MAX_ELEMENTS: usize = 1 << 14;
/// Enough for a product of two matrices of 33 by 33.
const MAX_FLOPS_PER_ELEMENT: u64 = 80;

/// How large the shapes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scale {
    Varied,
    Tiny,
    /// Short axes, and some of this length.
    Long(usize),
}

impl Scale {
    /// Each length has its own seed, so that they don't all lie on the same axes.
    pub(super) fn seed(self) -> u64 {
        if let Self::Long(length) = self { length as u64 } else { 0 }
    }
}

pub(super) struct Chooser {
    pub(super) rng: Rng,
    scale: Scale,
    /// The numbers and words that the rule mentions.
    literals: Vec<Attr>,
    /// The extents that this attempt uses. They are few, so that shapes often fit by chance.
    extents: Vec<usize>,
    /// The rank that most operands of this attempt have.
    rank: usize,
    /// The element type that most operands of this attempt have.
    dtype: DType,
}

impl Chooser {
    pub(super) fn new(seed: u64, scale: Scale, literals: Vec<Attr>) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            scale,
            literals,
            extents: vec![2, 3],
            rank: 2,
            dtype: DType::F32,
        }
    }

    /// Chooses the extents, the rank and the element type of the next attempt.
    pub(super) fn start_attempt(&mut self) {
        // An entry that is repeated is that much more likely.
        let (extents, ranks): (&[&[usize]], &[usize]) = match self.scale {
            Scale::Long(length) => (
                &[&[1, length], &[1, 1, 2, length], &[1, 2, 3, length]],
                &[1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5],
            ),
            Scale::Tiny => (&[&[1], &[1, 1, 2], &[1, 2, 3]], &[0, 0, 1, 1, 2, 2, 3, 3, 4, 5]),
            Scale::Varied => (
                &[
                    &[1, 2],
                    &[2],
                    &[2, 3],
                    &[1, 2, 3],
                    &[1, 2, 4],
                    &[2, 3, 4, 5],
                    &[1, 2, 3, 6],
                    &[2, 5, 8],
                ],
                &[0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5],
            ),
        };
        self.extents = self.pick(extents).to_vec();
        self.rank = self.pick(ranks);
        if !self.has_long_axis() && self.one_in(4) {
            // A rule that mentions a number may break at that extent, or just past it.
            if let Some(literal) = self.literal()
                && let Ok(extent @ 1..) = usize::try_from(literal.as_int())
            {
                self.extents.extend([extent, extent.saturating_add(1)]);
            }
        } else if self.scale == Scale::Varied && self.one_in(16) {
            self.extents.push(0);
        }
        self.dtype = if self.one_in(2) { DType::F32 } else { self.pick(&DType::ALL) };
    }

    /// Whether this attempt is one of the few that try tensors with no elements.
    pub(super) fn allows_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// The most elements in any tensor of an instance.
    pub(super) fn max_elements(&self) -> usize {
        match self.scale {
            Scale::Long(length @ ..=33) => (length * length).max(128),
            Scale::Long(length) => (2 * length).max(256),
            Scale::Varied | Scale::Tiny => MAX_ELEMENTS,
        }
    }

    /// Whether one op may take this much arithmetic. A long window that slides along a long axis
    /// would take the square of their length.
    pub(super) fn affords(&self, flops: u64) -> bool {
        !self.has_long_axis() || flops <= MAX_FLOPS_PER_ELEMENT * self.max_elements() as u64
    }

    pub(super) fn has_long_axis(&self) -> bool {
        matches!(self.scale, Scale::Long(_))
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    pub(super) fn up_to(&mut self, most: usize) -> usize {
        self.rng.usize(..=most)
    }

    pub(super) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// One of the rule's literals, if the one that is drawn is a finite number.
    pub(super) fn literal(&mut self) -> Option<Scalar> {
        self.rng.choice(&self.literals)?.as_scalar().filter(|x| x.as_f64().is_finite())
    }

    fn extent(&mut self) -> usize {
        self.extents[self.rng.usize(..self.extents.len())]
    }

    pub(super) fn shape_of_rank(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).map(|_| self.extent()).collect()
    }

    pub(super) fn operand_kind(&mut self) -> OperandKind {
        use OperandKind::{Constant, Input, Weight};
        self.pick(&[Input, Input, Weight, Constant, Constant])
    }

    /// The element type of one of `operand_count` operands. One of several may be a mask or an
    /// index, or differ for another reason.
    pub(super) fn dtype(&mut self, operand_count: usize) -> DType {
        let any = self.pick(&DType::ALL);
        if operand_count == 1 || !self.one_in(4) {
            self.dtype
        } else {
            self.pick(&[DType::Bool, DType::I64, DType::I64, any])
        }
    }

    /// A shape that an op may accept beside one of the `related` types.
    pub(super) fn shape(&mut self, related: &[Type]) -> Vec<usize> {
        let Some(base) = self.rng.choice(related).filter(|_| !self.one_in(12)) else {
            let rank = if self.one_in(6) { self.up_to(4) } else { self.rank };
            return self.shape_of_rank(rank);
        };
        let base = &base.shape[..];
        let rank = base.len();
        let new = self.extent();
        let (batch, matrix) = base.split_at(rank.saturating_sub(2));
        match (self.up_to(11), matrix) {
            (0 | 1, _) | (_, []) => base.to_vec(),
            // One that broadcasts to it.
            (2..=4, _) => {
                let skipped = self.up_to(rank) * self.up_to(1);
                let kept = base[skipped..].iter();
                kept.map(|&extent| if self.one_in(2) { 1 } else { extent }).collect()
            }
            // A vector along one of its axes, such as a bias.
            (5, _) => vec![self.pick(base)],
            // A matrix to multiply it by, on the right or on the left.
            (6, [.., last]) => [if self.one_in(2) { batch } else { &[] }, &[*last, new]].concat(),
            (7, [first, ..]) => [batch, &[new, *first]].concat(),
            // A single element.
            (8, _) => vec![1; self.up_to(1)],
            // One of the same rank, with some other extents.
            _ => base
                .iter()
                .map(|&extent| if self.one_in(2) { self.extent() } else { extent })
                .collect(),
        }
    }

    /// A value for an attribute of an op whose first operand has the shape `own`.
    ///
    /// A list may get the length `earlier_length`, which is that of the op's previous list.
    pub(super) fn attribute(
        &mut self,
        slot: &AttributeSlot,
        own: &[usize],
        related: &[Type],
        earlier_length: usize,
    ) -> Attr {
        let rank = own.len();
        let spatial = rank.saturating_sub(2);
        let any = self.up_to(rank);
        let length =
            self.pick(&[rank, rank, 2 * rank, spatial, earlier_length, earlier_length, any]);
        // An empty list is rarely valid.
        let length = if self.one_in(16) { length } else { length.max(1) };
        match (slot.kind, self.up_to(7)) {
            (AttrType::Ints | AttrType::Sizes, 0 | 1) => self.regrouped(own).into(),
            (AttrType::Ints | AttrType::Sizes, 2) => self.expanded(own).into(),
            (AttrType::Ints, 3) if !related.is_empty() => self.with_inferred_extent(related),
            (AttrType::Ints | AttrType::Sizes | AttrType::Axes | AttrType::Floats, _) => {
                self.list(slot, rank, length)
            }
            _ => self.item(slot, rank),
        }
    }

    /// A shape that this one broadcasts to.
    fn expanded(&mut self, shape: &[usize]) -> Vec<usize> {
        let added = self.up_to(2) * self.up_to(1);
        let padded = [&vec![1; added], shape].concat();
        padded.into_iter().map(|extent| if extent == 1 { self.extent() } else { extent }).collect()
    }

    /// One of these shapes with -1 for an extent, as a reshape takes. It is most often the last.
    fn with_inferred_extent(&mut self, related: &[Type]) -> Attr {
        let shape = self.pick(related).shape;
        let from_end = self.up_to(1) * self.up_to(shape.len());
        let inferred = shape.len().saturating_sub(1 + from_end);
        let extents = shape.iter().enumerate();
        extents.map(|(axis, &extent)| if axis == inferred { -1 } else { extent as i64 }).collect()
    }

    /// A list of this length.
    pub(super) fn list(&mut self, slot: &AttributeSlot, rank: usize, length: usize) -> Attr {
        if slot.kind == AttrType::Axes {
            let mut axes: Vec<usize> = (0..rank).collect();
            self.rng.shuffle(&mut axes);
            return axes.into_iter().take(length).collect();
        }
        // All the items share a style, since lists such as pads and strides do.
        let style = self.up_to(if slot.kind == AttrType::Ints { 8 } else { 5 });
        let item = |_| match style {
            _ if slot.kind == AttrType::Floats => self.item(slot, rank),
            0 => 0.into(),
            1 | 2 => self.pick(&[0, 0, 0, 1, 2]).into(),
            3 | 4 => self.pick(&[1, 1, 2, 2, 3]).into(),
            5 => self.item(slot, rank),
            // These count from the end, or lie past either end, as the bounds and steps of a slice
            // may.
            6 => (-1).into(),
            7 => (-100).into(),
            _ => self.pick(&[100, 100, -1, -2]).into(),
        };
        (0..length).map(item).collect()
    }

    /// A value for an attribute that is no list, or one item for one that is.
    pub(super) fn item(&mut self, slot: &AttributeSlot, rank: usize) -> Attr {
        let literal = self.literal().filter(|_| self.one_in(3));
        let whole = match (literal, self.scale) {
            (_, Scale::Long(length)) if self.one_in(6) => Some((length - self.up_to(1)).into()),
            (Some(Scalar::Int(x)), _) => Some(Scalar::Int(x + self.pick(&[0, 0, 0, 1])).into()),
            _ => None,
        };
        match slot.kind {
            AttrType::Int | AttrType::Ints => whole.unwrap_or_else(|| self.rng.i64(-3..=6).into()),
            AttrType::Size | AttrType::Sizes => {
                whole.unwrap_or_else(|| self.pick(&[0, 1, 1, 2, 2, 3, 4]).into())
            }
            AttrType::Axis | AttrType::Axes => self.up_to(rank.saturating_sub(1)).into(),
            AttrType::Float | AttrType::Floats | AttrType::Number => literal
                .map_or_else(|| self.pick(&[0.0, 1.0, 0.5, 2.0, -1.0, 0.1, 3.0]), Scalar::as_f64)
                .into(),
            AttrType::Bool => self.rng.bool().into(),
            AttrType::Dtype => {
                let dtype = if self.one_in(2) { self.dtype } else { self.pick(&DType::ALL) };
                dtype.into()
            }
            AttrType::Text => match self.rng.choice(&slot.one_of) {
                Some(word) => Attr::Text(word.clone()),
                None => self.rng.choice(&self.literals).cloned().unwrap_or("".into()),
            },
        }
    }

    /// A shape of as many elements, with some axes split and some merged.
    fn regrouped(&mut self, shape: &[usize]) -> Vec<usize> {
        let mut regrouped: Vec<usize> = Vec::new();
        for &extent in shape {
            let factor = self.pick(&[1, 2, 3]);
            let is_split = extent % factor == 0 && self.one_in(4);
            let parts = if is_split { vec![factor, extent / factor] } else { vec![extent] };
            for part in parts {
                match regrouped.last_mut() {
                    Some(last) if self.one_in(3) => *last *= part,
                    _ => regrouped.push(part),
                }
            }
        }
        if self.one_in(4) {
            self.rng.shuffle(&mut regrouped);
        }
        regrouped
    }
}
