//! Seeded inputs and weights, such that a graph's results stay finite and its indices in range.
//!
//! How a parameter is used decides the range that it is drawn from. The graph is never evaluated:
//!
//! 1. `flat` expands it to primitives.
//! 2. `needs` walks backwards, and finds the values that each parameter's users can take.
//! 3. `distribution` picks a range among those.
//! 4. `gains` walks forwards, and scales the weights so that activations stay near 1.

mod distribution;
mod flat;
mod gains;
mod needs;

use std::collections::BTreeMap;

use fastrand::Rng;
use tuck_ir::{Graph, Name, Node, Site, Sizes, Tensor};
use tuck_ops::{Checked, Oracle, inline_calls};

use crate::evaluate::check_room;
use distribution::Distribution;
use flat::FlatMap;

/// Draws values for a graph's parameters.
#[derive(Clone, Debug)]
pub struct Drawer {
    seed: u64,
    sizes: Sizes,
    distributions: BTreeMap<Name, Distribution>,
}

impl Drawer {
    /// Works out what suits each parameter of `graph`, with every dimension at its bound.
    pub fn new(oracle: &dyn Oracle, graph: &Graph, seed: u64) -> Checked<Self> {
        Self::at(oracle, graph, seed, &Sizes::default())
    }

    /// As [`Drawer::new`], for a run of these sizes.
    pub fn at(oracle: &dyn Oracle, graph: &Graph, seed: u64, sizes: &Sizes) -> Checked<Self> {
        let graph = inline_calls(oracle, graph, &|_| false)?;
        let mut nodes = FlatMap::new();
        let flat_ids = flat::append(oracle, &graph, &[], sizes, &mut nodes)?;
        let with_needs = nodes.iter().zip(needs::needs(&nodes));
        let unscaled: FlatMap<_> =
            with_needs.map(|(node, need)| Distribution::of_parameter(node, need)).collect();
        let gains = gains::gains(&nodes, &unscaled)?;

        let mut distributions = BTreeMap::new();
        for (value, node) in graph.iter().filter(|(_, node)| node.op.is_parameter()) {
            check_room(&node.ty)
                .map_err(|error| error.at(Site::Value(node.name.clone()), "this parameter"))?;
            let id = flat_ids[value];
            if let Some(distribution) = unscaled[id] {
                distributions.insert(node.name.clone(), distribution.scaled(gains[id]));
            }
        }
        Ok(Self { seed, sizes: sizes.clone(), distributions })
    }

    /// A drawer of other values from the same ranges, for one replica. Replica 0 draws as this one
    /// does.
    pub fn for_replica(&self, replica: usize) -> Self {
        Self { seed: self.seed ^ (replica as u64).reverse_bits(), ..self.clone() }
    }

    /// A parameter's value, which doesn't depend on what else is drawn, or in what order.
    pub fn draw(&self, parameter: &Node) -> Tensor {
        let mix = |seed: u64, byte: u8| Rng::with_seed(seed).u64(..) ^ u64::from(byte);
        let mut rng = Rng::with_seed(parameter.name.bytes().fold(self.seed, mix));
        let distribution = match self.distributions.get(&parameter.name) {
            Some(&distribution) => distribution,
            None => Distribution::unconstrained(parameter.ty.dtype),
        };
        distribution.draw(parameter.ty.at(&self.sizes), &mut rng)
    }
}
