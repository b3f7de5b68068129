//! Finding the values of a graph that the edits since its last plan have not come near.
//!
//! A value is disturbed if its line or its type has changed, or if it has gained or lost a reader.
//! That can change what is fused with it and what is written over it, so the values a few steps
//! away count as disturbed too. Nearness is by what reads what, and not by lines of text.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Line, Unit};
use tuck_ir::{Graph, Name, Node, Type, Value, ValueMap};
use tuck_ops::language::names_in;

use super::last_plan::PlannedVersion;
use super::plan_hints::StorageNote;

/// How many steps of the last plan a disturbance spreads over, towards operands and readers alike.
const REACH: usize = 2;

/// What may still be said of a graph from its last plan. Its values are those of the old graph.
pub(super) struct Undisturbed<'a> {
    version: &'a PlannedVersion,
    values: FxHashMap<&'a Name, Value>,
    is_disturbed: ValueMap<bool>,
    /// Whether each value has a type in the present text.
    is_typed: ValueMap<bool>,
}

impl<'a> Undisturbed<'a> {
    /// `unit` is the graph's present text, and `graph` as much of that as has types.
    pub(super) fn since(version: &'a PlannedVersion, unit: &Unit, graph: &Graph) -> Self {
        let old = &version.graph;
        let mut found = Self {
            version,
            values: old.iter().map(|(value, node)| (&node.name, value)).collect(),
            is_disturbed: old.table(false),
            is_typed: old.table(false),
        };
        found.compare_lines(unit);
        found.compare_outputs(unit);
        let has_new_types = found.compare_nodes(graph);

        found.spread_within_steps();
        for _ in 0..REACH {
            found.spread_to_neighbours();
            found.spread_within_steps();
        }
        // There is no telling what a changed type would do to the lines that have none now.
        if has_new_types {
            for value in old.values() {
                found.is_disturbed[value] |= !found.is_typed[value];
            }
        }
        found
    }

    fn value(&self, name: &Name) -> Option<Value> {
        self.values.get(name).copied().filter(|&value| !self.is_disturbed[value])
    }

    /// The node that had this name.
    pub(super) fn node(&self, name: &Name) -> Option<&'a Node> {
        Some(&self.version.graph[self.value(name)?])
    }

    /// The type that a value had, if a broken line has left it with none.
    pub(super) fn lost_type(&self, name: &Name) -> Option<&'a Type> {
        let value = self.value(name).filter(|&value| !self.is_typed[value])?;
        Some(&self.version.graph[value].ty)
    }

    /// How a value was stored.
    pub(super) fn storage(&self, name: &Name) -> Option<&'a StorageNote> {
        self.value(name).and(self.version.storage.get(name))
    }

    fn disturb(&mut self, name: &Name) {
        if let Some(&value) = self.values.get(name) {
            self.is_disturbed[value] = true;
        }
    }

    /// Disturbs all that a line defines and reads.
    fn disturb_line(&mut self, line: &Line) {
        let statement = line.as_parsed();
        for name in &statement.names {
            self.disturb(name);
        }
        for name in statement.value.iter().flat_map(names_in) {
            self.disturb(&name);
        }
    }

    /// Disturbs the lines that have been added, changed, moved or removed.
    fn compare_lines(&mut self, unit: &Unit) {
        let old_lines = &self.version.unit.statements;
        let mut by_name = FxHashMap::default();
        for (position, line) in old_lines.iter().enumerate() {
            by_name.extend(line.as_parsed().names.first().map(|name| (&name.item, position)));
        }

        let mut remains = vec![false; old_lines.len()];
        let mut expected = 0;
        for line in &unit.statements {
            // A line with no name, such as `print(x)`, can be found only by its place.
            let position = match line.as_parsed().names.first() {
                Some(name) => by_name.get(&name.item).copied(),
                None => Some(expected),
            };
            let Some(position) = position.filter(|&at| old_lines.get(at) == Some(line)) else {
                self.disturb_line(line);
                continue;
            };
            remains[position] = position >= expected;
            expected = position + 1;
        }
        for (line, _) in old_lines.iter().zip(remains).filter(|(_, remains)| !remains) {
            self.disturb_line(line);
        }
    }

    fn compare_outputs(&mut self, unit: &Unit) {
        let old_outputs = &self.version.unit.outputs;
        if *old_outputs != unit.outputs {
            for output in old_outputs.iter().chain(&unit.outputs) {
                self.disturb(&output.value);
            }
        }
    }

    /// Disturbs the values whose op or type has changed, as a change to a parameter or a callee can
    /// do to any line. Says whether a type has.
    fn compare_nodes(&mut self, graph: &Graph) -> bool {
        let old = &self.version.graph;
        let mut has_new_types = false;
        for node in &graph.nodes {
            let Some(&value) = self.values.get(&node.name) else { continue };
            self.is_typed[value] = true;
            self.is_disturbed[value] |= old[value].op != node.op || old[value].ty != node.ty;
            has_new_types |= old[value].ty != node.ty;
        }
        // Only a parameter that has been removed has no type.
        for (value, _) in old.iter().filter(|(_, node)| node.op.is_parameter()) {
            self.is_disturbed[value] |= !self.is_typed[value];
        }
        has_new_types
    }

    fn spread_to_neighbours(&mut self) {
        let old = &self.version.graph;
        let was_disturbed = self.is_disturbed.clone();
        for (value, node) in old.iter() {
            // Nothing is written over a weight or a constant, so its readers are independent.
            for &operand in node.operands.iter().filter(|&&it| !old[it].op.is_static_source()) {
                self.is_disturbed[value] |= was_disturbed[operand];
                self.is_disturbed[operand] |= was_disturbed[value];
            }
        }
    }

    /// Values that were fused or merged into one are disturbed together.
    fn spread_within_steps(&mut self) {
        let version = self.version;
        let step_of = |node: &Node| version.storage.get(&node.name)?.value;
        let disturbed = version.graph.iter().filter(|&(value, _)| self.is_disturbed[value]);
        let steps: FxHashSet<Value> = disturbed.filter_map(|(_, node)| step_of(node)).collect();
        for (value, node) in version.graph.iter() {
            self.is_disturbed[value] |= step_of(node).is_some_and(|step| steps.contains(&step));
        }
    }
}
