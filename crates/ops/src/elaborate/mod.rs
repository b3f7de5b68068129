//! From the syntax tree of a `.tuck` file to a typed graph.

mod names;
mod precedent;
mod storage;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::syntax::{Expr, ExprKind, Notes, Parameter, Returned, Spanned, Statement, Unit};
use tuck_ir::{
    Diagnostic, Function, Graph, Help, Invocation, Name, OpKind, Origin, Output, Site, Span,
    Storage, Value, ValueMap, Whole, counted, did_you_mean,
};

use crate::code::linked;
use crate::language::{Datum, Scope, Surroundings};
use crate::{Builder, Checked, CodeMove, Oracle, function_name};
use precedent::{PlainCall, Precedents};

/// The graph that is compiled unless another is named.
pub const MAIN: &str = "main";
/// The stem of the names of the lines that define none.
const EFFECT: &str = "effect";

/// One graph of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elaborated {
    /// Its graph.
    pub graph: Graph,
    /// Each value's storage, unless it is a plain graph.
    pub storage: Option<ValueMap<Storage>>,
}

/// Every graph of a file, typed as far as it can be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elaboration {
    /// One for each unit. One with errors has the values of the lines that are right, and no
    /// outputs.
    pub graphs: Vec<Elaborated>,
    /// The errors of them all.
    pub errors: Vec<Diagnostic>,
}

impl Elaboration {
    /// Types the units of a file. A graph may call those above it.
    pub fn new(oracle: &dyn Oracle, file: &Name, units: &[Unit]) -> Self {
        let site = Site::Text { file: file.clone(), span: 0..0 };
        let (mut graphs, mut errors, mut above) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut functions = Arc::<FxHashMap<Name, Arc<Function>>>::default();
        for unit in units {
            let (count, earlier) = (unit.parameters.len() + unit.statements.len(), errors.len());
            let mut reader = Reader {
                builder: Builder::new(oracle),
                scope: Scope::of_graph(functions.clone(), count),
                site: &site,
                units,
                unit,
                graphs: &above,
                movable: movable(units, unit),
                broken: FxHashSet::default(),
                defined: FxHashMap::with_capacity_and_hasher(count, Default::default()),
                notes: Vec::new(),
                precedents: Precedents::default(),
            };
            reader.builder.reserve(count);
            if above.contains_key(&**unit.name) {
                let message = format!("there is already a graph called `{}`", *unit.name);
                errors.push(reader.error(&unit.name.span, message, "rename one"));
            }
            reader.read(&mut errors);
            let mut elaborated = reader.finish(&mut errors);
            if unit.is_broken || errors.len() > earlier {
                elaborated.graph.outputs.clear();
            }
            let Elaborated { graph, storage } = &elaborated;
            above.insert(&**unit.name, !graph.outputs.is_empty());
            if !graph.outputs.is_empty() && graphs.len() + 1 < units.len() {
                let callee =
                    crate::function(oracle.library(), &unit.name, graph.clone(), storage.clone());
                Arc::make_mut(&mut functions).insert(unit.name.item.clone(), callee);
            }
            graphs.push(elaborated);
        }
        Self { graphs, errors }
    }

    /// The graph called `name`, unless it or one that it calls has errors. `units` are those that
    /// this was made from.
    pub fn sound_graph(&self, units: &[Unit], name: &str) -> Option<&Elaborated> {
        let position = units.iter().position(|unit| **unit.name == *name)?;
        Some(&self.graphs[position]).filter(|found| !found.graph.outputs.is_empty())
    }

    /// The graph called `name`, or all the errors. `file` and `units` are those that this was made
    /// from.
    pub fn graph(
        &self,
        file: &Name,
        units: &[Unit],
        name: &str,
    ) -> Result<&Elaborated, Vec<Diagnostic>> {
        if units.iter().any(|unit| **unit.name == *name) {
            return self
                .sound_graph(units, name)
                .filter(|_| self.errors.is_empty())
                .ok_or_else(|| self.errors.clone());
        }
        let help = match name {
            MAIN => "name the graph to compile `main`, or choose one with `--graph`".into(),
            _ => did_you_mean(name, units.iter().map(|unit| &unit.name.item)),
        };
        let site = Site::Text {
            file: file.clone(),
            span: units.first().map_or(0..0, |unit| unit.name.span.clone()),
        };
        let missing =
            Diagnostic::error("no-main", format!("this file has no graph called `{name}`"));
        Err(self.errors.iter().cloned().chain([missing.at(site, "here").help(help)]).collect())
    }
}

