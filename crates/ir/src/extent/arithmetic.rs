//! Sums and quotients of extents, in normal form.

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
            let longer_first = b.factors.len().cmp(&a.factors.len());
            longer_first.then_with(|| a.factors.cmp(&b.factors))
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
    pub(super) fn map_coefficients(&self, change: impl Fn(i64) -> i64) -> Self {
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
            if let [Factor::Quotient { dividend, divisor: first }] = &term.factors[..]
                && term.coefficient == 1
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

    pub(super) fn times(&self, other: &Self) -> Self {
        let mut factors = [&self.factors[..], &other.factors].concat();
        factors.sort();
        Self { factors, coefficient: self.coefficient.saturating_mul(other.coefficient) }
    }
}

pub(super) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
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
}
