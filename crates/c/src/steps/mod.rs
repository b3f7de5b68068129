//! From a step of the program to the calls that compute it.
//!
//! Target kernels call their own functions or hooks, and so do opaque ops, exchanges and
//! collectives. Those are told apart here. For every other step,
//! [`describe`] says what to compute, and the modules below write the loops.

mod chain;
mod collective;
mod indexed;
mod kernel;
mod lines;
mod movement;
mod opaque;
mod placing;
mod pool;
mod product;
mod resize;
mod target_kernel;
mod tile;
mod total;
mod window;

use tuck_config::CDeclaration;
use tuck_ir::{Node, OpKind, Sweep, Value, Variant};
use tuck_ops::{Checked, Direction, Exchange, Meaning, Oracle, Primitive, Resource};
use tuck_program::Program;
use tuck_step::{Computation, IndexedAccess, Placed, describe};

use self::movement::PadExtents;
use crate::function::{CCall, FunctionDraft, Functions};
use crate::hooks::Hooks;
use crate::memory::{FixedPlace, MemoryMap};
use crate::names::string;
use crate::stack::StackRoom;

/// Writes the functions of a program's steps, and notes the hooks that they call.
pub(crate) struct StepPrinter<'a> {
    oracle: &'a dyn Oracle,
    program: &'a Program,
    memory: &'a MemoryMap<'a>,
    stack_room: StackRoom,
    pub(crate) functions: Functions,
    pub(crate) hooks: Hooks,
    /// The functions of target kernels that have been called, in order.
    pub(crate) kernel_functions: Vec<CDeclaration>,
}

impl<'a> StepPrinter<'a> {
    pub(crate) fn new(
        oracle: &'a dyn Oracle,
        program: &'a Program,
        memory: &'a MemoryMap<'a>,
        stack_room: StackRoom,
    ) -> Self {
        Self {
            oracle,
            program,
            memory,
            stack_room,
            functions: Functions::new(&program.plan.graph),
            hooks: Hooks::default(),
            kernel_functions: Vec::new(),
        }
    }

    /// The calls that compute a step. There may be none, or several, as for a concat.
    pub(crate) fn calls(&mut self, step: Value) -> Checked<Vec<CCall>> {
        let graph = &self.program.plan.graph;
        let meaning = self.oracle.meaning(graph, step)?;
        let title = meaning.op.names().join("_");

        let mut calls = Vec::new();
        for draft in self.drafts(step, &meaning)? {
            calls.push(self.functions.call(&title, &graph[step].name, draft));
        }
        if self.hooks.reports_steps {
            calls.push(self.functions.call("after", &graph[step].name, report(&graph[step])));
        }
        Ok(calls)
    }

    fn drafts(&mut self, step: Value, meaning: &Meaning) -> Checked<Vec<FunctionDraft>> {
        let plan = &self.program.plan;
        let node = &plan.graph[step];
        let variant = &plan[step].variant;
        if meaning.declared(variant).is_some_and(|proposal| proposal.is_idle) {
            return Ok(Vec::new());
        }

        if meaning.receives() {
            self.hooks.asks_for_rows = true;
            return Ok(vec![self.memory.rows.call(step, &self.memory.local_place(step)?)]);
        }

        let mut operands = Vec::new();
        for (position, &operand) in node.operands.iter().enumerate() {
            let place = if meaning.fetches(position) {
                self.memory.remote_place(operand)?
            } else {
                self.memory.local_place(operand)?
            };
            operands.push(place);
        }
        let result = if meaning.spills() {
            self.memory.remote_place(step)?
        } else {
            self.memory.local_place(step)?
        };

        // These two may have effects, and so run even if their result is empty.
        if meaning.is_opaque() {
            return Ok(vec![self.users_code(step, meaning, &operands, &result)?]);
        }
        if let Some(exchange) = meaning.exchange() {
            let draft = self.exchange(&exchange, meaning, &operands, &result);
            self.hooks.reaches_remote_memory |= draft.is_some();
            return Ok(Vec::from_iter(draft));
        }
        if meaning.result.elements() == 0 {
            return Ok(Vec::new());
        }

        if meaning.target_kernel.is_some() {
            return Ok(vec![self.users_code(step, meaning, &operands, &result)?]);
        }
        if let Some(collective) = meaning.collective() {
            let shard = if meaning.result.is_shard() { step } else { node.operands[0] };
            let reorder = meaning.reordering().and(self.program.reorders.get(&shard));
            let draft = collective::communicate(collective, reorder, &operands[0], &result)?;
            self.hooks.reaches_replicas = true;
            return Ok(Vec::from_iter(draft));
        }

        if let Some(drafts) = placing::drafts(meaning, variant, &operands, &result)? {
            return Ok(drafts);
        }
        resize::check_taps_are_fixed(self.oracle, meaning)?;
        if let Some(sweep) = variant.ordered_sweep() {
            return self.bands(meaning, sweep, &operands, &result);
        }
        let computations = describe(meaning, variant, &operands, &result)?;
        computations.into_iter().map(|it| draft(it, self.stack_room)).collect()
    }

