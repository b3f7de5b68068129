//! The values that a plan has offloaded to remote memory, and their transfers.
//!
//! A fetched weight is read from the user's file. All else lies in one temporary file: the spilled
//! values, and then the lazy weights, the weights and constants that came in memory, and a private
//! copy of each weight that is updated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use memmap2::MmapRaw;
use tuck_ir::{Node, OpKind, Plan, Tensor, Type, Value, Variant, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Direction, Meaning, Oracle, Primitive};
use tuck_program::Offloaded;

use crate::memory::{RawBytes, allocate, check_view, misplaced};
use crate::pieces::pieces_of;
use crate::remote::{FilePlace, Mover, RemoteFile, RowFetch, Transfer};
use crate::step::StepRunner;
use crate::weights::{OpenWeight, SourceFiles, Weight, WeightFiles};

/// Where each offloaded buffer lies.
#[derive(Default)]
pub(crate) struct OffloadedMemory {
    /// By the buffer's owner.
    starts: BTreeMap<Value, FilePosition>,
    /// The end of the temporary file, once there is one.
    temporary_end: Option<FilePosition>,
    /// It makes the transfers that come before any run, which are not counted.
    mover: Mover,
    /// Each input that comes by rows. The executor's caller fills it whole, outside the arena.
    received: BTreeMap<Value, MmapRaw>,
}

#[derive(Clone)]
struct FilePosition {
    file: Arc<RemoteFile>,
    offset: u64,
}

