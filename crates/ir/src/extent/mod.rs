//! Extents: whole numbers that depend on the sizes of a run, such as `past + sequence`.
//!
//! An extent is a sum of terms, each a constant times some factors. A factor is a dimension, a
//! quotient that is rounded down, or a value that is clamped. Every factor is at least 0, and never
//! shrinks as a dimension grows. So a sum whose factors all have positive coefficients is least
//! where every dimension is, and greatest at the bound.
//!
//! Extents are kept in a normal form. Equal forms are equal at every size. The converse holds for
//! sums and products of dimensions, and for the usual quotients, but not for all.

mod arithmetic;
mod clamps;
mod halves;
mod operators;
mod periodic;
mod range;
mod text;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Dimension, Sizes};

/// The most terms and factors in an extent that is not [too large](Extent::is_too_large).
const MAX_PARTS: usize = 128;
/// The magnitude from which a number is too large. Arithmetic saturates only beyond it.
const TOO_LARGE: u64 = 1 << 62;

/// A whole number that may depend on the sizes of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Extent {
    /// Those with the most factors come first. No two have the same factors, and none is zero.
    terms: Vec<Term>,
}

/// One term of an [`Extent`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    /// What the coefficient is multiplied by, in order. A constant has no factors.
    pub factors: Vec<Factor>,
    /// The coefficient.
    pub coefficient: i64,
}

/// One factor of a [`Term`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    /// The size of a dimension.
    Dimension(Dimension),
    /// A quotient, rounded down.
    Quotient {
        /// It is never negative.
        dividend: Arc<Extent>,
        /// It is at least 2.
        divisor: i64,
    },
    /// A value, brought within `0..=most`.
    Clamped {
        /// The value, which may be negative.
        value: Arc<Extent>,
        /// The greatest result.
        most: i64,
    },
}

impl Factor {
    fn evaluate(&self, size: &impl Fn(&Dimension) -> usize) -> i64 {
        match self {
            Self::Dimension(dimension) => i64::try_from(size(dimension)).unwrap_or(i64::MAX),
            Self::Quotient { dividend, divisor } => dividend.evaluate(size) / divisor,
            Self::Clamped { value, most } => value.evaluate(size).clamp(0, *most),
        }
    }

    /// The extent within a quotient or a clamp.
    fn inner(&self) -> Option<&Extent> {
        match self {
            Self::Dimension(_) => None,
            Self::Quotient { dividend: inner, .. } | Self::Clamped { value: inner, .. } => {
                Some(inner)
            }
        }
    }
}

impl Term {
    fn evaluate(&self, size: &impl Fn(&Dimension) -> usize) -> i64 {
        let factors = self.factors.iter().map(|factor| factor.evaluate(size));
        factors.fold(self.coefficient, i64::saturating_mul)
    }
}

impl Extent {
    /// The terms that it is the sum of. Zero has none.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The number, if it depends on no dimension.
    pub fn constant(&self) -> Option<i64> {
        match &self.terms[..] {
            [] => Some(0),
            [Term { factors, coefficient }] if factors.is_empty() => Some(*coefficient),
            _ => None,
        }
    }

    fn constant_term(&self) -> i64 {
        let last = self.terms.last().filter(|term| term.factors.is_empty());
        last.map_or(0, |term| term.coefficient)
    }

    /// Whether it depends on a dimension.
    pub fn is_bounded(&self) -> bool {
        self.constant().is_none()
    }

    /// The dimension, if it is just that.
    pub fn as_dimension(&self) -> Option<&Dimension> {
        match self.as_factor()? {
            Factor::Dimension(dimension) => Some(dimension),
            _ => None,
        }
    }

    fn as_factor(&self) -> Option<&Factor> {
        let [Term { factors, coefficient: 1 }] = &self.terms[..] else { return None };
        let [factor] = &factors[..] else { return None };
        Some(factor)
    }

    fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.terms.iter().flat_map(|term| &term.factors)
    }

    /// The dimensions that it depends on.
    pub fn dimensions(&self) -> BTreeSet<Dimension> {
        let mut dimensions = BTreeSet::new();
        for factor in self.factors() {
            if let Factor::Dimension(dimension) = factor {
                dimensions.insert(dimension.clone());
            }
            dimensions.extend(factor.inner().into_iter().flat_map(Self::dimensions));
        }
        dimensions
    }

    fn evaluate(&self, size: &impl Fn(&Dimension) -> usize) -> i64 {
        self.terms.iter().map(|term| term.evaluate(size)).fold(0, i64::saturating_add)
    }

    /// Its value in a run of these sizes.
    pub fn at(&self, sizes: &Sizes) -> i64 {
        self.evaluate(&|dimension| sizes.of(dimension))
    }

    /// Its value where every dimension is at its bound.
    pub fn at_bound(&self) -> i64 {
        self.evaluate(&|dimension| dimension.high)
    }

    /// Whether it has so many parts, or such large values, that more arithmetic could go wrong.
    /// Whoever computes with extents from outside asks this after each operation.
    pub fn is_too_large(&self) -> bool {
        let magnitude = |term: &Term| term.evaluate(&|dimension| dimension.high).unsigned_abs();
        let total = self.terms.iter().map(magnitude).fold(0, u64::saturating_add);
        let mut inner = self.factors().filter_map(Factor::inner);
        self.parts() > MAX_PARTS || total >= TOO_LARGE || inner.any(Self::is_too_large)
    }

    fn parts(&self) -> usize {
        let of_factor = |factor: &Factor| 1 + factor.inner().map_or(0, Self::parts);
        self.terms.len() + self.factors().map(of_factor).sum::<usize>()
    }
}

impl From<i64> for Extent {
    fn from(number: i64) -> Self {
        Self::sum_of([Term { factors: Vec::new(), coefficient: number }])
    }
}

impl From<usize> for Extent {
    fn from(number: usize) -> Self {
        i64::try_from(number).unwrap_or(i64::MAX).into()
    }
}

impl From<Dimension> for Extent {
    fn from(dimension: Dimension) -> Self {
        Self::of_factor(Factor::Dimension(dimension))
    }
}
