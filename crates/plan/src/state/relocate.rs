//! Moving a state's old value and its next value into one buffer.
//!
//! Each of the two may share its buffer with other values, so there are two choices to make:
//!
//! - The old value stays among its family, or moves to a buffer of its own. A growing state always
//!   moves, since it needs the strides of its next value.
//! - The next value brings its whole family, so that the steps before it work in the state's bytes
//!   too, or only the values that it is made of.
//!
//! A value that leaves its family gives up the variants that tied it there. That is always safe,
//! since any step can write elements that no operand uses.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tuck_ir::{
    EditedPlan, Operands, Plan, Region, State, Storage, StorageKind, Value, ValueMap, Variant, View,
};
use tuck_ops::{Checked, Meaning, Oracle};

use super::is_in_place;
use crate::order::{Reordering, TopologicalOrder};
use crate::{Footprint, Remap};

/// Where the old value is to lie.
#[derive(Clone, Copy)]
enum Home {
    WithItsFamily,
    Alone,
}

/// What moves there with the next value.
#[derive(Clone, Copy)]
enum Company {
    ItsFamily,
    ItsParts,
}

/// Settles the states of a plan one at a time. The nodes keep their numbers until `finish`.
pub(super) struct Settler {
    pub(super) plan: Plan,
    pub(super) meanings: ValueMap<Arc<Meaning>>,
    pub(super) users: ValueMap<Operands>,
    /// How many of the graph's outputs each value is.
    pub(super) output_counts: ValueMap<usize>,
    pub(super) order: TopologicalOrder,
    /// That of the plan as it came, by which two orders are compared.
    pub(super) footprint: Footprint,
    /// What the present attempt has replaced, oldest first.
    replaced: Vec<(Value, Storage)>,
}

impl Settler {
    pub(super) fn new(oracle: &dyn Oracle, plan: Plan) -> Checked<Self> {
        let mut output_counts = plan.graph.table(0);
        for output in &plan.graph.outputs {
            output_counts[output.value] += 1;
        }
        Ok(Self {
            meanings: oracle.meanings(&plan.graph)?,
            users: plan.graph.users(),
            output_counts,
            order: TopologicalOrder::new(&plan, Reordering::Allowed),
            footprint: Footprint::of(&plan, &[]),
            replaced: Vec::new(),
            plan,
        })
    }

    /// Settles each state that needs no copy, and gives the output positions of the others.
    pub(super) fn settle_all(&mut self) -> Vec<usize> {
        let mut unsettled = Vec::new();
        for state in self.plan.graph.states() {
            if !is_in_place(&self.plan, state) && !self.settle(state) {
                unsettled.push(state.position);
            }
        }
        unsettled
    }

    pub(super) fn finish(self) -> EditedPlan {
        self.plan.reordered(&self.order.into_sequence())
    }

    /// Tries the choices in turn, from the one that keeps the most variants.
    fn settle(&mut self, state: State) -> bool {
        for home in [Home::WithItsFamily, Home::Alone] {
            for company in [Company::ItsFamily, Company::ItsParts] {
                if self.attempt(state, home, company).is_some() {
                    self.replaced.clear();
                    return true;
                }
                while let Some((value, storage)) = self.replaced.pop() {
                    self.plan.storage[value] = storage;
                }
            }
        }
        false
    }

    fn attempt(&mut self, state: State, home: Home, company: Company) -> Option<()> {
        let State { input, next, .. } = state;
        let old_shape = self.plan.graph[input].ty.shape.clone();
        let new_shape = self.plan.graph[next].ty.shape.clone();
        let place = match home {
            Home::WithItsFamily if old_shape == new_shape => self.plan[input].view.clone(),
            Home::WithItsFamily => return None,
            Home::Alone => {
                let place = View::dense(&new_shape);
                let old = self.with_views(vec![input]);
                if old.iter().any(|&value| self.output_counts[value] > 0) {
                    return None;
                }
                self.leave_family(&old);
                self.relocate(&old, input, input, &place.region(&Region::whole(&old_shape)))?;
                place
            }
        };

        let movers = match company {
            Company::ItsFamily => self.family_of(state)?,
            Company::ItsParts => self.parts_of(state)?,
        };
        let is_only_next = |&value: &Value| self.output_counts[value] == usize::from(value == next);
        if !movers.iter().all(is_only_next) {
            return None;
        }
        self.leave_family(&movers);
        let buffer = self.plan[input].buffer;
        let residents = self.members(buffer);
        self.relocate(&movers, next, buffer, &place)?;

        // A buffer is named after a value that fills it.
        if self.plan.graph[next].ty.elements() > self.plan.graph[buffer].ty.elements() {
            self.rename(&self.members(buffer), next);
        }
        self.order_writes(state, &residents, &movers)
    }

    /// A value's storage, for a change that a failed attempt takes back.
    pub(super) fn edit(&mut self, value: Value) -> &mut Storage {
        self.replaced.push((value, self.plan[value].clone()));
        &mut self.plan.storage[value]
    }

    fn members(&self, buffer: Value) -> Vec<Value> {
        self.plan.graph.values().filter(|&value| self.plan[value].buffer == buffer).collect()
    }

