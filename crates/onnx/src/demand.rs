//! The part of a model that the values under `--return` need. The rest is never imported, so it
//! may hold ops that tuck doesn't have.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ops::{Interface, Library};

use crate::convert::Recipe;
use crate::proto::{self, Graph, Node};
use crate::{Model, order};

/// The nodes and the names that are needed in one graph.
#[derive(Default)]
pub(crate) struct Demand<'m> {
    nodes: FxHashSet<*const Node>,
    names: FxHashSet<&'m str>,
}

impl Demand<'_> {
    pub(crate) fn has_node(&self, node: &Node) -> bool {
        self.nodes.contains(&std::ptr::from_ref(node))
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

/// What is returned, and what it takes to work out the [`Demand`] of any graph of the model.
pub(crate) struct Wanted<'m> {
    /// The returned names that the main graph defines.
    outer: Vec<&'m str>,
    /// The others, which lie in a branch, a loop or a function, if they exist.
    pub inner: Vec<&'m str>,
    /// The ops and the functions that have side effects, by domain and name.
    effects: FxHashSet<(&'m str, &'m str)>,
}

impl<'m> Wanted<'m> {
    /// There is nothing if the model keeps its own outputs, since all of it is then imported.
    pub(crate) fn new(
        model: &'m Model,
        library: &Library,
        interface: &'m Interface,
    ) -> Option<Self> {
        if interface.returned.is_empty() {
            return None;
        }
        let defined: FxHashSet<_> = model.graph.defined().collect();
        let names = interface.returned.iter().map(|returned| &*returned.name);
        let (outer, inner) = names.partition(|name| defined.contains(name));
        Some(Self { outer, inner, effects: ops_with_effects(model, library) })
    }

    /// What the main graph must compute.
    pub(crate) fn of_main(&self, graph: &'m Graph) -> Demand<'m> {
        let roots = graph.nodes.iter().filter(|node| self.leads_inside(node, ""));
        let demand = self.of(graph, self.outer.clone(), roots.clone().collect());
        // One side effect may see what any other has left behind, in this run or an earlier one.
        let effects = graph.nodes.iter().filter(|node| self.has_effects(node));
        match effects.clone().any(|node| demand.has_node(node)) {
            true => self.of(graph, self.outer.clone(), roots.chain(effects).collect()),
            false => demand,
        }
    }

    /// What a branch must compute for these of its outputs. `prefix` starts its values' names.
    pub(crate) fn of_branch(
        &self,
        graph: &'m Graph,
        prefix: &str,
        outputs: Vec<&'m str>,
    ) -> Demand<'m> {
        let is_root = |node: &&Node| self.has_effects(node) || self.leads_inside(node, prefix);
        self.of(graph, outputs, graph.nodes.iter().filter(is_root).collect())
    }

    fn of(&self, graph: &'m Graph, mut names: Vec<&'m str>, roots: Vec<&'m Node>) -> Demand<'m> {
        let mut producers = FxHashMap::default();
        for node in &graph.nodes {
            producers.extend(node.results().map(|(_, name)| (name, node)));
        }
        let mut demand = Demand::default();
        let mut nodes = roots;
        loop {
            if let Some(node) = nodes.pop() {
                if demand.nodes.insert(std::ptr::from_ref(node)) {
                    names.extend(order::reads(node));
                }
            } else if let Some(name) = names.pop() {
                demand.names.insert(name);
                nodes.extend(producers.get(name));
            } else {
                return demand;
            }
        }
    }

    /// Whether an inner value that is returned may be this node's, or lie within it. Such a value
    /// goes by its name in the file, or by its name in tuck's graph, as in `y/3/h`.
    fn leads_inside(&self, node: &Node, prefix: &str) -> bool {
        self.inner.iter().any(|&wanted| {
            let is_under = |(_, result): (usize, &str)| {
                let rest = wanted.strip_prefix(prefix).and_then(|rest| rest.strip_prefix(result));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let mut results = with_nested(std::slice::from_ref(node)).flat_map(Node::results);
            node.results().any(is_under) || results.any(|(_, result)| result == wanted)
        })
    }

    fn has_effects(&self, node: &'m Node) -> bool {
        with_nested(std::slice::from_ref(node)).any(|node| self.effects.contains(&op_of(node)))
    }
}

fn op_of(node: &Node) -> (&str, &str) {
    (proto::domain(&node.domain), &node.op)
}

/// These nodes, and those of the graphs that they hold, at any depth.
pub(crate) fn with_nested(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let mut pending: Vec<_> = nodes.iter().collect();
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        let graphs = node.attributes.iter().filter_map(|attribute| attribute.graph.as_deref());
        pending.extend(graphs.flat_map(|graph| &graph.nodes));
        Some(node)
    })
}

fn ops_with_effects<'m>(model: &'m Model, library: &Library) -> FxHashSet<(&'m str, &'m str)> {
    let mut callers: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for function in &model.functions {
        let caller = (proto::domain(&function.domain), &*function.name);
        for node in with_nested(&function.nodes) {
            callers.entry(op_of(node)).or_default().push(caller);
        }
    }
    let ops: FxHashSet<_> =
        with_nested(&model.graph.nodes).map(op_of).chain(callers.keys().copied()).collect();
    let has_effects = |&(domain, op): &(&str, &str)| {
        Recipe::find(library, domain, op).is_some_and(Recipe::has_effects)
    };
    let mut pending: Vec<_> = ops.into_iter().filter(has_effects).collect();
    let mut effects = FxHashSet::default();
    while let Some(op) = pending.pop() {
        if effects.insert(op) {
            pending.extend(callers.get(&op).into_iter().flatten());
        }
    }
    effects
}
