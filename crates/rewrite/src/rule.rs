//! A rule made ready to run: its patterns read, and every name in it checked.

use egg::Id;
use tuck_config::Rule;
use tuck_ir::{Diagnostic, Graph, Name, Op, Value};
use tuck_ops::language::{Datum, Resolver, Scope};
use tuck_ops::{Builder, Checked, Library, prune};

use crate::egraph::EGraph;
use crate::pattern::{Bound, Match, Pattern, Reader};

pub(crate) struct Compiled {
    pub(crate) rule: Rule,
    pub(crate) patterns: Vec<Pattern>,
    /// The ops that the patterns name.
    pub(crate) matched_ops: Vec<Name>,
}

/// Refuses a rule with an unknown op, attribute or function, or a variable that some pattern
/// doesn't bind.
pub fn check_rule(library: &Library, rule: &Rule) -> Checked<()> {
    Compiled::new(library, rule).map(drop)
}

impl Compiled {
    pub(crate) fn new(library: &Library, rule: &Rule) -> Checked<Self> {
        let mut compiled =
            Self { rule: rule.clone(), patterns: Vec::new(), matched_ops: Vec::new() };
        for code in &rule.patterns {
            let mut reader =
                Reader { library, site: &code.site, variables: Vec::new(), ops: Vec::new() };
            compiled.patterns.push(reader.root(&code.tree)?);
            let variables = reader.variables.into_iter().map(|(name, _)| name);
            let mut resolver = Resolver::new(library, variables).of_pattern(&rule.name, &code.site);
            rule.conditions.iter().try_for_each(|condition| resolver.code(condition))?;
            resolver.block(&rule.replacement.tree, &rule.replacement.site)?;
            compiled.matched_ops.extend(reader.ops.iter().map(|op| op.0.clone()));
            if let Some((name, site)) = reader
                .ops
                .into_iter()
                .chain(resolver.into_calls())
                .find(|op| library.has_effects(&Op::named(&op.0, [])))
            {
                return Err(Diagnostic::error(
                    "bad-rule",
                    format!("`{name}` has side effects, so no rule may match or make it"),
                )
                .at(site, "here")
                .help("remove the rule"));
            }
        }
        Ok(compiled)
    }

    /// The replacement for a match, as a graph whose parameters are the classes given.
    ///
    /// There is none where a condition fails or has no value, as `value(x)` has none unless `x` is
    /// a constant. An error says why the replacement is ill-typed here.
    pub(crate) fn replacement(
        &self,
        egraph: &EGraph<'_>,
        class: Id,
        found: &Match,
    ) -> Checked<Option<(Graph, Vec<Id>)>> {
        let mut builder = Builder::new(egraph.analysis.oracle);
        let mut classes: Vec<Id> = Vec::new();
        for (_, bound) in &found.bindings {
            match bound {
                Bound::Class(class) => classes.push(*class),
                Bound::Classes(several) => classes.extend(several),
                Bound::Attr(_) => {}
            }
        }
        // Parameters come first in a graph, and constants stand for themselves.
        let (constants, parameters): (Vec<Id>, Vec<Id>) =
            classes.into_iter().partition(|&class| egraph[class].data.constant.is_some());
        let name: Name = "x".into();
        for facts in parameters.iter().map(|&class| &egraph[class].data) {
            builder.parameter(&name, facts.ty.clone(), facts.is_static);
        }
        for op in constants.iter().filter_map(|&class| egraph[class].data.constant.as_ref()) {
            builder.add(op, &[])?;
        }
        let value = |class: &Id| {
            Value::at(
                parameters
                    .iter()
                    .chain(&constants)
                    .position(|other| other == class)
                    .unwrap_or_default(),
            )
        };
        let mut scope = Scope::default();
        for (name, bound) in &found.bindings {
            let datum = match bound {
                Bound::Class(class) => Datum::Tensor(value(class)),
                Bound::Classes(classes) => Datum::Tensors(classes.iter().map(value).collect()),
                Bound::Attr(attr) => Datum::Attr(attr.clone()),
            };
            scope.bind(name, datum);
        }
        if !self
            .rule
            .conditions
            .iter()
            .all(|condition| scope.truth(&mut builder, condition).unwrap_or(false))
        {
            return Ok(None);
        }
        let (result, wanted) =
            (scope.tensor(&mut builder, &self.rule.replacement), &egraph[class].data.ty);
        // Rules are written for whole tensors, so one that doesn't suit a shard is not at fault.
        if wanted.is_shard() && !result.as_ref().is_ok_and(|&result| builder[result].ty == *wanted)
        {
            return Ok(None);
        }
        let result = result?;
        let made = &builder[result].ty;
        if made != wanted {
            return Err(Diagnostic::error("type", format!("it gives {made} in place of {wanted}")));
        }
        Ok(Some((prune(builder.oracle(), &builder.finish([(name, result)])).graph, parameters)))
    }
}
