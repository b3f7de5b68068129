//! Matching the nodes of one call of a function with those of another.

use rustc_hash::FxHashMap;
use tuck_ir::{Frame, Name, Value};

/// The nodes of some kind, such as exchanges, in the first call of each function.
///
/// All the calls of a function are alike, so the k-th such node of any call is the same code as the
/// k-th of the first.
#[derive(Default)]
pub(crate) struct FirstCalls<'a> {
    /// How many nodes each call has shown so far.
    counts: FxHashMap<&'a Frame, usize>,
    nodes: FxHashMap<&'a Name, Vec<Value>>,
}

impl<'a> FirstCalls<'a> {
    /// Takes the next node of the kind, which is a part of the calls `within`, and gives the same
    /// node in its function's first call. A node outside any call is its own counterpart.
    pub(crate) fn counterpart(&mut self, value: Value, within: &'a [Frame]) -> Value {
        let Some(call) = within.last() else { return value };
        let count = self.counts.entry(call).or_default();
        let position = *count;
        *count += 1;

        let nodes = self.nodes.entry(&call.function).or_default();
        if position == nodes.len() {
            nodes.push(value);
        }
        nodes[position]
    }
}