impl OffloadedMemory {
    /// Finds or derives every weight that is fetched, and makes room for what is spilled.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        plan: &Plan,
        offloaded: &Offloaded,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        runner: &mut StepRunner,
    ) -> Checked<Self> {
        let mut memory = Self::default();
        memory.reserve_spills(offloaded)?;
        for (input, node) in plan.graph.inputs().filter(|&(input, _)| plan.is_received(input)) {
            memory.received.insert(input, allocate(node.ty.bytes(), &format!("`{}`", node.name))?);
        }
        let mut files = WeightFiles::default();
        // The set is in the graph's order, so a lazy weight comes after its sources.
        for value in with_sources(plan, &offloaded.weights) {
            let node = &plan.graph[value];
            match node.op.kind() {
                OpKind::Weight => match files.open(node, weight(node)?)? {
                    // No update may reach the user's file.
                    OpenWeight::File { file, offset } if offloaded.updated.contains(&value) => {
                        memory.append(plan, value)?.copy_from(&file, offset, node.ty.bytes())?;
                    }
                    OpenWeight::File { file, offset } => {
                        memory.starts.insert(value, FilePosition { file, offset });
                    }
                    OpenWeight::Tensor(tensor) => memory.store(plan, value, &tensor)?,
                    OpenWeight::Zeros => _ = memory.append(plan, value)?,
                },
                OpKind::Constant(tensor) => memory.store(plan, value, tensor)?,
                _ if plan[value].variant == Variant::Lazy => {
                    memory.derive(oracle, plan, value, runner)?;
                }
                _ => return Err(misplaced(node, "is not a weight, but a lazy weight reads it")),
            }
        }
        files.check_unchanged()?;
        Ok(memory)
    }

    /// Adds the users' files that runs fetch from.
    pub(crate) fn add_sources(&self, sources: &mut SourceFiles) {
        for source in self.starts.values().filter_map(|start| start.file.source.as_ref()) {
            sources.insert(source);
        }
    }

    /// The buffer of a value that is an input by rows, or a view of one.
    pub(crate) fn received(&self, plan: &Plan, value: Value) -> Option<RawBytes> {
        let input = plan[value].buffer;
        Some(RawBytes::of(self.received.get(&input)?, 0..plan.graph[input].ty.bytes()))
    }

    /// The elements of a value whose buffer is offloaded.
    pub(crate) fn place(&self, plan: &Plan, value: Value) -> Checked<FilePlace> {
        let node = &plan.graph[value];
        let storage = &plan[value];
        let Some(FilePosition { file, offset }) = self.starts.get(&storage.buffer) else {
            return Err(misplaced(node, "is not in remote memory"));
        };
        check_view(node, &storage.view, plan.graph[storage.buffer].ty.bytes())?;
        Ok(FilePlace { file: file.clone(), start: *offset, view: storage.view.clone() })
    }

    /// The transfer of a step that fetches or spills. `local` finds those of its operands, or its
    /// result, that are not in remote memory.
    pub(crate) fn transfer(
        &self,
        plan: &Plan,
        step: Value,
        meaning: &Meaning,
        local: impl Fn(Value) -> Checked<Place>,
    ) -> Checked<Transfer> {
        let operands = &plan.graph[step].operands;
        if meaning.spills() {
            return Ok(Transfer::Whole {
                direction: Direction::Store,
                local: local(operands[0])?,
                remote: self.place(plan, step)?,
            });
        }
        let result = local(step)?;
        let remote = self.place(plan, operands[0])?;
        if let Some(Primitive::FetchRows(rows)) = meaning.primitive() {
            let indices = local(operands[1])?;
            return Ok(Transfer::Rows(RowFetch {
                table: remote,
                axis: rows.axis,
                indices,
                result,
            }));
        }
        Ok(Transfer::Whole { direction: Direction::Load, local: result, remote })
    }

    /// Starts the temporary file with the spilled values, at the offsets that the plan gives them.
    fn reserve_spills(&mut self, offloaded: &Offloaded) -> Checked<()> {
        if offloaded.spills.is_empty() {
            return Ok(());
        }
        let file = RemoteFile::temporary(offloaded.spill_bytes)?;
        for (&value, &offset) in &offloaded.spills {
            self.starts.insert(value, FilePosition { file: file.clone(), offset: offset as u64 });
        }
        self.temporary_end = Some(FilePosition { file, offset: offloaded.spill_bytes as u64 });
        Ok(())
    }

    /// Gives a buffer the next bytes of the temporary file, which are zeros.
    fn append(&mut self, plan: &Plan, value: Value) -> Checked<FilePlace> {
        let start = match self.temporary_end.take() {
            Some(end) => end,
            None => FilePosition { file: RemoteFile::temporary(0)?, offset: 0 },
        };
        let end = start.offset + plan.graph[value].ty.bytes() as u64;
        start.file.resize(end)?;
        self.temporary_end = Some(FilePosition { file: start.file.clone(), offset: end });
        self.starts.insert(value, start);
        self.place(plan, value)
    }

    fn store(&mut self, plan: &Plan, value: Value, tensor: &Tensor) -> Checked<()> {
        let remote = self.append(plan, value)?;
        let local = dense_place(tensor.bytes().as_ptr().cast_mut(), tensor.ty());
        // SAFETY: the place is all of the tensor, which a store only reads.
        unsafe { self.mover.transfer(Direction::Store, &local, &remote) }
    }

    /// Computes a lazy weight piece by piece, with just one piece and its operands in memory.
    fn derive(
        &mut self,
        oracle: &dyn Oracle,
        plan: &Plan,
        value: Value,
        runner: &mut StepRunner,
    ) -> Checked<()> {
        let node = &plan.graph[value];
        let destination = self.append(plan, value)?;
        let purpose = format!("a piece of the weight `{}`", node.name);
        for piece in pieces_of(oracle, plan, value)? {
            // The places below point into this, so it must last until the piece is stored.
            let mut scratch: Vec<MmapRaw> = Vec::new();
            let mut new_place = |ty: &Type| -> Checked<Place> {
                let memory = allocate(ty.bytes(), &purpose)?;
                let place = dense_place(memory.as_mut_ptr(), ty);
                scratch.push(memory);
                Ok(place)
            };
            let mut operands = Vec::new();
            for (read, ty) in piece.reads.iter().zip(&piece.meaning.operands) {
                let local = new_place(ty)?;
                let remote = self.place(plan, node.operands[read.operand])?.region(&read.region);
                // SAFETY: the place is all of some scratch memory.
                unsafe { self.mover.transfer(Direction::Load, &local, &remote) }?;
                operands.push(local);
            }
            let result = new_place(&piece.meaning.result)?;
            // SAFETY: as above.
            unsafe {
                runner.compute_now(oracle, &node.name, piece.meaning, operands, result.clone())?;
                self.mover.transfer(
                    Direction::Store,
                    &result,
                    &destination.region(&piece.region),
                )?;
            }
        }
        Ok(())
    }
}

/// These weights, and all that the lazy ones among them are derived from.
fn with_sources(plan: &Plan, weights: &BTreeSet<Value>) -> BTreeSet<Value> {
    let mut all = weights.clone();
    for (value, node) in plan.graph.iter().rev() {
        if all.contains(&value) {
            all.extend(node.operands.iter().map(|&source| plan[source].buffer));
        }
    }
    all
}

fn dense_place(start: *mut u8, ty: &Type) -> Place {
    Place::new(start, ty.dtype, View::dense(&ty.shape))
}
