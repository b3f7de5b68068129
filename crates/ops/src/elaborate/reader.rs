//! The state that is kept while a graph is read, and the order in which its parts are read.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Expr, ExprKind, Notes, Spanned, Statement, Unit};
use tuck_ir::{
    Cause, Diagnostic, Function, Graph, Help, Name, Names, Origin, Output, Site, Span, Storage,
    Value, ValueMap, did_you_mean,
};

use super::Elaborated;
use super::precedent::Precedents;
use crate::code::link_own_moves;
use crate::language::{Datum, Scope, Surroundings};
use crate::{Builder, Checked, Library, MAIN, Oracle, function, function_name};

/// The stem of the names that are given to lines which only have a side effect.
pub(super) const EFFECT: &str = "effect";

/// If this is the name that is given to a line which only has a side effect, how many such lines
/// come before it.
pub fn effect_number(name: &str) -> Option<usize> {
    Names::number_of(name, EFFECT)
}

/// What a graph can see of the file that it is in.
pub(super) struct FileContext<'a> {
    pub(super) site: Site,
    /// All of the file's graphs.
    pub(super) units: &'a [Unit],
    /// The graphs that have been read, and whether each is sound enough to call.
    pub(super) above: FxHashMap<&'a str, bool>,
    /// The sound ones among them, as functions.
    functions: Arc<FxHashMap<Name, Arc<Function>>>,
}

impl<'a> FileContext<'a> {
    pub(super) fn new(file: &Name, units: &'a [Unit]) -> Self {
        let site = Site::Text { file: file.clone(), span: 0..0 };
        Self { site, units, above: FxHashMap::default(), functions: Arc::default() }
    }

    /// Makes a graph known to those below it.
    pub(super) fn make_callable(&mut self, library: &Library, unit: &'a Unit, read: &Elaborated) {
        self.above.insert(&unit.name.item, read.is_sound());
        if read.is_sound() {
            let callee = function(library, &unit.name, read.graph.clone(), read.storage.clone());
            Arc::make_mut(&mut self.functions).insert(unit.name.item.clone(), callee);
        }
    }
}

/// One graph, while it is being typed.
pub(super) struct GraphReader<'a> {
    pub(super) file: &'a FileContext<'a>,
    pub(super) unit: &'a Unit,
    pub(super) builder: Builder<'a>,
    pub(super) scope: Scope,
    /// The functions whose code this graph can move.
    pub(super) movable: BTreeSet<&'a str>,
    /// Where each name so far is defined.
    pub(super) defined: FxHashMap<&'a str, &'a Span>,
    /// Names whose definitions had errors. Lines that read them get no types.
    pub(super) broken: FxHashSet<&'a str>,
    /// Whether some line got no type. It may be one that defines no name.
    has_untyped_line: bool,
    /// The notes of each value that has some. They may name later values, and so are read last.
    pub(super) notes: Vec<(Value, &'a Notes)>,
    pub(super) precedents: Precedents,
}

