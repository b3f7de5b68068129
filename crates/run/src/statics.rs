//! The values outside the arena: weights, constants, and the lazy weights that are derived from
//! them.
//!
//! A lazy weight is computed in pieces, and the pages of its sources are given back after each. So
//! it replaces them in memory, and is never resident beside them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_ir::{Node, OpKind, Plan, Value, ValueMap, Variant};
use tuck_ops::{Checked, Oracle};

use crate::memory::{RawBytes, StaticBuffer, allocate_weight, misplaced};
use crate::pieces::{WeightPiece, pieces_of};
use crate::shared::SharedWeights;
use crate::step::StepRunner;
use crate::weights::{SourceFiles, Weight, WeightFiles};

/// The memory of each value that owns a buffer outside the arena.
pub(crate) struct StaticMemory {
    buffers: ValueMap<Option<Arc<StaticBuffer>>>,
}

/// How long a buffer is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needed {
    Never,
    /// Until this lazy weight has been computed.
    Until(Value),
    /// A step reads it.
    Always,
}

impl StaticMemory {
    /// Loads or computes the buffers of the `wanted` owners.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        plan: &Plan,
        wanted: &BTreeSet<Value>,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        runner: &mut StepRunner,
        shared: &SharedWeights,
    ) -> Checked<Self> {
        let read_only = read_only_weights(plan, wanted, weight)?;
        let recipes = shared.recipes(plan, &read_only);
        let buffers = recipes.iter().map(|recipe| shared.find((*recipe)?)).collect();
        let mut memory = Self { buffers };
        let mut needed = how_long_needed(plan, wanted, |value| memory.buffers[value].is_some());
        for value in plan.graph.values() {
            if needed[value] == Needed::Never {
                memory.buffers[value] = None;
            } else if memory.buffers[value].is_some() {
                // Another executor reads it, so no part of it may be discarded.
                needed[value] = Needed::Always;
            }
        }
        let is_missing =
            |&value: &Value| needed[value] != Needed::Never && memory.buffers[value].is_none();
        let missing: Vec<Value> = plan.graph.values().filter(is_missing).collect();

        let mut files = WeightFiles::default();
        for &value in &missing {
            let node = &plan.graph[value];
            let buffer = match (&read_only[value], node.op.kind()) {
                (Some(given), _) => files.load(node, given.clone())?,
                (None, OpKind::Weight) => files.load(node, weight(node)?)?.into_updatable(node)?,
                (None, OpKind::Constant(tensor)) => StaticBuffer::Tensor(tensor.clone()),
                _ => continue,
            };
            memory.buffers[value] = Some(Arc::new(buffer));
        }
        for &value in &missing {
            if plan[value].variant == Variant::Lazy {
                memory.derive(oracle, plan, value, &needed, runner)?;
            }
        }
        files.check_unchanged()?;

        for &value in &missing {
            if let (Some(recipe), Some(buffer)) = (recipes[value], &memory.buffers[value]) {
                shared.offer(recipe, buffer);
            }
        }
        Ok(memory)
    }

    /// The files that are still mapped.
    pub(crate) fn sources(&self) -> SourceFiles {
        let mut sources = SourceFiles::default();
        for buffer in self.buffers.iter().flatten() {
            if let StaticBuffer::Mapped { file, .. } = &**buffer {
                sources.insert(file.source());
            }
        }
        sources
    }

    /// The buffer of a value, if it lies here.
    pub(crate) fn readable(&self, plan: &Plan, value: Value) -> Option<RawBytes> {
        Some(self.buffer_of(plan, value)?.raw())
    }

    /// The buffer of a value, if it lies in a weight that steps may write.
    pub(crate) fn writable(&self, plan: &Plan, value: Value) -> Option<RawBytes> {
        match self.buffer_of(plan, value)? {
            buffer @ StaticBuffer::Updated(_) => Some(buffer.raw()),
            _ => None,
        }
    }

    fn buffer_of(&self, plan: &Plan, value: Value) -> Option<&StaticBuffer> {
        self.buffers[plan[value].buffer].as_deref()
    }

    /// Computes a lazy weight, and drops the sources that it is the last to read.
    fn derive(
        &mut self,
        oracle: &dyn Oracle,
        plan: &Plan,
        value: Value,
        needed: &ValueMap<Needed>,
        runner: &mut StepRunner,
    ) -> Checked<()> {
        let node = &plan.graph[value];
        let dies_here = |owner: Value| needed[owner] == Needed::Until(value);
        let mut sources = Vec::new();
        let mut places = Vec::new();
        for &operand in &node.operands {
            let Some(source) = self.buffer_of(plan, operand) else {
                return Err(misplaced(node, "is lazy, but reads the arena"));
            };
            places.push(source.raw().place(&plan.graph[operand], &plan[operand].view)?);
            sources.push(source);
        }
        // A weight in a kernel's format has gaps, which stay zero.
        let length = plan[value].view.span().end.max(0) as usize;
        let stored = Node { ty: node.ty.with_shape([length]), ..node.clone() };
        let buffer = StaticBuffer::Derived(allocate_weight(&stored)?);
        let result = buffer.raw().writable_place(node, &plan[value].view)?;

        let pieces = pieces_of(oracle, plan, value)?;
        for (position, piece) in pieces.iter().enumerate() {
            let operands =
                piece.reads.iter().map(|read| places[read.operand].region(&read.region)).collect();
            let destination = result.region(&piece.region);
            // SAFETY: the places were checked against buffers that outlive the call.
            unsafe {
                runner.compute_now(oracle, &node.name, piece.meaning.clone(), operands, destination)
            }?;

            let remaining = &pieces[position + 1..];
            for (&operand, source) in node.operands.iter().zip(&sources) {
                source.evict();
                let owner = plan[operand].buffer;
                if dies_here(owner) {
                    source.discard_below(first_byte_read(plan, node, remaining, owner));
                }
            }
        }

        self.buffers[value] = Some(Arc::new(buffer));
        for &operand in &node.operands {
            let owner = plan[operand].buffer;
            if dies_here(owner) {
                self.buffers[owner] = None;
            }
        }
        Ok(())
    }
}

