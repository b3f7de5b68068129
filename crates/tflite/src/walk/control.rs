//! The operators that call subgraphs or reach variables.
//!
//! tuck's graph has no control flow. A `WHILE` is unrolled, so its condition must be known at each
//! turn. An `IF` whose condition depends on data runs both branches, and picks their results.

use std::collections::BTreeSet;

use tuck_ir::{Limit, Name, Origin, Value};
use tuck_ops::Checked;

use super::variables::{Variable, Written, resource_name};
use super::{Frame, Slot, Walker, result_name};
use crate::errors::{malformed, unsupported};
use crate::file::{Operator, Subgraph, checked_index};

/// An operator that the walk carries out itself.
#[derive(Clone, Copy)]
pub(crate) enum Construct {
    If,
    While,
    CallOnce,
    VarHandle,
    ReadVariable,
    AssignVariable,
}

impl Construct {
    pub(crate) fn named(builtin: &str) -> Option<Self> {
        Some(match builtin {
            "IF" => Self::If,
            "WHILE" => Self::While,
            "CALL_ONCE" => Self::CallOnce,
            "VAR_HANDLE" => Self::VarHandle,
            "READ_VARIABLE" => Self::ReadVariable,
            "ASSIGN_VARIABLE" => Self::AssignVariable,
            _ => return None,
        })
    }
}

/// A branch that was imported without knowing whether it is taken.
struct Arm {
    results: Vec<Slot>,
    /// The variables as it leaves them.
    written: Written,
    /// The values that it added to the graph.
    values: Vec<Value>,
}

