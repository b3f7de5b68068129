//! The sizes that a program's state has, which last from run to run as the state does.
//!
//! Each takes one little-endian `u64` after the last buffer of the state's arena, where no step can
//! reach it. All are 0 after a reset, so an arena of zeros holds empty caches.

use std::collections::BTreeSet;

use tuck_ir::{Dimension, Extent};

use crate::Program;

/// A dimension of some state, and where its size is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredSize {
    /// The dimension.
    pub dimension: Dimension,
    /// Its size in the next run, if state grows along it. The word then holds the size. Otherwise
    /// the caller chooses it, but can't change it until a reset, and the word holds one more.
    pub next: Option<Extent>,
    /// The arena that the word lies in.
    pub arena: usize,
    /// The word's first byte.
    pub offset: usize,
}

impl StoredSize {
    /// The size of a word.
    pub const BYTES: usize = size_of::<u64>();
}

impl Program {
    /// The dimensions that the types of its states depend on, in the order of their words.
    pub fn stored_sizes(&self) -> Vec<StoredSize> {
        let graph = &self.plan.graph;
        let mut states = graph.states();
        states.retain(|state| graph[state.input].ty.is_bounded());
        let Some(first) = states.first() else { return Vec::new() };

        // A program that is not checked yet may name an arena that doesn't exist.
        let ends = self.buffer_ends();
        let arena = self.arena_of(first.input).filter(|&it| it < ends.len()).unwrap_or(0);
        let start = ends[arena].next_multiple_of(StoredSize::BYTES);
        let growths = graph.growths();
        let stored = |(position, dimension): (usize, Dimension)| StoredSize {
            next: growths.iter().find(|it| it.dimension == dimension).map(|it| it.next.clone()),
            dimension,
            arena,
            offset: start + position * StoredSize::BYTES,
        };
        let dimensions: BTreeSet<Dimension> =
            states.iter().flat_map(|state| graph[state.input].ty.dimensions()).collect();
        dimensions.into_iter().enumerate().map(stored).collect()
    }

    /// The dimensions whose sizes the caller gives to each run, in the order of their names.
    pub fn chosen_dimensions(&self) -> Vec<Dimension> {
        let growths = self.plan.graph.growths();
        let mut dimensions = self.plan.graph.dimensions();
        dimensions.retain(|dimension| !growths.iter().any(|it| it.dimension == *dimension));
        dimensions
    }
}
