//! Seeded choices of shapes, attributes and values.
//!
//! It knows no op. It derives each choice from the shapes in play, in the ways that ops tend to
//! relate them, and leaves it to the op's own typing to refuse the rest.

use fastrand::Rng;
use tuck_config::{AttrType, AttributeSlot, Code};
use tuck_ir::{Attr, DType, Scalar, Tensor, Type};

use super::conditions::literals;
use super::instance::Role;

/// How large the shapes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scale {
    Varied,
    Tiny,
}

/// The kinds of value that a tensor is filled with.
#[derive(Clone, Copy)]
pub(super) enum Values {
    /// Small whole numbers and the rule's own literals, which give zeros and ties.
    Whole,
    /// Numbers of either sign that use every bit, which show rounding.
    Fractions,
    /// The same above zero, where roots and logarithms have values.
    Positive,
    /// Numbers on either side of the rule's literals, and larger ones, which pass its thresholds.
    Wide,
    /// Infinities, NaN and the ends of each type's range, among ordinary numbers.
    Extreme,
}

impl Values {
    pub(super) const FINITE: [Self; 3] = [Self::Whole, Self::Fractions, Self::Positive];
}

pub(super) struct Chooser {
    rng: Rng,
    scale: Scale,
    literals: Vec<Attr>,
    // What one attempt at an instance keeps to. Few extents make shapes fit by chance.
    extents: Vec<usize>,
    rank: usize,
    dtype: DType,
}

