//! Shards at the edge of an evaluation. They are plain chunks here, since no result depends on a
//! reorder.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Name, Node, Output, Tensor, Type};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication, Grouping, Oracle, inline, linked_groups};

use crate::primitive::communicate;

/// The grouping of each shard, by name.
pub(crate) struct Host(BTreeMap<Name, Grouping>);

impl Host {
    pub(crate) fn new(oracle: &dyn Oracle, graph: &Graph) -> Checked<Self> {
        let mut groupings = BTreeMap::new();
        if graph.has_shards() {
            let graph = inline(oracle, graph)?.graph;
            for group in linked_groups(oracle, &graph, [])? {
                groupings.extend(
                    group
                        .members
                        .iter()
                        .map(|&member| (graph[member].name.clone(), group.grouping)),
                );
            }
        }
        Ok(Self(groupings))
    }

    /// Each replica's value of a parameter, given its whole.
    pub(crate) fn divided(&self, node: &Node, wholes: Vec<Tensor>) -> Vec<Tensor> {
        self.through(
            Some(&node.name),
            Communication::ReduceScatter(Operator::Local),
            &node.ty,
            wholes,
        )
    }

    /// Each replica's value of an output, whole.
    pub(crate) fn whole(&self, output: &Output, values: Vec<Tensor>) -> Vec<Tensor> {
        self.through(
            output.into.as_ref(),
            Communication::AllGather,
            &values[0].ty().whole(),
            values,
        )
    }

    fn through(
        &self,
        weight: Option<&Name>,
        communication: Communication,
        ty: &Type,
        values: Vec<Tensor>,
    ) -> Vec<Tensor> {
        let Some(&grouping) = weight.and_then(|weight| self.0.get(weight)) else { return values };
        let collective = Collective { communication, grouping };
        (0..values.len())
            .map(|replica| communicate(collective, &values, replica, ty.clone()))
            .collect()
    }
}
