//! Finishing an import: settling which stored tensors are weights, and tidying the graph.
//!
//! A weight is planned without its elements, and a constant with them. A stored tensor becomes a
//! constant if a shape or an attribute depends on it, if it is integers that no quantized op reads,
//! or if it is one number that is not shown to be learnt. A file of external data is opened only
//! for such a constant.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{
    Diagnostic, Edited, Graph, Name, Node, Output, QuantizedPorts, Renumbering, Role, Roles,
    Scalar, Tensor, Value, ValueMap,
};
use tuck_ops::{
    Branch, Checked, Oracle, declare_remote_rows, guard_branches, primitive, prune,
    without_unread_weights,
};

use crate::calls::restore_calls;
use crate::dependence::merge_refusals;
use crate::importer::{Importer, ModelFormat};
use crate::inventory::Inventory;
use crate::outputs::add_suggestion;
use crate::priorities::ranked;
use crate::roles::{NameHint, is_extreme, role_of_number};
use crate::statics::StaticValues;
use crate::stored::StoredTensor;
use crate::weight_data::WeightData;

/// A model as a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imported {
    /// The graph.
    pub graph: Graph,
    /// Where the data of each of its weights is.
    pub weights: BTreeMap<Name, WeightData>,
    /// The inputs whose values the graph is specialised to. They remain its parameters.
    pub fixed: Vec<Name>,
    /// What the file shows of its stored tensors.
    pub roles: Roles,
    /// The weights of the whole model, including any that the graph leaves out.
    pub inventory: Inventory,
    /// The priorities that the file gives values, for the pass `schedule`.
    pub priorities: BTreeMap<Name, i64>,
    /// The inputs and outputs that the file gives a scale and a zero point. The reader fills it.
    pub quantized: QuantizedPorts,
}

impl Importer<'_, '_> {
    /// The graph with these outputs, or else every error that has been reported.
    pub fn finish(self, outputs: Vec<Output>) -> Result<Imported, Vec<Diagnostic>> {
        if self.errors.is_empty() {
            return Ok(self.settle(outputs)?);
        }
        let mut errors = merge_refusals(self.errors);
        // Without its sizes, much of a model fails for no fault of its own.
        if !self.has_unbound_dims
            && let Some(options) = &self.suggested_returns
        {
            add_suggestion(&mut errors, options);
        }
        Err(errors)
    }

    fn settle(self, outputs: Vec<Output>) -> Checked<Imported> {
        let oracle = self.builder.oracle();
        let graph = Graph { outputs, ..self.builder.finish([]) };
        let evaluated_inputs =
            graph.inputs().filter(|&(value, _)| self.statics.is_evaluated(value));
        let fixed = evaluated_inputs.map(|(_, input)| input.name.clone()).collect();
        let evidence = RoleEvidence { statics: &self.statics, format: self.format };
        let Classified { mut weights, constants, undecided, roles } =
            evidence.classify(oracle, &graph)?;

        let mut edited = with_constants(oracle, graph, constants);
        declare_remote_rows(oracle, &mut edited.graph)?;
        if !self.interface.is_empty() {
            edited = after(&edited.moved, without_unread_weights(&edited.graph));
        }
        let branches: Vec<Branch> =
            self.branches.iter().filter_map(|branch| branch.moved(&edited.moved)).collect();
        let is_differentiated = self.bindings.is_differentiated;
        let guarded = guard_branches(oracle, edited.graph, &branches, is_differentiated)?;
        let mut graph = restore_calls(oracle, after(&edited.moved, guarded), self.inlined_calls)?;
        // A function gets its own copy of a constant. So a number that may yet be trained becomes
        // a constant only now, when it is an argument of every call that needs it.
        if !undecided.is_empty() {
            graph = with_constants(oracle, graph, undecided).graph;
        }

        let kept: BTreeSet<&Name> = graph.weights().map(|(_, node)| &node.name).collect();
        weights.retain(|name, _| kept.contains(name));
        let priorities = ranked(self.priorities);
        Ok(Imported {
            graph,
            weights,
            fixed,
            roles,
            inventory: self.inventory,
            priorities,
            quantized: QuantizedPorts::new(),
        })
    }
}

/// An edit as seen from before the `earlier` edits.
fn after(earlier: &Renumbering, edit: Edited) -> Edited {
    Edited { graph: edit.graph, moved: earlier.then(&edit.moved) }
}

