//! What a Program keeps in remote memory, and what it moves.

use std::collections::BTreeMap;

use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Direction, Oracle, RemoteBuffer, remote_buffers};

use crate::{Offloaded, Program};

/// The use that one run makes of remote memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteUse {
    /// The remote buffers, by number.
    pub buffers: BTreeMap<usize, RemoteBuffer>,
    /// The weights that lie there, and then the values that are spilled.
    pub values: Vec<Value>,
    /// What those buffers and values take, with the bytes of spilled values reused.
    pub bytes: usize,
    /// The bytes of tensors that exchanges bring in.
    pub loaded_bytes: usize,
    /// The bytes of tensors that exchanges send out.
    pub stored_bytes: usize,
}

impl RemoteUse {
    /// Measures a plan without calls. It refuses an access that doesn't fit its remote buffer.
    pub fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let graph = &plan.graph;
        let mut used = Self { buffers: remote_buffers(oracle, graph)?, ..Self::default() };
        for (value, node) in graph.iter().filter(|&(value, _)| plan.does_work(value)) {
            let meaning = oracle.meaning(graph, value)?;
            // Rows come from the caller, and not from remote memory.
            let Some(exchange) = meaning.exchange().filter(|_| !meaning.receives()) else {
                continue;
            };
            match exchange.direction {
                Direction::Load => used.loaded_bytes += node.ty.bytes(),
                Direction::Store => {
                    if let Some(&stored) = node.operands.first() {
                        used.stored_bytes += graph[stored].ty.bytes();
                    }
                }
            }
        }

        let Offloaded { weights, spills, spill_bytes, .. } = Offloaded::of(oracle, plan)?;
        let buffer_sizes = used.buffers.values().map(RemoteBuffer::bytes);
        let weight_sizes = weights.iter().map(|&weight| graph[weight].ty.bytes());
        used.bytes = buffer_sizes.chain(weight_sizes).fold(spill_bytes, usize::saturating_add);
        used.values = weights.into_iter().chain(spills.into_keys()).collect();
        Ok(used)
    }
}

impl Program {
    /// Its remote buffers, and the bytes that a run moves.
    pub fn remote(&self, oracle: &dyn Oracle) -> Checked<RemoteUse> {
        RemoteUse::of(oracle, &self.plan)
    }
}
