//! Computing an update straight into its weight.
//!
//! The step that computes it must then follow every other reader of the old value. An update that
//! is a join is written piece by piece, and each piece waits only for the readers of its own
//! elements.

use std::sync::Arc;

use tuck_ir::{OpKind, Operands, Plan, Storage, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::Meaning;

use super::reads::WeightRead;
use crate::intersection::may_overlap;
use crate::order::{Reordering, TopologicalOrder};

/// A step, and the elements of a weight that it is to write.
struct WeightWrite {
    step: Value,
    view: View,
}

/// Moves updates into their weights one at a time, and keeps an order that suits all of them.
pub(super) struct DirectWrites<'a> {
    meanings: &'a ValueMap<Arc<Meaning>>,
    reads: &'a ValueMap<Vec<WeightRead>>,
    users: ValueMap<Operands>,
    /// How many of the graph's outputs each value is.
    output_counts: ValueMap<usize>,
    order: TopologicalOrder,
}

impl<'a> DirectWrites<'a> {
    pub(super) fn new(
        plan: &Plan,
        meanings: &'a ValueMap<Arc<Meaning>>,
        reads: &'a ValueMap<Vec<WeightRead>>,
    ) -> Self {
        let mut output_counts = plan.graph.table(0);
        for output in &plan.graph.outputs {
            output_counts[output.value] += 1;
        }
        let order = TopologicalOrder::new(plan, Reordering::Allowed);
        Self { meanings, reads, users: plan.graph.users(), output_counts, order }
    }

    /// The nodes, in an order in which each write follows the readers of what it overwrites.
    pub(super) fn into_order(self) -> Vec<Value> {
        self.order.into_sequence()
    }

    /// Moves an update into its weight, and says whether it could. It can't if that would lose some
    /// of the old value that is still to be read.
    pub(super) fn try_write(&mut self, plan: &mut Plan, update: Value, weight: Value) -> bool {
        // A value that is another output too would have to lie in two places.
        if self.output_counts[update] != 1 {
            return false;
        }
        let pieces = self.writes_of_pieces(plan, update, weight);
        let is_join = pieces.is_some();
        let whole = || vec![WeightWrite { step: update, view: plan[weight].view.clone() }];
        let writes = pieces.unwrap_or_else(whole);
        if plan.kind(update) == StorageKind::Remote && self.is_read_again(update, &writes) {
            return false;
        }

        // The plan changes only once every write is known to be possible.
        let mut storages = Vec::with_capacity(writes.len());
        for write in &writes {
            let Some(storage) = self.order_after_readers(plan, write, weight) else { return false };
            storages.push(storage);
        }
        for (write, storage) in writes.iter().zip(storages) {
            plan.storage[write.step] = storage;
        }
        if is_join {
            let variant = Variant::Holds((0..writes.len()).collect());
            let shape = &plan.graph[update].ty.shape;
            plan.storage[update] = Storage { variant, ..Storage::own(weight, shape) };
        }
        true
    }

    /// Whether any node reads an update, or any node but the update reads one of its pieces.
    fn is_read_again(&self, update: Value, writes: &[WeightWrite]) -> bool {
        let mut piece_users = writes.iter().flat_map(|write| &self.users[write.step]);
        !self.users[update].is_empty() || piece_users.any(|&user| user != update)
    }

    /// If an update is a join of steps that are all free to write the weight, the write of each.
    fn writes_of_pieces(
        &self,
        plan: &Plan,
        join: Value,
        weight: Value,
    ) -> Option<Vec<WeightWrite>> {
        let meaning = &self.meanings[join];
        let pieces = &plan.graph[join].operands;
        if !meaning.is_part() || pieces.is_empty() {
            return None;
        }

        let mut writes = Vec::with_capacity(pieces.len());
        for (position, &piece) in pieces.iter().enumerate() {
            let is_computed = matches!(plan.graph[piece].op.kind(), OpKind::Piece(_))
                && plan.kind(piece) == StorageKind::Arena;
            let is_spilled = plan.kind(join) == StorageKind::Remote
                && plan[piece].buffer == join
                && plan.does_work(piece);
            let has_other_place =
                self.output_counts[piece] > 0 || pieces[..position].contains(&piece);
            if !(is_computed || is_spilled) || has_other_place {
                return None;
            }
            let region = meaning.held(position)?;
            writes.push(WeightWrite { step: piece, view: plan[weight].view.region(&region) });
        }
        Some(writes)
    }

    /// Makes a write follow the other readers of the elements that it overwrites, and gives its
    /// storage in the weight. There is none if the write is impossible.
    fn order_after_readers(
        &mut self,
        plan: &Plan,
        write: &WeightWrite,
        weight: Value,
    ) -> Option<Storage> {
        let step = write.step;
        let meaning = &self.meanings[step];
        let variant = if meaning.spills() {
            Variant::Fresh
        } else {
            variant_for_write(plan, meaning, write, weight)?
        };

        let mut readers = Operands::new();
        for read in self.reads[weight].iter().filter(|read| read.step != step) {
            let operand = plan.graph[read.step].operands[read.position];
            if may_overlap(&plan[operand].view, &write.view) {
                readers.push(read.step);
            }
        }
        readers.dedup();
        self.order.require_all(&readers, step).ok()?;

        let view = write.view.clone();
        let mut storage =
            Storage { variant, buffer: weight, view, is_remote: false, ..plan[step].clone() };
        let operands = &plan.graph[step].operands;
        storage.after.extend(readers.into_iter().filter(|reader| !operands.contains(reader)));
        Some(storage)
    }
}

/// The variant in which a step can write its elements of a weight. There is none if it would read
/// some of the old value after overwriting it.
fn variant_for_write(
    plan: &Plan,
    meaning: &Meaning,
    write: &WeightWrite,
    weight: Value,
) -> Option<Variant> {
    let node = &plan.graph[write.step];
    let placement = node.origin.placement;
    let is_on_other_tiles = placement.is_some() && placement != plan.graph[weight].origin.placement;
    let is_call = node.op.invocation().is_some();
    let is_in_arena = plan.kind(write.step) == StorageKind::Arena;
    if is_on_other_tiles || is_call || !is_in_arena || node.ty.elements() == 0 {
        return None;
    }

    let mut variant = Variant::Fresh;
    for (position, &operand) in node.operands.iter().enumerate() {
        if plan[operand].buffer != weight {
            continue;
        }
        let is_aligned = plan[operand].view.reshaped(&node.ty.shape).as_ref() == Some(&write.view);
        if !is_aligned || !meaning.overwrites(position) {
            return None;
        }
        if variant == Variant::Fresh {
            variant = Variant::Over(position);
        } else if !meaning.reads_before_writing() {
            // It reads the weight through a second operand, which the write might get ahead of.
            return None;
        }
    }
    Some(variant)
}
