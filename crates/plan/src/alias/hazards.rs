//! Keeping every read before the write that would spoil it.
//!
//! A new variant can bring a write and a value together in two ways:
//!
//! - A node that writes over its operand meets every value of the operand's version.
//! - A view, or a node that holds its operand, merges two versions. The writers of each then meet
//!   the values of the other.
//!
//! Wherever the two overlap, each reader of the value must be ordered before the writer. Older
//! versions need no check, since their readers precede the write that made this one.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{Operands, Plan, Value, ValueMap, Variant};
use tuck_ops::Meaning;

use super::AliasModel;
use super::refusal::Refusal;
use crate::intersection::may_overlap;
use crate::order::{Obstacle, TopologicalOrder};

/// The most pairs of a writer and a value that one proposal may compare.
const MAX_PAIRS: usize = 1 << 18;
/// From this many users on, a value is first asked whether one of them writes over it already.
const MANY_USERS: usize = 64;

/// Writers, and values that each of them may overwrite.
#[derive(Default)]
struct Hazards<'a> {
    writers: &'a [Value],
    values: &'a [Value],
}

/// A reader that must run before a writer.
struct AntiDependence {
    reader: Value,
    writer: Value,
}

impl AliasModel<'_> {
    /// Puts every reader before the writers that a node's new variant sets against it. If that
    /// can't be done, it adds no constraint.
    pub(super) fn order_reads_before_writes(
        &mut self,
        value: Value,
        operand: Value,
    ) -> Result<(), Refusal> {
        let own = self.versions.of(value);
        let theirs = self.versions.of(operand);
        let hazards = match self.plan[value].variant {
            Variant::Over(_) => [
                Hazards { writers: std::slice::from_ref(&value), values: &theirs.values },
                Hazards::default(),
            ],
            _ => [
                Hazards { writers: &own.writers, values: &theirs.values },
                Hazards { writers: &theirs.writers, values: &own.values },
            ],
        };
        let pairs: usize = hazards.iter().map(|it| it.writers.len() * it.values.len()).sum();
        if pairs > MAX_PAIRS {
            return Err(Refusal::TooCostly);
        }
        self.check_sole_writer(value, operand)?;

        let mut resolver = HazardResolver {
            plan: &self.plan,
            meanings: &self.meanings,
            readers: &self.readers,
            spans: &self.spans,
            is_live_out: &self.is_live_out,
            order: &mut self.order,
            added: Vec::new(),
        };
        if let Err(refusal) = hazards.iter().try_for_each(|it| resolver.resolve_all(it)) {
            resolver.undo();
            return Err(refusal);
        }

        for AntiDependence { reader, writer } in resolver.added {
            // A node follows its operands without being told.
            if !self.plan.graph[writer].operands.contains(&reader) {
                self.plan.storage[writer].after.push(reader);
            }
        }
        Ok(())
    }

    /// Refuses at once a second write over a value that has many users.
    ///
    /// The full check would refuse it too, but only after ordering the other readers one by one.
    /// Doing that for each of them would take quadratic time.
    fn check_sole_writer(&self, value: Value, operand: Value) -> Result<(), Refusal> {
        let writes_over_operand = |node: Value| match self.plan[node].variant {
            Variant::Over(position) => self.plan.graph[node].operands[position] == operand,
            _ => false,
        };
        if self.users[operand].len() < MANY_USERS || !writes_over_operand(value) {
            return Ok(());
        }
        let writers = &self.versions.of(operand).writers;
        match writers.iter().find(|&&writer| writes_over_operand(writer)) {
            Some(&reader) => Err(Refusal::Cycle { writer: value, reader, value: operand }),
            None => Ok(()),
        }
    }
}

/// Adds the constraints for one proposal, and remembers them so that they can be taken back.
struct HazardResolver<'a> {
    plan: &'a Plan,
    meanings: &'a ValueMap<Arc<Meaning>>,
    readers: &'a ValueMap<Operands>,
    spans: &'a ValueMap<Range<isize>>,
    is_live_out: &'a ValueMap<bool>,
    order: &'a mut TopologicalOrder,
    added: Vec<AntiDependence>,
}

impl HazardResolver<'_> {
    fn resolve_all(&mut self, hazards: &Hazards<'_>) -> Result<(), Refusal> {
        for &writer in hazards.writers {
            for &value in hazards.values {
                if self.overlap(writer, value) {
                    self.resolve(writer, value)?;
                }
            }
        }
        Ok(())
    }

    fn overlap(&self, writer: Value, value: Value) -> bool {
        let written = &self.spans[writer];
        let read = &self.spans[value];
        let spans_meet = read.start < written.end && written.start < read.end;
        spans_meet && may_overlap(&self.plan[writer].view, &self.plan[value].view)
    }

    /// Orders the readers of a value before a writer that overwrites some of it.
    fn resolve(&mut self, writer: Value, value: Value) -> Result<(), Refusal> {
        if self.is_live_out[value] {
            return Err(Refusal::OverwritesLiveOut { writer, value });
        }
        // The last reader is the likeliest to refuse.
        for &reader in self.readers[value].iter().rev() {
            // The node that is being tried as a view is still among the readers.
            if self.plan[reader].variant == Variant::View {
                continue;
            }
            if reader == writer {
                if !self.may_overwrite_own_operand(writer, value) {
                    return Err(Refusal::OverwritesOwnOperand { writer, value });
                }
                continue;
            }
            self.order.require(reader, writer).map_err(|obstacle| match obstacle {
                Obstacle::Cycle => Refusal::Cycle { writer, reader, value },
                Obstacle::FixedOrder => Refusal::ReadLater { writer, reader, value },
                Obstacle::TooFar => Refusal::ReadTooFar { writer, reader, value },
            })?;
            self.added.push(AntiDependence { reader, writer });
        }
        Ok(())
    }

    /// Whether a writer reads each element of an operand before it writes that element, in every
    /// position where it takes that operand.
    fn may_overwrite_own_operand(&self, writer: Value, operand: Value) -> bool {
        let meaning = &self.meanings[writer];
        let written = &self.plan[writer];
        let read = &self.plan[operand].view;
        let is_same_view = read.elements() == meaning.result.elements()
            && read.reshaped(&meaning.result.shape).as_ref() == Some(&written.view);
        if !is_same_view {
            return false;
        }

        // A kernel reads all its operands first, as in `mul(x, x)`. Any other op vouches only for
        // the operand that its variant names.
        let is_safe = |position: usize| {
            meaning.overwrites(position)
                && (meaning.reads_before_writing() || written.variant == Variant::Over(position))
        };
        let operands = &self.plan.graph[writer].operands;
        (0..operands.len()).filter(|&position| operands[position] == operand).all(is_safe)
    }

    fn undo(self) {
        for AntiDependence { reader, writer } in self.added.into_iter().rev() {
            self.order.retract(reader, writer);
        }
    }
}
