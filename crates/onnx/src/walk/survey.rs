//! Naming every weight of the file, before the walk.
//!
//! A checkpoint knows a weight only by its name. Which branches, steps and calls the walk visits
//! depends on the inputs and the options, so no name may depend on the walk. An initializer is
//! named after the first place where it could be met: `y/then/w` in a branch, `y/0/w` in a loop,
//! and after the first call in a function.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_import::Inventory;
use tuck_ir::{Limit, Name, Names};

use super::branch::{ELSE, THEN};
use super::callees::callee_of;
use super::functions::LocalFunctions;
use crate::proto::{Attribute, Function, Graph, Node, OpId, Tensor};

/// The weights of a whole model.
#[derive(Default)]
pub(super) struct Survey {
    /// The name of each initializer, by its address. No two are the same.
    pub initializer_names: FxHashMap<*const Tensor, Name>,
    pub inventory: Inventory,
}

/// What the names in a graph or a function start with.
#[derive(Clone, Default)]
struct Prefix {
    current: String,
    /// In older checkpoints, which don't label branches.
    former: String,
}

impl Prefix {
    fn within(&self, node: &Node, label: &str, former_label: &str) -> Self {
        let stem = node.stem();
        Self {
            current: format!("{}{stem}/{label}", self.current),
            former: format!("{}{stem}/{former_label}", self.former),
        }
    }

    fn within_attribute(&self, node: &Node, attribute: &Attribute) -> Self {
        match [THEN, ELSE].iter().find(|arm| arm.attribute == attribute.name) {
            Some(arm) => self.within(node, arm.label, ""),
            None => self.within(node, "0/", "0/"),
        }
    }
}

struct Surveyor<'a, 'm> {
    functions: &'a LocalFunctions<'m>,
    called: FxHashSet<*const Function>,
    visited_callees: FxHashSet<*const Graph>,
    taken: Names,
    survey: Survey,
}

impl Survey {
    pub(super) fn of<'m>(main: &'m Graph, functions: &LocalFunctions<'m>) -> Self {
        let mut surveyor = Surveyor {
            functions,
            called: FxHashSet::default(),
            visited_callees: FxHashSet::default(),
            taken: Names::default(),
            survey: Self::default(),
        };
        for name in main.defined_names() {
            surveyor.taken.reserve(&name.into());
        }
        surveyor.visit_graph(main, &Prefix::default(), 0);

        let mut survey = surveyor.survey;
        let Inventory { weights, inputs, .. } = &mut survey.inventory;
        // An output's file may share a folder with a checkpoint, and is no part of it.
        for output in &main.outputs {
            weights.remove(output.name.as_str());
        }
        inputs.extend(main.inputs.iter().filter_map(|it| weights.get(it.name.as_str()).cloned()));
        survey
    }
}

impl<'m> Surveyor<'_, 'm> {
    fn visit_graph(&mut self, graph: &'m Graph, prefix: &Prefix, depth: usize) {
        let mut floats = FxHashSet::default();
        for tensor in graph.named_tensors() {
            let mut name: Name = format!("{}{}", prefix.current, tensor.name).into();
            if depth > 0 {
                name = self.taken.fresh(&name);
            }
            self.survey.initializer_names.insert(std::ptr::from_ref(tensor), name.clone());
            if tensor.is_float() {
                floats.insert(tensor.name.as_str());
                self.add_weight(name, prefix, &tensor.name);
            }
        }
        self.visit_nodes(&graph.nodes, floats, prefix, depth);
    }

    /// `floats` has the names of the stored floats among these nodes' inputs.
    fn visit_nodes(
        &mut self,
        nodes: &'m [Node],
        mut floats: FxHashSet<&'m str>,
        prefix: &Prefix,
        depth: usize,
    ) {
        // This bounds the recursion. The walk refuses whatever lies deeper.
        if depth > Limit::CALL_DEPTH.most {
            return;
        }
        for node in nodes {
            if gives_stored_float(node, &floats) {
                let output = node.stem();
                floats.insert(output);
                self.add_weight(format!("{}{output}", prefix.current).into(), prefix, output);
            }
            if let Some(callee) = callee_of(node) {
                self.visit_callee(callee, &prefix.within(node, "", ""), depth + 1);
                continue;
            }
            self.visit_attributes(node, &node.attributes, prefix, depth);
            if let Some(function) = self.functions.called_by(node)
                && self.called.insert(std::ptr::from_ref(function))
            {
                self.visit_attributes(node, &function.defaults, prefix, depth);
                let inner = prefix.within(node, "", "");
                self.visit_nodes(&function.nodes, FxHashSet::default(), &inner, depth + 1);
            }
        }
    }

    fn visit_callee(&mut self, callee: &'m Graph, prefix: &Prefix, depth: usize) {
        let callee = self.functions.first_copy(callee);
        if self.visited_callees.insert(std::ptr::from_ref(callee)) {
            self.visit_graph(callee, prefix, depth);
        }
    }

    fn visit_attributes(
        &mut self,
        node: &Node,
        attributes: &'m [Attribute],
        prefix: &Prefix,
        depth: usize,
    ) {
        for attribute in attributes {
            if let Some(graph) = &attribute.graph {
                self.visit_graph(graph, &prefix.within_attribute(node, attribute), depth + 1);
            }
        }
    }

    fn add_weight(&mut self, name: Name, prefix: &Prefix, name_in_file: &str) {
        let inventory = &mut self.survey.inventory;
        if prefix.former != prefix.current {
            let former = format!("{}{name_in_file}", prefix.former);
            inventory.former_names.entry(former.into()).or_default().push(name.clone());
        }
        inventory.weights.insert(name);
    }
}

/// Whether a node is a float constant, or a copy of one of the stored `floats`. Either may be
/// trained.
fn gives_stored_float(node: &Node, floats: &FxHashSet<&str>) -> bool {
    let holds_floats = |attribute: &Attribute| {
        matches!(attribute.kind, Attribute::FLOAT | Attribute::FLOATS)
            || attribute.tensor.as_ref().is_some_and(|tensor| tensor.is_float())
            || attribute.sparse.as_ref().is_some_and(|sparse| sparse.values.is_float())
    };
    match node.op_id() {
        OpId { domain: "", name: "Constant" } => node.attributes.iter().any(holds_floats),
        OpId { domain: "", name: "Identity" } => {
            node.inputs.iter().any(|input| floats.contains(input.as_str()))
        }
        _ => false,
    }
}
