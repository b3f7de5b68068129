//! Where a runner's weights come from.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Node, Tensor};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::lookup::not_given;
use crate::support::replicas::ReplicaAxis;
use crate::support::weights::{self, ModelWeights};

/// Finds each weight among those that the user gave, or else in the model.
pub(crate) struct WeightFinder<'a> {
    pub(crate) given: &'a BTreeMap<String, Tensor>,
    pub(crate) in_model: ModelWeights<'a>,
    pub(crate) axis: ReplicaAxis,
}

impl WeightFinder<'_> {
    pub(crate) fn find(&self, weight: &Node, replica: usize) -> Checked<Weight> {
        let given = |node: &Node| match self.given.get(&*node.name) {
            Some(tensor) => Ok(Some(Weight::Tensor(self.axis.slice_for(tensor, node, replica)?))),
            None => Ok(None),
        };
        self.in_model.find(weight, given)?.or_else(|missing| {
            Err(not_given(missing, "weight").help("give it with `RunnerBuilder::weight`"))
        })
    }

    /// The weights that start as copies of others, and that training doesn't update.
    ///
    /// A checkpoint must hold them. Otherwise, when it is loaded, each would take the trained
    /// values of its original.
    pub(crate) fn frozen_copies(&self, graph: &Graph) -> Checked<BTreeMap<String, Tensor>> {
        let mut copies = BTreeMap::new();
        let is_updated = graph.updated();
        if !is_updated.contains(&true) {
            return Ok(copies);
        }
        for (value, weight) in graph.weights() {
            if is_updated[value] || !self.in_model.is_copy(weight) {
                continue;
            }
            let mut bytes = Vec::new();
            for replica in 0..self.axis.count() {
                bytes
                    .extend_from_slice(weights::load(self.find(weight, replica)?, weight)?.bytes());
            }
            if let Some(tensor) = Tensor::from_bytes(self.axis.stacked(&weight.ty), bytes) {
                copies.insert(weight.name.to_string(), tensor);
            }
        }
        Ok(copies)
    }
}
