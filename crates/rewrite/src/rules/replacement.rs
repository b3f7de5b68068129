//! Testing a rule's conditions at a match, and building its replacement there.

use egg::Id;
use tuck_ir::{Diagnostic, Graph, Name, Value, ValueMap, Variant};
use tuck_ops::language::{Datum, Scope};
use tuck_ops::{Builder, Checked, prune};

use super::matcher::{Capture, PatternMatch};
use super::readers::recomputed_op;
use super::roots::reads_a_root;
use super::rule::CompiledRule;
use crate::egraph::{EGraph, ENode};

/// What a rule puts beside a match.
pub(super) struct Replacement {
    /// A graph with an output for each root.
    pub(super) graph: Graph,
    /// The class of each of its parameters.
    pub(super) operands: Vec<Id>,
    /// The variant of its last op.
    pub(super) variant: Variant,
}

/// Why a rule is not applied where its pattern matches.
pub(super) enum Refusal {
    /// The condition at this position is false, or has no value.
    Condition(usize),
    /// The replacement is ill-typed, or of another type than what it replaces.
    IllTyped(Diagnostic),
    /// The replacement would do the work of this op a second time.
    Recomputes(ENode),
    /// The replacement of several roots would read something that is computed from one of them.
    ReadsRoot,
}

impl CompiledRule {
    /// The replacement for a match of the pattern at a position.
    pub(super) fn replacement(
        &self,
        egraph: &EGraph<'_>,
        pattern: usize,
        found: &PatternMatch,
    ) -> Result<Replacement, Refusal> {
        let mut bound = BoundMatch::new(egraph, self, found).map_err(Refusal::IllTyped)?;
        for (position, condition) in self.rule.conditions.iter().enumerate() {
            if !bound.scope.truth(&mut bound.builder, condition).unwrap_or(false) {
                return Err(Refusal::Condition(position));
            }
        }

        let replacement = self.build(egraph, bound, found).map_err(Refusal::IllTyped)?;
        if let Some(op) = recomputed_op(egraph, self, found, &replacement) {
            return Err(Refusal::Recomputes(op));
        }
        if reads_a_root(egraph, &self.patterns[pattern], found, &replacement) {
            return Err(Refusal::ReadsRoot);
        }
        Ok(replacement)
    }

    fn build(
        &self,
        egraph: &EGraph<'_>,
        BoundMatch { mut builder, mut scope, parameters }: BoundMatch<'_>,
        found: &PatternMatch,
    ) -> Checked<Replacement> {
        let mut outputs = Vec::new();
        let mut variant = Variant::Fresh;
        for (position, root) in found.roots.iter().enumerate() {
            let result;
            (result, variant) =
                scope.tensor_in_variant(&mut builder, &self.rule.replacement_of(position))?;
            let made = &builder[result].ty;
            let wanted = &egraph[root.class].data.ty;
            if made != wanted {
                let message = format!("it gives {made} in place of {wanted}");
                return Err(Diagnostic::error("type", message));
            }
            outputs.push((self.rule.name.clone(), result));
        }

        // The conditions may have added nodes, and some constants may be unused.
        let graph = prune(builder.oracle(), &builder.finish(outputs)).graph;
        Ok(Replacement { graph, operands: parameters, variant })
    }
}

/// The start of a replacement: a value for each class that a match captured, under its variable.
pub(super) struct BoundMatch<'a> {
    pub(super) builder: Builder<'a>,
    pub(super) scope: Scope,
    /// The class of each parameter. A constant is no parameter, so that conditions can read it.
    parameters: Vec<Id>,
}

impl<'a> BoundMatch<'a> {
    pub(super) fn new(
        egraph: &EGraph<'a>,
        rule: &CompiledRule,
        found: &PatternMatch,
    ) -> Checked<Self> {
        let captured = || found.bindings.iter().flat_map(|binding| binding.capture.classes());

        // Parameters come first in a graph.
        let mut builder = Builder::new(egraph.analysis.oracle);
        let mut parameters = Vec::new();
        let name: Name = "x".into();
        for &class in captured() {
            let facts = &egraph[class].data;
            if facts.constant.is_none() {
                builder.parameter(&name, facts.ty.clone(), facts.is_static);
                parameters.push(class);
            }
        }
        let mut classes: ValueMap<Id> = parameters.iter().copied().collect();
        for &class in captured() {
            if let Some(constant) = &egraph[class].data.constant {
                builder.add(constant, &[])?;
                classes.push(class);
            }
        }

        let mut scope = Scope::default();
        for binding in &found.bindings {
            scope.bind(&binding.variable, datum(&binding.capture, &classes));
        }
        if rule.counts_readers {
            for (value, &class) in classes.iter_enumerated() {
                scope.set_readers(value, egraph[class].data.readers);
            }
        }
        Ok(Self { builder, scope, parameters })
    }
}

/// What a variable stands for in a graph whose values have these classes.
fn datum(capture: &Capture, classes: &ValueMap<Id>) -> Datum {
    // It is the first value of the class, so that two variables with one class are one value too.
    let value = |class: &Id| -> Value {
        classes.position(|other| other == class).expect("every captured class has a value")
    };
    match capture {
        Capture::Class(class) => Datum::Tensor(value(class)),
        Capture::Classes(classes) => Datum::Tensors(classes.iter().map(value).collect()),
        Capture::Attr(attr) => Datum::Attr(attr.clone()),
    }
}
