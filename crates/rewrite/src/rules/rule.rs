//! One rule: checking the names in it, and building its replacement for a match.

use std::sync::Arc;

use egg::Id;
use tuck_config::Rule;
use tuck_ir::{Diagnostic, Graph, Name, Op, Site, Value, ValueMap, Variant};
use tuck_ops::language::{Datum, Resolver, Scope};
use tuck_ops::{Builder, Checked, Library, prune};

use super::matcher::{Capture, PatternMatch};
use super::pattern::{Pattern, ReadPattern, read_pattern};
use super::variants::check_variants;
use crate::egraph::EGraph;

/// Refuses a rule with an unknown op, attribute or function, or with a variable that some pattern
/// doesn't bind.
pub fn check_rule(library: &Library, rule: &Rule) -> Checked<()> {
    CompiledRule::new(library, &Arc::new(rule.clone())).map(drop)
}

/// A rule that is ready to run.
pub(super) struct CompiledRule {
    pub(super) rule: Arc<Rule>,
    pub(super) patterns: Vec<Pattern>,
}

/// What a rule puts beside a match.
pub(super) struct Replacement {
    /// A graph with one output.
    pub(super) graph: Graph,
    /// The class of each of its parameters.
    pub(super) operands: Vec<Id>,
    /// The variant of its last op.
    pub(super) variant: Variant,
}

impl CompiledRule {
    pub(super) fn new(library: &Library, rule: &Arc<Rule>) -> Checked<Self> {
        let mut patterns = Vec::new();
        for code in &rule.patterns {
            let ReadPattern { pattern, variables, ops } =
                read_pattern(library, &code.tree, &code.site)?;

            // Any pattern may be the one that matches, so each must bind all that the rest reads.
            let mut resolver = Resolver::new(library, variables).of_pattern(&rule.name, &code.site);
            for condition in &rule.conditions {
                resolver.code(condition)?;
            }
            resolver.block(&rule.replacement.tree, &rule.replacement.site)?;

            patterns.push(Pattern { variant: code.variant.clone(), ..pattern });
            for (name, site) in ops.into_iter().chain(resolver.into_calls()) {
                check_pure(library, &name, site)?;
            }
        }
        check_variants(library, rule)?;
        Ok(Self { rule: rule.clone(), patterns })
    }

    /// The replacement for a match in a class. An error says why it is ill-typed here.
    ///
    /// There is none where a condition fails or has no value, as `value(x)` has none unless `x` is
    /// a constant.
    pub(super) fn replacement(
        &self,
        egraph: &EGraph<'_>,
        class: Id,
        found: &PatternMatch,
    ) -> Checked<Option<Replacement>> {
        let name: Name = "x".into();
        let mut builder = Builder::new(egraph.analysis.oracle);
        let captured = CapturedClasses::add_to(&mut builder, egraph, found, &name)?;
        let mut scope = Scope::default();
        for binding in &found.bindings {
            scope.bind(&binding.variable, captured.datum(&binding.capture));
        }

        for condition in &self.rule.conditions {
            if !scope.truth(&mut builder, condition).unwrap_or(false) {
                return Ok(None);
            }
        }

        let wanted = &egraph[class].data.ty;
        let result = scope.tensor_in_variant(&mut builder, &self.rule.replacement).and_then(
            |(result, variant)| {
                let made = &builder[result].ty;
                if made == wanted {
                    return Ok((result, variant));
                }
                Err(Diagnostic::error("type", format!("it gives {made} in place of {wanted}")))
            },
        );
        let (result, variant) = match result {
            Ok(result) => result,
            // Rules are written for whole tensors, so one that doesn't suit a shard is not at
            // fault.
            Err(_) if wanted.is_shard() => return Ok(None),
            Err(error) => return Err(error),
        };

        // The conditions may have added nodes, and some constants may be unused.
        let graph = prune(builder.oracle(), &builder.finish([(name, result)])).graph;
        Ok(Some(Replacement { graph, operands: captured.parameters, variant }))
    }
}

fn check_pure(library: &Library, op: &Name, site: Site) -> Checked<()> {
    if !library.has_effects(&Op::named(op, [])) {
        return Ok(());
    }
    let message = format!("`{op}` has side effects, so no rule may match or make it");
    Err(Diagnostic::error("bad-rule", message).at(site, "here").help("remove the rule"))
}

/// The classes that a match captured, as the first values of its replacement.
struct CapturedClasses {
    /// Those that are parameters of the replacement. The rest are constants, which stand for
    /// themselves so that conditions can read them.
    parameters: Vec<Id>,
    /// The class of each value.
    classes: ValueMap<Id>,
}

impl CapturedClasses {
    /// Adds a value for each to an empty graph. The parameters all get the same `name`.
    fn add_to(
        builder: &mut Builder<'_>,
        egraph: &EGraph<'_>,
        found: &PatternMatch,
        name: &Name,
    ) -> Checked<Self> {
        let mut captured: Vec<Id> = Vec::new();
        for binding in &found.bindings {
            match &binding.capture {
                Capture::Class(class) => captured.push(*class),
                Capture::Classes(classes) => captured.extend(classes),
                Capture::Attr(_) => {}
            }
        }

        // Parameters come first in a graph.
        let mut parameters = Vec::new();
        for &class in &captured {
            let facts = &egraph[class].data;
            if facts.constant.is_none() {
                builder.parameter(name, facts.ty.clone(), facts.is_static);
                parameters.push(class);
            }
        }
        let mut classes: ValueMap<Id> = parameters.iter().copied().collect();
        for &class in &captured {
            if let Some(constant) = &egraph[class].data.constant {
                builder.add(constant, &[])?;
                classes.push(class);
            }
        }
        Ok(Self { parameters, classes })
    }

    fn datum(&self, capture: &Capture) -> Datum {
        match capture {
            Capture::Class(class) => Datum::Tensor(self.value(*class)),
            Capture::Classes(classes) => {
                Datum::Tensors(classes.iter().map(|&class| self.value(class)).collect())
            }
            Capture::Attr(attr) => Datum::Attr(attr.clone()),
        }
    }

    /// The first value of a class, so that two variables with one class are one value too.
    fn value(&self, class: Id) -> Value {
        self.classes.position(|&other| other == class).expect("every captured class has a value")
    }
}