    /// The call of an op's own C function, or else of its hook.
    fn users_code(
        &mut self,
        step: Value,
        meaning: &Meaning,
        operands: &[FixedPlace],
        result: &FixedPlace,
    ) -> Checked<FunctionDraft> {
        let scratch = self.program.plan.scratch(step);
        let scratch = scratch.map(|value| self.memory.local_place(value)).transpose()?;
        let views: Vec<_> = operands.iter().map(|place| &place.view).collect();
        let sweep = self.program.plan[step].variant.ordered_sweep();
        let Some(call) = meaning.c_call(self.oracle, &views, &result.view, sweep)? else {
            self.hooks.ops.insert(meaning.op.label());
            return Ok(opaque::call(meaning, operands, result, scratch.as_ref()));
        };
        if !self.kernel_functions.contains(call.declared) {
            self.kernel_functions.push(call.declared.clone());
        }
        let probes = self.hooks.probes;
        let mut draft = target_kernel::call(&call, operands, result, scratch.as_ref(), probes)?;
        // Steps that are to share a function must also agree on what may alias.
        draft.has_overlap = sweep.is_some() || !call.declared.variables.is_empty();
        Ok(draft)
    }

    /// A draft for each band of a step that overlaps an operand. Most have the same text, and so
    /// become one function that a loop calls.
    fn bands(
        &self,
        meaning: &Meaning,
        sweep: Sweep,
        operands: &[FixedPlace],
        result: &FixedPlace,
    ) -> Checked<Vec<FunctionDraft>> {
        let mut drafts = Vec::new();
        for band in meaning.bands(self.oracle, sweep)? {
            let mut reads = Vec::new();
            for (read, ty) in band.reads.iter().zip(&band.meaning.operands) {
                reads.push(operands[read.operand].region(&read.region).sized_as(ty));
            }
            let written = result.region(&band.region).sized_as(&band.meaning.result);
            for computation in describe(&band.meaning, &Variant::Fresh, &reads, &written)? {
                drafts.push(draft(computation, self.stack_room)?);
            }
        }
        Ok(drafts)
    }

    /// A transfer to or from remote memory, unless it has nothing to move.
    fn exchange(
        &self,
        exchange: &Exchange,
        meaning: &Meaning,
        operands: &[FixedPlace],
        result: &FixedPlace,
    ) -> Option<FunctionDraft> {
        match &exchange.resource {
            // Code is always where the processor can run it.
            Resource::Code(_) => None,
            Resource::Buffer(id) => {
                let local = match exchange.direction {
                    Direction::Load => result,
                    Direction::Store => &operands[0],
                };
                let buffer = self.memory.remote_buffer(*id);
                Some(movement::transfer_row(exchange.direction, local, buffer, operands.get(1)))
            }
            _ => match meaning.primitive() {
                Some(Primitive::FetchRows(_)) if result.view.elements() == 0 => None,
                Some(Primitive::FetchRows(op)) => {
                    let access = IndexedAccess::slices(&operands[0], &operands[1], result, op.axis);
                    Some(indexed::gather(&access))
                }
                _ => movement::copy_if_needed(&operands[0], result),
            },
        }
    }
}

/// The call of the hook that follows a step. The pieces of a value share one, and so still roll.
fn report(step: &Node) -> FunctionDraft {
    let name = match step.op.kind() {
        OpKind::Piece(piece) => &piece.whole.name,
        _ => &step.name,
    };
    let mut draft = FunctionDraft::default();
    let call = format!("@model_after_step(arena, {})", string(name));
    draft.code.line(format_args!("if ({call}) return @MODEL_HOOK_FAILED;"));
    draft
}

fn draft(computation: Computation<'_, FixedPlace>, room: StackRoom) -> Checked<FunctionDraft> {
    Ok(match computation {
        Computation::Map { kernel, operands, result } => {
            kernel::map(kernel, operands, result, room)
        }
        Computation::Product(product) => product::product(&product, room),
        Computation::Chain(stages) => chain::chain(&stages, room)?,
        Computation::Pool(pool) => pool::pool(&pool, room),
        Computation::Unpool(unpool) => pool::unpool(&unpool),
        Computation::Copy { from, to } => movement::copy(&from, &to),
        Computation::FlatCopy { from, to } => movement::flat_copy(from, to),
        Computation::Border(border) => {
            movement::border(border.result, border.mode, border.value, &PadExtents::of(&border))
        }
        Computation::Gather(access) => indexed::gather(&access),
        Computation::Scatter { access, combine } => indexed::scatter(&access, combine),
        Computation::Sort { op, operand, result } => lines::sort(op, operand, result),
        Computation::RunningSum { op, operand, result } => lines::running_sum(op, operand, result),
        Computation::Resize { op, operand, result } => resize::resize(op, operand, result)?,
    })
}
