//! Dividing the body of a fused op into the stages of a chain.
//!
//! The body is first written out as primitives. The consumer starts at its last matmul, conv or
//! pool, and what that reads as its data is the link.

use tuck_ir::{Graph, Op, Type, Value};

use super::softmax::find_softmax;
use super::{Chain, ChainKind, Stage, StageSource};
use crate::body::{body_of, with_parameters};
use crate::infer::of_body;
use crate::primitive::KernelRole;
use crate::{Checked, Kernel, KernelStep, Meaning, Oracle, Work};

impl Chain {
    /// The body of `op` as a chain, if it is one.
    pub(crate) fn of_body(
        oracle: &dyn Oracle,
        op: &Op,
        body: &Graph,
        operands: &[Type],
    ) -> Checked<Option<Self>> {
        let Some(steps) = Kernel::steps_of(oracle, body, operands)? else { return Ok(None) };
        let Some(link) = last_link(&steps) else { return Ok(None) };

        let last = steps.len() - 1;
        let softmax = find_softmax(&steps, link);
        let ends = match &softmax {
            Some(softmax) => vec![softmax.scores, link, last],
            None => vec![link, last],
        };
        let Some(spans) = stage_spans(&steps, &ends) else { return Ok(None) };

        let mut stages = Vec::new();
        for span in &spans {
            stages.push(span.stage(oracle, op, &steps)?);
        }
        let kind = ChainKind::of(&stages, softmax.map(|softmax| softmax.guard));
        Ok(kind.map(|kind| Self { kind, stages }))
    }
}

/// The step that the last matmul, conv or pool takes as its data, if that step computes something.
fn last_link(steps: &[KernelStep]) -> Option<usize> {
    // Pools are the only steps here that can't be in a kernel.
    let needs_memory =
        |step: &&KernelStep| matches!(step.role(), Some(KernelRole::Head | KernelRole::Alone));
    let link = steps.iter().rfind(needs_memory)?.operands[0];
    steps[link].role().map(|_| link)
}

/// The steps of one stage, in order.
struct StageSpan {
    /// Those that are its operands: some of the chain's, and then the link.
    inputs: Vec<usize>,
    /// Those that it computes, and its literals.
    work: Vec<usize>,
}

/// The stages that end at these steps, unless two would need the same step or operand.
fn stage_spans(steps: &[KernelStep], ends: &[usize]) -> Option<Vec<StageSpan>> {
    let mut is_taken = vec![false; steps.len()];
    let mut spans = Vec::new();
    let mut link = None;
    for &end in ends {
        steps[end].role()?;
        let mut is_needed = vec![false; end + 1];
        is_needed[end] = true;
        for step in (0..=end).rev() {
            if is_needed[step] && Some(step) != link {
                for &read in &steps[step].operands {
                    is_needed[read] = true;
                }
            }
        }

        let mut span = StageSpan { inputs: Vec::new(), work: Vec::new() };
        for step in (0..=end).filter(|&step| is_needed[step]) {
            match steps[step].work {
                _ if Some(step) == link => span.inputs.push(step),
                Work::Literal(_) => span.work.push(step),
                _ if is_taken[step] => return None,
                Work::Operand(_) => span.inputs.push(step),
                Work::Apply(_) => span.work.push(step),
            }
            is_taken[step] = true;
        }
        spans.push(span);
        link = Some(end);
    }
    Some(spans)
}

impl StageSpan {
    fn stage(&self, oracle: &dyn Oracle, op: &Op, steps: &[KernelStep]) -> Checked<Stage> {
        let source = |&step: &usize| match steps[step].work {
            Work::Operand(position) => StageSource::Operand(position),
            _ => StageSource::Link,
        };
        let sources = self.inputs.iter().map(source).collect();
        Ok(Stage { meaning: self.meaning(oracle, op, steps)?, sources })
    }

    fn meaning(&self, oracle: &dyn Oracle, op: &Op, steps: &[KernelStep]) -> Checked<Meaning> {
        let types: Vec<_> = self.inputs.iter().map(|&step| steps[step].ty.clone()).collect();
        // A pool is no kernel, so it must keep the meaning of its primitive.
        if let [only] = self.work[..]
            && steps[only].role() == Some(KernelRole::Alone)
            && let Some(pool) = steps[only].op()
        {
            return Ok(Meaning::clone(&*oracle.shape(&pool, &types)?));
        }

        let (mut builder, parameters) = with_parameters(oracle, &types);
        // The entries of other stages' steps are never read.
        let mut values = vec![Value::at(0); steps.len()];
        for (&step, parameter) in self.inputs.iter().zip(parameters) {
            values[step] = parameter;
        }
        let mut result = Value::at(0);
        for &step in &self.work {
            let Some(op) = steps[step].op() else { continue };
            let reads: Vec<_> = steps[step].operands.iter().map(|&read| values[read]).collect();
            result = builder.add(&op, &reads)?;
            values[step] = result;
        }
        of_body(oracle, op.clone(), &types, body_of(builder, result))
    }
}
