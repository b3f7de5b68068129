//! Rust's operators on extents.

use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};

use super::Extent;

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
