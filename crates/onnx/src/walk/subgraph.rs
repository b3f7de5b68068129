//! What the constructs share: entering the graphs that they hold, and adding nodes of their own.

use tuck_ir::{DType, Diagnostic, Name, Origin, Scalar, Tensor, Value, counted};
use tuck_ops::{Builder, Checked};

use super::Walker;
use crate::attributes::Attributes;
use crate::demand::NeededPart;
use crate::errors::{malformed, missing};
use crate::proto::{Graph, Node};
use crate::scope::{GraphScope, OnnxValue};

/// Why a construct gives no results.
pub(super) enum Stop {
    /// A fault of its own.
    Refused(Diagnostic),
    /// Something that it needs has been refused.
    AlreadyReported,
    /// A fault that ends the walk.
    Fatal(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Refused(error)
    }
}

pub(super) type Walked<T> = Result<T, Stop>;

/// The node of a construct, and where it lies.
pub(super) struct ConstructNode<'s, 'm> {
    pub node: &'m Node,
    pub attributes: Attributes<'m>,
    pub scope: &'s GraphScope<'s, 'm>,
    /// What the values within it are named after: the name of its first output.
    pub path: &'s Name,
}

impl<'m> ConstructNode<'_, 'm> {
    /// The graph in the attribute of this name.
    pub(super) fn graph(&self, name: &str) -> Checked<&'m Graph> {
        let graph = self.attributes.get(name).and_then(|attribute| attribute.graph.as_deref());
        graph.ok_or_else(|| missing(name))
    }

    /// What the names start with in one visit to a graph of this node. The `label` tells that visit
    /// from the others, as `3/` or `then/` does.
    pub(super) fn prefix(&self, label: &str) -> String {
        format!("{}/{label}", self.path)
    }
}

impl<'o, 'm> Walker<'o, 'm> {
    /// What a graph gives for these inputs. Outputs that the `demand` lacks are absent.
    ///
    /// `former_label` is the label in older checkpoints, if they can only mean this graph by it.
    pub(super) fn walk_subgraph(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        graph: &'m Graph,
        label: &str,
        former_label: Option<&str>,
        inputs: Vec<OnnxValue>,
        demand: Option<NeededPart<'m>>,
    ) -> Walked<Vec<OnnxValue>> {
        let parameters = graph.required_inputs();
        if parameters.len() != inputs.len() {
            let message = format!(
                "its graph takes {}, but is given {}",
                counted(parameters.len(), "input"),
                inputs.len()
            );
            return Err(malformed(message).into());
        }
        let outer = owner.scope;
        let mut scope = GraphScope {
            outer: Some(outer),
            call_attributes: outer.call_attributes.clone(),
            prefix: owner.prefix(label),
            former_prefix: former_label
                .and_then(|label| outer.former_prefix_within(owner.node, label)),
            opset: outer.opset,
            depth: outer.depth + 1,
            demand,
            ..GraphScope::default()
        };
        for (parameter, input) in parameters.into_iter().zip(inputs) {
            scope.define(&parameter.name, input)?;
        }
        self.walk_graph(graph, &mut scope).map_err(Stop::Fatal)?;
        let mut results = Vec::with_capacity(graph.outputs.len());
        for output in &graph.outputs {
            if scope.needs_name(&output.name) {
                results.push(scope.get(&output.name).map_err(Stop::Fatal)?);
            } else {
                results.push(OnnxValue::Absent);
            }
        }
        Ok(results)
    }

    /// A value that must be a tensor.
    pub(super) fn tensor(&mut self, value: &OnnxValue) -> Walked<Value> {
        let tensors = self.tensors(std::slice::from_ref(value)).ok_or(Stop::AlreadyReported)?;
        Ok(tensors[0].ok_or_else(|| malformed("a value that it needs is left out"))?)
    }

    /// Adds nodes that belong to the construct itself, and not to a graph that it holds.
    pub(super) fn add_nodes(
        &mut self,
        owner: &ConstructNode,
        make: impl FnOnce(&mut Builder<'o>) -> Checked<Value>,
    ) -> Checked<Value> {
        let builder = &mut self.importer.builder;
        let name = builder.names().fresh(&owner.prefix("step").into());
        builder.define(&name, Origin::default(), make)
    }

    pub(super) fn add_scalar(
        &mut self,
        owner: &ConstructNode,
        dtype: DType,
        element: Scalar,
    ) -> Checked<OnnxValue> {
        let constant = Tensor::scalar(dtype, element);
        let value = self.add_nodes(owner, |builder| builder.add(&constant.into(), &[]))?;
        Ok(OnnxValue::Tensor(value))
    }
}