impl<'a> GraphReader<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, file: &'a FileContext<'a>, unit: &'a Unit) -> Self {
        let values = unit.parameters.len() + unit.statements.len();
        let mut builder = Builder::new(oracle);
        builder.reserve(values);
        Self {
            file,
            unit,
            builder,
            scope: Scope::of_graph(file.functions.clone(), values),
            movable: movable_functions(file.units, unit),
            defined: FxHashMap::with_capacity_and_hasher(values, Default::default()),
            broken: FxHashSet::default(),
            has_untyped_line: false,
            notes: Vec::new(),
            precedents: Precedents::default(),
        }
    }

    /// Types the graph as far as it can be, and adds what is wrong with it to `errors`.
    pub(super) fn read(mut self, errors: &mut Vec<Diagnostic>) -> Elaborated {
        let unit = self.unit;
        let earlier_errors = errors.len();
        if self.has_graph(&unit.name) {
            let message = format!("there is already a graph called `{}`", *unit.name);
            errors.push(self.error(&unit.name.span, message, "rename one"));
        }
        self.reserve_names();
        self.read_parameters(errors);
        self.read_lines(errors);

        let mut elaborated = self.finish(errors);
        if unit.is_broken || errors.len() > earlier_errors {
            elaborated.graph.outputs.clear();
        }
        elaborated
    }

    /// Keeps the builder from giving a nested value a name that a later line defines.
    fn reserve_names(&mut self) {
        for name in self.unit.definitions() {
            // The builder makes up no other names than these.
            if name.contains('.') || &*name.item == EFFECT {
                self.builder.names().reserve(name);
            }
        }
    }

    fn read_parameters(&mut self, errors: &mut Vec<Diagnostic>) {
        for parameter in &self.unit.parameters {
            self.declare(&parameter.name, errors);
            let ty = parameter.ty.clone();
            let value = self.builder.parameter(&parameter.name, ty, parameter.is_weight);
            self.bind(&parameter.name, value, parameter.notes.as_deref());
        }
    }

    fn read_lines(&mut self, errors: &mut Vec<Diagnostic>) {
        let has_broken_callee = self.file.above.values().any(|&is_sound| !is_sound);
        for statement in &self.unit.statements {
            for name in &statement.names {
                self.declare(name, errors);
            }
            // The parser has reported a line that has no expression.
            let Some(expr) = &statement.value else {
                self.mark_broken(statement);
                continue;
            };
            // A sound file, which may be very long, is spared the search.
            if (has_broken_callee || self.has_untyped_line) && self.reads_broken(expr) {
                errors.extend(self.resolve(statement, expr).err());
                self.mark_broken(statement);
            } else if let Err(error) = self.add_line(statement, expr) {
                errors.push(self.explained(error, statement, expr));
                self.mark_broken(statement);
            }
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

    fn declare(&mut self, name: &'a Spanned<Name>, errors: &mut Vec<Diagnostic>) {
        if let Some(first) = self.defined.insert(&name.item, &name.span) {
            let message = format!("`{}` is defined twice", **name);
            let error = self.error(&name.span, message, "give each value a name of its own");
            errors.push(error.at(self.file.site.within(first), "first here"));
        }
    }

    /// Lets the lines below read a value by this name.
    pub(super) fn bind(&mut self, name: &Name, value: Value, notes: Option<&'a Notes>) {
        self.scope.bind(name, Datum::Tensor(value));
        if let Some(notes) = notes {
            self.notes.push((value, notes));
        }
    }

    fn mark_broken(&mut self, statement: &'a Statement) {
        self.has_untyped_line = true;
        self.broken.extend(statement.names.iter().map(|name| &*name.item));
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

    fn finish(self, errors: &mut Vec<Diagnostic>) -> Elaborated {
        let (outputs, storage) = self.outputs_and_storage(errors);
        let oracle = self.builder.oracle();
        let graph = Graph { outputs, ..self.builder.finish([]) };

        // A graph may have another name as a function, and moves of its code must use that one.
        let as_function = |name: &Name| vec![function_name(oracle.library(), name)];
        let mut graph = link_own_moves(oracle, graph, &as_function).unwrap_or_else(|error| {
            errors.push(error);
            Graph::default()
        });
        for (parameter, node) in self.unit.parameters.iter().zip(&mut graph.nodes) {
            node.origin = origin_in(parameter.notes.as_deref());
        }
        Elaborated { graph, storage }
    }

    /// A graph with errors has neither of these.
    fn outputs_and_storage(
        &self,
        errors: &mut Vec<Diagnostic>,
    ) -> (Vec<Output>, Option<ValueMap<Storage>>) {
        if self.has_untyped_line {
            // The outputs may have no types, but a misspelt one can still be reported.
            for output in &self.unit.outputs {
                if !self.has_value(&output.value) {
                    errors.extend(self.value(&output.value).err());
                }
            }
            return Default::default();
        }
        let both = self.outputs().and_then(|outputs| Ok((outputs, self.storage()?)));
        both.unwrap_or_else(|error| {
            errors.push(error);
            Default::default()
        })
    }

    /// The value that has this name.
    pub(super) fn value(&self, name: &Spanned<Name>) -> Checked<Value> {
        match self.scope.get(name) {
            Some(&Datum::Tensor(value)) => Ok(value),
            Some(Datum::Whole(_)) => {
                let message = format!("`{}` exists only in pieces", **name);
                Err(self.error(&name.span, message, "name the `join` of its pieces"))
            }
            _ => {
                let message = format!("`{}` is not defined", **name);
                Err(self.error(&name.span, message, did_you_mean(name, self.values())))
            }
        }
    }

    pub(super) fn error(
        &self,
        span: &Span,
        message: impl Into<String>,
        help: impl Into<Help>,
    ) -> Diagnostic {
        Diagnostic::error("program", message).at(self.file.site.within(span), "here").help(help)
    }
}

/// The origin that a line's notes give its value.
pub(super) fn origin_in(notes: Option<&Notes>) -> Origin {
    let Some(notes) = notes else { return Origin::default() };
    Origin {
        sources: notes.sources.clone().into(),
        by: notes.by.clone(),
        placement: notes.placement,
    }
}

/// The functions whose code a unit can move: the file's other graphs, and those whose calls it has
/// written out.
fn movable_functions<'a>(units: &'a [Unit], unit: &'a Unit) -> BTreeSet<&'a str> {
    let mut movable: BTreeSet<&str> = units.iter().map(|other| &**other.name).collect();
    movable.remove(MAIN);
    movable.remove(&**unit.name);

    let notes = unit.statements.iter().filter_map(|statement| statement.notes.as_deref());
    for frame in notes.flat_map(|notes| &notes.within) {
        if let Some((function, _number)) = frame.rsplit_once('~') {
            movable.insert(function);
        }
    }
    movable
}
