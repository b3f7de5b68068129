//! A choice between two branches, where the condition may depend on data.
//!
//! A graph has no control flow. If the condition is static, a reader imports only the branch that
//! it takes. Otherwise the reader imports both, and a `where` picks each result.
//! [`guard_branches`](tuck_ops::guard_branches) later keeps the other branch from doing harm.

use tuck_ir::{Cause, Diagnostic, Name, Origin, Value};
use tuck_ops::{Branch, Checked, Hazard};

use crate::bounded::{advice_to_size, bound_refusal, described};
use crate::dependence::{SourceInputs, not_static, source_dimensions};
use crate::importer::Importer;
use crate::statics::BranchChoice;

impl Importer<'_, '_> {
    /// Whether a condition of one element holds, if that can be known while compiling.
    pub fn static_condition(&mut self, condition: Value) -> Checked<Option<bool>> {
        let dependence = self.statics.dependence(self.builder.graph(), condition);
        if dependence.on_unknown_input || dependence.on_size {
            return Ok(None);
        }
        match self.statics.evaluate(&self.builder, condition, "cond") {
            Ok(truth) => Ok(Some(truth.get(0).as_int() != 0)),
            Err(error) if error.cause == Cause::DependsOnData => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the values that the caller gives or fixes may decide a condition.
    pub fn may_caller_decide(&mut self, condition: Value) -> bool {
        // A fixed input is a constant like any other by now, so every one is suspected.
        !self.interface.fixed.is_empty()
            || self.statics.dependence(self.builder.graph(), condition).on_input
    }

    /// Checks that these values may be computed even if their branch is not taken. If one may not,
    /// it gives the reason in words.
    pub fn check_harmless(&self, values: &[Value]) -> Result<(), String> {
        let oracle = self.builder.oracle();
        for &value in values {
            let meaning = oracle.meaning(self.builder.graph(), value);
            let hazard = meaning.and_then(|meaning| Hazard::of(oracle, &meaning));
            if let Hazard::Unguardable(danger) = hazard.map_err(|error| error.message)? {
                let node = &self.builder[value];
                return Err(format!("`{}` ({}) {danger}", node.name, node.op.label()));
            }
        }
        Ok(())
    }

    /// Adds a value, named after `stem`, that is `then` if `condition` holds and else `otherwise`.
    /// If the two can't stand in for each other, it gives the reason in words.
    pub fn choose(
        &mut self,
        stem: &Name,
        condition: Value,
        then: Value,
        otherwise: Value,
    ) -> Result<Value, String> {
        let then_type = &self.builder[then].ty;
        let otherwise_type = &self.builder[otherwise].ty;
        if then_type != otherwise_type {
            return Err(format!("one gives {then_type} where the other gives {otherwise_type}"));
        }
        let name = self.builder.names().fresh(stem);
        let chosen = self.builder.define(&name, Origin::default(), |builder| {
            builder.call("where", &[condition, then, otherwise], [])
        });
        let chosen = chosen.map_err(|error| error.message)?;
        self.statics.note_choice(chosen, BranchChoice { condition, then, otherwise });
        Ok(chosen)
    }

    /// Records the values of both branches of a choice, so that [`Importer::finish`] guards them.
    /// The condition is a bool of rank 0.
    pub fn guard_branches(&mut self, condition: Value, then: &[Value], otherwise: &[Value]) {
        for (taken_if, values) in [(true, then), (false, otherwise)] {
            self.branches.push(Branch { condition, taken_if, nodes: values.to_vec() });
        }
    }

    /// The refusal of a choice whose condition is not static, and whose branches can't both run
    /// because of this obstacle.
    pub fn undecidable_branch(&mut self, condition: Value, obstacle: &str) -> Diagnostic {
        let dependence = self.statics.dependence(self.builder.graph(), condition);
        if dependence.on_size && !dependence.on_input {
            let dimensions = source_dimensions(self.builder.graph(), condition);
            let message = format!(
                "`cond` depends on {}, so both branches must run and give the same types, but \
                 {obstacle}",
                described(&dimensions)
            );
            let advice = advice_to_size(&dimensions);
            let help = format!("give a range that always takes one branch, or {advice}");
            return bound_refusal(message).help(help);
        }
        let inputs = SourceInputs::of(self.builder.graph(), condition);
        let message = format!(
            "`cond` depends on {inputs}, so both branches must run and give the same types, but \
             {obstacle}"
        );
        let help = inputs.advice_to_fix();
        not_static(message).help(help.unwrap_or_else(|| "export the model with one branch".into()))
    }
}
