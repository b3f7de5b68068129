//! Names of values, ops and attributes.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

/// Any text, cheap to copy. The printer quotes a name that isn't an identifier.
pub type Name = Arc<str>;

/// Hands out names that are unique within a graph.
///
/// A clash is numbered within its own stem, so adding a value renames no unrelated one.
#[derive(Clone, Debug, Default)]
pub struct Names {
    taken: FxHashSet<Name>,
    next_suffix: FxHashMap<Name, usize>,
}

impl Names {
    /// Keeps `name` from being handed out.
    pub fn reserve(&mut self, name: &Name) {
        self.taken.insert(name.clone());
    }

    /// Whether a name has been neither reserved nor handed out.
    pub fn is_free(&self, name: &str) -> bool {
        !self.taken.contains(name)
    }

    /// `stem` itself if it is free, or else the first free one of `stem.1`, `stem.2` and so on.
    pub fn fresh(&mut self, stem: &Name) -> Name {
        if self.taken.insert(stem.clone()) {
            return stem.clone();
        }
        let suffix = self.next_suffix.entry(stem.clone()).or_insert(0);
        loop {
            *suffix += 1;
            let name: Name = format!("{stem}.{suffix}").into();
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    /// The first free name with the stem of one that [`Self::fresh`] has numbered. It is never the
    /// stem itself.
    pub fn fresh_like(&mut self, numbered: &Name) -> Name {
        let (stem, number) = numbered.rsplit_once('.').unwrap_or((numbered, ""));
        // Most stems are numbered only once, and then there is no new name to make.
        if number == "1" && self.taken.insert(numbered.clone()) {
            return numbered.clone();
        }
        let stem = stem.into();
        self.reserve(&stem);
        self.fresh(&stem)
    }

    /// The number that [`Names::fresh`] put after `stem` to make `name`. It is 0 for `stem` itself.
    pub fn number_of(name: &str, stem: &str) -> Option<usize> {
        match name.strip_prefix(stem)? {
            "" => Some(0),
            suffix => suffix.strip_prefix('.')?.parse().ok(),
        }
    }
}

/// The name that this one is made from, if it has a suffix.
///
/// tuck names a value that it makes after the one that it serves. It adds a dot and a word or a
/// number, as in `y.cut` and `y.1`, or a tilde and the number of a piece, as in `y~3`.
pub fn named_after(name: &str) -> Option<&str> {
    name.rsplit_once(['.', '~']).map(|(stem, _suffix)| stem)
}

impl<'a> FromIterator<&'a Name> for Names {
    fn from_iter<I: IntoIterator<Item = &'a Name>>(taken: I) -> Self {
        Self { taken: taken.into_iter().cloned().collect(), next_suffix: FxHashMap::default() }
    }
}
