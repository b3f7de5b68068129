//! The part of a model that the values under `--return` need.
//!
//! The rest is never imported, so it may hold operators that tuck doesn't have. This is dead code
//! elimination on the file's own graphs, before any node is converted.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ops::{FixedValue, Interface, Library};

use crate::convert::OperatorRecipe;
use crate::model::Model;
use crate::proto::{Graph, Node, OpId, with_nested};
use crate::walk::{ELSE, THEN};

/// The nodes and the names that are needed in one graph.
#[derive(Default)]
pub(crate) struct NeededPart<'m> {
    /// By address, since a node need have neither a name nor an output.
    nodes: FxHashSet<*const Node>,
    names: FxHashSet<&'m str>,
}

impl<'m> NeededPart<'m> {
    /// These names and nodes of a graph, with all that they read.
    fn of(
        graph: &'m Graph,
        interface: &Interface,
        mut names: Vec<&'m str>,
        mut nodes: Vec<&'m Node>,
    ) -> Self {
        let mut producers = FxHashMap::default();
        for node in &graph.nodes {
            producers.extend(node.output_names().map(|name| (name, node)));
        }
        let mut demand = Self::default();
        // `names` and `nodes` are two worklists, each of which feeds the other.
        loop {
            if let Some(node) = nodes.pop() {
                if demand.nodes.insert(std::ptr::from_ref(node)) {
                    match fixed_branch(node, interface) {
                        Some(branch) => {
                            names.push(&node.inputs[0]);
                            names.extend(branch.captured_names());
                        }
                        None => names.extend(node.read_names()),
                    }
                }
            } else if let Some(name) = names.pop() {
                demand.names.insert(name);
                nodes.extend(producers.get(name));
            } else {
                return demand;
            }
        }
    }

    pub(crate) fn has_node(&self, node: &Node) -> bool {
        self.nodes.contains(&std::ptr::from_ref(node))
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

/// The branch that a node takes, if it is an `If` on an input that is fixed. What only the other
/// branch reads is not needed, such as the cache of a merged decoder.
fn fixed_branch<'m>(node: &'m Node, interface: &Interface) -> Option<&'m Graph> {
    if node.op_id() != (OpId { domain: "", name: "If" }) {
        return None;
    }
    let condition = match &interface.fixed.get(node.inputs.first()?.as_str())?.value {
        FixedValue::Every(number) => *number,
        FixedValue::Tensor(tensor) => tensor.only()?,
    };
    let arm = if condition.as_int() != 0 { THEN } else { ELSE };
    node.attributes.iter().find(|attribute| attribute.name == arm.attribute)?.graph.as_deref()
}

/// The values to return, from which the [`NeededPart`] of each graph of the model follows.
pub(crate) struct Wanted<'m> {
    interface: &'m Interface,
    /// The returned names that the main graph defines.
    outer_names: Vec<&'m str>,
    /// The others. If they exist, they lie in a branch, a loop or a function.
    pub inner_names: Vec<&'m str>,
    /// The operators and the functions that have side effects.
    ops_with_effects: FxHashSet<OpId<'m>>,
}

impl<'m> Wanted<'m> {
    /// It gives nothing if the model keeps its own outputs, since all of it is then imported.
    pub(crate) fn new(
        model: &'m Model,
        library: &Library,
        interface: &'m Interface,
    ) -> Option<Self> {
        if interface.returned.is_empty() {
            return None;
        }
        let defined: FxHashSet<&str> = model.graph.defined_names().collect();
        let names = interface.returned.iter().map(|returned| &*returned.name);
        let (outer_names, inner_names) = names.partition(|name| defined.contains(name));
        let ops_with_effects = ops_with_effects(model, library);
        Some(Self { interface, outer_names, inner_names, ops_with_effects })
    }

    /// What the main graph must compute.
    pub(crate) fn demand_of_main(&self, graph: &'m Graph) -> NeededPart<'m> {
        let mut roots: Vec<&Node> =
            graph.nodes.iter().filter(|node| self.may_hold_inner_value(node, "")).collect();
        let demand = NeededPart::of(graph, self.interface, self.outer_names.clone(), roots.clone());
        let effects: Vec<&Node> =
            graph.nodes.iter().filter(|node| self.has_effects(node)).collect();
        if !effects.iter().any(|node| demand.has_node(node)) {
            return demand;
        }
        // One side effect may see what any other has left behind, in this run or an earlier one.
        // So if one is needed, they all are.
        roots.extend(effects);
        NeededPart::of(graph, self.interface, self.outer_names.clone(), roots)
    }

    /// What a branch must compute for these of its outputs. `prefix` starts its values' names.
    pub(crate) fn demand_of_branch(
        &self,
        graph: &'m Graph,
        prefix: &str,
        outputs: Vec<&'m str>,
    ) -> NeededPart<'m> {
        let is_root =
            |node: &&'m Node| self.has_effects(node) || self.may_hold_inner_value(node, prefix);
        // A name within a branch may hide that of a fixed input.
        NeededPart::of(
            graph,
            &Interface::default(),
            outputs,
            graph.nodes.iter().filter(is_root).collect(),
        )
    }

    /// Whether an inner value that is returned may be this node's, or lie within it. Such a value
    /// goes by its name in the file, as in `h`, or by its name in tuck's graph, as in `y/3/h`.
    fn may_hold_inner_value(&self, node: &Node, prefix: &str) -> bool {
        self.inner_names.iter().any(|&wanted| {
            let mut nested = with_nested(std::slice::from_ref(node)).flat_map(Node::output_names);
            node.output_names().any(|output| path_starts_with(wanted, prefix, output))
                || nested.any(|output| output == wanted)
        })
    }

    fn has_effects(&self, node: &'m Node) -> bool {
        let mut nested = with_nested(std::slice::from_ref(node));
        nested.any(|node| self.ops_with_effects.contains(&node.op_id()))
    }
}

/// Whether `path` is `prefix` and `name`, alone or with further parts after a `/`.
fn path_starts_with(path: &str, prefix: &str, name: &str) -> bool {
    let rest = path.strip_prefix(prefix).and_then(|rest| rest.strip_prefix(name));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The model's operators that have side effects, and the functions that lead to one of those.
fn ops_with_effects<'m>(model: &'m Model, library: &Library) -> FxHashSet<OpId<'m>> {
    let mut callers: FxHashMap<OpId, Vec<OpId>> = FxHashMap::default();
    for function in &model.functions {
        for node in with_nested(&function.nodes) {
            callers.entry(node.op_id()).or_default().push(function.id());
        }
    }
    let mut used: FxHashSet<OpId> = with_nested(&model.graph.nodes).map(Node::op_id).collect();
    used.extend(callers.keys());

    let has_effects =
        |op: &OpId| OperatorRecipe::find(library, *op).is_some_and(OperatorRecipe::has_effects);
    let mut worklist: Vec<OpId> = used.into_iter().filter(has_effects).collect();
    let mut effects = FxHashSet::default();
    while let Some(op) = worklist.pop() {
        if effects.insert(op) {
            worklist.extend(callers.get(&op).into_iter().flatten());
        }
    }
    effects
}
