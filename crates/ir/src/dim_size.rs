//! The size that a user gives a dimension.

use std::fmt;
use std::str::FromStr;

use crate::Name;

/// What follows the name in `--dim NAME=...`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DimSize {
    /// One size, as in `128`.
    Fixed(usize),
    /// A size that each run chooses, as in `1..128`.
    Bounded {
        /// The least size.
        low: usize,
        /// The greatest size, which is included. The importer refuses one below `low`.
        high: usize,
    },
    /// The size of other dimensions, as in `sequence` or `past + sequence`.
    Formula(Name),
}

impl DimSize {
    /// The sizes from `low` to `high`.
    pub fn between(low: usize, high: usize) -> Self {
        if low == high { Self::Fixed(low) } else { Self::Bounded { low, high } }
    }
}

impl From<usize> for DimSize {
    fn from(size: usize) -> Self {
        Self::Fixed(size)
    }
}

impl fmt::Display for DimSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Bounded { low, high } => write!(f, "{low}..{high}"),
            Self::Formula(formula) => f.write_str(formula),
        }
    }
}

impl FromStr for DimSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains(char::is_alphabetic) && !text.contains("..") {
            return Ok(Self::Formula(text.trim().into()));
        }
        let (low, high) = text.split_once("..").unwrap_or((text, text));
        let (Ok(low), Ok(high)) = (low.trim().parse(), high.trim().parse()) else {
            return Err("write a size as in `128`, or a range as in `1..128`");
        };
        if low > high {
            return Err("write the least size first, as in `1..128`");
        }
        Ok(Self::between(low, high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_reads_back_as_it_prints() {
        for text in ["0", "128", "0..1", "1..128", "past + 1"] {
            assert_eq!(text.parse::<DimSize>().unwrap().to_string(), text);
        }
        assert_eq!("4..4".parse(), Ok(DimSize::Fixed(4)));
    }

    #[test]
    fn a_range_needs_both_its_ends_in_order() {
        for text in ["", "-1", "..8", "1..", "1..n", "1..=8", "1..2..3", "8..1", "1.5"] {
            assert!(text.parse::<DimSize>().is_err(), "{text}");
        }
    }
}
