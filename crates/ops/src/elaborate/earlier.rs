//! Typing an edited graph by copying the nodes of the lines that the edit doesn't affect.
//!
//! What a line adds to its graph follows from its tree, from the ops and graphs that it calls, and
//! from what it can ask of each value that it reads, such as its type. Where all those are
//! as they were, the line's nodes are copied from the earlier version, with their operands
//! renumbered. So an edit types its own lines, and goes on only as far as types change.
//!
//! Any earlier version gives the right result. A closer one only saves more.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Expr, ExprKind, Line, Unit};
use tuck_ir::{Function, Graph, Name, Node, Operands, Renumbering, Value};

use crate::Builder;
use crate::language::look_alike;

/// The graphs that a graph may call, by their names in the text.
pub(super) type Callees = FxHashMap<Name, Arc<Function>>;

/// Each name that a graph's lines call, and the graph that it stands for. That of an op has none.
pub(super) type Calls = FxHashMap<Name, Option<Arc<Function>>>;

/// What became of one line.
pub(super) struct TypedLine {
    /// The positions of the nodes that it added.
    pub(super) nodes: Range<usize>,
    /// The values that it names. There is no list if it is broken, or if its nodes depend on more
    /// than those values, so that it must always be typed.
    pub(super) reads: Option<Operands>,
}

/// What the reader of a graph records for the next version.
pub(super) struct TypingRecord {
    /// One for each statement.
    pub(super) lines: Vec<TypedLine>,
    pub(super) calls: Calls,
}

/// One version of a graph, with the line that each node came from.
pub(super) struct TypedGraph {
    /// All the units of its file.
    pub(super) units: Arc<Vec<Unit>>,
    /// Which of those it is.
    pub(super) position: usize,
    pub(super) graph: Arc<Graph>,
    pub(super) record: TypingRecord,
    /// Whether it is free of errors.
    pub(super) is_sound: bool,
}

/// An earlier version of the graph that is being read.
pub(super) struct EarlierGraph<'a> {
    old: &'a TypedGraph,
    old_lines: &'a [Line],
    new_lines: &'a [Line],
    /// How many lines both versions start with.
    head: usize,
    /// How many they end with.
    tail: usize,
    /// The old line that defines each name, among the lines between those.
    middle: FxHashMap<&'a str, usize>,
    parameters: FxHashMap<&'a str, Value>,
    /// The names that call another graph than they did, or that have begun or ceased to call one.
    changed_callees: FxHashSet<&'a str>,
    /// The new value of each old one whose readers can't tell the two apart.
    moved: Renumbering,
}

impl<'a> EarlierGraph<'a> {
    pub(super) fn new(old: &'a TypedGraph, unit: &'a Unit, callees: &'a Callees) -> Self {
        let old_unit = &old.units[old.position];
        let old_lines = &old_unit.statements[..];
        let new_lines = &unit.statements[..];
        let head = old_lines.iter().zip(new_lines).take_while(|(old, new)| old == new).count();
        let from_end = old_lines[head..].iter().rev().zip(new_lines[head..].iter().rev());
        let tail = from_end.take_while(|(old, new)| old == new).count();

        let mut middle = FxHashMap::default();
        for (position, line) in old_lines[..old_lines.len() - tail].iter().enumerate().skip(head) {
            middle.extend(line.as_parsed().names.iter().map(|name| (&*name.item, position)));
        }
        let parameter_names = old_unit.parameters.iter().map(|parameter| &*parameter.name.item);
        let parameters = parameter_names.zip(old.graph.values()).collect();
        let changed =
            old.record.calls.iter().filter(|&(name, it)| it.as_ref() != callees.get(name));
        let changed_callees = changed.map(|(name, _)| &**name).collect();
        let moved = Renumbering::empty(&old.graph);
        Self { old, old_lines, new_lines, head, tail, middle, parameters, changed_callees, moved }
    }

    /// The calls that a copied line may make.
    pub(super) fn unchanged_calls(&self) -> Calls {
        let mut calls = self.old.record.calls.clone();
        calls.retain(|name, _| !self.changed_callees.contains(&**name));
        calls
    }

    /// The old line that stands where this new one does, or else the one that defined `name`.
    fn counterpart(&self, position: usize, name: &str) -> Option<usize> {
        let from_end = self.new_lines.len() - position;
        if position < self.head {
            Some(position)
        } else if from_end <= self.tail {
            Some(self.old_lines.len() - from_end)
        } else {
            self.middle.get(name).copied()
        }
    }

    /// Adds the nodes of the new line at `position`, if they are those of an old line. Gives the
    /// values that the line names.
    pub(super) fn copy_line(
        &mut self,
        position: usize,
        builder: &mut Builder<'_>,
    ) -> Option<Operands> {
        let line = &self.new_lines[position];
        let statement = line.as_parsed();
        let old_position = self.counterpart(position, statement.names.first()?)?;
        let TypedLine { nodes, reads } = &self.old.record.lines[old_position];
        let reads = reads.as_ref()?.iter().map(|&read| self.moved.get(read));
        let reads = reads.collect::<Option<_>>()?;
        if *line != self.old_lines[old_position]
            || !self.changed_callees.is_empty() && self.calls_changed(statement.value.as_ref()?)
            || !builder.has_room_for(nodes.len())
        {
            return None;
        }

        for old in nodes.clone().map(Value::at) {
            let node = &self.old.graph[old];
            let operands = self.moved.all(&node.operands);
            // A nested value is numbered again, since the edit may have taken or freed a name.
            let is_nested =
                nodes.len() > 1 && statement.names.iter().all(|it| it.item != node.name);
            let new = if is_nested {
                let name = builder.names().fresh_like(&node.name);
                builder.copy(&Node { name, ..node.clone() }, &operands)
            } else {
                builder.copy(node, &operands)
            };
            self.moved.set(old, new);
        }
        Some(reads)
    }

    fn calls_changed(&self, expr: &Expr) -> bool {
        matches!(&expr.item, ExprKind::Call(call) if self.changed_callees.contains(&**call.name))
            || expr.children().iter().any(|child| self.calls_changed(child))
    }

    /// Takes note of a parameter of the new version.
    pub(super) fn match_parameter(&mut self, new: Value, node: &Node) {
        if let Some(&old) = self.parameters.get(&*node.name) {
            self.match_values(old, new, node);
        }
    }

    /// Takes note of a value that the new line at `position` defines, where that line was typed.
    pub(super) fn match_result(&mut self, position: usize, new: Value, node: &Node) {
        let Some(old_position) = self.counterpart(position, &node.name) else { return };
        let mut added = self.old.record.lines[old_position].nodes.clone().map(Value::at);
        // A broken line may have left nodes behind, but no line could read those.
        if let Some(old) = added.rfind(|&old| self.old.graph[old].name == node.name) {
            self.match_values(old, new, node);
        }
    }

    /// Lets the lines that read `old` be copied, if they would find nothing different in `new`.
    fn match_values(&mut self, old: Value, new: Value, node: &Node) {
        if look_alike(&self.old.graph[old], node) {
            self.moved.set(old, new);
        }
    }
}
