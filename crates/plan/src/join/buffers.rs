//! The buffers that reach across cuts, and where each has moved.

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
