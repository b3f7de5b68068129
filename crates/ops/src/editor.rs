//! The one way to edit a graph.
//!
//! An edit writes a new graph while it reads the old one. It visits the old nodes, each after its
//! operands, and says what becomes of each: it is kept, replaced, or left out. It may add nodes of
//! its own in between. The editor remembers which new value stands for each old one, so that later
//! nodes read the right operands, and it returns that map with the result.
//!
//! ```text
//! let mut editor = Editor::new(oracle, graph);
//! for (value, node) in graph.iter() {
//!     if is_to_change(node) {
//!         let operands = editor.operands(value);
//!         editor.redefine(value, origin, |builder| builder.call("relu", &operands, []))?;
//!     } else {
//!         editor.keep(value);
//!     }
//! }
//! let Edited { graph, moved } = editor.finish_pruned();
//! ```

use tuck_ir::{Edited, Graph, Node, Operands, Origin, Output, Renumbering, Value};

use crate::{Builder, Checked, Oracle};

/// An edit in progress. Parameters called `old` are values of the old graph, and all other values
/// belong to the new one.
pub struct Editor<'a> {
    old: &'a Graph,
    builder: Builder<'a>,
    moved: Renumbering,
}

impl<'a> Editor<'a> {
    /// Starts an edit. The new graph is empty, and names made for it clash with none of `old`'s.
    pub fn new(oracle: &'a dyn Oracle, old: &'a Graph) -> Self {
        Self { old, builder: Builder::rebuilding(oracle, old), moved: Renumbering::empty(old) }
    }

    /// Starts an edit that only adds to the end of a graph. Every old value keeps its number.
    pub fn appending(oracle: &'a dyn Oracle, old: &'a Graph) -> Self {
        let mut editor = Self::new(oracle, old);
        for value in old.values() {
            editor.keep(value);
        }
        editor
    }

    /// The new graph, for adding nodes that stand for no old value.
    pub fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    /// The new graph so far.
    pub fn graph(&self) -> &Graph {
        self.builder.graph()
    }

    /// Where the old values have gone so far.
    pub fn moved(&self) -> &Renumbering {
        &self.moved
    }

    /// The new values that stand for an old node's operands.
    pub fn operands(&self, old: Value) -> Operands {
        self.moved.all(&self.old[old].operands)
    }

    /// Carries a node over as it is.
    pub fn keep(&mut self, old: Value) -> Value {
        self.keep_reading(old, &self.operands(old))
    }

    /// Carries a node over, with other operands of the same types.
    pub fn keep_reading(&mut self, old: Value, operands: &[Value]) -> Value {
        self.replace(old, &self.old[old], operands)
    }

    /// Puts `node` in an old node's place. It is not typed again, so its type must be right.
    pub fn replace(&mut self, old: Value, node: &Node, operands: &[Value]) -> Value {
        let new = self.builder.copy(node, operands);
        self.redirect(old, new);
        new
    }

    /// Computes an old value in another way. The value that `make` gives takes over its name.
    pub fn redefine(
        &mut self,
        old: Value,
        origin: Origin,
        make: impl FnOnce(&mut Builder<'a>) -> Checked<Value>,
    ) -> Checked<Value> {
        let new = self.builder.define(&self.old[old].name, origin, make)?;
        self.redirect(old, new);
        Ok(new)
    }

    /// Makes the outputs, and the nodes that are carried over from now on, read `new` for `old`.
    pub fn redirect(&mut self, old: Value, new: Value) {
        self.moved.set(old, new);
    }

    /// The old graph's outputs, as values of the new one.
    pub fn outputs(&self) -> Vec<Output> {
        let in_new_graph = |output: &Output| output.moved_to(self.moved[output.value]);
        self.old.outputs.iter().map(in_new_graph).collect()
    }

    /// The new graph, which returns what the old one did.
    pub fn finish(self) -> Edited {
        let outputs = self.outputs();
        self.finish_with(outputs)
    }

    /// The new graph, with these outputs.
    pub fn finish_with(self, outputs: Vec<Output>) -> Edited {
        let graph = Graph { outputs, ..self.builder.finish([]) };
        Edited { graph, moved: self.moved }
    }

    /// As [`Editor::finish`], without the nodes that nothing needs any longer.
    pub fn finish_pruned(self) -> Edited {
        let oracle = self.builder.oracle();
        let edited = self.finish();
        let pruned = prune(oracle, &edited.graph);
        Edited { graph: pruned.graph, moved: edited.moved.then(&pruned.moved) }
    }
}

/// The graph without the nodes that no output or side effect needs. Parameters stay.
pub fn prune(oracle: &dyn Oracle, graph: &Graph) -> Edited {
    graph.select(&needed_values(oracle, graph))
}

/// The values that [`prune`] keeps, in order.
pub(crate) fn needed_values(oracle: &dyn Oracle, graph: &Graph) -> Vec<Value> {
    let mut is_needed = graph.returned();
    // Readers come after what they read, so one walk backwards reaches everything.
    for (value, node) in graph.iter().rev() {
        is_needed[value] |= node.op.is_parameter() || oracle.library().has_effects(&node.op);
        if is_needed[value] {
            for &operand in &node.operands {
                is_needed[operand] = true;
            }
        }
    }
    graph.values().filter(|&value| is_needed[value]).collect()
}
