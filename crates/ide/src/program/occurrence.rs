//! The names in a file, and what each stands for.

use tuck_ir::syntax::{Expr, ExprKind, Notes, Spanned, Statement, Unit, split_piece};
use tuck_ir::{Name, Span};

use super::file::{File, touches};
use crate::expression::{Role, mentions};

/// What kind of thing a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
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
pub(super) struct Occurrence {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) target: Target,
    pub(super) is_definition: bool,
}

impl<'a> File<'a> {
    /// The names of a graph that touch some bytes.
    pub(super) fn occurrences(&self, unit: &Unit, within: &Span) -> Vec<Occurrence> {
        let graphs = self.callable_from(unit).map(|graph| &graph.name.item).collect();
        let mut walk =
            Walk { text: self.source.text, graphs, locals: Vec::new(), found: Vec::new() };
        walk.add(&unit.name, Target::Graph, true);
        for parameter in &unit.parameters {
            walk.add(&parameter.name, Target::Value, true);
            walk.notes(parameter.notes.as_deref());
        }
        for line in &unit.buffers {
            line.names().into_iter().for_each(|name| walk.read(name));
        }
        unit.statements
            .iter()
            .filter(|line| touches(&line.extent.span, within))
            .for_each(|line| walk.statement(line));
        for tuck_ir::syntax::Returned { value, name, into } in &unit.outputs {
            [value].into_iter().chain(into).for_each(|read| walk.read(read));
            if name.span != value.span {
                walk.add(name, Target::Output, true);
            }
        }
        walk.found.retain(|found| touches(&found.span, within));
        walk.found
    }

    /// The name at an offset, as it is on a loop's first turn, and the graph that it is in.
    pub(super) fn occurrence_at(&self, offset: usize) -> Option<(&'a Unit, Occurrence)> {
        let unit = self.unit_at(offset)?;
        let parsed = self
            .occurrences(unit, &(offset..offset))
            .into_iter()
            .min_by_key(|found| found.span.end == offset);
        // A line that didn't parse has no tree, but its words still mean something.
        let guessed = || {
            let line = unit
                .statements
                .iter()
                .find(|line| touches(&line.extent.span, &(offset..offset)))?;
            let mention = self
                .mention_at(offset)
                .filter(|found| line.value.is_none() && found.role == Role::Variable)?;
            Some(Occurrence {
                name: mention.name,
                span: mention.span,
                target: Target::Value,
                is_definition: false,
            })
        };
        Some((unit, parsed.or_else(guessed)?))
    }
}

struct Walk<'a> {
    text: &'a str,
    graphs: Vec<&'a Name>,
    /// The locals in scope, innermost last.
    locals: Vec<(Name, Target)>,
    found: Vec<Occurrence>,
}

impl Walk<'_> {
    fn add(&mut self, name: &Spanned<Name>, target: Target, is_definition: bool) {
        self.found.push(Occurrence {
            name: name.item.clone(),
            span: name.span.clone(),
            target,
            is_definition,
        });
    }

    fn read(&mut self, name: &Spanned<Name>) {
        let local = self.locals.iter().rfind(|(local, _)| *local == name.item);
        self.add(name, local.map_or(Target::Value, |(_, target)| *target), false);
    }

    fn bind(&mut self, name: &Spanned<Name>) {
        let target = Target::Local(name.span.start);
        self.add(name, target, true);
        self.locals.push((name.item.clone(), target));
    }

    fn statement(&mut self, statement: &Statement) {
        statement.names.iter().for_each(|name| self.add(name, Target::Value, true));
        statement.whole.iter().flatten().for_each(|operand| self.read(&operand.name));
        statement.value.iter().for_each(|expr| self.expression(expr));
        self.notes(statement.notes.as_deref());
    }

    fn notes(&mut self, notes: Option<&Notes>) {
        let Some(Notes { variant, place, after, within, .. }) = notes else { return };
        let operands = variant.iter().flat_map(|variant| &variant.operands);
        operands
            .chain(place.iter().map(|place| &place.buffer))
            .chain(after)
            .for_each(|name| self.read(name));
        for call in within {
            self.add(
                &Spanned { item: split_piece(call).0.into(), span: call.span.clone() },
                Target::Graph,
                false,
            );
        }
    }

    fn expression(&mut self, expr: &Expr) {
        let (outer, mut children) = (self.locals.len(), expr.children());
        match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => {
                self.read(&Spanned { item: name.clone(), span: expr.span.clone() })
            }
            ExprKind::Piece(whole, ..) => self.read(whole),
            ExprKind::Call(call) => {
                let is_graph = self.graphs.contains(&&call.name.item);
                self.add(&call.name, if is_graph { Target::Graph } else { Target::Callee }, false);
            }
            ExprKind::Fused(block) => {
                for binding in &block.bindings {
                    self.expression(&binding.value);
                    binding.names.iter().for_each(|name| self.bind(name));
                }
                children = [&block.result].into_iter().collect();
            }
            ExprKind::Each(each) => {
                self.expression(&each.list);
                let start = each.item.span.end;
                for variable in mentions(&self.text[start..each.list.span.start]) {
                    let span = start + variable.span.start..start + variable.span.end;
                    self.bind(&Spanned { item: variable.name, span });
                }
                children = [&each.item].into_iter().chain(&each.filter).collect();
            }
            _ => {}
        }
        children.into_iter().for_each(|child| self.expression(child));
        self.locals.truncate(outer);
    }
}
