//! Sharded weights, which the caller gives and gets back whole.
//!
//! A shard is a plain chunk of its weight here. A lowered program may reorder the elements first,
//! but no result depends on that.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Name, Node, Output, Tensor, Type};
use tuck_ops::primitive::Operator;
use tuck_ops::{Checked, Collective, Communication, Grouping, Oracle, inline, linked_groups};

use crate::primitive::communicate;
use crate::walk::Replicated;

pub(crate) struct ShardedWeights {
    /// The replicas that divide each weight. An output names the weight that it updates.
    groupings: BTreeMap<Name, Grouping>,
}

impl ShardedWeights {
    pub(crate) fn new(oracle: &dyn Oracle, graph: &Graph) -> Checked<Self> {
        let mut groupings = BTreeMap::new();
        if graph.has_shards() {
            let graph = inline(oracle, graph)?.graph;
            for group in linked_groups(oracle, &graph, [])? {
                for &member in &group.members {
                    groupings.insert(graph[member].name.clone(), group.grouping);
                }
            }
        }
        Ok(Self { groupings })
    }

    /// Each replica's shard of a parameter. A parameter that is not sharded stays as it is.
    pub(crate) fn scatter(&self, parameter: &Node, wholes: Replicated) -> Replicated {
        let Some(&grouping) = self.groupings.get(&parameter.name) else { return wholes };
        let communication = Communication::ReduceScatter(Operator::Local);
        on_every_replica(Collective { communication, grouping }, &wholes, &parameter.ty)
    }

    /// Each replica's value of an output, made whole if it updates a sharded weight.
    pub(crate) fn gather(&self, output: &Output, values: Replicated) -> Replicated {
        let grouping = output.into.as_ref().and_then(|weight| self.groupings.get(weight));
        let Some(&grouping) = grouping else { return values };
        let collective = Collective { communication: Communication::AllGather, grouping };
        on_every_replica(collective, &values, &values[0].ty().whole())
    }
}

fn on_every_replica(collective: Collective, values: &[Tensor], ty: &Type) -> Replicated {
    (0..values.len()).map(|replica| communicate(collective, values, replica, ty.clone())).collect()
}
