//! Finding the nodes of a graph that an earlier version has too.
//!
//! The two versions are walked side by side, and a node's **counterpart** is the old node of its
//! name. That is nearly always the one after the last counterpart, or else close to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, Node, Renumbering, Value};

/// How far from the expected place a name is looked for, and how many nodes in a row may fail to be
/// found there before all the old names are put in a table.
const NEARBY: usize = 16;

pub(super) struct EarlierGraph<'a> {
    old: &'a Graph,
    /// The position after the last counterpart.
    expected: usize,
    /// How many nodes in a row have had no counterpart.
    misses: usize,
    by_name: Option<FxHashMap<&'a str, Value>>,
    /// The new value for each old one, if their readers can't tell the two apart.
    moved: Renumbering,
}

impl<'a> EarlierGraph<'a> {
    pub(super) fn new(old: &'a Graph) -> Self {
        Self { old, expected: 0, misses: 0, by_name: None, moved: Renumbering::empty(old) }
    }

    /// The old node that the next new one is the same as, but for the numbers of its operands.
    pub(super) fn find_same(&mut self, value: Value, node: &Node) -> Option<Value> {
        let Some(old_value) = self.counterpart(&node.name) else {
            self.misses += 1;
            return None;
        };
        self.misses = 0;
        self.expected = old_value.index() + 1;

        let old = &self.old[old_value];
        let has_same_op = old.op == node.op;
        // A reader's row holds a hash of its constants, so it can tell two of those apart.
        let looks_alike =
            old.ty == node.ty && (has_same_op || old.op.constant() == node.op.constant());
        if !looks_alike || self.moved.get(old_value).is_some() {
            return None;
        }
        self.moved.set(old_value, value);

        let old_operands = old.operands.iter().map(|&operand| self.moved.get(operand));
        let has_same_operands = old_operands.eq(node.operands.iter().copied().map(Some));
        (has_same_op && has_same_operands && old.origin == node.origin).then_some(old_value)
    }

    fn counterpart(&mut self, name: &Name) -> Option<Value> {
        let old = self.old;
        let has_name = |&value: &Value| {
            old.nodes.get(value).is_some_and(|it| Arc::ptr_eq(&it.name, name) || it.name == *name)
        };
        let expected = Value::at(self.expected);
        if has_name(&expected) {
            return Some(expected);
        }
        if self.by_name.is_none() && self.misses < NEARBY {
            let nearby = self.expected.saturating_sub(NEARBY)..self.expected + NEARBY;
            return nearby.map(Value::at).find(has_name);
        }
        let all_names = || old.iter().map(|(value, node)| (&*node.name, value)).collect();
        self.by_name.get_or_insert_with(all_names).get(&**name).copied()
    }
}