    fn rename(&mut self, members: &[Value], owner: Value) {
        for &member in members {
            self.edit(member).buffer = owner;
        }
    }

    /// These values, none of which is a view, and all the views of them.
    fn with_views(&self, mut values: Vec<Value>) -> Vec<Value> {
        let mut done = 0;
        while let Some(&value) = values.get(done) {
            let users = self.users[value].iter().copied();
            values.extend(users.filter(|&user| self.plan[user].variant == Variant::View));
            done += 1;
        }
        values
    }

    /// Whether a node that is no view could put its result in a state.
    fn can_write(&self, step: Value, state: State) -> bool {
        let node = &self.plan.graph[step];
        let old = &self.plan.graph[state.input];
        let placement = node.origin.placement;
        // Lowering has yet to choose when a call, a transfer or a move writes its result.
        let is_lowered_later = node.op.invocation().is_some()
            || self.meanings[step].exchange().is_some()
            || self.meanings[step].moves_to().is_some();
        !node.op.is_source()
            && !is_lowered_later
            && self.plan.kind(step) == StorageKind::Arena
            && node.ty.dtype.bytes() == old.ty.dtype.bytes()
            && (placement.is_none() || placement == old.origin.placement)
    }

    /// The family of a next value, if all of it fits in the state and can be written there.
    fn family_of(&self, state: State) -> Option<Vec<Value>> {
        let room = self.plan[state.next].view.span();
        let can_move = |&value: &Value| {
            let Storage { variant, view, .. } = &self.plan[value];
            let fits = room.start <= view.span().start && view.span().end <= room.end;
            fits && (*variant == Variant::View || self.can_write(value, state))
        };
        let family = self.members(self.plan[state.next].buffer);
        family.iter().all(can_move).then_some(family)
    }

    /// The node that makes a next value, the parts that it holds, and the views of all those. A
    /// part that can't move is left out, and will be copied.
    fn parts_of(&self, state: State) -> Option<Vec<Value>> {
        let mut makers = vec![self.movable_maker(state.next, state)?];
        let mut done = 0;
        while let Some(&maker) = makers.get(done) {
            if let Variant::Holds(held) = &self.plan[maker].variant {
                let parts = held.iter().map(|&position| self.plan.graph[maker].operands[position]);
                let movable = parts.filter_map(|part| self.movable_maker(part, state));
                makers.extend(movable.filter(|&part| self.output_counts[part] == 0));
            }
            done += 1;
        }
        Some(self.with_views(makers))
    }

    /// The node that makes just the elements of a value, if it can write them into a state.
    fn movable_maker(&self, mut value: Value, state: State) -> Option<Value> {
        while self.plan[value].variant == Variant::View {
            let operand = self.plan.graph[value].operands[0];
            let view = &self.plan[operand].view;
            if view.elements() != self.plan[value].view.elements() || view.repeats() {
                return None;
            }
            value = operand;
        }
        // An op that declares its write in place may have been chosen only for that.
        let variant = &self.plan[value].variant;
        let is_declared = self.meanings[value].declared(variant).is_some();
        (self.can_write(value, state) && !is_declared).then_some(value)
    }

    /// Undoes the variants that tie these values to the rest of their family, and makes one of the
    /// rest the owner of their buffer.
    fn leave_family(&mut self, leavers: &[Value]) {
        let is_leaving: FxHashSet<Value> = leavers.iter().copied().collect();
        let buffer = self.plan[leavers[0]].buffer;
        let mut rest = self.members(buffer);
        for &member in &rest {
            let operands = &self.plan.graph[member].operands;
            let stays_tied = |position: &usize| {
                is_leaving.contains(&operands[*position]) == is_leaving.contains(&member)
            };
            let variant = match &self.plan[member].variant {
                Variant::Over(position) if !stays_tied(position) => Variant::Fresh,
                Variant::Holds(held) if !held.iter().any(stays_tied) => Variant::Fresh,
                Variant::Holds(held) => {
                    Variant::Holds(held.iter().copied().filter(stays_tied).collect())
                }
                _ => continue,
            };
            self.edit(member).variant = variant;
        }

        rest.retain(|member| !is_leaving.contains(member));
        let makers = rest.iter().copied().filter(|&it| self.plan[it].variant != Variant::View);
        let largest = makers.rev().max_by_key(|&member| self.plan.graph[member].ty.elements());
        if let Some(largest) = largest.filter(|_| is_leaving.contains(&buffer)) {
            self.rename(&rest, largest);
        }
    }

    /// Gives `anchor`, which is row-major, the view `place` of a buffer. The other `values` lie
    /// within it, and follow.
    fn relocate(
        &mut self,
        values: &[Value],
        anchor: Value,
        buffer: Value,
        place: &View,
    ) -> Option<()> {
        let start = self.plan[anchor].view.offset();
        if !self.plan[anchor].view.is_dense() {
            return None;
        }
        let remap = Remap::new(&self.plan[anchor].view.shifted(-start), place);
        for &value in values {
            let view = self.plan[value].view.shifted(-start);
            let view =
                if place.is_dense() { view.shifted(place.offset()) } else { remap.apply(&view)? };
            let storage = self.edit(value);
            storage.buffer = buffer;
            storage.view = view;
        }
        Some(())
    }
}
