//! The layouts that have been chosen.

use rustc_hash::FxHashMap;
use tuck_ir::{Layout, Plan, Renumbering, Value};

use super::shares::pull_back;

/// The layouts of a plan's buffers, in the arena or not.
///
/// A buffer that has none here lies in order on tile 0. On one tile, that is every buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layouts {
    by_owner: FxHashMap<Value, Layout>,
}

impl Layouts {
    pub(crate) fn insert(&mut self, owner: Value, layout: Layout) {
        self.by_owner.insert(owner, layout);
    }

    pub(crate) fn of_buffer(&self, owner: Value) -> Option<&Layout> {
        self.by_owner.get(&owner)
    }

    /// Where a value's own elements lie, tile by tile.
    pub(crate) fn of_value(&self, plan: &Plan, value: Value) -> Layout {
        let storage = &plan[value];
        let Some(layout) = self.of_buffer(storage.buffer) else {
            return Layout::whole(0, plan.graph[value].ty.elements());
        };
        let mut shares = pull_back(layout.shares(), &storage.view);
        shares.sort_by_key(|share| share.tile);
        Layout::new(shares)
    }

    /// Makes these the layouts of an edited plan.
    pub(crate) fn follow(&mut self, moved: &Renumbering) {
        let old = std::mem::take(&mut self.by_owner);
        self.by_owner = old.into_iter().map(|(owner, layout)| (moved[owner], layout)).collect();
    }
}
