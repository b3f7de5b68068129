//! Bounded dimensions, and the sizes that one run gives them.

use std::collections::BTreeMap;
use std::fmt;

use crate::syntax::quoted;
use crate::{Name, listed};

/// A size that each run chooses, from `low` to `high` with both included.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dimension {
    /// Its name.
    pub name: Name,
    /// The least size.
    pub low: usize,
    /// The greatest size, which is called its **bound**.
    pub high: usize,
}

impl Dimension {
    /// Whether a run may choose this size.
    pub fn allows(&self, size: usize) -> bool {
        (self.low..=self.high).contains(&size)
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}..{}", quoted(&self.name), self.low, self.high)
    }
}

/// The size of each bounded dimension in one run.
///
/// A dimension that has not been given a size is at its bound, so the default is the sizes that a
/// program is planned for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizes(BTreeMap<Name, usize>);

impl Sizes {
    /// Gives a dimension a size. The caller checks that the dimension [allows](Dimension::allows) it.
    pub fn set(&mut self, dimension: &Dimension, size: usize) {
        self.0.insert(dimension.name.clone(), size);
    }

    /// The size that a dimension has been given, if any.
    pub fn given(&self, dimension: &Dimension) -> Option<usize> {
        self.0.get(&dimension.name).copied()
    }

    /// The size of a dimension.
    pub fn of(&self, dimension: &Dimension) -> usize {
        self.given(dimension).unwrap_or(dimension.high)
    }

    /// The sizes that `size` picks for these dimensions.
    pub fn choosing<'a>(
        dimensions: impl IntoIterator<Item = &'a Dimension>,
        mut size: impl FnMut(&Dimension) -> usize,
    ) -> Self {
        Self(dimensions.into_iter().map(|it| (it.name.clone(), size(it))).collect())
    }

    /// Every choice of sizes for these dimensions, unless there are more than `most`.
    pub fn every(dimensions: &[Dimension], most: usize) -> Option<impl Iterator<Item = Self>> {
        let choices = |dimension: &Dimension| dimension.high - dimension.low + 1;
        let count = dimensions.iter().map(choices).try_fold(1, usize::checked_mul)?;
        // The sizes are the digits of the choice's number, each in a base of its own.
        let numbered = move |mut number: usize| {
            Self::choosing(dimensions, |dimension| {
                let digit = number % choices(dimension);
                number /= choices(dimension);
                dimension.low + digit
            })
        };
        (count <= most).then(|| (0..count).map(numbered))
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.0.iter().map(|(name, size)| format!("{} = {size}", quoted(name)));
        f.write_str(&listed(sizes))
    }
}
