//! The part of a segment that lasts for as long as its nodes are unchanged, wherever they move.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_ir::{Name, Value, ValueMap};

use crate::digest::Stamp;
use crate::segment::Content;

/// All that a segment's content, and the real names of its values, follow from. Each [`Value`] here
/// is one of the segment's own graph.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Outline {
    /// The stamp of the node that each value stands for.
    pub(crate) stamps: Vec<Stamp>,
    /// How many of the values are parameters, or arrive from earlier segments. Those come first.
    pub(crate) parameters: usize,
    pub(crate) outputs: Vec<Value>,
    pub(crate) shared_weights: Vec<Value>,
    /// Each update's position among the outputs, and its weight.
    pub(crate) updates: Vec<(usize, Value)>,
}

/// What has been made of one [`Outline`].
pub(crate) struct Carving {
    pub(crate) content: Content,
    real_sources: Mutex<RealSourcesTable>,
}

/// For each node of the answer that was last joined, its sources with their real names.
pub(crate) type RealSourcesTable = ValueMap<Option<RealSources>>;

pub(crate) struct RealSources {
    /// The node's own list, which is recognised by its address.
    pub(crate) placeholders: Arc<[Name]>,
    pub(crate) real: Arc<[Name]>,
}

impl Carving {
    pub(crate) fn new(content: Content) -> Self {
        Self { content, real_sources: Mutex::default() }
    }

    pub(crate) fn real_sources(&self) -> MutexGuard<'_, RealSourcesTable> {
        self.real_sources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
