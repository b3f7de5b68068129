//! The table of the names that a graph has defined so far.
//!
//! Each version of a graph fills it anew. The hash of a name lasts from one version to the next, so
//! the text of an unchanged one is never read.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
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
    /// The position of each name in the `list`. That is kept apart, since a small table is much
    /// quicker to fill.
    positions: FxHashMap<HashedName<'a>, usize>,
    list: Vec<Definition>,
}

impl<'a> Definitions<'a> {
    pub(super) fn with_capacity(names: usize) -> Self {
        let positions = FxHashMap::with_capacity_and_hasher(names, FxBuildHasher);
        Self { positions, list: Vec::with_capacity(names) }
    }

    /// Adds a name. If it is defined already, this changes nothing and gives that definition.
    pub(super) fn add(&mut self, name: HashedName<'a>, new: Definition) -> Option<&mut Definition> {
        let next = self.list.len();
        let position = *self.positions.entry(name).or_insert(next);
        if position < next {
            return Some(&mut self.list[position]);
        }
        self.list.push(new);
        None
    }

    pub(super) fn get(&self, name: &str) -> Option<&Definition> {
        Some(&self.list[self.position(name)?])
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Option<&mut Definition> {
        let position = self.position(name)?;
        Some(&mut self.list[position])
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(&HashedName::new(name)).copied()
    }
}
