//! Parting a model's stored tensors into weights and constants, once all its nodes are converted.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Graph, Name, Node, Role, Roles, Tensor, Value};
use tuck_ops::{Checked, Oracle, primitive, prune};

use super::Known;
use crate::roles::{self, Reading};
use crate::{Imported, WeightData};

/// How many ops of one operand may lie between a tensor and the node that it is said to be read by.
const MAX_DETOUR: usize = 8;

impl Known<'_> {
    /// The stored tensor that a value is made from alone, as by a cast or a reshape.
    fn stored_source(&self, graph: &Graph, value: Value) -> Option<Value> {
        let only_operand = |value: &Value| match graph[*value].operands[..] {
            [operand] => Some(operand),
            _ => None,
        };
        let mut chain = std::iter::successors(Some(value), only_operand).take(MAX_DETOUR + 1);
        chain.find(|value| self.stored.contains_key(value))
    }

    /// Notes what a node of the ONNX operator `op` reads its inputs of one element as.
    pub(crate) fn note_readings(
        &mut self,
        graph: &Graph,
        op: &str,
        inputs: &[Option<Value>],
        result: Value,
    ) {
        let has_one_column = graph[result].ty.shape.last() == Some(&1);
        let adds_to_layer = inputs.iter().flatten().any(|input| self.layers.contains(input));
        for (position, input) in inputs.iter().enumerate() {
            let Some(source) = input.and_then(|input| self.stored_source(graph, input)) else {
                continue;
            };
            if op == "MatMul" && position == 1 {
                self.layers.insert(result);
            }
            if graph[source].ty.elements() == 1 {
                // A bias has an axis, and a number that shifts a layer's result has none.
                let may_be_bias = adds_to_layer && graph[source].ty.rank() > 0;
                let reading = Reading::of(op, position, has_one_column, may_be_bias);
                self.readings.entry(source).or_default().push(reading);
            }
        }
    }

    /// The role of a float that the file stores, or holds in a `Constant` node.
    fn role(&self, value: Value, node: &Node) -> Role {
        if self.values.contains_key(&value) {
            Role::Static
        } else if self.literals.contains(&value) || node.op.constant().is_some() {
            Role::Literal
        } else if node.ty.elements() == 1 {
            let readings = self.readings.get(&value).map_or(&[][..], Vec::as_slice);
            roles::of_lone_initializer(&node.name, readings)
        } else {
            Role::Parameter
        }
    }

    /// Whether a stored tensor is planned without its values. This never depends on whether they
    /// can be read, so the plan is the same with the file of weights and without it.
    fn is_weight(&self, value: Value, node: &Node) -> bool {
        let is_float = node.ty.dtype.is_float();
        match node.ty.elements() {
            _ if self.values.contains_key(&value) => false,
            0 => false,
            1 => is_float && self.role(value, node) == Role::Parameter,
            _ => is_float || self.quantized.contains(&value),
        }
    }

    fn roles(&self, graph: &Graph) -> Roles {
        let copy = primitive::copy();
        let mut roles = Roles::new();
        for (value, node) in graph.iter().filter(|(_, node)| node.ty.dtype.is_float()) {
            if node.op.is_static_source() {
                roles.insert(node.name.clone(), self.role(value, node));
            } else if node.op == copy
                && node.ty.rank() <= 1
                && roles::is_name_of_parameter(&node.name)
            {
                // PyTorch stores equal parameters once, and gives the others as copies under their
                // own names. Vectors start out equal by chance, and matrices only if they are tied.
                roles.insert(node.name.clone(), Role::Parameter);
            }
        }
        roles
    }

    fn load_constant(&self, node: &Node, data: &WeightData) -> Checked<Tensor> {
        self.load(data, &node.ty).map_err(|error| {
            let message = format!(
                "`{}` is a constant, so the plan depends on its values: {}",
                node.name, error.message
            );
            Diagnostic { message, ..error }.at_value(&node.name, "its values are needed")
        })
    }

    /// Parts the stored tensors into weights and constants, and puts the parameters first.
    /// `with_structure` finishes the graph, as by making calls of the functions again.
    pub(crate) fn settle(
        self,
        oracle: &dyn Oracle,
        graph: Graph,
        with_structure: impl FnOnce(Graph) -> Checked<Graph>,
    ) -> Checked<Imported> {
        let fixed = graph.inputs().filter(|(value, _)| self.values.contains_key(value));
        let fixed = fixed.map(|(_, input)| input.name.clone()).collect();
        let mut roles = self.roles(&graph);
        let read = names_read(&prune(oracle, &graph).graph);

        let mut weights = BTreeMap::new();
        let mut constants = BTreeMap::new();
        let mut undecided = BTreeMap::new();
        for (value, node) in graph.iter() {
            let Some(data) = self.stored.get(&value) else { continue };
            let name = node.name.clone();
            if self.is_weight(value, node) {
                weights.insert(name, data.clone());
            } else if !read.contains(&name) {
                // It is about to be pruned, so its file is not needed, and any constant will do.
                constants.insert(name, Tensor::scalar(node.ty.dtype, tuck_ir::Scalar::Int(0)));
            } else {
                let tensor = self.load_constant(node, data)?;
                match roles.get_mut(&name).filter(|role| **role == Role::Undecided) {
                    Some(role) if roles::is_extreme(&tensor) => {
                        *role = Role::Literal;
                        constants.insert(name, tensor)
                    }
                    Some(_) => undecided.insert(name, tensor),
                    None => constants.insert(name, tensor),
                };
            }
        }
        // A function gets its own copy of a constant, so what may be trained stays an argument.
        let mut graph = with_structure(with_constants(oracle, graph, constants))?;
        if !undecided.is_empty() {
            graph = with_constants(oracle, graph, undecided);
        }
        let kept: BTreeSet<_> = graph.weights().map(|(_, node)| &node.name).collect();
        weights.retain(|name, _| kept.contains(name));
        Ok(Imported { graph, weights, fixed, roles })
    }
}

/// The names of the values that some node reads, or that the graph returns.
fn names_read(graph: &Graph) -> BTreeSet<Name> {
    let operands = graph.nodes.iter().flat_map(|node| node.operands.iter().copied());
    let returned = graph.outputs.iter().map(|output| output.value);
    let sources = operands.chain(returned).filter(|&value| graph[value].op.is_parameter());
    sources.map(|value| graph[value].name.clone()).collect()
}

/// The graph in which the parameters of these names are constants, and the others come first.
fn with_constants(
    oracle: &dyn Oracle,
    mut graph: Graph,
    mut constants: BTreeMap<Name, Tensor>,
) -> Graph {
    for node in graph.nodes.iter_mut().filter(|node| node.op.is_parameter()) {
        if let Some(tensor) = constants.remove(&node.name) {
            node.op = tensor.into();
        }
    }
    let mut order: Vec<_> = graph.values().collect();
    if !order.is_sorted_by_key(|&value| !graph[value].op.is_parameter()) {
        order.sort_by_key(|&value| !graph[value].op.is_parameter());
        graph = graph.select(&order).graph;
    }
    prune(oracle, &graph).graph
}
