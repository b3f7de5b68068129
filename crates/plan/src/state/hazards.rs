//! Keeping the writes of a state's next value after the reads of what they overwrite.
//!
//! The **residents** are the values that lay in the state's buffer already: the old value, and
//! whatever is computed over it. The **movers** have come with the next value. Each group is safe in
//! itself, so it is enough that every resident is finished with before a mover overwrites it.

use tuck_ir::{State, Value, Variant};

use super::relocate::Settler;
use crate::intersection::may_overlap;
use crate::order::TopologicalOrder;

/// The most pairs of a resident and a mover that one attempt may compare.
const MAX_PAIRS: usize = 1 << 20;

/// A node that must run before a write.
struct Constraint {
    earlier: Value,
    writer: Value,
}

impl Settler {
    /// Makes each mover follow the residents that it overwrites, and their readers. If that can't be
    /// done, the order stays as it was.
    pub(super) fn order_writes(
        &mut self,
        state: State,
        residents: &[Value],
        movers: &[Value],
    ) -> Option<()> {
        // A lone copy is the last resort, and is never given up.
        if movers.len() > 1 && residents.len() * movers.len() > MAX_PAIRS {
            return None;
        }
        let mut residents = residents.to_vec();
        residents.retain(|resident| !movers.contains(resident));

        let mut constraints = Vec::new();
        for &writer in movers {
            if self.plan[writer].variant == Variant::View {
                continue;
            }
            let view = &self.plan[writer].view;
            let mut met = residents.clone();
            met.retain(|&resident| may_overlap(&self.plan[resident].view, view));
            if met.iter().any(|&resident| self.output_counts[resident] > 0) {
                return None;
            }
            self.edit(writer).variant = self.variant_among(writer, &met)?;
            let earlier = self.must_precede(writer, &met);
            constraints.extend(earlier.into_iter().map(|earlier| Constraint { earlier, writer }));
        }

        self.require(state, &constraints)?;
        for Constraint { earlier, writer } in constraints {
            if !self.plan.predecessors(writer).any(|known| known == earlier) {
                self.plan.storage[writer].after.push(earlier);
            }
        }
        Some(())
    }

    /// The variant of a mover that lies over the residents `met`. It must hold or overwrite each of
    /// those that it reads, so there may be none.
    fn variant_among(&self, writer: Value, met: &[Value]) -> Option<Variant> {
        let meaning = &self.meanings[writer];
        let view = &self.plan[writer].view;
        let mut variant = self.plan[writer].variant.clone();
        for (position, operand) in self.plan.graph[writer].operands.iter().enumerate() {
            if !met.contains(operand) {
                continue;
            }
            let read = &self.plan[*operand].view;
            let is_held = meaning.can_hold(position)
                && !(meaning.appends_to(position) && self.is_trimmed(*operand))
                && meaning.held(position).is_some_and(|region| view.region(&region) == *read);
            let is_overwritten = meaning.overwrites(position)
                && read.reshaped(&meaning.result.shape).as_ref() == Some(view);
            variant = match variant {
                Variant::Fresh if is_held => Variant::Holds(vec![position]),
                Variant::Holds(mut held) if is_held => {
                    held.push(position);
                    held.sort_unstable();
                    Variant::Holds(held)
                }
                Variant::Fresh | Variant::Overlaps { .. } if is_overwritten => {
                    Variant::Over(position)
                }
                // A kernel reads all its operands first, as in `mul(x, x)`.
                Variant::Over(_) if is_overwritten && meaning.reads_before_writing() => variant,
                _ => return None,
            };
        }
        Some(variant)
    }

    /// Whether a value is a view that leaves out elements where an append to it would write.
    fn is_trimmed(&self, mut value: Value) -> bool {
        while self.plan[value].variant == Variant::View {
            if self.meanings[value].trims() {
                return true;
            }
            value = self.plan.graph[value].operands[0];
        }
        false
    }

    /// The nodes that make the residents `met`, and those that read what a mover overwrites of them.
    fn must_precede(&self, writer: Value, met: &[Value]) -> Vec<Value> {
        let storage = &self.plan[writer];
        let written = self.meanings[writer].written(&storage.variant);
        let mut earlier = Vec::new();
        for &resident in met {
            earlier.push(resident);
            let view = &self.plan[resident].view;
            if written.iter().any(|region| may_overlap(&storage.view.region(region), view)) {
                earlier.extend(&self.users[resident]);
            }
        }
        earlier.retain(|&node| {
            let touches_bytes =
                self.plan[node].variant != Variant::View && !self.plan.graph[node].op.is_source();
            touches_bytes && node != writer
        });
        earlier
    }

    /// Adds all the constraints to the order, or none.
    fn require(&mut self, state: State, constraints: &[Constraint]) -> Option<()> {
        let add_to = |order: &mut TopologicalOrder| {
            constraints.iter().try_for_each(|it| order.require(it.earlier, it.writer).ok())
        };
        if constraints.iter().all(|it| self.order.precedes(it.earlier, it.writer)) {
            return add_to(&mut self.order);
        }
        let mut order = self.order.clone();
        add_to(&mut order)?;

        // A write that waits keeps its operands alive, which may take more room than a copy would.
        let peak = |order: &TopologicalOrder| {
            let profile = self.footprint.profile(&order.clone().into_sequence());
            profile.into_iter().max().unwrap_or(0)
        };
        if peak(&order) > peak(&self.order) + self.plan.graph[state.next].ty.bytes() {
            return None;
        }
        self.order = order;
        Some(())
    }
}
