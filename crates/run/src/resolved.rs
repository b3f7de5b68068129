//! The final bytes of weights, for a program that runs somewhere else.

use tuck_ir::{Node, Plan, Value};
use tuck_kernels::{Machine, Simd};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::body::BodyWorkspace;
use crate::custom::Kernels;
use crate::remote::RemoteBuffers;
use crate::shards::ReplicaShards;
use crate::shared::SharedWeights;
use crate::statics::StaticMemory;
use crate::step::StepRunner;
use crate::weights::Weight;

/// Some weights and constants as one replica's steps read them: derived if they are lazy, and cut
/// if they are shards.
pub struct Resolved<'a> {
    plan: &'a Plan,
    memory: StaticMemory,
}

impl<'a> Resolved<'a> {
    /// Loads or computes the buffers of `owners`, and asks `weight` for the whole of each weight
    /// that this takes.
    pub fn new(
        oracle: &dyn Oracle,
        program: &'a Program,
        owners: impl IntoIterator<Item = Value>,
        replica: usize,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
    ) -> Checked<Self> {
        let plan = &program.plan;
        let shards = ReplicaShards::new(oracle, program, replica)?;
        let mut runner = StepRunner {
            body_workspace: BodyWorkspace::default(),
            machine: Machine::new(Simd::best(), 1)?,
            kernels: Kernels::default(),
            shards: shards.clone(),
            remote: RemoteBuffers::default(),
        };
        let owners = owners.into_iter().collect();
        let weight = &mut |node: &Node| shards.own_part_of_weight(node, weight);
        let shared = &SharedWeights::default();
        let memory = StaticMemory::new(oracle, plan, &owners, weight, &mut runner, shared)?;
        Ok(Self { plan, memory })
    }

    /// The bytes of one of the owners.
    pub fn bytes(&self, owner: Value) -> &[u8] {
        let Some(bytes) = self.memory.readable(self.plan, owner) else { return &[] };
        // SAFETY: they are all of a buffer that `self` owns, and that nothing writes any more.
        unsafe { bytes.as_slice() }
    }
}
