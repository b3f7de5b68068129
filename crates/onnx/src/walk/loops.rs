//! Unrolling `Loop`, and the parts of that which `Scan` shares.
//!
//! A loop becomes its body, once for each step. The body's first outputs are **carried**: they are
//! inputs of the next step. Its other outputs are **stacked** along a new axis, one from each step.

use tuck_ir::{DType, Scalar};
use tuck_ops::Checked;

use super::Walker;
use super::subgraph::{ConstructNode, Stop, Walked};
use crate::axes::resolve_axis;
use crate::errors::{malformed, unsupported};
use crate::scope::OnnxValue;
use crate::slices;

/// The axis along which the steps of a loop lie, in one of its inputs or outputs.
#[derive(Clone, Copy)]
pub(super) struct StepAxis {
    pub axis: i64,
    pub is_reversed: bool,
}

impl StepAxis {
    pub(super) const FIRST: Self = Self { axis: 0, is_reversed: false };
}

/// The outputs of every step of a loop.
pub(super) struct StepOutputs {
    /// For each step, the outputs of the body. A loop of no steps has those of a dry run here.
    pub by_step: Vec<Vec<OnnxValue>>,
    /// How many steps really run.
    pub steps: usize,
}

impl<'m> Walker<'_, 'm> {
    /// The inputs are the most steps, the first condition, and the first carried values. The body
    /// takes the step's number before the last two, and gives the next condition first.
    pub(super) fn unroll_loop(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        let given = |index: usize| inputs.get(index).filter(|input| !input.is_absent());
        let max_steps = given(0).map(|count| self.static_integer(count, "M")).transpose()?;
        // If the node has no condition, the body's is carried all the same, but stops nothing.
        let has_condition = given(1).is_some();
        let condition = match given(1) {
            Some(condition) => condition.clone(),
            None => self.add_scalar(owner, DType::Bool, Scalar::Bool(true))?,
        };
        let mut carried = vec![condition];
        carried.extend(inputs.iter().skip(2).cloned());
        let carried_count = carried.len();

        let mut by_step = Vec::new();
        loop {
            let step = by_step.len();
            if max_steps.is_some_and(|most| step as i128 >= most) {
                break;
            }
            if has_condition && self.static_integer(&carried[0], "cond")? == 0 {
                break;
            }
            slices::check_unrollable(step + 1)?;
            let inputs = self.loop_body_inputs(owner, step, &carried)?;
            let outputs = self.walk_step(owner, step, inputs, carried_count)?;
            carried = outputs[..carried_count].to_vec();
            by_step.push(outputs);
        }

        let steps = by_step.len();
        let stacked_positions = carried_count..owner.graph("body")?.outputs.len();
        if steps == 0 && !stacked_positions.is_empty() {
            let inputs = self.loop_body_inputs(owner, 0, &carried)?;
            by_step.push(self.dry_run(owner, inputs, carried_count)?);
        }
        let outputs = StepOutputs { by_step, steps };
        // The condition is no output of the node.
        let mut results = carried.split_off(1);
        for position in stacked_positions {
            results.push(self.stack_output(owner, &outputs, position, StepAxis::FIRST)?);
        }
        Ok(results)
    }

    fn loop_body_inputs(
        &mut self,
        owner: &ConstructNode,
        step: usize,
        carried: &[OnnxValue],
    ) -> Checked<Vec<OnnxValue>> {
        let mut inputs = vec![self.add_scalar(owner, DType::I64, Scalar::Int(step as i128))?];
        inputs.extend_from_slice(carried);
        Ok(inputs)
    }

    /// The one element of a value that must be static. The operator calls it `name`.
    fn static_integer(&mut self, value: &OnnxValue, name: &str) -> Walked<i128> {
        let value = self.tensor(value)?;
        let tensor = self.importer.statics.evaluate(&self.importer.builder, value, name)?;
        match tensor.only() {
            Some(element) => Ok(element.as_int()),
            None => Err(malformed(format!("`{name}` is not a single element")).into()),
        }
    }

    /// The outputs of one step, of which there are at least `carried_count`.
    pub(super) fn walk_step(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        step: usize,
        inputs: Vec<OnnxValue>,
        carried_count: usize,
    ) -> Walked<Vec<OnnxValue>> {
        let body = owner.graph("body")?;
        let label = format!("{step}/");
        let outputs = self.walk_subgraph(owner, body, &label, Some(&label), inputs, None)?;
        if outputs.len() < carried_count {
            return Err(malformed("its body has too few outputs").into());
        }
        // Ending the loop here reports a fault in the body once, and not once for each step.
        if outputs.iter().any(OnnxValue::has_failed) {
            return Err(Stop::AlreadyReported);
        }
        Ok(outputs)
    }

    /// A step that shows the types of what a loop of no steps stacks. Nothing reads its nodes, so
    /// they are pruned, unless they have side effects.
    pub(super) fn dry_run(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: Vec<OnnxValue>,
        carried_count: usize,
    ) -> Walked<Vec<OnnxValue>> {
        let first_value = self.importer.next_value();
        let outputs = self.walk_step(owner, 0, inputs, carried_count)?;
        let builder = &self.importer.builder;
        let library = builder.oracle().library();
        let added = self.importer.values_since(first_value);
        if added.into_iter().any(|value| library.has_effects(&builder[value].op)) {
            return Err(unsupported("side effects in a loop of no steps").into());
        }
        Ok(outputs)
    }

    /// The body's output at this position, from all the steps, along a new axis.
    pub(super) fn stack_output(
        &mut self,
        owner: &ConstructNode,
        outputs: &StepOutputs,
        position: usize,
        along: StepAxis,
    ) -> Walked<OnnxValue> {
        let mut items = Vec::with_capacity(outputs.by_step.len());
        for of_step in &outputs.by_step {
            items.push(self.tensor(&of_step[position])?);
        }
        let item_type = self.importer.builder[items[0]].ty.clone();
        let axis = resolve_axis(along.axis, item_type.rank() + 1)?;
        // A dry run gives only the type.
        items.truncate(outputs.steps);
        if along.is_reversed {
            items.reverse();
        }
        let stacked =
            self.add_nodes(owner, |builder| slices::stack(builder, &items, &item_type, axis))?;
        Ok(OnnxValue::Tensor(stacked))
    }
}
