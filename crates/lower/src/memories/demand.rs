//! The steps that need their tensors in one memory, and the refusal of those that can't have that.

use tuck_config::Target;
use tuck_ir::{Diagnostic, Graph, Memory, OpKind, Plan, Region, Size, Type, Value, listed};
use tuck_ops::{Checked, Meaning, Oracle};

use super::Machine;
use super::call::{Call, OperandRead};
use super::tiling::Tiler;

/// A step whose kernel needs its tensors in one memory.
pub(super) struct Demand<'a> {
    pub(super) step: Value,
    pub(super) memory: usize,
    pub(super) whole: Call,
    /// What cuts the step into pieces. Only a step whose tensors the memory can't hold has one.
    pub(super) tiler: Option<Tiler<'a>>,
}

impl Demand<'_> {
    /// The least room that it can run in, besides the buffers that are resident.
    pub(super) fn least_room(&self, is_resident: &dyn Fn(Value) -> bool) -> usize {
        let pieces = self.tiler.iter().flat_map(|tiler| &tiler.axes).map(|along| &along.finest);
        pieces.map(|call| call.room(is_resident)).fold(self.whole.room(is_resident), usize::min)
    }
}

/// The demands of a plan, in order. It refuses one that its memory can't meet.
pub(super) fn of_plan<'a>(
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    target: &Target,
    machine: &Machine,
) -> Checked<Vec<Demand<'a>>> {
    let mut demands = Vec::new();
    for (step, meaning) in oracle.meanings(&plan.graph)?.iter_enumerated() {
        let required = meaning.required_memory().filter(|_| plan.does_work(step));
        let Some(memory) = required.and_then(|name| machine.find(name)) else { continue };
        let alignment = machine.memories[memory].alignment;

        let mut whole = whole_call(plan, step, meaning, alignment);
        let is_too_large = memory != machine.main && whole.room_alone() > machine.room(memory);
        if is_too_large {
            whole.distrust_padding();
        }
        let tiler = is_too_large.then(|| Tiler::new(oracle, plan, step, alignment)).transpose()?;
        let demand = Demand { step, memory, whole, tiler };
        if is_too_large && demand.least_room(&|_| false) > machine.room(memory) {
            let error = no_room(oracle, plan, meaning, &demand, &machine.memories[memory]);
            let keys = ["memories", &*machine.memories[memory].name, "size"];
            return Err(target.point_at(error, &keys, "the memory's size"));
        }
        demands.push(demand);
    }
    Ok(demands)
}

fn whole_call(plan: &Plan, step: Value, meaning: &Meaning, alignment: usize) -> Call {
    let all_of =
        |(position, ty): (usize, &Type)| OperandRead { position, region: Region::whole(&ty.shape) };
    let reads = meaning.operands.iter().enumerate().map(all_of).collect();
    Call::new(plan, step, meaning, reads, Region::whole(&meaning.result.shape), alignment)
}

/// The steps whose tensors their kernel's memory can't hold all at once, in order.
pub(crate) fn oversize_steps(
    oracle: &dyn Oracle,
    plan: &Plan,
    target: &Target,
) -> Checked<Vec<Value>> {
    if target.memories.is_empty() {
        return Ok(Vec::new());
    }
    let machine = Machine::of(target);
    let demands = of_plan(oracle, plan, target, &machine)?;
    Ok(demands.iter().filter(|demand| demand.tiler.is_some()).map(|demand| demand.step).collect())
}

/// Refuses a plan that has a step of which no piece fits the memory that its kernel needs.
pub fn check_kernels_fit(oracle: &dyn Oracle, plan: &Plan, target: &Target) -> Checked<()> {
    oversize_steps(oracle, plan, target).map(drop)
}

fn no_room(
    oracle: &dyn Oracle,
    plan: &Plan,
    meaning: &Meaning,
    demand: &Demand<'_>,
    memory: &Memory,
) -> Diagnostic {
    let node = &plan.graph[demand.step];
    let axes = demand.tiler.iter().flat_map(|tiler| &tiler.axes);
    let finest = axes.min_by_key(|along| along.finest.room_alone());
    let (call, which, remedy) = match finest {
        Some(along) => {
            let which = format!("its smallest piece, cut along axis {},", along.axis);
            (&along.finest, which, "use smaller dimensions")
        }
        None => {
            (&demand.whole, "it can't be cut, and".into(), "give the op a body that can be cut")
        }
    };

    let mut parts = Vec::new();
    for tensor in call.tensors().filter(|tensor| tensor.buffer.is_some()) {
        let name = &plan.graph[tensor.value].name;
        parts.push(format!("{} of `{name}`", Size(tensor.copy_bytes)));
    }
    if meaning.scratch_bytes() > 0 {
        parts.push("its scratch".into());
    }
    let needed = call.room_alone();
    let message = format!(
        "`{}` ({}) doesn't fit `{}`, which has {}: {which} needs {} ({})",
        node.name,
        node.op.label(),
        memory.name,
        Size(memory.capacity.unwrap_or(0)),
        Size(needed),
        listed(parts)
    );
    let help = format!(
        "give `{}` a `size` of {needed} or more, keep the kernel from such shapes with a rule's \
         `when`, or {remedy}",
        memory.name
    );
    let error = Diagnostic::misuse("no-room", message).help(help);
    at_kernel(oracle, meaning, error).at_value(&node.name, "this step")
}

/// Adds a label at the `memory` of an op's kernel, if it has one.
fn at_kernel(oracle: &dyn Oracle, meaning: &Meaning, error: Diagnostic) -> Diagnostic {
    match meaning.target_kernel.as_ref().and_then(|kernel| kernel.site(oracle.library())) {
        Some(site) => error.at(site.field("memory"), "the kernel's memory"),
        None => error,
    }
}

/// Refuses a kernel or a move that names a memory which the target doesn't have.
pub fn check_memory_names(oracle: &dyn Oracle, graph: &Graph, target: &Target) -> Checked<()> {
    let memories = target.arenas();
    for graph in graph.with_callees() {
        for (value, meaning) in oracle.meanings(graph)?.iter_enumerated() {
            let Some(name) = meaning.required_memory().or(meaning.moves_to()) else { continue };
            if memories.iter().any(|memory| memory.name == *name) {
                continue;
            }
            let node = &graph[value];
            let step = match node.op.kind() {
                OpKind::Piece(piece) => &piece.whole.name,
                _ => &node.name,
            };
            let message = format!(
                "the target has no memory called `{name}`, where `{step}` ({}) must put its {}",
                node.op.label(),
                Size(node.ty.bytes())
            );
            let error = Diagnostic::misuse("unknown-name", message);
            let error = at_kernel(oracle, meaning, error).at_value(step, "this step");
            return Err(error.help(target.help_on_memory(name)));
        }
    }
    Ok(())
}
