//! The final bytes of weights, for a program that runs somewhere else.

use tuck_ir::{Node, Plan, Value};
use tuck_kernels::{Machine, Simd};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::exchange::Remote;
use crate::lazy::{Precedent, Statics};
use crate::shards::Shards;
use crate::step::Runner;
use crate::{Kernels, Weight};

/// Some weights and constants as one replica's steps read them: derived if they are lazy, and cut
/// if they are shards.
pub struct Resolved<'a>(&'a Plan, Statics);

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
        let (machine, shards) =
            (Machine::new(Simd::best(), 1)?, Shards::new(oracle, program, replica)?);
        let mut runner = Runner {
            machine,
            kernels: Kernels::default(),
            shards: shards.clone(),
            remote: Remote::default(),
        };
        let (weight, owners) =
            (&mut |node: &Node| shards.weight(node, weight), owners.into_iter().collect());
        Statics::new(oracle, &program.plan, &owners, weight, &mut runner, &mut Precedent::default())
            .map(|statics| Self(&program.plan, statics))
    }

    /// The bytes of one of the owners.
    pub fn bytes(&self, owner: Value) -> &[u8] {
        // SAFETY: the extent is all of a block that `self` owns, and that nothing writes any more.
        self.1
            .extent(self.0, owner)
            .map_or(&[], |all| unsafe { std::slice::from_raw_parts(all.start, all.bytes) })
    }
}
