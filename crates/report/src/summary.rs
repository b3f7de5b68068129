//! The plan at a glance.

use std::fmt::Display;

use tuck_driver::{Compilation, Outcome, Request};
use tuck_ir::syntax::quoted;
use tuck_ir::{Cause, OpKind, Size, Value, counted};
use tuck_program::{CodeUse, Program, RemoteUse, receipts};

use crate::figures::{
    balance, flops, is_in_place, live_buffers, live_bytes, tile_weight_bytes, unshared_bytes,
    weight_bytes,
};
use crate::firmware::FirmwareUse;
use crate::memories::{memory_uses, moves};
use crate::short_names::ShortNames;
use crate::text::{arithmetic, grouped};
use crate::{searches, state};

/// How many of the buffers at the peak are listed.
const LISTED: usize = 4;

/// The arena, what it would be with no reuse, and where the peak lies.
pub fn summary(
    request: &Request,
    compilation: &Compilation<'_>,
    program: &Program,
) -> Outcome<String> {
    let mut summary = SummaryText {
        compilation,
        program,
        steps: program.steps().map(|step| step.value).collect(),
        text: match &request.plan {
            Some(plan) => format!("{}, with the saved plan {plan}\n\n", request.model),
            None => format!("{}, through the pipeline {}\n\n", request.model, request.pipeline),
        },
    };
    summary.add_arena()?;
    summary.add_peak()?;
    summary.add_state()?;
    summary.add_memories()?;
    summary.add_row("weights", Size(weight_bytes(program)), "outside the arena");
    summary.add_tiles()?;
    summary.add_remote_memory()?;
    summary.add_replicas()?;
    summary.add_code()?;
    summary.add_rows_of_inputs()?;
    summary.add_totals()?;
    summary.add_arithmetic()?;
    for line in searches::cut_short(compilation) {
        summary.add_row("search", "cut short", &line);
    }
    Ok(summary.text)
}

/// A summary as far as it is written. A topic that doesn't concern the program adds no row.
struct SummaryText<'a, 'db> {
    compilation: &'a Compilation<'db>,
    program: &'a Program,
    steps: Vec<Value>,
    text: String,
}

impl SummaryText<'_, '_> {
    fn add_row(&mut self, label: &str, figure: impl Display, remark: &str) {
        // Not every `Display` pads itself, but a string does.
        let figure = figure.to_string();
        self.text += format!("  {label:<11}{figure:>12}   {remark}").trim_end();
        self.text += "\n";
    }

    fn add_arena(&mut self) -> Outcome<()> {
        let arena = self.program.arena_bytes();
        let notes = self.compilation.notes(self.compilation.pipeline().passes.len());
        let mut remark = format!("{} bytes", grouped(arena));
        if let Some(verdict) = notes.filter(|note| note.cause == Cause::Packed).last() {
            remark += &format!("; the packing is {verdict}");
        }
        self.add_row("arena", Size(arena), &remark);

        let unshared = unshared_bytes(self.compilation)?;
        let ratio = match arena {
            0 => String::new(),
            _ => format!("{:.1}x as much", unshared as f64 / arena as f64),
        };
        self.add_row("no reuse", Size(unshared), &ratio);
        Ok(())
    }

    fn add_peak(&mut self) -> Outcome<()> {
        let program = self.program;
        let Some(at) = program.peak().map(|peak| peak.at) else { return Ok(()) };
        let graph = &program.plan.graph;
        let short_names = ShortNames::of(self.compilation, program)?;
        let name = |value: Value| quoted(&short_names.shorten(&graph[value].name));

        let remark = match self.steps.iter().position(|&step| step == at) {
            Some(index) => format!(
                "alive at step {} of {}, {} ({})",
                index + 1,
                self.steps.len(),
                name(at),
                graph[at].op.label()
            ),
            None => "alive with no step running".into(),
        };
        self.add_row("peak", Size(live_bytes(program)), &remark);

        let live = live_buffers(program, at);
        let (listed, others) = live.split_at(LISTED.min(live.len()));
        for buffer in listed {
            let description = buffer.describe(program, &name(buffer.value));
            self.add_row("", Size(buffer.bytes), &format!("  {description}"));
        }
        if !others.is_empty() {
            let bytes = others.iter().map(|buffer| buffer.bytes).sum();
            self.add_row("", Size(bytes), &format!("  {}", counted(others.len(), "other buffer")));
        }
        Ok(())
    }

    fn add_state(&mut self) -> Outcome<()> {
        if let Some(remark) = state::remark(self.program) {
            self.add_row("state", Size(state::bytes(&self.program.plan.graph)), &remark);
        } else if let Some(hint) = state::hint(self.compilation.model()?.ir.graph()) {
            self.add_row("state", "none", &hint);
        }
        Ok(())
    }

