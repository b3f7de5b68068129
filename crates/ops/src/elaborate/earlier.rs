//! Typing an edited graph by copying the nodes of the lines that the edit doesn't affect.
//!
//! What a line adds to its graph follows from its tree, from the ops and graphs that it calls, and
//! from what it can ask of each value that it reads, such as its type. Where all those are
//! as they were, the line's nodes are copied from the earlier version, with their operands
//! renumbered. So an edit types its own lines, and goes on only as far as types change.
//!
//! Most lines are **plain**: they give one ordinary name to their last node, and have no notes. All
//! that is needed of such a line is in the record, so copying it doesn't even read its tree.
//!
//! Any earlier version gives the right result. A closer one only saves more.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Expr, ExprKind, Line, Unit};
use tuck_ir::{Function, Graph, Name, Node, Operands, Renumbering, Span, Value};

use super::definitions::{Definition, Definitions, HashedName};
use crate::Builder;
use crate::language::{Datum, look_alike};

/// The names of this many old nodes are fetched together.
const PREFETCHED_NODES: usize = 64;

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
    /// Its name, if it is a plain line.
    pub(super) plain: Option<PlainName>,
}

/// The one name that a plain line defines.
#[derive(Clone)]
pub(super) struct PlainName {
    pub(super) hash: u64,
    /// Where it was when the line was parsed.
    pub(super) span: Span,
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

    /// The old line that stands where this new one does, unless that is between the first edit and
    /// the last.
    fn in_same_place(&self, position: usize) -> Option<usize> {
        let from_end = self.new_lines.len() - position;
        if position < self.head {
            Some(position)
        } else {
            (from_end <= self.tail).then(|| self.old_lines.len() - from_end)
        }
    }

    /// The old line that stands where this new one does, or else the one that defined `name`.
    fn counterpart(&self, position: usize, name: &str) -> Option<usize> {
        self.in_same_place(position).or_else(|| self.middle.get(name).copied())
    }

    /// The record of the new line at `position`, if that is a plain line with the very same tree.
    pub(super) fn plain_line(&self, position: usize) -> Option<&'a TypedLine> {
        let old_position = self.in_same_place(position)?;
        let old_tree = self.old_lines[old_position].as_parsed();
        let typed = &self.old.record.lines[old_position];
        let is_same = Arc::ptr_eq(old_tree, self.new_lines[position].as_parsed());
        (is_same && typed.plain.is_some()).then_some(typed)
    }

    /// Adds the nodes and the name of the new line at `position`, if it is a plain line that the
    /// edit doesn't affect.
    pub(super) fn copy_plain_line(
        &mut self,
        position: usize,
        builder: &mut Builder<'_>,
        definitions: &mut Definitions<'a>,
    ) -> Option<TypedLine> {
        let old = self.plain_line(position).filter(|_| self.changed_callees.is_empty())?;
        let plain = old.plain.clone()?;
        let reads = self.moved_reads(old).filter(|_| builder.has_room_for(old.nodes.len()))?;

        let first = builder.graph().nodes.len();
        let nodes = first..first + old.nodes.len();
        let old_result = Value::at(old.nodes.end - 1);
        let old_graph: &'a Graph = &self.old.graph;
        let name = HashedName { hash: plain.hash, text: &old_graph[old_result].name };
        let definition = Definition {
            span: self.new_lines[position].place(&plain.span),
            datum: Some(Datum::Tensor(Value::at(nodes.end - 1))),
        };
        // The usual way of reading a line reports a name that is defined twice.
        if definitions.add(name, definition).is_some() {
            return None;
        }
        self.copy_nodes(old, builder, |value, _| value != old_result);
        Some(TypedLine { nodes, reads: Some(reads), plain: Some(plain) })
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
        let old = &self.old.record.lines[old_position];
        let reads = self.moved_reads(old)?;
        if *line != self.old_lines[old_position]
            || !self.changed_callees.is_empty() && self.calls_changed(statement.value.as_ref()?)
            || !builder.has_room_for(old.nodes.len())
        {
            return None;
        }
        let is_nested = |_, node: &Node| statement.names.iter().all(|it| it.item != node.name);
        self.copy_nodes(old, builder, is_nested);
        Some(reads)
    }

    /// The new values that an old line names, if it would find nothing different in them.
    fn moved_reads(&self, old: &TypedLine) -> Option<Operands> {
        let mut reads = old.reads.clone()?;
        for read in &mut reads {
            *read = self.moved.get(*read)?;
        }
        Some(reads)
    }

    /// Adds the nodes of an old line. Those that are nested have no name in the text.
    fn copy_nodes(
        &mut self,
        line: &TypedLine,
        builder: &mut Builder<'_>,
        is_nested: impl Fn(Value, &Node) -> bool,
    ) {
        for old in line.nodes.clone().map(Value::at) {
            if old.index().is_multiple_of(PREFETCHED_NODES) {
                let upcoming = old.index()..old.index() + PREFETCHED_NODES;
                self.old.graph.prefetch_names(upcoming.map(Value::at));
            }
            let mut node = self.old.graph[old].clone();
            for operand in &mut node.operands {
                *operand = self.moved[*operand];
            }
            // A nested value is numbered again, since the edit may have taken or freed a name.
            if line.nodes.len() > 1 && is_nested(old, &node) {
                node.name = builder.names().fresh_like(&node.name);
            }
            self.moved.set(old, builder.push_typed(node));
        }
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
