//! The engines that give a plan its order and its addresses: `schedule`, `lower` and `pack`.

use std::sync::Arc;

use tuck_config::{Priority, options};
use tuck_ir::{Cause, Diagnostic, Plan};
use tuck_lower::{Lowered, Lowering, Proof};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{Reordered, schedule_by_segments};

use super::{PassRunner, Settings};
use crate::ir::Ir;

impl PassRunner<'_> {
    pub(super) fn schedule(
        &mut self,
        ir: &Ir,
        options: &options::Schedule,
        given: &[Priority],
    ) -> Checked<Ir> {
        let oracle = self.oracle;
        let plan = ir.planned(oracle)?;
        self.notes.extend(tuck_rewrite::unknown_values(given, ir.graph()));
        // The pipeline's priorities override the model's.
        let mut priorities = self.settings.priorities();
        priorities.extend(given.iter().map(|given| (given.key.clone(), given.priority)));
        let kept = self.settings.kept_inputs(&plan.graph)?;
        let memo = |task: &_| self.segments.schedule(task);
        let Reordered { order, notes } = schedule_by_segments(
            oracle,
            &plan,
            &kept,
            &priorities,
            options.effort,
            self.recall,
            &memo,
        )?;
        self.notes.extend(notes);
        // `inplace` leaves most plans in their best order.
        if order.is_sorted() {
            return Ok(Ir::Plan(plan));
        }
        Ok(plan.reordered(&order).plan.into())
    }

    pub(super) fn pack(&mut self, ir: &Ir, options: &options::Pack) -> Checked<Ir> {
        let oracle = self.oracle;
        let alignment = options.align.unwrap_or(self.settings.target()?.alignment);
        let unpacked = ir.lowered(oracle)?;
        let (program, proof) =
            tuck_lower::pack(&unpacked, alignment.bytes(), options, &|| oracle.poll());
        let verdict = if proof == Proof::Optimal { "proved optimal" } else { "the best found" };
        self.notes.push(Diagnostic::note("packing", verdict).because(Cause::Packed));
        if proof == Proof::BestFound && options.effort > 0 {
            let message = "the packer stopped before it had a proof, so a smaller arena may exist";
            self.notes.push(Diagnostic::cut_short(message).help("raise `pack.effort`"));
        }

        // Only lowering can copy an input out of the way, and a written program is past that.
        if options.feedback
            && let Err(error) = tuck_program::check_feedback(&program)
        {
            let help = "if that output is the input's next value, compile the graph or the plan";
            let warning = Diagnostic::warning("feedback", error.message).help(help);
            self.notes.push(Diagnostic { labels: error.labels, ..warning });
        }
        Ok(program.into())
    }
}

pub(super) fn lower(
    settings: &dyn Settings,
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    options: &options::Lower,
) -> Checked<Lowered> {
    let target = settings.target()?;
    let kept = settings.kept_inputs(&plan.graph)?;
    tuck_lower::check_memory_names(oracle, &plan.graph, &target)?;
    tuck_lower::lower(oracle, plan, Lowering { options, target: &target, kept: &kept })
}