impl<'m> Walker<'_, 'm> {
    /// The construct's results. There are none if a fault has been noted instead.
    pub(super) fn walk_construct(
        &mut self,
        construct: Construct,
        operator: &'m Operator,
        frame: &Frame<'m>,
    ) -> Checked<Vec<Slot>> {
        let mut inputs = Vec::new();
        for index in &operator.inputs {
            inputs.push(self.read(frame, index.ok_or_else(|| malformed("it lacks an input"))?));
        }
        let results = match (construct, &inputs[..]) {
            (Construct::If, [condition, arguments @ ..]) => {
                self.walk_if(operator, condition, arguments, frame)?
            }
            (Construct::While, _) => self.walk_while(operator, inputs, frame)?,
            (Construct::CallOnce, []) => self.call_once(operator, frame)?,
            (Construct::VarHandle, []) => vec![Slot::Resource(resource_name(operator))],
            (Construct::ReadVariable, [Slot::Resource(name)]) => {
                let Some(&output) = operator.outputs.first() else { return Ok(Vec::new()) };
                let ty = frame.subgraph.tensors[output].ty()?;
                vec![Slot::Tensor(self.read_variable(&Variable::Resource(name.clone()), ty)?)]
            }
            (Construct::AssignVariable, [Slot::Resource(name), Slot::Tensor(value)]) => {
                self.variables.written.insert(Variable::Resource(name.clone()), *value);
                Vec::new()
            }
            _ if inputs.contains(&Slot::Failed) => return Ok(Vec::new()),
            _ => return Err(malformed("it has the wrong inputs")),
        };
        if results.len() != operator.outputs.len() && !results.contains(&Slot::Failed) {
            return Err(malformed("it has the wrong number of outputs"));
        }
        Ok(results)
    }

    /// The subgraph that the option of this name points to.
    fn callee(&self, operator: &Operator, option: &str) -> Checked<&'m Subgraph> {
        let index = operator.options.get(option).and_then(|it| it.as_int()).unwrap_or_default();
        let subgraphs = &self.model.subgraphs;
        Ok(&subgraphs[checked_index(index, "subgraph", subgraphs.len())?])
    }

    fn call_once(&mut self, operator: &Operator, frame: &Frame) -> Checked<Vec<Slot>> {
        if frame.depth > 0 {
            return Err(unsupported("a CALL_ONCE within a subgraph"));
        }
        self.variables.check_untouched()?;
        self.call(self.callee(operator, "init_subgraph_index")?, &[], frame)?;
        self.variables.keep_as_starts();
        Ok(Vec::new())
    }

    fn walk_while(
        &mut self,
        operator: &Operator,
        mut carried: Vec<Slot>,
        frame: &Frame,
    ) -> Checked<Vec<Slot>> {
        let test = self.callee(operator, "cond_subgraph_index")?;
        let body = self.callee(operator, "body_subgraph_index")?;
        let mut turns = 0;
        loop {
            let [condition] = &self.call(test, &carried, frame)?[..] else {
                return Err(malformed("its condition is not one tensor"));
            };
            let Some(condition) = self.condition(condition)? else {
                // The body is still walked once, so that its unsupported operators are listed too.
                if turns == 0 {
                    self.call(body, &carried, frame)?;
                }
                return Ok(vec![Slot::Failed]);
            };
            let holds =
                self.importer.statics.evaluate(&self.importer.builder, condition, "cond")?;
            if holds.get(0).as_int() == 0 {
                return Ok(carried);
            }
            turns += 1;
            Limit::UNROLLED_STEPS.check(turns, "unrolling it")?;
            carried = self.call(body, &carried, frame)?;
            if carried.contains(&Slot::Failed) {
                return Ok(vec![Slot::Failed]);
            }
        }
    }

    /// The value of a condition, unless it has failed.
    fn condition(&self, slot: &Slot) -> Checked<Option<Value>> {
        match *slot {
            Slot::Tensor(it) if self.importer.builder[it].ty.elements() == 1 => Ok(Some(it)),
            Slot::Failed => Ok(None),
            _ => Err(malformed("its condition is not a single element")),
        }
    }

    fn walk_if(
        &mut self,
        operator: &Operator,
        condition: &Slot,
        arguments: &[Slot],
        frame: &Frame,
    ) -> Checked<Vec<Slot>> {
        let then = self.callee(operator, "then_subgraph_index")?;
        let otherwise = self.callee(operator, "else_subgraph_index")?;
        let Some(condition) = self.condition(condition)? else {
            self.call(then, arguments, frame)?;
            self.call(otherwise, arguments, frame)?;
            return Ok(vec![Slot::Failed]);
        };
        if !self.importer.statics.dependence(self.importer.builder.graph(), condition).on_input
            && let Some(holds) = self.importer.static_condition(condition)?
        {
            return self.call(if holds { then } else { otherwise }, arguments, frame);
        }

        // A condition of rank 0 broadcasts to any result without changing its shape.
        let stem = result_name(operator, frame.subgraph);
        let name = self.importer.builder.names().fresh(&stem);
        let flag = self.importer.builder.define(&name, Origin::default(), |builder| {
            builder.call("reshape", &[condition], [("shape", Vec::<usize>::new().into())])
        })?;
        let then = self.speculate(then, arguments, frame)?;
        let otherwise = self.speculate(otherwise, arguments, frame)?;
        if then.results.contains(&Slot::Failed) || otherwise.results.contains(&Slot::Failed) {
            return Ok(vec![Slot::Failed]);
        }
        let merged = self.merge(&stem, flag, &then, &otherwise);
        let results = merged.map_err(|why| self.importer.undecidable_branch(condition, &why))?;
        self.importer.guard_branches(flag, &then.values, &otherwise.values);
        Ok(results)
    }

    /// Imports a branch, and leaves the variables as they were before it.
    fn speculate(
        &mut self,
        branch: &'m Subgraph,
        arguments: &[Slot],
        frame: &Frame,
    ) -> Checked<Arm> {
        self.importer.statics.spend(self.variables.written.len() as u64)?;
        let before = self.variables.written.clone();
        let first_value = self.importer.next_value();
        let results = self.call(branch, arguments, frame)?;
        let written = std::mem::replace(&mut self.variables.written, before);
        // A weight or a state that a branch is the first to read is no part of that branch.
        let mut values = self.importer.values_since(first_value);
        values.retain(|&value| !self.importer.builder[value].op.is_parameter());
        Ok(Arm { results, written, values })
    }

    /// Picks the results and the variables of the arm that `flag` takes. If the two can't both run,
    /// it gives the reason in words.
    fn merge(
        &mut self,
        stem: &Name,
        flag: Value,
        then: &Arm,
        otherwise: &Arm,
    ) -> Result<Vec<Slot>, String> {
        self.importer.check_harmless(&then.values)?;
        self.importer.check_harmless(&otherwise.values)?;

        let variables: BTreeSet<_> = then.written.keys().chain(otherwise.written.keys()).collect();
        for variable in variables {
            let (a, b) = match (then.written.get(variable), otherwise.written.get(variable)) {
                (Some(&a), Some(&b)) => (a, b),
                (Some(&a), None) => (a, self.unchanged(variable, a)?),
                (None, Some(&b)) => (self.unchanged(variable, b)?, b),
                (None, None) => continue,
            };
            let value = if a == b { a } else { self.importer.choose(stem, flag, a, b)? };
            self.variables.written.insert(variable.clone(), value);
        }

        if then.results.len() != otherwise.results.len() {
            return Err("they give different numbers of results".into());
        }
        let choose = |pair: (&Slot, &Slot)| match pair {
            (a, b) if a == b => Ok(a.clone()),
            (&Slot::Tensor(a), &Slot::Tensor(b)) => {
                self.importer.choose(stem, flag, a, b).map(Slot::Tensor)
            }
            _ => Err("they give different variables".into()),
        };
        then.results.iter().zip(&otherwise.results).map(choose).collect()
    }

    /// A variable's value in the arm that doesn't write it, where the other one writes `other`.
    fn unchanged(&mut self, variable: &Variable, other: Value) -> Result<Value, String> {
        let ty = self.importer.builder[other].ty.clone();
        self.read_variable(variable, ty).map_err(|error| error.message)
    }
}
