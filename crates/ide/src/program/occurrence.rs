//! The names in a file, and what each stands for.

use tuck_ir::syntax::{Expr, ExprKind, Notes, Returned, Spanned, Statement, Unit, split_piece};
use tuck_ir::{Name, Span};

use super::file::ProgramFile;
use crate::expression::{MentionRole, mentions};
use crate::spans::{is_at, shifted, touches};

/// What kind of thing a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum NameTarget {
    /// A value or a whole of the graph.
    Value,
    /// A step of a fused op, or a list's variable, known by the offset where it is bound.
    Local(usize),
    /// The caller's name for an output, after `as`.
    Output,
    Graph,
    /// An op or a function.
    Callee,
}

/// One name in its place. A name in a loop occurs once for each turn.
#[derive(Clone, Debug)]
pub(super) struct ProgramOccurrence {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) target: NameTarget,
    pub(super) is_definition: bool,
}

impl<'a> ProgramFile<'a> {
    /// The names of a graph that touch some bytes.
    pub(super) fn occurrences(&self, unit: &Unit, within: &Span) -> Vec<ProgramOccurrence> {
        let graphs = self.callable_from(unit).map(|graph| &graph.name.item).collect();
        let mut walk =
            NameWalker { text: self.context.text, graphs, locals: Vec::new(), found: Vec::new() };
        walk.add(&unit.name, NameTarget::Graph, true);
        for parameter in &unit.parameters {
            walk.add(&parameter.name, NameTarget::Value, true);
            walk.notes(parameter.notes.as_deref());
        }
        for name in unit.buffers.iter().flat_map(|line| line.names()) {
            walk.read(name);
        }
        for statement in &unit.statements {
            if touches(&statement.span(), within) {
                walk.statement(statement);
            }
        }
        for Returned { value, name, into } in &unit.outputs {
            walk.read(value);
            if let Some(weight) = into {
                walk.read(weight);
            }
            // Without `as`, the output's name is the very word that names its value.
            if name.span != value.span {
                walk.add(name, NameTarget::Output, true);
            }
        }
        walk.found.retain(|found| touches(&found.span, within));
        walk.found
    }

    /// The name at an offset, as it is on a loop's first turn, and the graph that it is in.
    pub(super) fn occurrence_at(&self, offset: usize) -> Option<(&'a Unit, ProgramOccurrence)> {
        let unit = self.unit_at(offset)?;
        // Where two names meet, the one that starts at the cursor wins.
        let touching = self.occurrences(unit, &(offset..offset));
        let parsed = touching.into_iter().min_by_key(|found| found.span.end == offset);
        let found = parsed.or_else(|| self.value_in_broken_line(unit, offset))?;
        Some((unit, found))
    }

    /// A line that didn't parse has no tree, but its words still mean something.
    fn value_in_broken_line(&self, unit: &Unit, offset: usize) -> Option<ProgramOccurrence> {
        let statement = unit.statements.iter().find(|it| is_at(&it.span(), offset))?;
        let mention = self.mention_at(offset)?;
        if statement.value.is_some() || mention.role != MentionRole::Variable {
            return None;
        }
        let target = NameTarget::Value;
        Some(ProgramOccurrence {
            name: mention.name,
            span: mention.span,
            target,
            is_definition: false,
        })
    }
}

/// Gathers the names of a tree, and resolves each in its scope.
struct NameWalker<'a> {
    text: &'a str,
    /// The graphs that can be called, which hide any ops of their names.
    graphs: Vec<&'a Name>,
    /// The locals in scope, innermost last.
    locals: Vec<(Name, NameTarget)>,
    found: Vec<ProgramOccurrence>,
}

impl NameWalker<'_> {
    fn add(&mut self, name: &Spanned<Name>, target: NameTarget, is_definition: bool) {
        self.found.push(ProgramOccurrence {
            name: name.item.clone(),
            span: name.span.clone(),
            target,
            is_definition,
        });
    }

    fn read(&mut self, name: &Spanned<Name>) {
        let local = self.locals.iter().rfind(|(local, _)| *local == name.item);
        self.add(name, local.map_or(NameTarget::Value, |(_, target)| *target), false);
    }

    fn bind(&mut self, name: &Spanned<Name>) {
        let target = NameTarget::Local(name.span.start);
        self.add(name, target, true);
        self.locals.push((name.item.clone(), target));
    }

    fn statement(&mut self, statement: &Statement) {
        for name in &statement.names {
            self.add(name, NameTarget::Value, true);
        }
        for operand in statement.whole.iter().flatten() {
            self.read(&operand.name);
        }
        if let Some(value) = &statement.value {
            self.expression(value);
        }
        self.notes(statement.notes.as_deref());
    }

    fn notes(&mut self, notes: Option<&Notes>) {
        let Some(Notes { variant, place, after, within, .. }) = notes else { return };
        let operands = variant.iter().flat_map(|variant| &variant.operands);
        let anchor = place.iter().flat_map(|place| &place.anchor);
        for name in operands.chain(anchor).chain(after) {
            self.read(name);
        }
        for call in within {
            // `f~2` is a call of the graph `f`.
            let (graph, _) = split_piece(call);
            let graph = Spanned { item: graph.into(), span: call.span.clone() };
            self.add(&graph, NameTarget::Graph, false);
        }
    }

    fn expression(&mut self, expr: &Expr) {
        let outer_locals = self.locals.len();
        // A form that binds names walks some of its children itself, and leaves the rest here.
        let mut children = expr.children();
        match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => {
                self.read(&Spanned { item: name.clone(), span: expr.span.clone() })
            }
            ExprKind::Piece(whole, ..) => self.read(whole),
            ExprKind::Call(call) => {
                let is_graph = self.graphs.contains(&&call.name.item);
                self.add(
                    &call.name,
                    if is_graph { NameTarget::Graph } else { NameTarget::Callee },
                    false,
                );
            }
            ExprKind::Fused(block) => {
                for binding in &block.bindings {
                    self.expression(&binding.value);
                    for name in &binding.names {
                        self.bind(name);
                    }
                }
                children = [&block.result].into_iter().collect();
            }
            ExprKind::Each(each) => {
                self.expression(&each.list);
                // The tree has no span for the variable. It is the only name between these two.
                let start = each.item.span.end;
                for variable in mentions(&self.text[start..each.list.span.start]) {
                    let span = shifted(&variable.span, start);
                    self.bind(&Spanned { item: variable.name, span });
                }
                children = [&each.item].into_iter().chain(&each.filter).collect();
            }
            _ => {}
        }
        for child in children {
            self.expression(child);
        }
        self.locals.truncate(outer_locals);
    }
}