/// Types every graph of a file and gives `main`, or all the errors.
pub fn elaborate(
    oracle: &dyn Oracle,
    file: &Name,
    units: &[Unit],
) -> Result<Elaborated, Vec<Diagnostic>> {
    Elaboration::new(oracle, file, units).graph(file, units, MAIN).cloned()
}

fn origin(notes: Option<&Notes>) -> Origin {
    notes.map_or_else(Origin::default, |notes| Origin {
        sources: notes.sources.clone().into(),
        by: notes.by.clone(),
        placement: notes.placement,
    })
}

/// The functions whose code a unit can move: the file's other graphs, and those whose calls it has
/// written out.
fn movable<'a>(units: &'a [Unit], unit: &'a Unit) -> BTreeSet<&'a str> {
    let others = units
        .iter()
        .map(|other| &**other.name)
        .filter(|&name| name != MAIN && name != &**unit.name);
    let notes = unit.statements.iter().filter_map(|statement| statement.notes.as_deref());
    let frames =
        notes.flat_map(|notes| &notes.within).filter_map(|frame| Some(frame.rsplit_once('~')?.0));
    others.chain(frames).collect()
}

struct Reader<'a> {
    builder: Builder<'a>,
    scope: Scope,
    site: &'a Site,
    /// All of the file's graphs, and the one being read.
    units: &'a [Unit],
    unit: &'a Unit,
    /// The graphs above this one, and whether each is sound enough to call.
    graphs: &'a FxHashMap<&'a str, bool>,
    movable: BTreeSet<&'a str>,
    /// Names whose definitions had errors. Lines that read them get no types.
    broken: FxHashSet<&'a str>,
    defined: FxHashMap<&'a str, &'a Span>,
    notes: Vec<(Value, &'a Notes)>,
    precedents: Precedents,
}

impl<'a> Reader<'a> {
    fn error(&self, span: &Span, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
        Diagnostic::error("program", message).at(self.site.within(span), "here").help(help)
    }

    fn declare(&mut self, name: &'a Spanned<Name>) -> Checked<()> {
        match self.defined.insert(&name.item, &name.span) {
            Some(first) => Err(self
                .error(
                    &name.span,
                    format!("`{}` is defined twice", **name),
                    "give each value a name of its own",
                )
                .at(self.site.within(first), "first here")),
            None => Ok(()),
        }
    }

    fn read(&mut self, errors: &mut Vec<Diagnostic>) {
        let (unit, are_graphs_sound) = (self.unit, self.graphs.values().all(|&is_sound| is_sound));
        // Only these could be handed out by chance before their own lines come.
        let contested =
            unit.definitions().filter(|name| name.contains('.') || &*name.item == EFFECT);
        contested.for_each(|name| self.builder.names().reserve(name));
        for parameter in &unit.parameters {
            errors.extend(self.declare(&parameter.name).err());
            let value =
                self.builder.parameter(&parameter.name, parameter.ty.clone(), parameter.is_weight);
            self.scope.bind(&parameter.name, Datum::Tensor(value));
            self.notes.extend(parameter.notes.as_deref().map(|notes| (value, notes)));
        }
        for statement in &unit.statements {
            errors.extend(statement.names.iter().filter_map(|name| self.declare(name).err()));
            let is_typed = match &statement.value {
                None => false,
                Some(expr)
                    if !(are_graphs_sound && self.broken.is_empty()) && self.reads_broken(expr) =>
                {
                    errors.extend(self.resolve(statement, expr).err());
                    false
                }
                Some(expr) => {
                    // The resolver knows the whole file, so it has more to say of an unknown name.
                    let explained = |error: Diagnostic, reader: &Self| match error.code {
                        "unknown-name" | "unknown-op" => {
                            reader.resolve(statement, expr).err().unwrap_or(error)
                        }
                        _ => error,
                    };
                    self.statement(statement, expr)
                        .map_err(|error| errors.push(explained(error, self)))
                        .is_ok()
                }
            };
            if !is_typed {
                self.broken.extend(statement.names.iter().map(|name| &*name.item).chain([""]));
            }
        }
    }

