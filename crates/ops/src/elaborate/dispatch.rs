//! Choosing what to do with a line: skip it as broken, copy its earlier nodes, or type it.

use tuck_ir::syntax::{Expr, ExprKind, Line, Statement};
use tuck_ir::{Cause, Diagnostic, Operands};

use super::definitions::HashedName;
use super::earlier::{PlainName, TypedLine};
use super::reader::{GraphReader, could_be_made_up};
use crate::language::{Datum, names_in};

impl<'a> GraphReader<'a> {
    /// Reads the statement at a position, and adds what is wrong with it to `errors`.
    pub(super) fn read_line(&mut self, position: usize, errors: &mut Vec<Diagnostic>) -> TypedLine {
        let line = &self.unit.statements[position];
        if !self.depends_on_errors(line)
            && let Some(earlier) = &mut self.earlier
            && let Some(typed) =
                earlier.copy_plain_line(position, &mut self.builder, &mut self.definitions)
        {
            return typed;
        }

        for name in &line.as_parsed().names {
            self.declare(name, line.place(&name.span), errors);
        }
        let first = self.builder.graph().nodes.len();
        let reads = if line.as_parsed().value.is_none() || self.depends_on_errors(line) {
            // The parser has reported a line that has no expression.
            errors.extend(line.value.as_ref().and_then(|expr| self.resolve(line, expr).err()));
            self.mark_broken(line);
            None
        } else {
            self.copy_line(position).or_else(|| self.type_line(position, errors))
        };
        let nodes = first..self.builder.graph().nodes.len();
        let plain = reads.as_ref().and_then(|_| self.plain_name(line.as_parsed()));
        TypedLine { nodes, reads, plain }
    }

    /// The name of the line that has just been read, if that is a plain line.
    fn plain_name(&self, statement: &Statement) -> Option<PlainName> {
        let [name] = &statement.names[..] else { return None };
        let is_plain = statement.notes.is_none()
            && !could_be_made_up(name)
            && self.builder.graph().nodes.last()?.name == name.item;
        is_plain.then(|| PlainName { hash: HashedName::new(name).hash, span: name.span.clone() })
    }

    /// Whether a line reads or calls something that has errors.
    fn depends_on_errors(&self, line: &Line) -> bool {
        // A sound file, which may be very long, is spared the search.
        (self.file.has_broken_graph || self.has_untyped_line)
            && line.as_parsed().value.as_ref().is_some_and(|expr| self.reads_broken(expr))
    }

    /// Takes a line's nodes from the earlier version, if they would be the same. Gives its reads.
    fn copy_line(&mut self, position: usize) -> Option<Operands> {
        let reads = self.earlier.as_mut()?.copy_line(position, &mut self.builder)?;
        let line = &self.unit.statements[position];
        // Errors in notes need true spans, which cost a copy of the line.
        let notes = line.as_parsed().notes.as_ref().and_then(|_| line.notes.as_deref());
        for name in &line.as_parsed().names {
            let (value, _) = self.builder.graph().iter().rfind(|(_, it)| it.name == name.item)?;
            self.bind(name, value, notes);
        }
        Some(reads)
    }

    /// Types a line. Gives its reads, if a later version may copy it.
    fn type_line(&mut self, position: usize, errors: &mut Vec<Diagnostic>) -> Option<Operands> {
        let statement: &'a Statement = &self.unit.statements[position];
        let expr = statement.value.as_ref()?;
        let first = self.builder.graph().nodes.len();
        let reads = self.enter_scope(expr);
        if let Err(error) = self.add_line(statement, expr) {
            errors.push(self.explained(error, statement, expr));
            self.mark_broken(&self.unit.statements[position]);
            return None;
        }

        self.record_calls(expr);
        for name in &statement.names {
            if let Some(&Datum::Tensor(value)) = self.datum(name)
                && let Some(earlier) = &mut self.earlier
            {
                earlier.match_result(position, value, &self.builder[value]);
            }
        }
        // What a side effect or a move of code may do depends on the rest of the graph.
        let library = self.builder.oracle().library();
        let mut added = self.builder.graph().nodes.raw[first..].iter().map(|node| &node.op);
        let is_pure = added.all(|op| !library.has_effects(op) && op.moved_function().is_none());
        reads.filter(|_| is_pure && statement.whole.is_none())
    }

    /// Puts just the names that an expression mentions in scope. Gives their values, unless one is
    /// a whole, which has none.
    fn enter_scope(&mut self, expr: &Expr) -> Option<Operands> {
        self.scope.clear();
        let mut reads = Operands::new();
        let mut reads_whole = false;
        for name in names_in(expr) {
            let Some(datum) = self.datum(&name).cloned() else { continue };
            match datum {
                Datum::Tensor(value) => reads.push(value),
                _ => reads_whole = true,
            }
            self.scope.bind(&name, datum);
        }
        (!reads_whole).then_some(reads)
    }

    fn record_calls(&mut self, expr: &Expr) {
        if let ExprKind::Call(call) = &expr.item
            && !self.calls.contains_key(&call.name.item)
        {
            let callee = self.file.functions.get(&call.name.item).cloned();
            self.calls.insert(call.name.item.clone(), callee);
        }
        for child in expr.children() {
            self.record_calls(child);
        }
    }

    /// The resolver knows the whole file, so it has more to say of an unknown name.
    fn explained(&self, error: Diagnostic, statement: &Statement, expr: &Expr) -> Diagnostic {
        match error.cause {
            Cause::UnknownName | Cause::UnknownOp => {
                self.resolve(statement, expr).err().unwrap_or(error)
            }
            _ => error,
        }
    }

    fn mark_broken(&mut self, line: &'a Line) {
        self.has_untyped_line = true;
        self.broken.extend(line.as_parsed().names.iter().map(|name| &*name.item));
    }

    /// Whether an expression reads a value, or calls a graph, that has errors.
    fn reads_broken(&self, expr: &Expr) -> bool {
        let is_broken = match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => self.broken.contains(&**name),
            ExprKind::Piece(whole, ..) => self.broken.contains(&*whole.item),
            ExprKind::Call(call) => self.file.above.get(&**call.name) == Some(&false),
            _ => false,
        };
        is_broken || expr.children().iter().any(|child| self.reads_broken(child))
    }
}
