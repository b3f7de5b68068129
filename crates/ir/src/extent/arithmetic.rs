//! Arithmetic on extents, which keeps them in normal form.

use std::cmp::Reverse;
use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Range, Sub};
use std::sync::Arc;

use super::{Extent, Factor, MAX_PARTS, Term};

impl Extent {
    /// The sum of these terms, in normal form.
    pub fn sum_of(terms: impl IntoIterator<Item = Term>) -> Self {
        Self::collected(terms).with_halves_joined()
    }

    /// The terms in order, with like ones added up.
    pub(super) fn collected(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|a, b| {
            (Reverse(a.factors.len()), &a.factors).cmp(&(Reverse(b.factors.len()), &b.factors))
        });
        terms.dedup_by(|next, kept| {
            let are_alike = next.factors == kept.factors;
            if are_alike {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            are_alike
        });
        terms.retain(|term| term.coefficient != 0);
        Self { terms }
    }

    /// A factor alone, or its value if that is the same at every size.
    pub(super) fn of_factor(factor: Factor) -> Self {
        let at_low = factor.evaluate(&|dimension| dimension.low);
        if at_low == factor.evaluate(&|dimension| dimension.high) {
            return at_low.into();
        }
        Self { terms: vec![Term { factors: vec![factor], coefficient: 1 }] }
    }

    /// The same factors, each term with another coefficient.
    fn map_coefficients(&self, change: impl Fn(i64) -> i64) -> Self {
        let changed = |term: &Term| Term { coefficient: change(term.coefficient), ..term.clone() };
        Self::sum_of(self.terms.iter().map(changed))
    }

    /// The quotient by a positive number, rounded down.
    pub fn floor_div(&self, divisor: i64) -> Self {
        // Whole multiples of the divisor come out of the quotient, so what stays is not negative.
        let whole = self.map_coefficients(|coefficient| coefficient.div_euclid(divisor));
        let rest = self.map_coefficients(|coefficient| coefficient.rem_euclid(divisor));
        &whole + &rest.quotient(divisor)
    }

    /// [`Extent::floor_div`], for coefficients from 0 to below the divisor.
    fn quotient(&self, divisor: i64) -> Self {
        // A quotient of a quotient is one: int((int(x / a) + y) / b) is int((x + a * y) / (a * b)).
        for term in &self.terms {
            if let ([Factor::Quotient { dividend, divisor: first }], 1) =
                (&term.factors[..], term.coefficient)
                && let Some(both) = first.checked_mul(divisor)
            {
                let others = self - &Self::sum_of([term.clone()]);
                return (&**dividend + &(&others * *first)).floor_div(both);
            }
        }
        // A factor that the divisor shares with every term but the constant cancels.
        let varying = self.terms.iter().filter(|term| !term.factors.is_empty());
        let common = varying.map(|term| term.coefficient).fold(divisor, gcd);
        let dividend = self.map_coefficients(|coefficient| coefficient / common);
        match divisor / common {
            1 => dividend,
            divisor => Self::of_factor(Factor::Quotient { dividend: Arc::new(dividend), divisor }),
        }
    }

    /// The quotient, if the form shows that nothing remains at any size.
    pub fn exact_div(&self, divisor: &Self) -> Option<Self> {
        let leading = divisor.terms.first()?;
        let mut quotient = Self::default();
        let mut rest = self.clone();
        // This is long division. Each turn cancels the first term of what is left.
        for _ in 0..MAX_PARTS {
            let Some(first) = rest.terms.first() else { return Some(quotient) };
            let next = Self::sum_of([first.exact_div(leading)?]);
            rest = &rest - &(&next * divisor);
            quotient = &quotient + &next;
        }
        None
    }

    /// The value brought within `0..=most`. It must be [monotone](Extent::is_monotone), or else lie
    /// wholly below, within or above that range.
    fn clamped(&self, most: i64) -> Option<Self> {
        let range = self.range();
        let most = most.min(*range.end()).max(0);
        if *range.start() >= most || most == 0 {
            return Some(most.into());
        }
        if *range.start() >= 0 && *range.end() <= most {
            return Some(self.clone());
        }
        // A clamp of a clamp that is not raised is one.
        let lowered_by = -self.constant_term();
        if lowered_by >= 0
            && let Some(Factor::Clamped { value, most: first }) = (self + lowered_by).as_factor()
        {
            return (&**value - lowered_by).clamped(most.min(first - lowered_by));
        }
        let factor = Factor::Clamped { value: Arc::new(self.clone()), most };
        self.is_monotone().then(|| Self::of_factor(factor))
    }

