//! `If`. With a static condition, it is the branch that it takes. With one that depends on data, it
//! is both branches and a choice between their results.

use tuck_ir::{Diagnostic, Name, Value};
use tuck_ops::Checked;

use super::Walker;
use super::subgraph::{ConstructNode, Stop, Walked};
use crate::errors::malformed;
use crate::scope::OnnxValue;

/// One of the two branches.
#[derive(Clone, Copy)]
pub(crate) struct Arm {
    /// The attribute that holds its graph.
    pub attribute: &'static str,
    /// What tells its values from the other branch's, whether or not that is imported too.
    pub label: &'static str,
}

pub(crate) const THEN: Arm = Arm { attribute: "then_branch", label: "then/" };
pub(crate) const ELSE: Arm = Arm { attribute: "else_branch", label: "else/" };

/// A branch that was imported without knowing whether it is taken.
struct SpeculatedArm {
    arm: Arm,
    /// Its results, or the first reason that it has none.
    results: Checked<Vec<OnnxValue>>,
    /// The values that it added to the graph.
    values: Vec<Value>,
}

impl SpeculatedArm {
    fn results_or_obstacle(&self) -> Result<&[OnnxValue], String> {
        let results = self.results.as_deref();
        results.map_err(|reason| format!("its `{}` is refused: {reason}", self.arm.attribute))
    }
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn walk_if(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        condition: &OnnxValue,
    ) -> Walked<Vec<OnnxValue>> {
        let condition = self.tensor(condition)?;
        if self.importer.builder[condition].ty.elements() != 1 {
            return Err(malformed("`cond` is not a single element").into());
        }
        // Working a condition out makes constants of the weights that it reads. So one that layers
        // of the model compute from an input is left to the run, even if that input is given.
        let graph = self.importer.builder.graph();
        if !self.importer.statics.dependence(graph, condition).is_activation()
            && let Some(holds) = self.importer.static_condition(condition)?
        {
            let arm = if holds { THEN } else { ELSE };
            let is_always_taken = !self.importer.may_caller_decide(condition);
            return self.walk_arm(owner, arm, is_always_taken);
        }
        self.walk_both_arms(owner, condition)
    }

    fn walk_both_arms(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        condition: Value,
    ) -> Walked<Vec<OnnxValue>> {
        // A condition of rank 0 broadcasts to any result without changing its shape.
        let flag = self.add_nodes(owner, |builder| {
            builder.call("reshape", &[condition], [("shape", Vec::<usize>::new().into())])
        })?;
        let then = self.speculate(owner, THEN)?;
        let otherwise = self.speculate(owner, ELSE)?;
        for arm in [&then, &otherwise] {
            if let Err(obstacle) = self.importer.check_harmless(&arm.values) {
                return Err(self.importer.undecidable_branch(condition, &obstacle).into());
            }
        }
        let obstacle = match self.choose_results(owner, flag, &then, &otherwise) {
            Ok(results) => {
                self.importer.guard_branches(flag, &then.values, &otherwise.values);
                return Ok(results);
            }
            Err(obstacle) => obstacle,
        };
        // The branches can't both run, so the last resort is to decide by the inputs as given.
        match self.importer.static_condition(condition)? {
            Some(true) => Ok(then.results?),
            Some(false) => Ok(otherwise.results?),
            None => Err(self.importer.undecidable_branch(condition, &obstacle).into()),
        }
    }

    /// The results of a branch. Those that nothing needs are absent.
    fn walk_arm(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        arm: Arm,
        is_always_taken: bool,
    ) -> Walked<Vec<OnnxValue>> {
        let graph = owner.graph(arm.attribute)?;
        let is_needed = |position: usize| {
            owner.node.outputs.get(position).is_some_and(|name| owner.scope.needs_name(name))
        };
        let demand = self.wanted.as_ref().map(|wanted| {
            let needed = (0..graph.outputs.len()).filter(|&position| is_needed(position));
            let names = needed.map(|position| graph.outputs[position].name.as_str()).collect();
            wanted.demand_of_branch(graph, &owner.prefix(arm.label), names)
        });
        let former_label = is_always_taken.then_some("");
        let mut results =
            self.walk_subgraph(owner, graph, arm.label, former_label, Vec::new(), demand)?;
        for (position, result) in results.iter_mut().enumerate() {
            if !is_needed(position) {
                *result = OnnxValue::Absent;
            }
        }
        Ok(results)
    }

    /// Imports a branch, and keeps its faults apart from those of the rest of the model. They don't
    /// count if the branch turns out not to be taken.
    fn speculate(&mut self, owner: &ConstructNode<'_, 'm>, arm: Arm) -> Walked<SpeculatedArm> {
        let outer_errors = std::mem::take(&mut self.importer.errors);
        let outer_unsupported = std::mem::take(&mut self.unsupported);
        let first_value = self.importer.next_value();
        let first_inner_value = self.inner_values.len();

        let walked = self.walk_arm(owner, arm, false);

        let errors = std::mem::replace(&mut self.importer.errors, outer_errors);
        let unsupported = std::mem::replace(&mut self.unsupported, outer_unsupported);
        for inner in &mut self.inner_values[first_inner_value..] {
            inner.is_conditional = true;
        }

        let results = walked?;
        let first_fault = unsupported
            .refusal()
            .or_else(|| errors.into_iter().next())
            .or_else(|| first_unavailable(&results));
        let results = match first_fault {
            Some(fault) => Err(fault),
            // The fault then lies in a value from outside the branch, and was reported there.
            None if results.iter().any(OnnxValue::has_failed) => return Err(Stop::AlreadyReported),
            None => Ok(results),
        };
        Ok(SpeculatedArm { arm, results, values: self.importer.values_since(first_value) })
    }

    /// Each result of the branch that `flag` takes, or why the two can't stand in for each other.
    fn choose_results(
        &mut self,
        owner: &ConstructNode,
        flag: Value,
        then: &SpeculatedArm,
        otherwise: &SpeculatedArm,
    ) -> Result<Vec<OnnxValue>, String> {
        let pairs = then.results_or_obstacle()?.iter().zip(otherwise.results_or_obstacle()?);
        let stem: Name = owner.prefix("choice").into();
        let mut choose = |a: Value, b: Value| self.importer.choose(&stem, flag, a, b);
        let mut chosen = Vec::new();
        for pair in pairs {
            chosen.push(match pair {
                (OnnxValue::Absent, OnnxValue::Absent) => OnnxValue::Absent,
                (&OnnxValue::Tensor(a), &OnnxValue::Tensor(b)) => OnnxValue::Tensor(choose(a, b)?),
                (OnnxValue::Sequence(a), OnnxValue::Sequence(b)) if a.len() == b.len() => {
                    let items = a.iter().zip(b.iter()).map(|(&a, &b)| choose(a, b));
                    OnnxValue::Sequence(items.collect::<Result<_, _>>()?)
                }
                _ => return Err("they give sequences or optionals of different lengths".into()),
            });
        }
        Ok(chosen)
    }
}

fn first_unavailable(results: &[OnnxValue]) -> Option<Diagnostic> {
    results.iter().find_map(|result| match result {
        OnnxValue::Unavailable(reason) => Some(Diagnostic::clone(reason)),
        _ => None,
    })
}
