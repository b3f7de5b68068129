//! The state that is kept while a graph is read, and the order in which its parts are read.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Line, Notes, ParameterKind, Spanned, Unit};
use tuck_ir::{
    Diagnostic, Graph, Help, Name, Names, Origin, Output, Site, Span, Storage, Value, ValueMap,
    did_you_mean,
};

use super::Elaborated;
use super::definitions::{Definition, Definitions, HashedName};
use super::earlier::{Callees, Calls, EarlierGraph, TypedGraph, TypingRecord};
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

/// Whether the builder could give this name to a value that the text leaves without one.
pub(super) fn could_be_made_up(name: &str) -> bool {
    name.contains('.') || name == EFFECT
}

/// What a graph can see of the file that it is in.
pub(super) struct FileContext<'a> {
    pub(super) site: Site,
    /// All of the file's graphs.
    pub(super) units: &'a [Unit],
    /// The graphs that have been read, and whether each is sound enough to call.
    pub(super) above: FxHashMap<&'a str, bool>,
    pub(super) has_broken_graph: bool,
    /// The sound ones among them, as functions.
    pub(super) functions: Arc<Callees>,
}

impl<'a> FileContext<'a> {
    pub(super) fn new(file: &Name, units: &'a [Unit]) -> Self {
        let site = Site::Text { file: file.clone(), span: 0..0 };
        Self {
            site,
            units,
            above: FxHashMap::default(),
            has_broken_graph: false,
            functions: Arc::default(),
        }
    }

    /// Makes a graph known to those below it.
    pub(super) fn make_callable(&mut self, library: &Library, unit: &'a Unit, read: &Elaborated) {
        self.above.insert(&unit.name.item, read.is_sound());
        self.has_broken_graph |= !read.is_sound();
        if read.is_sound() {
            let graph = Graph::clone(&read.graph);
            let callee = function(library, &unit.name, graph, read.storage.clone());
            Arc::make_mut(&mut self.functions).insert(unit.name.item.clone(), callee);
        }
    }
}

/// One graph, while it is being typed.
pub(super) struct GraphReader<'a> {
    pub(super) file: &'a FileContext<'a>,
    pub(super) unit: &'a Unit,
    pub(super) builder: Builder<'a>,
    /// The names that the line in hand mentions.
    pub(super) scope: Scope,
    /// The functions whose code this graph can move.
    pub(super) movable: BTreeSet<&'a str>,
    pub(super) definitions: Definitions<'a>,
    /// Names whose definitions had errors. Lines that read them get no types.
    pub(super) broken: FxHashSet<&'a str>,
    /// Whether some line got no type. It may be one that defines no name.
    pub(super) has_untyped_line: bool,
    /// Whether some line moves the code of a function.
    pub(super) moves_code: bool,
    /// The notes of each value that has some. They may name later values, and so are read last.
    pub(super) notes: Vec<(Value, &'a Notes)>,
    pub(super) precedents: Precedents,
    /// The version to copy lines from, if there is one.
    pub(super) earlier: Option<EarlierGraph<'a>>,
    pub(super) calls: Calls,
}

