//! Counts that may depend on the sizes of a run, as C.
//!
//! `NAME_run` has a variable for each bounded dimension, and works out from those each extent that a
//! step needs. The step's function takes them as parameters. So the pieces of a bounded op, whose
//! extents differ, still share one function.

use std::fmt;
use std::iter::Product;

use tuck_ir::{Dimension, Extent, Factor};

/// How many rounds a loop has, or how far an index is from the start.
#[derive(Clone, PartialEq)]
pub(crate) struct Count {
    /// Its value at the bound. An extent is never more.
    pub(crate) at_bound: usize,
    /// Its value as one term of C, unless it is the same in every run.
    term: Option<String>,
}

impl Count {
    /// A count that each run gives in a variable.
    pub(crate) fn variable(name: String, at_bound: usize) -> Self {
        Self { at_bound, term: Some(name) }
    }

    /// The number, if it is the same in every run.
    pub(crate) fn fixed(&self) -> Option<usize> {
        self.term.is_none().then_some(self.at_bound)
    }

    pub(crate) fn is_one(&self) -> bool {
        self.fixed() == Some(1)
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let at_bound = self.at_bound * other.at_bound;
        match (self.fixed(), other.fixed()) {
            (Some(_), Some(_)) => at_bound.into(),
            (Some(1), None) => other.clone(),
            (None, Some(1)) => self.clone(),
            _ => Self { at_bound, term: Some(format!("({self} * {other})")) },
        }
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let at_bound = self.at_bound + other.at_bound;
        match (self.fixed(), other.fixed()) {
            (Some(_), Some(_)) => at_bound.into(),
            (Some(0), None) => other.clone(),
            (None, Some(0)) => self.clone(),
            _ => Self { at_bound, term: Some(format!("({self} + {other})")) },
        }
    }
}

impl From<usize> for Count {
    fn from(number: usize) -> Self {
        Self { at_bound: number, term: None }
    }
}

impl From<&Self> for Count {
    fn from(count: &Self) -> Self {
        count.clone()
    }
}

impl<'a> Product<&'a Self> for Count {
    fn product<I: Iterator<Item = &'a Self>>(counts: I) -> Self {
        counts.fold(Self::from(1), |product, count| product.times(count))
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.term {
            Some(term) => f.write_str(term),
            None => self.at_bound.fmt(f),
        }
    }
}

/// How to declare a constant that holds these counts. Only one that no run changes can lie in flash.
pub(crate) fn constant_storage<'a>(counts: impl IntoIterator<Item = &'a Count>) -> &'static str {
    if counts.into_iter().all(|count| count.fixed().is_some()) { "static const" } else { "const" }
}

/// The variable that holds a dimension's size. No two dimensions have the same one.
pub(crate) fn dimension_variable(dimension: &Dimension) -> String {
    let name = &dimension.name;
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return format!("dim_{name}");
    }
    let escaped = name.bytes().map(|byte| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("_{byte:02x}"),
    });
    format!("dimx_{}", escaped.collect::<String>())
}

/// An extent as a C expression, in which `term` gives each dimension's size as a signed integer.
pub(crate) fn spelled(extent: &Extent, term: &dyn Fn(&Dimension) -> String) -> String {
    extent.text_with(|factor| match factor {
        Factor::Dimension(dimension) => term(dimension),
        // The dividend is never negative, so C rounds down too.
        Factor::Quotient { dividend, divisor } => {
            format!("(({}) / {divisor})", spelled(dividend, term))
        }
        Factor::Clamped { value, most } => {
            let value = spelled(value, term);
            format!("({value} < 0 ? 0 : {value} > {most} ? {most} : {value})")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dimension(name: &str) -> Dimension {
        Dimension { name: name.into(), low: 1, high: 100 }
    }

    #[test]
    fn names_that_differ_only_in_punctuation_have_different_variables() {
        let variables = ["a_1", "a.1", "a_2e1"].map(|name| dimension_variable(&dimension(name)));
        assert_eq!(variables, ["dim_a_1", "dimx_a_2e1", "dim_a_2e1"]);
    }

    #[test]
    fn a_product_stays_one_term() {
        let rows = Count::variable("n0".into(), 8);
        assert_eq!(rows.times(&Count::from(1)).to_string(), "n0");
        assert_eq!([rows, Count::from(3)].iter().product::<Count>().to_string(), "(n0 * 3)");
    }
}