/// What becomes of each stored tensor, by the name of its parameter.
#[derive(Default)]
struct Classified {
    weights: BTreeMap<Name, WeightData>,
    constants: BTreeMap<Name, Tensor>,
    /// The constants whose role is [`Role::Undecided`].
    undecided: BTreeMap<Name, Tensor>,
    roles: Roles,
}

/// The evidence on what each stored tensor is.
struct RoleEvidence<'a, 'm> {
    statics: &'a StaticValues<'m>,
    format: ModelFormat,
}

impl RoleEvidence<'_, '_> {
    fn classify(&self, oracle: &dyn Oracle, graph: &Graph) -> Checked<Classified> {
        let mut classified = Classified { roles: self.roles(graph), ..Classified::default() };
        let is_read = read_values(oracle, graph);
        for (value, node) in graph.iter() {
            let Some(stored) = self.statics.stored.get(value) else { continue };
            let name = node.name.clone();
            if self.is_weight(value, node, stored) {
                classified.weights.insert(name, stored.data.clone());
                continue;
            }
            if !is_read[value] {
                // It is about to be pruned, so its file is not needed, and any constant will do.
                classified.constants.insert(name, Tensor::scalar(node.ty.dtype, Scalar::Int(0)));
                continue;
            }
            let tensor = self.load_constant(node, stored)?;
            if classified.roles.get(&name) != Some(&Role::Undecided) {
                classified.constants.insert(name, tensor);
            } else if is_extreme(&tensor) {
                classified.roles.insert(name.clone(), Role::Literal);
                classified.constants.insert(name, tensor);
            } else {
                classified.undecided.insert(name, tensor);
            }
        }
        Ok(classified)
    }

    /// Whether a stored tensor is planned without its elements. This never depends on whether they
    /// can be read, so the plan is the same with the file of weights and without it.
    fn is_weight(&self, value: Value, node: &Node, stored: &StoredTensor) -> bool {
        if self.statics.is_evaluated(value) {
            return false;
        }
        let is_float = node.ty.dtype.is_float();
        match node.ty.elements() {
            0 => false,
            1 => is_float && self.role(value, node) == Role::Parameter,
            _ => is_float || stored.is_quantized,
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
                && (self.format.name_hint)(&node.name) == NameHint::Parameter
            {
                // PyTorch stores equal parameters once, and gives the others as copies under their
                // own names. Vectors start out equal by chance, and matrices only if they are tied.
                roles.insert(node.name.clone(), Role::Parameter);
            }
        }
        roles
    }

    /// The role of a float that is a stored tensor or a constant.
    fn role(&self, value: Value, node: &Node) -> Role {
        if self.statics.is_evaluated(value) {
            return Role::Static;
        }
        let Some(stored) = self.statics.stored.get(value) else { return Role::Literal };
        if stored.is_literal {
            Role::Literal
        } else if node.ty.elements() == 1 {
            role_of_number((self.format.name_hint)(&node.name), &stored.usages)
        } else {
            Role::Parameter
        }
    }

    fn load_constant(&self, node: &Node, stored: &StoredTensor) -> Checked<Tensor> {
        self.statics.stored.load(stored, &node.ty).map_err(|error| {
            let name = &node.name;
            let message =
                format!("`{name}` is a constant, so the plan depends on its values: {error}");
            Diagnostic { message, ..error }.at_value(name, "its values are needed")
        })
    }
}

/// For each value, whether the graph returns it or a node that survives pruning reads it.
fn read_values(oracle: &dyn Oracle, graph: &Graph) -> ValueMap<bool> {
    let mut is_read = graph.returned();
    for (survivor, _) in prune(oracle, graph).moved.iter() {
        for &operand in &graph[survivor].operands {
            is_read[operand] = true;
        }
    }
    is_read
}

/// The pruned graph in which the parameters of these names are constants, and the others come
/// first.
fn with_constants(
    oracle: &dyn Oracle,
    mut graph: Graph,
    mut constants: BTreeMap<Name, Tensor>,
) -> Edited {
    for node in graph.nodes.iter_mut().filter(|node| node.op.is_parameter()) {
        if let Some(tensor) = constants.remove(&node.name) {
            node.op = tensor.into();
        }
    }
    let comes_later = |value: &Value| !graph[*value].op.is_parameter();
    let mut order: Vec<Value> = graph.values().collect();
    if order.is_sorted_by_key(comes_later) {
        return prune(oracle, &graph);
    }
    order.sort_by_key(comes_later);
    let sorted = graph.select(&order);
    after(&sorted.moved, prune(oracle, &sorted.graph))
}