impl<'a> GraphReader<'a> {
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        file: &'a FileContext<'a>,
        unit: &'a Unit,
        earlier: Option<&'a TypedGraph>,
    ) -> Self {
        let values = unit.parameters.len() + unit.statements.len();
        let mut builder = Builder::new(oracle);
        // With nested values a graph has more nodes than lines, and growing would move them all.
        let earlier_nodes = earlier.map_or(0, |old| old.graph.nodes.len());
        builder.reserve(values.max(earlier_nodes + earlier_nodes / 64));
        let earlier = earlier.map(|old| EarlierGraph::new(old, unit, &file.functions));
        Self {
            file,
            unit,
            builder,
            scope: Scope::of_graph(file.functions.clone()),
            movable: movable_functions(file.units, unit, unfamiliar_lines(unit, earlier.as_ref())),
            definitions: Definitions::with_capacity(values),
            broken: FxHashSet::default(),
            has_untyped_line: false,
            moves_code: false,
            notes: Vec::new(),
            precedents: Precedents::default(),
            calls: earlier.as_ref().map(EarlierGraph::unchanged_calls).unwrap_or_default(),
            earlier,
        }
    }

    /// Types the graph as far as it can be, and adds what is wrong with it to `errors`.
    pub(super) fn read(mut self, errors: &mut Vec<Diagnostic>) -> (Elaborated, TypingRecord) {
        let unit = self.unit;
        let earlier_errors = errors.len();
        if self.has_graph(&unit.name) {
            let message = format!("there is already a graph called `{}`", *unit.name);
            errors.push(self.error(&unit.name.span, message, "rename one"));
        }
        self.reserve_names();
        self.read_parameters(errors);
        let positions = 0..unit.statements.len();
        let lines = positions.map(|position| self.read_line(position, errors)).collect();
        let record = TypingRecord { lines, calls: std::mem::take(&mut self.calls) };

        let (mut graph, storage) = self.finish(errors);
        if unit.is_broken || errors.len() > earlier_errors {
            graph.outputs.clear();
        }
        (Elaborated { graph: Arc::new(graph), storage }, record)
    }

    /// Keeps the builder from giving a nested value a name that a later line defines.
    fn reserve_names(&mut self) {
        let parameters = self.unit.parameters.iter().map(|parameter| &parameter.name);
        let lines = unfamiliar_lines(self.unit, self.earlier.as_ref());
        for name in parameters.chain(lines.flat_map(|line| &line.as_parsed().names)) {
            if could_be_made_up(name) {
                self.builder.names().reserve(name);
            }
        }
    }

    fn read_parameters(&mut self, errors: &mut Vec<Diagnostic>) {
        for parameter in &self.unit.parameters {
            self.declare(&parameter.name, parameter.name.span.clone(), errors);
            let ty = parameter.ty.clone();
            let is_weight = parameter.kind == ParameterKind::Weight;
            let value = self.builder.parameter(&parameter.name, ty, is_weight);
            self.bind(&parameter.name, value, parameter.notes.as_deref());
            if let Some(earlier) = &mut self.earlier {
                earlier.match_parameter(value, &self.builder[value]);
            }
        }
    }

    pub(super) fn declare(&mut self, name: &'a Name, span: Span, errors: &mut Vec<Diagnostic>) {
        let new = Definition { span: span.clone(), datum: None };
        let Some(existing) = self.definitions.add(HashedName::new(name), new) else { return };
        let first = std::mem::replace(&mut existing.span, span.clone());
        let message = format!("`{name}` is defined twice");
        let error = self.error(&span, message, "give each value a name of its own");
        errors.push(error.at(self.file.site.within(&first), "first here"));
        // A line below may now read another value than it did, by the same name.
        self.earlier = None;
    }

    /// Lets the lines below read a value by this name.
    pub(super) fn bind(&mut self, name: &Name, value: Value, notes: Option<&'a Notes>) {
        self.define(name, Datum::Tensor(value));
        if let Some(notes) = notes {
            self.notes.push((value, notes));
        }
    }

    /// Gives a declared name its meaning.
    pub(super) fn define(&mut self, name: &str, datum: Datum) {
        if let Some(definition) = self.definitions.get_mut(name) {
            definition.datum = Some(datum);
        }
    }

    fn finish(self, errors: &mut Vec<Diagnostic>) -> (Graph, Option<ValueMap<Storage>>) {
        let (outputs, storage) = self.outputs_and_storage(errors);
        let oracle = self.builder.oracle();
        let mut graph = Graph { outputs, ..self.builder.finish([]) };

        // A graph may have another name as a function, and moves of its code must use that one.
        let as_function = |name: &Name| vec![function_name(oracle.library(), name)];
        if self.moves_code {
            match link_own_moves(oracle, graph.clone(), &as_function) {
                Ok(linked) => graph = linked,
                Err(error) => errors.push(error),
            }
        }
        for (parameter, node) in self.unit.parameters.iter().zip(&mut graph.nodes) {
            node.origin = origin_in(parameter.notes.as_deref());
        }
        (graph, storage)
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

    /// Where a name is defined, if that is on the line in hand or above it.
    pub(super) fn definition(&self, name: &str) -> Option<&Span> {
        Some(&self.definitions.get(name)?.span)
    }

    /// What a name stands for, if a line that is right has defined it.
    pub(super) fn datum(&self, name: &str) -> Option<&Datum> {
        self.definitions.get(name)?.datum.as_ref()
    }

    /// The value that has this name.
    pub(super) fn value(&self, name: &Spanned<Name>) -> Checked<Value> {
        match self.datum(name) {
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

/// The lines that may have notes or unusual names. The earlier version knows that the rest don't.
fn unfamiliar_lines<'a>(
    unit: &'a Unit,
    earlier: Option<&EarlierGraph<'_>>,
) -> impl Iterator<Item = &'a Line> {
    let is_plain =
        move |position: usize| earlier.is_some_and(|it| it.plain_line(position).is_some());
    let lines = unit.statements.iter().enumerate();
    lines.filter(move |&(position, _)| !is_plain(position)).map(|(_, line)| line)
}

/// The functions whose code a unit can move: the file's other graphs, and those whose calls it has
/// written out.
fn movable_functions<'a>(
    units: &'a [Unit],
    unit: &'a Unit,
    lines: impl Iterator<Item = &'a Line>,
) -> BTreeSet<&'a str> {
    let mut movable: BTreeSet<&str> = units.iter().map(|other| &**other.name).collect();
    movable.remove(MAIN);
    movable.remove(&**unit.name);

    let notes = lines.filter_map(|line| line.as_parsed().notes.as_deref());
    for frame in notes.flat_map(|notes| &notes.within) {
        if let Some((function, _number)) = frame.rsplit_once('~') {
            movable.insert(function);
        }
    }
    movable
}
