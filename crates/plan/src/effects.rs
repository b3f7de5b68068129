//! The order that side effects must keep.

use std::collections::BTreeMap;

use tuck_ir::{Operands, Value};
use tuck_ops::{Direction, Exchange, Meaning, Resource};

/// The latest side effects. Accesses to different remote buffers commute, as do two loads; no other
/// effects do.
#[derive(Default)]
pub(crate) struct Effects {
    /// The last effect that commutes with none.
    barrier: Option<Value>,
    /// For each buffer, its last store since then, and the loads since that.
    buffers: BTreeMap<usize, (Option<Value>, Operands)>,
}

impl Effects {
    /// Takes the next effect, and gives those that it must follow.
    pub(crate) fn follow(&mut self, value: Value, meaning: &Meaning) -> Operands {
        let frontier = |(store, loads): (Option<Value>, Operands)| {
            if loads.is_empty() { Operands::from_iter(store) } else { loads }
        };
        let barrier = self.barrier;
        let mut earlier = match meaning.exchange() {
            Some(Exchange { direction: Direction::Load, resource: Resource::Buffer(id) }) => {
                let (store, loads) = self.buffers.entry(id).or_default();
                loads.push(value);
                Operands::from_iter(*store)
            }
            Some(Exchange { direction: Direction::Store, resource: Resource::Buffer(id) }) => self
                .buffers
                .insert(id, (Some(value), Operands::new()))
                .map(frontier)
                .unwrap_or_default(),
            _ => {
                self.barrier = Some(value);
                std::mem::take(&mut self.buffers).into_values().flat_map(frontier).collect()
            }
        };
        earlier.sort();
        if earlier.is_empty() { Operands::from_iter(barrier) } else { earlier }
    }
}
