//! Moving a kernel's tensors into its memory, and its result out again.
//!
//! ```text
//!                      whole                     in pieces
//! y = k(x)     ─►      x.sram = move(x)          x.sram~0 = move(cut(x))
//!                      y      = k(x.sram)        y~0      = k(x.sram~0)
//!                      y.dram = move(y)          y.dram~0 = move(y~0)
//!                                                …
//!                                                y.joined = join(y.dram~0, …)
//! ```
//!
//! The last node takes the step's place in the plan, with its buffer and its view. So nothing that
//! reads the result, or writes over it, has to change.
//!
//! A copy stays for the next kernel that reads the same value, if there is room in between. If all
//! the readers of a result are served like that, it is never moved out.

mod operands;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Diagnostic, Inserter, Limit, Name, Node, OpKind, Operands, Plan, Provenance, Renumbering, Size,
    Storage, Value, ValueMap, Variant,
};
use tuck_ops::primitive::Join;
use tuck_ops::{Checked, Oracle, Primitive, taken_names};

use self::operands::{CopyKey, StagedCopy};
use super::assign::Assignment;
use super::call::{Call, CallTensor};
use super::demand::Demand;
use super::tiling::Tiling;
use super::{Homes, Machine};

/// A plan in which every kernel finds its tensors in its memory.
pub(super) struct Staged {
    pub(super) plan: Arc<Plan>,
    pub(super) moved: Renumbering,
    pub(super) homes: Homes,
    pub(super) notes: Vec<Diagnostic>,
}

pub(super) fn stage(
    oracle: &dyn Oracle,
    plan: &Plan,
    machine: &Machine,
    demands: &[Demand<'_>],
    assignment: Assignment,
) -> Checked<Staged> {
    let Assignment { homes, loads, notes, .. } = assignment;
    let mut stager = Stager {
        oracle,
        old: plan,
        machine,
        inserter: Inserter::new(plan.clone(), taken_names(&plan.graph)),
        homes: &homes,
        new_homes: Homes::default(),
        loads,
        copies: FxHashMap::default(),
        counts: FxHashMap::default(),
        moved_out: Vec::new(),
        notes,
    };
    for demand in demands {
        oracle.poll();
        stager.meet(demand)?;
        Limit::OPS.check(stager.inserter.plan.graph.nodes.len(), "the graph, with its moves,")?;
    }
    stager.skip_unread_moves();

    let edited = stager.inserter.finish();
    let all_homes = homes.iter().chain(&stager.new_homes);
    let homes = all_homes.map(|(&owner, &home)| (edited.moved[owner], home)).collect();
    Ok(Staged { plan: edited.plan.into(), moved: edited.moved, homes, notes: stager.notes })
}

struct Stager<'a> {
    oracle: &'a dyn Oracle,
    old: &'a Plan,
    machine: &'a Machine,
    inserter: Inserter,
    /// Those of the old plan's buffers.
    homes: &'a Homes,
    new_homes: Homes,
    /// The live bytes of each memory at each old node. Staging a step adds those of its copies.
    loads: Vec<ValueMap<usize>>,
    copies: FxHashMap<CopyKey, StagedCopy>,
    /// How many numbered nodes each stem has so far.
    counts: FxHashMap<String, usize>,
    /// The steps whose places a move has taken.
    moved_out: Vec<Value>,
    notes: Vec<Diagnostic>,
}

