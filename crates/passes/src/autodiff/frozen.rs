//! Which weights get a gradient.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph, Name, Node, Value, did_you_mean};
use tuck_ops::Checked;

use crate::pattern;

/// The weights that get no gradient.
#[derive(Clone, Debug, Default)]
pub struct Frozen<'a> {
    /// Those that the user names. One `*` in a pattern stands for any text.
    pub patterns: &'a [String],
    /// Those that are not parameters, such as statistics and constants.
    pub names: BTreeSet<Name>,
}

impl Frozen<'_> {
    pub(crate) fn contains(&self, name: &Name) -> bool {
        self.names.contains(name) || pattern::matches_any(self.patterns, name)
    }

    /// The float weights of a graph that are not frozen.
    pub(super) fn trained_weights(&self, graph: &Graph) -> Vec<Value> {
        let is_trained = |node: &Node| node.ty.dtype.is_float() && !self.contains(&node.name);
        graph.weights().filter(|(_, node)| is_trained(node)).map(|(value, _)| value).collect()
    }

    /// Refuses a pattern that matches nothing in the graph.
    pub(super) fn check_patterns(&self, graph: &Graph) -> Checked<()> {
        // A constant may be named too, to say that it is not a parameter.
        let sources = graph.nodes.iter().filter(|node| node.op.is_static_source());
        let names = sources.map(|node| &node.name);
        for written in self.patterns {
            if names.clone().any(|name| pattern::matches(written, name)) {
                continue;
            }
            let mut known: Vec<_> = names.map(|name| pattern::respelt_for(written, name)).collect();
            known.dedup();
            let message = format!("`frozen` names `{written}`, which is not a weight of the model");
            return Err(
                Diagnostic::error("unknown-name", message).help(did_you_mean(written, known))
            );
        }
        Ok(())
    }
}
