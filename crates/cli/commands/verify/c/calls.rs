//! Judging one call of a kernel's C: what it computes, and which bytes it touches.

use std::sync::Arc;

use tuck_eval::{apply, compare, tolerance};
use tuck_ir::{Diagnostic, Name, Tensor, Value, View};
use tuck_ops::{Checked, Format, Meaning, Oracle};
use tuck_program::Program;

use super::memories::{ElementAddress, Memories, POISON};

/// A step that calls a target kernel.
pub(super) struct KernelStep<'a> {
    program: &'a Program,
    pub(super) step: Value,
    meaning: Arc<Meaning>,
}

/// The arenas just before a call.
pub(super) struct BeforeCall {
    /// As the program left them.
    plain: Vec<Vec<u8>>,
    /// As the call was given them.
    poisoned: Vec<Vec<u8>>,
}

/// For each byte of each arena, whether it is in some set.
struct ByteMask(Vec<Vec<bool>>);

impl ByteMask {
    fn empty(memories: &Memories<'_>) -> Self {
        Self(memories.arenas.iter().map(|arena| vec![false; arena.len()]).collect())
    }

    /// Adds or removes the bytes of a view of a value's buffer.
    fn set(&mut self, memories: &Memories<'_>, value: Value, view: &View, is_in: bool) {
        let width = memories.program.plan.graph[value].ty.dtype.bytes();
        for ElementAddress { arena, byte } in memories.addresses(value, &view.unbroadcast()) {
            if let Some(arena) = arena {
                self.0[arena][byte..][..width].fill(is_in);
            }
        }
    }
}

impl<'a> KernelStep<'a> {
    /// The steps for which the C calls a kernel's function or its hook, in order.
    pub(super) fn all_of(oracle: &dyn Oracle, program: &'a Program) -> Checked<Vec<Self>> {
        let plan = &program.plan;
        let mut steps = Vec::new();
        for step in program.steps().map(|step| step.value) {
            let meaning = oracle.meaning(&plan.graph, step)?;
            let is_idle = meaning.declared(&plan[step].variant).is_some_and(|it| it.is_idle);
            if meaning.target_kernel.is_some() && !is_idle && meaning.result.elements() > 0 {
                steps.push(Self { program, step, meaning });
            }
        }
        Ok(steps)
    }

    pub(super) fn op(&self) -> String {
        self.meaning.op.label()
    }

    pub(super) fn name(&self) -> &'a Name {
        &self.program.plan.graph[self.step].name
    }

    fn operands(&self) -> &'a [Value] {
        &self.program.plan.graph[self.step].operands
    }

    /// What the body gives on the operands that lie in the memories.
    pub(super) fn body_result(
        &self,
        oracle: &dyn Oracle,
        memories: &Memories<'_>,
    ) -> Checked<Tensor> {
        let operands = self.operands().iter().map(|&operand| memories.read(operand));
        apply(oracle, &self.meaning.op, &operands.collect::<Checked<Vec<_>>>()?)
    }

    /// A tensor's view, with its padding.
    fn padded(&self, value: Value, format: Option<&Format>) -> View {
        let view = &self.program.plan[value].view;
        format.map_or_else(|| view.clone(), |format| format.padded.shifted(view.offset()))
    }

    /// The bytes that the call may write: its result with the padding, and its scratch.
    fn writable(&self, memories: &Memories<'_>) -> ByteMask {
        let plan = &self.program.plan;
        let mut mask = ByteMask::empty(memories);
        mask.set(memories, self.step, &self.padded(self.step, self.meaning.result_format()), true);
        if let Some(scratch) = plan.scratch(self.step) {
            mask.set(memories, scratch, &plan[scratch].view, true);
        }
        mask
    }

    /// Poisons the bytes that the call may touch but mustn't rely on, so that it shows if it does.
    pub(super) fn poison(&self, memories: &mut Memories<'_>) -> BeforeCall {
        let mut arbitrary = self.writable(memories);
        for (position, &operand) in self.operands().iter().enumerate() {
            let padded = self.padded(operand, self.meaning.operand_format(position));
            arbitrary.set(memories, operand, &padded, true);
        }
        for &operand in self.operands() {
            arbitrary.set(memories, operand, &self.program.plan[operand].view, false);
        }

        let plain = memories.arenas.clone();
        let bytes = memories.arenas.iter_mut().flatten();
        for (byte, _) in bytes.zip(arbitrary.0.iter().flatten()).filter(|(_, is_in)| **is_in) {
            *byte = POISON;
        }
        BeforeCall { plain, poisoned: memories.arenas.clone() }
    }

    /// The error of the call's result, unless it is wrong or the call wrote where it may not. The
    /// poison is taken away again, since an operand's padding may be another value's elements.
    pub(super) fn judge(
        &self,
        oracle: &dyn Oracle,
        expected: &Tensor,
        before: &BeforeCall,
        memories: &mut Memories<'_>,
    ) -> Checked<f64> {
        let ByteMask(writable) = self.writable(memories);
        for (arena, bytes) in memories.arenas.iter_mut().enumerate() {
            for (position, byte) in bytes.iter_mut().enumerate() {
                if writable[arena][position] {
                    continue;
                }
                if *byte != before.poisoned[arena][position] {
                    let what = format!(
                        "writes byte {position} of {}, which is outside its result and its scratch",
                        self.program.arena_name(arena)
                    );
                    let help = "check its loops' bounds, or declare the `scratch` that it needs";
                    return Err(self.refusal(oracle, &what).help(help));
                }
                *byte = before.plain[arena][position];
            }
        }

        let actual = memories.read(self.step)?;
        let comparison = compare(expected, &actual, tolerance(expected.ty().dtype));
        let Some(wrong) = comparison.first_wrong else { return Ok(comparison.worst) };
        let what = format!(
            "differs from its body: element {} of {} is {}, not {}",
            wrong.position, self.meaning.result, wrong.actual, wrong.expected
        );
        Err(self.refusal(oracle, &what).help(
            "check the function and its `arguments`; padding, scratch and the result start as NaN \
             or as bytes of 255, and a kernel that overlaps must work in the order that it declares",
        ))
    }

    fn refusal(&self, oracle: &dyn Oracle, what: &str) -> Diagnostic {
        let message = format!("in the step `{}`, the C of `{}` {what}", self.name(), self.op());
        let error = Diagnostic::error("unverified", message).at_value(self.name(), "this step");
        match self.meaning.target_kernel.as_ref().and_then(|it| it.site(oracle.library())) {
            Some(site) => error.at(site.field("c"), "its function"),
            None => error,
        }
    }
}