impl<'a> Stager<'a> {
    /// Says of a buffer whether it lies in this memory.
    fn residency(&self, memory: usize) -> impl Fn(Value) -> bool + use<'a> {
        let homes = self.homes;
        move |buffer| homes.get(&buffer) == Some(&memory)
    }

    /// Gives one kernel its tensors in its memory: whole if there is room, or else in pieces.
    fn meet(&mut self, demand: &Demand<'_>) -> Checked<()> {
        let Demand { step, memory, ref whole, .. } = *demand;
        let is_resident = &self.residency(memory);
        let needed = whole.room(is_resident);
        let room = self.machine.room(memory).saturating_sub(self.loads[memory][step]);
        let tiling = match &demand.tiler {
            Some(tiler) if needed > room => tiler.tile(room, is_resident)?,
            _ => None,
        };
        if tiling.is_some() || whole.tensors().any(|tensor| tensor.is_staged(is_resident)) {
            self.check_is_in_main_graph(demand)?;
        }

        let Some(tiling) = tiling else {
            self.run_whole(demand);
            self.loads[memory][step] += needed;
            return Ok(());
        };
        self.run_in_pieces(demand, &tiling)?;
        let largest = tiling.pieces.iter().map(|piece| piece.room(is_resident)).max();
        self.loads[memory][step] += largest.unwrap_or(0);

        let name = &self.old.graph[step].name;
        let message = format!(
            "`{name}` runs in {} pieces along axis {}, since it needs {} of `{}`, where {} is free",
            tiling.pieces.len(),
            tiling.axis,
            Size(needed),
            self.machine.memories[memory].name,
            Size(room),
        );
        self.notes.push(Diagnostic::note("memory", message).at_value(name, "computed in pieces"));
        Ok(())
    }

    /// All calls of a function are the same code, but each would get moves of its own.
    fn check_is_in_main_graph(&self, demand: &Demand<'_>) -> Checked<()> {
        let Some(frame) = self.old[demand.step].within.last() else { return Ok(()) };
        let name = &self.old.graph[demand.step].name;
        let message = format!(
            "`{name}` needs its tensors moved to `{}`, which can't be done in the function `{}`",
            self.machine.memories[demand.memory].name, frame.function
        );
        Err(Diagnostic::misuse("calls", message)
            .at_value(name, "this step")
            .help("let `inline` write the function out, and leave `outline` out of the pipeline"))
    }

    fn run_whole(&mut self, demand: &Demand<'_>) {
        let Demand { step, memory, whole: ref call, .. } = *demand;
        let old = &self.old.graph[step];
        let operands = self.supply_operands(demand, call);
        if !call.result.is_staged(&self.residency(memory)) {
            let plan = &mut self.inserter.plan;
            // Any other variant rests on where the operands used to lie.
            if operands != old.operands && !matches!(plan[step].variant, Variant::Over(_)) {
                plan.storage[step].variant = Variant::Fresh;
            }
            plan.graph.nodes[step].operands = operands;
            return;
        }

        // The kernel keeps the step's name, and the move gets the new one.
        let home = self.homes[&self.old[step].buffer];
        let name = format!("{}.{}", old.name, self.machine.memories[home].name).into();
        let kernel = self.add_staged_call(demand, call, Node { name, operands, ..old.clone() });
        let plan = &mut self.inserter.plan;
        let name = std::mem::replace(&mut plan.graph.nodes[kernel].name, old.name.clone());
        plan.graph.nodes[step] = self.machine.move_node(name, kernel, &old.ty, home);
        plan.storage[kernel].after = std::mem::take(&mut plan.storage[step].after);
        plan.storage[step].variant = Variant::Fresh;

        self.moved_out.push(step);
        let copy = StagedCopy { copy: kernel, last_use: step };
        self.copies.insert(CopyKey::of(&call.result, memory), copy);
    }

    fn run_in_pieces(&mut self, demand: &Demand<'_>, tiling: &Tiling) -> Checked<()> {
        let Demand { step, memory, .. } = *demand;
        let old = &self.old.graph[step];
        let Storage { buffer, ref view, .. } = self.old[step];
        let is_piece = matches!(old.op.kind(), OpKind::Piece(_));
        let stem = if is_piece { format!("{}.part", old.name) } else { old.name.to_string() };

        let mut parts = Operands::new();
        for call in &tiling.pieces {
            let ty = old.ty.with_shape(call.result.region.shape());
            let piece = Node {
                operands: self.supply_operands(demand, call),
                name: self.numbered(stem.clone()),
                op: call.op.clone(),
                ty: ty.clone(),
                origin: old.stood_for_by(Provenance::Lower),
            };
            let part = if call.result.is_staged(&self.residency(memory)) {
                let home = self.homes[&buffer];
                let piece = self.add_staged_call(demand, call, piece);
                let name = self.numbered(format!("{stem}.{}", self.machine.memories[home].name));
                self.inserter.before(step, self.machine.move_node(name, piece, &ty, home), &[])
            } else {
                let piece = self.inserter.before(step, piece, &[]);
                self.inserter.plan.storage[piece].variant =
                    call.overwritten.map_or(Variant::Fresh, Variant::Over);
                piece
            };
            let storage = &mut self.inserter.plan.storage[part];
            storage.buffer = buffer;
            storage.view = view.region(&call.result.region);
            parts.push(part);
        }

        // The step's name goes to the whole, unless the step is a piece itself.
        let name = if is_piece {
            old.name.clone()
        } else {
            self.inserter.fresh_name(&format!("{}.joined", old.name).into())
        };
        let plan = &mut self.inserter.plan;
        let join = Primitive::Join(Join { axis: tiling.axis, copy: false }).op();
        let types: Vec<_> = parts.iter().map(|&part| plan.graph[part].ty.clone()).collect();
        plan.storage[step].variant = Variant::Holds((0..parts.len()).collect());
        plan.graph.nodes[step] = Node {
            name,
            // A graph holds each op in normal form, which the oracle gives.
            op: self.oracle.shape(&join, &types)?.op.clone(),
            operands: parts,
            ty: old.ty.clone(),
            origin: if is_piece { old.origin.clone() } else { old.stood_for_by(Provenance::Lower) },
        };
        Ok(())
    }

    /// Adds a call whose result lies in the kernel's memory, apart from its home.
    fn add_staged_call(&mut self, demand: &Demand<'_>, call: &Call, node: Node) -> Value {
        let overwritten = call.overwritten.map(|position| (position, node.operands[position]));
        let result = self.add_copy(demand, &call.result, node);
        if let Some((position, operand)) = overwritten {
            self.copies.remove(&CopyKey::of(&call.operands[position], demand.memory));
            let plan = &mut self.inserter.plan;
            plan.storage[result].variant = Variant::Over(position);
            plan.storage[result].buffer = plan[operand].buffer;
        }
        result
    }

    /// Adds a node that has a buffer in the kernel's memory, stored as the kernel needs `tensor`.
    fn add_copy(&mut self, demand: &Demand<'_>, tensor: &CallTensor, node: Node) -> Value {
        let value = self.inserter.before(demand.step, node, &[]);
        self.inserter.plan.storage[value].view = tensor.copy_view.clone();
        self.new_homes.insert(value, demand.memory);
        value
    }

    fn numbered(&mut self, stem: String) -> Name {
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        format!("{stem}~{}", *count - 1).into()
    }

    /// Turns off each move out whose readers have all been served by the kernel's own copy.
    fn skip_unread_moves(&mut self) {
        let plan = &mut self.inserter.plan;
        let users = plan.graph.users();
        let returned = plan.graph.returned();
        for &step in &self.moved_out {
            if users[step].is_empty() && !returned[step] {
                plan.storage[step].variant = Variant::Unset;
            }
        }
    }
}
