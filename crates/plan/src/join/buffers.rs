//! The buffers that reach across cuts: where each has moved, and how many live values it holds.

use rustc_hash::FxHashMap;
use tuck_ir::{Storage, Value, ValueMap};

/// An element of a buffer.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) buffer: Value,
    pub(super) offset: isize,
}

impl Place {
    pub(super) fn shifted(self, by: isize) -> Self {
        Self { offset: self.offset + by, ..self }
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    /// For each buffer that has moved into another, where it starts there. Its values are told only
    /// at the end, since a buffer may move once for each segment and hold thousands of them.
    moved_to: FxHashMap<Value, Place>,
    /// Those buffers, in the order that they moved.
    moved: Vec<Value>,
    /// For each buffer, how many values lie in it that a later segment or the caller will read.
    live_counts: FxHashMap<Value, usize>,
}

impl Buffers {
    /// Where a buffer starts now.
    pub(super) fn find(&self, buffer: Value) -> Place {
        let mut place = Place { buffer, offset: 0 };
        while let Some(next) = self.moved_to.get(&place.buffer) {
            place = next.shifted(place.offset);
        }
        place
    }

    /// Makes a buffer, which has not moved yet, a part of another.
    pub(super) fn relocate(&mut self, buffer: Value, start: Place) {
        self.moved_to.insert(buffer, start);
        self.moved.push(buffer);
        let count = self.live_counts.remove(&buffer).unwrap_or(0);
        *self.live_counts.entry(start.buffer).or_default() += count;
    }

    pub(super) fn live_values(&self, buffer: Value) -> usize {
        self.live_counts.get(&buffer).copied().unwrap_or(0)
    }

    pub(super) fn add_live_value(&mut self, buffer: Value) {
        *self.live_counts.entry(buffer).or_default() += 1;
    }

    pub(super) fn remove_live_value(&mut self, buffer: Value) {
        self.live_counts.entry(buffer).and_modify(|count| *count -= 1);
    }

    /// Puts each value in the buffer where its own has ended up.
    pub(super) fn settle(mut self, storages: &mut ValueMap<Storage>) {
        // A buffer's host moved after it did, so going backwards leaves one step to follow for each.
        while let Some(buffer) = self.moved.pop() {
            let place = self.find(buffer);
            self.moved_to.insert(buffer, place);
        }
        for storage in storages {
            if let Some(place) = self.moved_to.get(&storage.buffer) {
                storage.buffer = place.buffer;
                storage.view = storage.view.shifted(place.offset);
            }
        }
    }
}