    /// Whether an expression reads a value, or calls a graph, that has errors.
    fn reads_broken(&self, expr: &Expr) -> bool {
        let is_broken = match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => self.broken.contains(&**name),
            ExprKind::Piece(whole, ..) => self.broken.contains(&*whole.item),
            ExprKind::Call(call) => self.graphs.get(&**call.name) == Some(&false),
            _ => false,
        };
        is_broken || expr.children().iter().any(|child| self.reads_broken(child))
    }

    fn statement(&mut self, statement: &'a Statement, expr: &Expr) -> Checked<()> {
        if let Some(parameters) = &statement.whole {
            return self.whole(statement, parameters, expr);
        }
        let origin = origin(statement.notes.as_deref());
        let count = statement.names.len();
        for index in 0..count.max(1) {
            let name = statement.names.get(index).map_or_else(
                || self.builder.names().fresh(&EFFECT.into()),
                |name| name.item.clone(),
            );
            let (scope, site, dtype) =
                (&mut self.scope, self.site, statement.ty.as_ref().map(|ty| ty.dtype));
            let first_new = self.builder.graph().nodes.len();
            let value = self.builder.define(&name, origin.clone(), |builder| {
                // The results of a call share its operands, so that it remains one call.
                if let Some(before) = builder.graph().nodes.last().filter(|_| index > 0).cloned()
                    && let Some(call) = before.op.invocation()
                {
                    let op = OpKind::Call(Invocation { result: index, ..call.clone() }).into();
                    return builder
                        .add(&op, &before.operands)
                        .map_err(|error| error.at(site.within(&expr.span), "here"));
                }
                let plain = PlainCall::of(expr, scope).filter(|_| count <= 1);
                if let Some(added) =
                    plain.as_ref().and_then(|call| self.precedents.follow(call, builder))
                {
                    return added.map_err(|error| error.at(site.within(&expr.span), "here"));
                }
                let value =
                    scope.value(builder, site, expr, dtype, (count > 1).then_some(index))?;
                if let Some(call) = plain.filter(|_| value.index() >= first_new) {
                    self.precedents.set(&call, value, builder);
                }
                if value.index() >= first_new {
                    Ok(value)
                } else {
                    builder.call("identity", &[value], [])
                }
            })?;
            self.check_results(statement, expr, value)?;
            (first_new..self.builder.graph().nodes.len())
                .try_for_each(|new| self.check_move(expr, Value::at(new)))?;
            self.scope.bind(&name, Datum::Tensor(value));
            self.notes.extend(statement.notes.as_deref().map(|notes| (value, notes)));
        }
        Ok(())
    }

    fn check_move(&self, expr: &Expr, value: Value) -> Checked<()> {
        let moved = CodeMove::of(self.builder.oracle(), self.builder.graph(), value)?;
        let Some(CodeMove { function, .. }) =
            moved.filter(|step| !self.movable.contains(&*step.function))
        else {
            return Ok(());
        };
        Err(Diagnostic::error(
            "unknown-graph",
            format!("there is no graph called `{function}` whose code can be moved"),
        )
        .at(self.site.within(&expr.span), "here")
        .help(did_you_mean(&function, &self.movable)))
    }

    fn check_results(&self, statement: &Statement, expr: &Expr, value: Value) -> Checked<()> {
        let (node, count) = (&self.builder[value], statement.names.len());
        let oracle = self.builder.oracle();
        if count == 0 && !oracle.library().has_effects(&node.op) {
            return Err(self.error(
                &expr.span,
                "this result is never named, and the op has no side effect",
                "start the line with `name =`",
            ));
        }
        if count > 1 {
            let outputs = oracle.meaning(self.builder.graph(), value)?.outputs;
            if outputs != count || !matches!(expr.item, ExprKind::Call(_)) {
                return Err(self.error(
                    &expr.span,
                    format!("this has {}, not {count}", counted(outputs, "result")),
                    "name one value for each",
                ));
            }
        }
        match &statement.ty {
            Some(claimed) if claimed.item != node.ty => Err(self.error(
                &claimed.span,
                format!("`{}` is {}, not {}", node.name, node.ty, **claimed),
                "correct the type, or leave it out",
            )),
            _ => Ok(()),
        }
    }

    /// Types the op of a `whole` line on stand-ins for its operands, which may be wholes
    /// themselves.
    fn whole(
        &mut self,
        statement: &Statement,
        parameters: &[Parameter],
        expr: &Expr,
    ) -> Checked<()> {
        let (mut scratch, mut scope) = (Builder::new(self.builder.oracle()), Scope::default());
        for Parameter { name, ty, .. } in parameters {
            scope.bind(name, Datum::Tensor(scratch.parameter(name, ty.clone(), false)));
        }
        let value = scope.value(&mut scratch, self.site, expr, None, None)?;
        let node = &scratch[value];
        let ([name], true) = (
            &statement.names[..],
            !node.op.is_source()
                && node.operands.iter().all(|&operand| scratch[operand].op.is_parameter()),
        ) else {
            return Err(self.error(
                &expr.span,
                "a whole is one op on named values",
                "give its operands lines of their own",
            ));
        };
        let operands = node
            .operands
            .iter()
            .map(|&operand| (scratch[operand].name.clone(), scratch[operand].ty.clone()))
            .collect();
        self.scope.bind(
            name,
            Datum::Whole(Arc::new(Whole {
                name: name.item.clone(),
                op: node.op.clone(),
                operands,
            })),
        );
        Ok(())
    }

    fn value(&self, name: &Spanned<Name>) -> Checked<Value> {
        match self.scope.get(name) {
            Some(&Datum::Tensor(value)) => Ok(value),
            Some(Datum::Whole(_)) => Err(self.error(
                &name.span,
                format!("`{}` exists only in pieces", **name),
                "name the `join` of its pieces",
            )),
            _ => Err(self.error(
                &name.span,
                format!("`{}` is not defined", **name),
                did_you_mean(name, self.values()),
            )),
        }
    }

    fn finish(self, errors: &mut Vec<Diagnostic>) -> Elaborated {
        let unit = self.unit;
        if !self.broken.is_empty() {
            let unknown = unit.outputs.iter().filter(|output| !self.has_value(&output.value));
            errors.extend(unknown.filter_map(|output| self.value(&output.value).err()));
        }
        let ending = self.broken.is_empty().then(|| Ok((self.outputs(unit)?, self.storage(unit)?)));
        let (outputs, storage) = ending
            .and_then(|ending| ending.map_err(|error| errors.push(error)).ok())
            .unwrap_or_default();
        let oracle = self.builder.oracle();
        let graph = Graph { outputs, ..self.builder.finish([]) };
        let linked = linked(oracle, graph, &|name| vec![function_name(oracle.library(), name)]);
        let mut graph = linked.map_err(|error| errors.push(error)).unwrap_or_default();
        for (parameter, node) in unit.parameters.iter().zip(&mut graph.nodes) {
            node.origin = origin(parameter.notes.as_deref());
        }
        Elaborated { graph, storage }
    }

    fn outputs(&self, unit: &Unit) -> Checked<Vec<Output>> {
        let (mut outputs, mut names, mut updated) =
            (Vec::new(), FxHashSet::default(), FxHashSet::default());
        for Returned { value, name, into } in &unit.outputs {
            if !names.insert(&name.item) {
                return Err(self.error(
                    &name.span,
                    format!("two outputs are called `{}`", **name),
                    "rename one, as in `return y, y as z`",
                ));
            }
            let value = self.value(value)?;
            if let Some(weight) = into {
                self.check_update(value, weight, updated.insert(&weight.item))?;
            }
            outputs.push(Output {
                name: name.item.clone(),
                value,
                into: into.as_ref().map(|weight| weight.item.clone()),
            });
        }
        Ok(outputs)
    }

    fn check_update(&self, value: Value, weight: &Spanned<Name>, is_first: bool) -> Checked<()> {
        let (new, old) = (&self.builder[value], &self.builder[self.value(weight)?]);
        let (fault, help) = if *old.op.kind() != OpKind::Weight {
            (
                "is not a weight, so it can't be updated".into(),
                "name a parameter that is declared `weight`",
            )
        } else if new.ty != old.ty {
            (
                format!("is {}, but its update `{}` is {}", old.ty, new.name, new.ty),
                "cast or reshape the update",
            )
        } else if !is_first {
            ("is updated twice".into(), "return one value into each weight")
        } else {
            return Ok(());
        };
        Err(self.error(&weight.span, format!("`{}` {fault}", old.name), help))
    }
}
