//! The order that side effects must keep.
//!
//! Accesses to different remote buffers commute, and so do two loads from one. Any other effect is
//! a **barrier**: it follows every effect before it, and every later effect follows it.

use std::collections::BTreeMap;

use tuck_ir::{Operands, Value};
use tuck_ops::{Direction, Exchange, Meaning, Resource};

/// The latest side effects, in a walk over a graph.
#[derive(Default)]
pub(crate) struct EffectOrder {
    last_barrier: Option<Value>,
    /// The accesses since that barrier, under the id of their remote buffer.
    accesses: BTreeMap<usize, BufferAccesses>,
}

/// The last store to a remote buffer, and the loads since then.
#[derive(Default)]
struct BufferAccesses {
    store: Option<Value>,
    loads: Operands,
}

impl BufferAccesses {
    /// What a later store must follow. The loads follow the last store already.
    fn into_latest(self) -> Operands {
        if self.loads.is_empty() { Operands::from_iter(self.store) } else { self.loads }
    }
}

impl EffectOrder {
    /// Takes the next node that has a side effect, and gives the effects that it must follow.
    pub(crate) fn add(&mut self, value: Value, meaning: &Meaning) -> Operands {
        let barrier = self.last_barrier;
        let mut earlier: Operands = match meaning.exchange() {
            Some(Exchange { direction: Direction::Load, resource: Resource::Buffer(id) }) => {
                let accesses = self.accesses.entry(id).or_default();
                accesses.loads.push(value);
                Operands::from_iter(accesses.store)
            }
            Some(Exchange { direction: Direction::Store, resource: Resource::Buffer(id) }) => {
                let stored = BufferAccesses { store: Some(value), loads: Operands::new() };
                self.accesses.insert(id, stored).unwrap_or_default().into_latest()
            }
            _ => {
                self.last_barrier = Some(value);
                let accesses = std::mem::take(&mut self.accesses);
                accesses.into_values().flat_map(BufferAccesses::into_latest).collect()
            }
        };

        // An access since the barrier follows that barrier, so one edge does for both.
        if earlier.is_empty() {
            earlier.extend(barrier);
        }
        earlier.sort();
        earlier
    }
}
