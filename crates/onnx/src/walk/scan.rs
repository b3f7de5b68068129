//! Unrolling `Scan`: a loop in which each step reads one slice of each scanned input.

use tuck_ir::Value;
use tuck_ops::Checked;

use super::Walker;
use super::loops::{StepAxis, StepOutputs};
use super::subgraph::{ConstructNode, Walked};
use crate::axes::resolve_axis;
use crate::errors::{malformed, unsupported};
use crate::scope::OnnxValue;
use crate::slices;

/// An input of which each step reads one slice.
#[derive(Clone, Copy)]
struct ScannedInput {
    value: Value,
    axis: usize,
    is_reversed: bool,
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn unroll_scan(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        if owner.scope.opset >= Some(9) {
            self.scan(owner, inputs, "scan_input_directions")
        } else {
            self.scan_batch(owner, inputs)
        }
    }

    /// In opset 8, every input and output has a batch axis first. Each sample is scanned alone.
    fn scan_batch(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
    ) -> Walked<Vec<OnnxValue>> {
        let [OnnxValue::Absent, inputs @ ..] = inputs else {
            return Err(unsupported("`sequence_lens`").into());
        };
        let mut batches = Vec::new();
        for input in inputs {
            batches.push(ScannedInput { value: self.tensor(input)?, axis: 0, is_reversed: false });
        }
        let samples = self.step_count(&batches)?;
        let mut by_step = Vec::new();
        // An empty batch is scanned once too, to show the types.
        for sample in 0..samples.max(1) {
            let inputs = self.slices_at(owner, &batches, sample, samples)?;
            by_step.push(self.scan(owner, &inputs, "directions")?);
        }
        let positions = 0..by_step[0].len();
        let outputs = StepOutputs { by_step, steps: samples };
        positions.map(|at| self.stack_output(owner, &outputs, at, StepAxis::FIRST)).collect()
    }

    /// The inputs are the first carried values, and then those to scan. The attribute `directions`
    /// says which of those are read backwards.
    fn scan(
        &mut self,
        owner: &ConstructNode<'_, 'm>,
        inputs: &[OnnxValue],
        directions: &str,
    ) -> Walked<Vec<OnnxValue>> {
        let carried_count = carried_count(owner, inputs.len())?;
        let (first_carried, to_scan) = inputs.split_at(carried_count);
        let stacked_count = owner.graph("body")?.outputs.len().saturating_sub(carried_count);
        let input_axes = step_axes(owner, "scan_input_axes", directions, to_scan.len())?;
        let output_axes =
            step_axes(owner, "scan_output_axes", "scan_output_directions", stacked_count)?;

        let mut scanned = Vec::new();
        for (input, along) in to_scan.iter().zip(input_axes) {
            let value = self.tensor(input)?;
            let axis = resolve_axis(along.axis, self.importer.builder[value].ty.rank())?;
            scanned.push(ScannedInput { value, axis, is_reversed: along.is_reversed });
        }
        let steps = self.step_count(&scanned)?;

        let mut carried = first_carried.to_vec();
        let mut by_step = Vec::new();
        for step in 0..steps.max(1) {
            let mut inputs = carried.clone();
            inputs.extend(self.slices_at(owner, &scanned, step, steps)?);
            if steps == 0 {
                by_step.push(self.dry_run(owner, inputs, carried_count)?);
            } else {
                let outputs = self.walk_step(owner, step, inputs, carried_count)?;
                carried = outputs[..carried_count].to_vec();
                by_step.push(outputs);
            }
        }

        let outputs = StepOutputs { by_step, steps };
        let mut results = carried;
        for (position, along) in (carried_count..).zip(output_axes) {
            results.push(self.stack_output(owner, &outputs, position, along)?);
        }
        Ok(results)
    }

    /// The extent that all these inputs have, each along its own axis.
    fn step_count(&self, scanned: &[ScannedInput]) -> Checked<usize> {
        let builder = &self.importer.builder;
        let extent = |input: &ScannedInput| builder[input.value].ty.shape.get(input.axis).copied();
        for input in scanned {
            let ty = &builder[input.value].ty;
            if ty.bounded(input.axis).is_some() {
                slices::steps_along(ty, input.axis)?;
            }
        }
        let mut extents: Vec<Option<usize>> = scanned.iter().map(extent).collect();
        extents.dedup();
        let [Some(steps)] = extents[..] else {
            return Err(malformed("its inputs are not of one length"));
        };
        slices::check_unrollable(steps)?;
        Ok(steps)
    }

    /// What one of the `steps` reads of each input. If there are no steps, zeros stand in.
    fn slices_at(
        &mut self,
        owner: &ConstructNode,
        scanned: &[ScannedInput],
        step: usize,
        steps: usize,
    ) -> Checked<Vec<OnnxValue>> {
        let mut read = Vec::with_capacity(scanned.len());
        for &ScannedInput { value, axis, is_reversed } in scanned {
            let slice = self.add_nodes(owner, |builder| {
                if steps == 0 {
                    let ty = slices::without_axis(&builder[value].ty, axis);
                    return slices::zeros(builder, &ty);
                }
                let index = if is_reversed { steps - 1 - step } else { step };
                slices::pick(builder, value, axis, index)
            })?;
            read.push(OnnxValue::Tensor(slice));
        }
        Ok(read)
    }
}

/// How many of a node's inputs are carried, and not scanned.
fn carried_count(owner: &ConstructNode, input_count: usize) -> Checked<usize> {
    let scanned = owner.attributes.get("num_scan_inputs").map_or(0, |attribute| attribute.int);
    match usize::try_from(scanned) {
        Ok(scanned) if scanned <= input_count => Ok(input_count - scanned),
        _ => Err(malformed(format!("`num_scan_inputs` can't be {scanned}"))),
    }
}

/// The axes of `count` inputs or outputs, from the attributes of these two names.
fn step_axes(
    owner: &ConstructNode,
    axes: &str,
    directions: &str,
    count: usize,
) -> Checked<Vec<StepAxis>> {
    let axes = ints_or_zeros(owner, axes, count)?;
    let directions = ints_or_zeros(owner, directions, count)?;
    let pairs = axes.into_iter().zip(directions);
    Ok(pairs.map(|(axis, direction)| StepAxis { axis, is_reversed: direction != 0 }).collect())
}

fn ints_or_zeros(owner: &ConstructNode, name: &str, count: usize) -> Checked<Vec<i64>> {
    match owner.attributes.get(name) {
        None => Ok(vec![0; count]),
        Some(attribute) if attribute.ints.len() == count => Ok(attribute.ints.clone()),
        Some(_) => Err(malformed(format!("`{name}` needs {count} integers"))),
    }
}