    pub(super) fn constant_term(&self) -> i64 {
        let last = self.terms.last().filter(|term| term.factors.is_empty());
        last.map_or(0, |term| term.coefficient)
    }

    /// The greater of two extents, if an extent can say that.
    pub fn greater(&self, other: &Self) -> Option<Self> {
        let raised = |base: &Self, by: &Self| Some(base + &(by - base).clamped(i64::MAX)?);
        raised(other, self).or_else(|| raised(self, other))
    }

    /// The lesser of two extents, if an extent can say that.
    pub fn lesser(&self, other: &Self) -> Option<Self> {
        for (value, limit) in [(self, other), (other, self)] {
            if value.is_at_most(limit) {
                return Some(value.clone());
            }
        }
        let capped = |value: &Self, limit: &Self| {
            let lift = value.least().min(0).saturating_neg();
            Some(&(value + lift).clamped(limit.constant()?.checked_add(lift)?)? - lift)
        };
        capped(self, other).or_else(|| capped(other, self))
    }

    /// How many of the indices in `range` an axis of this extent has.
    pub fn part(&self, range: &Range<usize>) -> Option<Self> {
        (self - range.start as i64).clamped(range.len() as i64)
    }

    /// The extent whose [parts](Extent::part) these are, one after another from index 0.
    ///
    /// A part then has elements only where those before it are full, so each starts at the same
    /// index at every size.
    pub fn of_parts(parts: &[Self]) -> Option<Self> {
        let lengths = parts.iter().map(|part| usize::try_from(part.at_bound()).ok());
        let mut ranges: Vec<Range<usize>> = Vec::with_capacity(parts.len());
        for length in lengths {
            let start = ranges.last().map_or(0, |range| range.end);
            ranges.push(start..start + length?);
        }
        let total = ranges.last()?.end;
        let Some(first_bounded) = parts.iter().position(Self::is_bounded) else {
            return Some(total.into());
        };

        // The first part that isn't always full shows what the whole is.
        let part = &parts[first_bounded];
        let start = ranges[first_bounded].start as i64;
        let unclamped = match part.as_factor() {
            Some(Factor::Clamped { value, .. }) => value,
            _ => part,
        };
        let whole = (unclamped + start).part(&(0..total))?;
        let is_part = |(part, range): (&Self, _)| whole.part(range).as_ref() == Some(part);
        parts.iter().zip(&ranges).all(is_part).then_some(whole)
    }
}

impl Term {
    fn exact_div(&self, divisor: &Self) -> Option<Self> {
        let mut factors = self.factors.clone();
        for factor in &divisor.factors {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        let divides = self.coefficient.checked_rem(divisor.coefficient)? == 0;
        divides.then(|| Self { factors, coefficient: self.coefficient / divisor.coefficient })
    }

    fn times(&self, other: &Self) -> Self {
        let mut factors = [&self.factors[..], &other.factors].concat();
        factors.sort();
        Self { factors, coefficient: self.coefficient.saturating_mul(other.coefficient) }
    }
}

pub(super) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Add for &Extent {
    type Output = Extent;

    fn add(self, other: Self) -> Extent {
        Extent::sum_of(self.terms.iter().chain(&other.terms).cloned())
    }
}

impl Neg for &Extent {
    type Output = Extent;

    fn neg(self) -> Extent {
        self.map_coefficients(i64::saturating_neg)
    }
}

impl Sub for &Extent {
    type Output = Extent;

    fn sub(self, other: Self) -> Extent {
        self.add(&-other)
    }
}

impl Mul for &Extent {
    type Output = Extent;