/// Asks for each weight that the `wanted` buffers need, and that no run updates.
fn read_only_weights(
    plan: &Plan,
    wanted: &BTreeSet<Value>,
    weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
) -> Checked<ValueMap<Option<Weight>>> {
    let is_updated = plan.graph.updated();
    let needed = how_long_needed(plan, wanted, |_| false);
    let mut weights = plan.graph.table(None);
    for (value, node) in plan.graph.weights() {
        if needed[value] != Needed::Never && !is_updated[value] {
            weights[value] = Some(weight(node)?);
        }
    }
    Ok(weights)
}

/// The liveness of each buffer's owner. A lazy weight that `is_ready` needs nothing of its sources.
fn how_long_needed(
    plan: &Plan,
    wanted: &BTreeSet<Value>,
    is_ready: impl Fn(Value) -> bool,
) -> ValueMap<Needed> {
    let mut needed = plan.graph.table(Needed::Never);
    for &owner in wanted {
        needed[owner] = Needed::Always;
    }
    // Going backwards, each lazy weight is seen after all that may need it.
    for (value, node) in plan.graph.iter().rev() {
        let is_lazy = plan[value].variant == Variant::Lazy;
        if is_lazy && needed[value] != Needed::Never && !is_ready(value) {
            for &operand in &node.operands {
                let owner = plan[operand].buffer;
                needed[owner] = needed[owner].max(Needed::Until(value));
            }
        }
    }
    needed
}

/// The lowest byte of the buffer of `owner` that these pieces of `node` read, or else `usize::MAX`.
fn first_byte_read(plan: &Plan, node: &Node, pieces: &[WeightPiece], owner: Value) -> usize {
    let mut lowest = usize::MAX;
    for read in pieces.iter().flat_map(|piece| &piece.reads) {
        let operand = node.operands[read.operand];
        if plan[operand].buffer == owner {
            let first_element = plan[operand].view.region(&read.region).span().start as usize;
            lowest = lowest.min(first_element * plan.graph[operand].ty.dtype.bytes());
        }
    }
    lowest
}