    fn add_memories(&mut self) -> Outcome<()> {
        if self.program.memories.is_empty() {
            return Ok(());
        }
        let mut label = "memories";
        for memory in memory_uses(&self.compilation.pipeline().target, self.program) {
            let remark = format!("{}, {}", quoted(&memory.name), memory.fullness());
            self.add_row(std::mem::take(&mut label), Size(memory.bytes), &remark);
        }
        let moves = moves(self.compilation.oracle(), self.program)?;
        let remark = format!("between memories in each run, by {}", counted(moves.count, "step"));
        self.add_row("moved", Size(moves.bytes), &remark);
        Ok(())
    }

    fn add_tiles(&mut self) -> Outcome<()> {
        let program = self.program;
        if program.tiles <= 1 {
            return Ok(());
        }
        let oracle = self.compilation.oracle();
        let exchanged = program.exchanged_bytes(oracle)?;
        self.add_row("tiles", grouped(program.tiles), "simulated");
        self.add_row("", "arena", &balance(&program.tile_bytes()));
        self.add_row("", "weights", &balance(&tile_weight_bytes(oracle, program)?));
        self.add_row("exchanged", Size(exchanged), "between tiles, in each run");
        Ok(())
    }

    fn add_remote_memory(&mut self) -> Outcome<()> {
        let remote = self.program.remote(self.compilation.oracle())?;
        if remote != RemoteUse::default() {
            let loaded = Size(remote.loaded_bytes);
            let stored = Size(remote.stored_bytes);
            let remark = format!("a run loads {loaded} and stores {stored}");
            self.add_row("remote", Size(remote.bytes), &remark);
        }
        Ok(())
    }

    fn add_replicas(&mut self) -> Outcome<()> {
        let oracle = self.compilation.oracle();
        let replicas = oracle.library().replicas();
        if replicas > 1 {
            let sent = self.program.sent_bytes(oracle)?;
            self.add_row("replicas", grouped(replicas), "every other figure is for one of them");
            self.add_row("sent", Size(sent), "to the others, in each run");
        }
        Ok(())
    }

    fn add_code(&mut self) -> Outcome<()> {
        let code = CodeUse::of(self.compilation.oracle(), self.program)?;
        if !code.functions.is_empty() {
            let steps = counted(code.steps(), "step");
            let functions = counted(code.functions.len(), "function");
            let loads = counted(code.loads, "load");
            let remark = format!("{steps} in main and {functions}; {loads} in a run");
            self.add_row("code", Size(code.bytes), &remark);
        }
        Ok(())
    }

    fn add_rows_of_inputs(&mut self) -> Outcome<()> {
        let plan = &self.program.plan;
        let receipts = receipts(self.compilation.oracle(), plan)?;
        for (input, node) in plan.graph.inputs().filter(|&(input, _)| plan.is_received(input)) {
            let own = receipts.iter().filter(|receipt| receipt.input == input);
            let most_rows = own.clone().map(|receipt| receipt.rows.len()).max().unwrap_or(0);
            let remark = format!(
                "{} comes in {} of up to {}",
                quoted(&node.name),
                counted(own.count(), "call"),
                counted(most_rows, "row")
            );
            self.add_row("by rows", Size(node.ty.bytes()), &remark);
        }
        Ok(())
    }

    /// What a run takes besides its arena: in tuck's executor, or else as firmware.
    fn add_totals(&mut self) -> Outcome<()> {
        let target = &self.compilation.pipeline().target;
        let Some(firmware) = FirmwareUse::of(self.compilation.oracle(), target, self.program)?
        else {
            self.add_row("workspace", Size(tuck_kernels::WORKSPACE_BYTES), "for each thread");
            return Ok(());
        };
        self.add_row("stack", Size(firmware.stack_bytes), "at most");
        self.add_row("RAM", Size(firmware.ram_bytes), "the arena and the stack");
        let remark = format!("the weights, and about {} of code", Size(firmware.code_bytes));
        self.add_row("flash", Size(firmware.flash_bytes), &remark);
        Ok(())
    }

    fn add_arithmetic(&mut self) -> Outcome<()> {
        let program = self.program;
        let is_piece = |step: Value| matches!(program.plan.graph[step].op.kind(), OpKind::Piece(_));
        let in_place = self.steps.iter().filter(|&&step| is_in_place(program, step)).count();
        let pieces = self.steps.iter().filter(|&&step| is_piece(step)).count();

        let mut remark = format!("in {}: {in_place} in place", counted(self.steps.len(), "step"));
        if pieces > 0 {
            remark += &format!(", {} pieces", grouped(pieces));
        }
        let flops = flops(self.compilation.oracle(), program)?;
        self.add_row("arithmetic", arithmetic(flops), &remark);
        Ok(())
    }
}