    fn mul(self, other: Self) -> Extent {
        let mut products = Vec::new();
        for term in &self.terms {
            products.extend(other.terms.iter().map(|other| term.times(other)));
        }
        Extent::sum_of(products)
    }
}

/// The same operators with a number on the right.
macro_rules! with_number {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator<i64> for &Extent {
            type Output = Extent;

            fn $method(self, number: i64) -> Extent {
                self.$method(&Extent::from(number))
            }
        }
    )*};
}

with_number!(Add::add, Sub::sub, Mul::mul);

impl<'a> Sum<&'a Self> for Extent {
    fn sum<I: Iterator<Item = &'a Self>>(extents: I) -> Self {
        Self::sum_of(extents.flat_map(|extent| extent.terms.iter().cloned()))
    }
}

impl<'a> Product<&'a Self> for Extent {
    /// A product that becomes [too large](Extent::is_too_large) stays so, and is not worked out.
    fn product<I: Iterator<Item = &'a Self>>(extents: I) -> Self {
        let times = |product: Self, next: &Self| {
            if product.is_too_large() { product } else { &product * next }
        };
        extents.fold(1_i64.into(), times)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dimension, Extent, Sizes};

    fn dimension(name: &str, low: usize, high: usize) -> Dimension {
        Dimension { name: name.into(), low, high }
    }

    /// Each operation is tried on extents that earlier ones made, and compared with plain integers.
    #[test]
    fn arithmetic_agrees_with_integers_at_every_size() {
        let dimensions = [dimension("a", 0, 9), dimension("b", 2, 7)];
        let every: Vec<_> = Sizes::every(&dimensions, 100).unwrap().collect();
        let mut known: Vec<Extent> = dimensions.iter().cloned().map(Extent::from).collect();
        known.extend([-3_i64, 1, 4].map(Extent::from));

        for turn in 0..1500_usize {
            let x = known[turn * 7 % known.len()].clone();
            let y = known[turn * turn % 31 % known.len()].clone();
            let k = (turn % 5 + 1) as i64;
            let (made, expected): (_, &dyn Fn(i64, i64) -> i64) = match turn % 8 {
                0 => (Some(&x + &y), &|x, y| x + y),
                1 => (Some(&x - &y), &|x, y| x - y),
                2 => (Some(&x * &y), &|x, y| x * y),
                3 => (Some(x.floor_div(k)), &|x, _| x.div_euclid(k)),
                4 => (x.lesser(&y), &i64::min),
                5 => (x.greater(&y), &i64::max),
                6 => (x.part(&(k as usize..7)), &|x, _| (x - k).clamp(0, 7 - k)),
                _ => ((&x * &y).exact_div(&y), &|x, _| x),
            };
            let Some(made) = made else { continue };
            let range = made.range();
            for sizes in &every {
                let value = made.at(sizes);
                assert_eq!(value, expected(x.at(sizes), y.at(sizes)), "{made} of {x} and {y}");
                assert!(range.contains(&value) && made.lower_bound() <= value, "{made} at {sizes}");
            }
            if made.parts() < 10 && made.at_bound().abs() < 500 && !known.contains(&made) {
                known.push(made);
            }
        }
        assert!(known.len() > 100);
    }

    #[test]
    fn two_halves_make_a_whole() {
        let n = Extent::from(dimension("n", 1, 100));
        let lower = n.floor_div(2);
        let upper = (&n + 1).floor_div(2);
        assert_eq!(&n - &lower, upper);
        assert_eq!(&lower + &upper, n);
    }

    #[test]
    fn two_strides_are_one_quotient() {
        let n = Extent::from(dimension("n", 1, 100));
        let halved = |extent: &Extent| (extent + 1).floor_div(2);
        assert_eq!(halved(&halved(&n)), (&n + 3).floor_div(4));
    }

    #[test]
    fn parts_join_to_their_whole_only_in_order() {
        let n = Extent::from(dimension("n", 1, 100));
        let parts = [0..1, 1..40, 40..99, 99..100].map(|range| n.part(&range).unwrap());
        assert_eq!(Extent::of_parts(&parts), Some(n.clone()));
        assert_eq!(Extent::of_parts(&parts[1..3]), n.part(&(1..99)));
        assert_eq!(Extent::of_parts(&[parts[2].clone(), parts[1].clone()]), None);
        assert_eq!(Extent::of_parts(&[n.clone(), n]), None);
    }
}