impl Chooser {
    pub(super) fn new<'a>(seed: u64, scale: Scale, code: impl Iterator<Item = &'a Code>) -> Self {
        let literals = code.flat_map(|code| literals(&code.tree)).collect();
        Self {
            rng: Rng::with_seed(seed),
            scale,
            literals,
            extents: vec![2, 3],
            rank: 2,
            dtype: DType::F32,
        }
    }

    /// Changes what an attempt keeps to.
    pub(super) fn vary(&mut self) {
        let (extents, ranks): (&[&[usize]], &[usize]) = match self.scale {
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
        (self.extents, self.rank) = (self.pick(extents).to_vec(), self.pick(ranks));
        if self.one_in(4) {
            let named =
                self.literal().and_then(|x| usize::try_from(x.as_int()).ok()).filter(|&x| x > 0);
            self.extents.extend(named.into_iter().flat_map(|x| [x, x.saturating_add(1)]));
        } else if self.scale == Scale::Varied && self.one_in(16) {
            self.extents.push(0);
        }
        self.dtype = if self.one_in(2) { DType::F32 } else { self.pick(&DType::ALL) };
    }

    /// Whether this attempt is one of the few that try tensors with no elements.
    pub(super) fn allows_empty(&self) -> bool {
        self.extents.contains(&0)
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

    fn literal(&mut self) -> Option<Scalar> {
        self.rng.choice(&self.literals)?.as_scalar().filter(|x| x.as_f64().is_finite())
    }

    fn extent(&mut self) -> usize {
        self.extents[self.rng.usize(..self.extents.len())]
    }

    pub(super) fn shape_of_rank(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).map(|_| self.extent()).collect()
    }

    pub(super) fn role(&mut self) -> Role {
        self.pick(&[Role::Input, Role::Input, Role::Weight, Role::Constant, Role::Constant])
    }

    /// The element type of an operand. One of several may be a mask or an index, or differ for
    /// another reason.
    pub(super) fn dtype(&mut self, is_alone: bool) -> DType {
        let any = self.pick(&DType::ALL);
        if is_alone || !self.one_in(4) {
            self.dtype
        } else {
            self.pick(&[DType::Bool, DType::I64, DType::I64, any])
        }
    }

    /// A shape that may go with one of these.
    pub(super) fn shape(&mut self, related: &[Type]) -> Vec<usize> {
        let Some(base) = self.rng.choice(related).filter(|_| !self.one_in(12)) else {
            let rank = if self.one_in(6) { self.up_to(4) } else { self.rank };
            return self.shape_of_rank(rank);
        };
        let (base, rank, new) = (&base.shape[..], base.rank(), self.extent());
        let (batch, matrix) = base.split_at(rank.saturating_sub(2));
        match (self.up_to(11), matrix) {
            (0 | 1, _) | (_, []) => base.to_vec(),
            (2..=4, _) => {
                let skipped = self.up_to(rank) * self.up_to(1);
                base[skipped..]
                    .iter()
                    .map(|&extent| if self.one_in(2) { 1 } else { extent })
                    .collect()
            }
            (5, _) => vec![self.pick(base)],
            (6, [.., last]) => [if self.one_in(2) { batch } else { &[] }, &[*last, new]].concat(),
            (7, [first, ..]) => [batch, &[new, *first]].concat(),
            (8, _) => vec![1; self.up_to(1)],
            _ => base
                .iter()
                .map(|&extent| if self.one_in(2) { self.extent() } else { extent })
                .collect(),
        }
    }

    /// A value for an attribute of an op whose first operand has the shape `own`.
    ///
    /// A list may take its `length` from another attribute of the op.
    pub(super) fn attribute(
        &mut self,
        slot: &AttributeSlot,
        own: &[usize],
        related: &[Type],
        length: usize,
    ) -> Attr {
        let rank = own.len();
        let lengths =
            [rank, rank, 2 * rank, rank.saturating_sub(2), length, length, self.up_to(rank)];
        let length = self.pick(&lengths).max(usize::from(!self.one_in(16)));
        match (slot.kind, self.up_to(7)) {
            (AttrType::Ints | AttrType::Sizes, 0 | 1) => self.regrouped(own).into(),
            (AttrType::Ints | AttrType::Sizes, 2) => {
                let added = self.up_to(2) * self.up_to(1);
                let widened = [&vec![1; added], own].concat();
                widened
                    .into_iter()
                    .map(|extent| if extent == 1 { self.extent() } else { extent })
                    .collect()
            }
            (AttrType::Ints, 3) if !related.is_empty() => {
                let shape = self.pick(related).shape;
                let open = shape.len().saturating_sub(1 + self.up_to(1) * self.up_to(shape.len()));
                shape
                    .iter()
                    .enumerate()
                    .map(|(axis, &extent)| if axis == open { -1 } else { extent as i64 })
                    .collect()
            }
            (AttrType::Ints | AttrType::Sizes | AttrType::Axes | AttrType::Floats, _) => {
                self.list(slot, rank, length)
            }
            _ => self.item(slot, rank),
        }
    }

    /// A list of this length.
    pub(super) fn list(&mut self, slot: &AttributeSlot, rank: usize, length: usize) -> Attr {
        if slot.kind == AttrType::Axes {
            let mut axes: Vec<usize> = (0..rank).collect();
            self.rng.shuffle(&mut axes);
            return axes.into_iter().take(length).collect();
        }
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
        let whole = literal.filter(|x| matches!(x, Scalar::Int(_))).map(Attr::from);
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
                if self.one_in(2) { self.dtype } else { self.pick(&DType::ALL) }.into()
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
            for part in if is_split { vec![factor, extent / factor] } else { vec![extent] } {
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

    /// A tensor of finite values.
    pub(super) fn ordinary(&mut self, ty: &Type) -> Tensor {
        let values = self.pick(&Values::FINITE);
        self.tensor(ty, values)
    }

    pub(super) fn tensor(&mut self, ty: &Type, values: Values) -> Tensor {
        Tensor::from_fn(ty.clone(), |_| self.element(ty.dtype, values))
    }

    fn element(&mut self, dtype: DType, values: Values) -> Scalar {
        let whole = Scalar::Int(self.rng.i128(-3..=3));
        match (values, dtype.integer_range()) {
            _ if dtype == DType::Bool => Scalar::Bool(self.rng.bool()),
            (Values::Whole, _) => self.literal().filter(|_| self.one_in(4)).unwrap_or(whole),
            (Values::Wide, _) => {
                let beside = self.literal().map(Scalar::as_f64).filter(|_| !self.one_in(3));
                let beside = beside.map(|x| self.pick(&[x - 1.0, x + 1.0, 2.0 * x, -2.0 * x]));
                Scalar::Float(beside.unwrap_or_else(|| self.rng.f64() * 128.0 - 64.0))
            }
            (Values::Extreme, _) if self.one_in(2) => whole,
            (Values::Extreme, Some((least, greatest))) => {
                Scalar::Int(self.pick(&[least, greatest, greatest / 2 + 1]))
            }
            (Values::Extreme, None) => {
                let (tiny, huge) = match dtype {
                    DType::F16 => (6e-8, 65504.0),
                    DType::F32 => (1e-45, f32::MAX.into()),
                    _ => (5e-324, f64::MAX),
                };
                let magnitude =
                    self.pick(&[0.0, f64::INFINITY, f64::INFINITY, f64::NAN, tiny, huge, 100.0]);
                Scalar::Float(if self.rng.bool() { magnitude } else { -magnitude })
            }
            (Values::Fractions, Some(_)) => Scalar::Int(self.rng.i128(-20..=20)),
            (Values::Fractions, None) => Scalar::Float(self.rng.f64() * 16.0 - 8.0),
            (Values::Positive, Some(_)) => Scalar::Int(self.rng.i128(0..=2)),
            (Values::Positive, None) => Scalar::Float(self.rng.f64() * 2.0 + 0.05),
        }
    }
}
