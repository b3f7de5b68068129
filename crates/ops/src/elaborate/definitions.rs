//! The table of the names that a graph has defined so far.
//!
//! Each version of a graph fills it anew. The hash of a name lasts from one version to the next, so
//! the text of an unchanged one is never read.

use std::hash::{BuildHasher, Hash, Hasher};

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::FxBuildHasher;
use tuck_ir::Span;

use crate::language::Datum;

/// A name, with its hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct HashedName<'a> {
    pub(super) hash: u64,
    pub(super) text: &'a str,
}

impl<'a> HashedName<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { hash: FxBuildHasher.hash_one(text), text }
    }
}

impl Hash for HashedName<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

pub(super) struct Definition {
    pub(super) span: Span,
    /// What it stands for. It has nothing until its line is read, or if that line is broken.
    pub(super) datum: Option<Datum>,
}

pub(super) struct Definitions<'a> {
    /// An `IndexMap`'s table holds only indices, so it fits in the cache and is quick to fill.
    by_name: IndexMap<HashedName<'a>, Definition, FxBuildHasher>,
}

impl<'a> Definitions<'a> {
    pub(super) fn with_capacity(names: usize) -> Self {
        Self { by_name: IndexMap::with_capacity_and_hasher(names, FxBuildHasher) }
    }

    /// Adds a name. If it is defined already, this changes nothing and gives that definition.
    pub(super) fn add(&mut self, name: HashedName<'a>, new: Definition) -> Option<&mut Definition> {
        match self.by_name.entry(name) {
            Entry::Occupied(existing) => Some(existing.into_mut()),
            Entry::Vacant(free) => {
                free.insert(new);
                None
            }
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Definition> {
        Some(&self.by_name[self.position(name)?])
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut Definition> {
        let position = self.position(name)?;
        Some(&mut self.by_name[position])
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get_index_of(&HashedName::new(name))
    }
}
