//! The alias model: which variants can hold together, and the order that they need.
//!
//! Values that share a buffer form a **family**. Accepting a variant moves one family into another,
//! which is possible when one of the two values fills its family's buffer and the strides work out.
//!
//! Within a family, the values that are views or parts of one another hold the same data, and form
//! a **version**. A node that writes over one of them starts a new version, and must run after
//! every reader of the elements that it overwrites. That is the only constraint, so the checks
//! never leave a version.

mod arrange;
mod overlap;
mod refusal;
mod remap;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use overlap::may_overlap;
pub use refusal::Refusal;
use remap::Remap;
use tuck_ir::{Operands, Placement, Plan, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::{Checked, Meaning, Oracle};

use crate::order::Order;

/// The most values that one proposal may move, and the most pairs that it may compare.
const MAX_MOVED: usize = 4096;
const MAX_PAIRS: usize = 1 << 18;
/// From this many readers on, a value is first asked whether one of them writes over it already.
const MANY_READERS: usize = 64;

/// Values that hold the same data, and the nodes that write over some of it.
#[derive(Clone, Default)]
struct Version {
    values: Operands,
    writers: Operands,
}

/// A family's members with their views in another family's buffer.
struct Move {
    into: Value,
    views: Vec<(Value, View)>,
}

/// A plan that takes variants one at a time, and refuses those that would change a result.
pub struct AliasModel<'a> {
    oracle: &'a dyn Oracle,
    plan: Plan,
    meanings: ValueMap<Arc<Meaning>>,
    users: ValueMap<Operands>,
    /// The users that are not views, and the span of each view. Both spare time where a value has
    /// thousands of slices.
    readers: ValueMap<Operands>,
    spans: Vec<Range<isize>>,
    /// Outputs and kept inputs, which no write may reach.
    protected: ValueMap<bool>,
    /// Inputs and outputs, which must stay row-major.
    pinned: ValueMap<bool>,
    /// The members of each family, under the value that names its buffer and fills it.
    families: Vec<Operands>,
    /// The tiles that each family is placed on.
    placements: Vec<Option<Placement>>,
    /// The nodes that can hold just one operand, which is under half of their result.
    mostly_border: Vec<Value>,
    version_of: Vec<usize>,
    versions: Vec<Version>,
    order: Order,
}

impl<'a> AliasModel<'a> {
    /// Starts from a plan with nothing in place. Unless it may `reorder`, it keeps to that plan's
    /// order.
    pub fn new(oracle: &'a dyn Oracle, plan: Plan, kept: &[Value], reorder: bool) -> Checked<Self> {
        let graph = &plan.graph;
        let (mut protected, mut pinned) = (graph.returned(), graph.returned());
        kept.iter().for_each(|value| protected[*value] = true);
        graph.inputs().for_each(|(value, _)| pinned[value] = true);
        let alone = |value: Value| Operands::from_slice(&[value]);
        let meanings = oracle.meanings(graph)?;
        let is_mostly_border = |value: &Value| {
            let meaning = &meanings[*value];
            let holds_one =
                meaning.held(0).is_some() && meaning.held(1).is_none() && !meaning.is_part();
            holds_one && 2 * meaning.operands[0].elements() < meaning.result.elements()
        };
        Ok(Self {
            oracle,
            mostly_border: graph.values().filter(is_mostly_border).collect(),
            meanings,
            users: graph.users(),
            readers: graph.users(),
            spans: plan.storage.iter().map(|storage| storage.view.span()).collect(),
            protected,
            pinned,
            families: graph.values().map(alone).collect(),
            placements: graph.nodes.iter().map(|node| node.origin.placement).collect(),
            version_of: (0..graph.nodes.len()).collect(),
            versions: graph
                .values()
                .map(|value| Version { values: alone(value), writers: Operands::new() })
                .collect(),
            order: Order::new(&plan, reorder),
            plan,
        })
    }

    /// The plan so far, in its original order.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What a node means.
    pub fn meaning(&self, value: Value) -> &Meaning {
        &self.meanings[value]
    }

    /// Whether some accepted variant needed the nodes to run in another order.
    pub fn has_reordered(&self) -> bool {
        self.order.has_changed()
    }

    /// Gives a node a variant that its op proposes. A refusal changes nothing.
    pub fn propose(&mut self, value: Value, proposed: &Variant) -> Result<(), Refusal> {
        let (position, variant) = match (proposed, &self.plan[value].variant) {
            (Variant::View, Variant::Fresh) => (0, Variant::View),
            (Variant::Over(position), Variant::Fresh) => (*position, proposed.clone()),
            (Variant::Holds(part), Variant::Fresh) => (part[0], proposed.clone()),
            (Variant::Holds(part), Variant::Holds(held))
                if held.binary_search(&part[0]).is_err() =>
            {
                let mut held = held.clone();
                held.insert(held.partition_point(|&other| other < part[0]), part[0]);
                (part[0], Variant::Holds(held))
            }
            _ => return Err(Refusal::AlreadyOpen),
        };
        let operand = self.plan.graph[value].operands[position];
        if self.plan.kind(operand) != StorageKind::Arena
            || self.plan.kind(value) != StorageKind::Arena
        {
            return Err(Refusal::Static);
        }
        if matches!(variant, Variant::Holds(_))
            && self.meaning(value).is_part()
            && self.outlives(operand, value)
        {
            return Err(Refusal::Outlives);
        }
        if matches!(variant, Variant::Holds(_)) && self.is_island(operand, value) {
            return Err(Refusal::Island);
        }
        // What is not placed may stay where its operand is.
        let [own, theirs] = [value, operand].map(|value| self.placements[self.plan[value].buffer]);
        if own != theirs && (own.is_some() || matches!(variant, Variant::Holds(_))) {
            return Err(Refusal::OtherTiles);
        }
        let mut moved = self.relocation(value, position, proposed)?;
        let before = std::mem::replace(&mut self.plan.storage[value].variant, variant);
        self.swap_views(&mut moved);
        if let Err(refusal) = self.constrain(value, operand) {
            self.swap_views(&mut moved);
            self.plan.storage[value].variant = before;
            return Err(refusal);
        }
        self.commit(value, operand, &moved);
        self.placements[moved.into] = theirs;
        Ok(())
    }

    /// The plan, in an order that meets its constraints, with the axis order of each buffer chosen.
    /// It also gives that order.
    pub fn finish(mut self) -> (Plan, Vec<Value>) {
        for family in self.plan.graph.values() {
            self.arrange(family);
            let placement = &mut self.plan.graph.nodes[family].origin.placement;
            *placement = placement.or(self.placements[self.plan.storage[family].buffer]);
        }
        let order = self.order.into_sequence();
        (self.plan.reordered(&order).plan, order)
    }

    /// Whether much of a value is read after `holder`. Thousands of such remnants would fragment
    /// the arena.
    fn outlives(&self, value: Value, holder: Value) -> bool {
        let bytes = |value: Value| self.plan.graph[value].ty.bytes();
        let later = self.users[value].iter().filter(|&&user| user > holder);
        let read = later
            .map(|&user| if self.meaning(user).is_view() { bytes(user) } else { bytes(value) });
        read.max().is_some_and(|read| 2 * read > bytes(value))
    }

    /// Whether a value would wait inside a `holder` that is mostly border while an earlier such op
    /// is made whole. The two could then share no bytes, and the gradients of many slices would
    /// each need a place of their own.
    fn is_island(&self, value: Value, holder: Value) -> bool {
        let earlier = self
            .mostly_border
            .binary_search(&holder)
            .ok()
            .and_then(|at| self.mostly_border[..at].last());
        earlier.is_some_and(|earlier| {
            self.families[self.plan[value].buffer].iter().any(|member| member < earlier)
        })
    }

    fn fills_family(&self, value: Value) -> bool {
        let storage = &self.plan[value];
        storage.view.elements() == self.plan.graph[storage.buffer].ty.elements()
            && !storage.view.repeats()
    }

    /// Finds where the values must lie for the variant to hold: the result moves to its operand if
    /// it can.
    fn relocation(
        &self,
        value: Value,
        position: usize,
        variant: &Variant,
    ) -> Result<Move, Refusal> {
        let (operand, meaning) = (self.plan.graph[value].operands[position], self.meaning(value));
        let (result_view, operand_view) = (&self.plan[value].view, &self.plan[operand].view);
        if self.plan[value].buffer == self.plan[operand].buffer {
            return Err(Refusal::Placed { value: operand, buffer: self.plan[operand].buffer });
        }
        let (forward, backward) = match variant {
            Variant::View => {
                (self.oracle.aliases(meaning, operand_view), meaning.operand_view(result_view))
            }
            Variant::Over(_) if operand_view.repeats() => {
                return Err(Refusal::NotParallelWritable { writer: value });
            }
            Variant::Over(_) => (
                operand_view.reshaped(&meaning.result.shape),
                result_view.reshaped(&meaning.operands[position].shape),
            ),
            _ => (None, meaning.held(position).map(|region| result_view.region(&region))),
        };
        let members = |value: Value| self.families[self.plan[value].buffer].len();
        // Where the views already agree, either family may move, and the smaller one is less work.
        let is_settled = forward.as_ref() == Some(result_view) && members(operand) < members(value);
        let mut attempts = [(value, forward, operand), (operand, backward, value)];
        attempts.rotate_left(usize::from(is_settled));
        let mut refusal = None;
        for (mover, view, host) in attempts {
            match view.map(|view| self.moved(mover, &view, self.plan[host].buffer)) {
                Some(Ok(moved)) => return Ok(moved),
                Some(Err(why)) => _ = refusal.get_or_insert(why),
                None => {}
            }
        }
        Err(refusal.unwrap_or(Refusal::Strides { value }))
    }

    /// The views of a whole family, if `mover` is given this one.
    fn moved(&self, mover: Value, view: &View, into: Value) -> Result<Move, Refusal> {
        let buffer = self.plan[mover].buffer;
        let members = &self.families[buffer];
        if !self.fills_family(mover) {
            return Err(Refusal::Placed { value: mover, buffer });
        }
        if members.len() > MAX_MOVED {
            return Err(Refusal::TooCostly);
        }
        let remap = Remap::new(&self.plan[mover].view, view);
        // A move into a broadcast gives distinct elements one address. A write that was apart from
        // the rest of the family may then reach it, although its own view doesn't repeat.
        let folds = view.repeats();
        let place = |&value: &Value| {
            let view = remap.apply(&self.plan[value].view).ok_or(Refusal::Strides { value })?;
            if self.pinned[value] && !view.is_dense() {
                Err(Refusal::RowMajor { value })
            } else if self.plan[value].variant != Variant::View
                && (value != mover || into == buffer)
                && (folds || view.repeats())
            {
                Err(Refusal::NotParallelWritable { writer: value })
            } else {
                Ok((value, view))
            }
        };
        Ok(Move { into, views: members.iter().map(place).collect::<Result<_, _>>()? })
    }

    fn swap_views(&mut self, moved: &mut Move) {
        for (value, view) in &mut moved.views {
            self.spans[*value] = view.span();
            std::mem::swap(&mut self.plan.storage[*value].view, view);
        }
    }

    /// Puts every reader before the writers that the node's new variant sets against it.
    fn constrain(&mut self, value: Value, operand: Value) -> Result<(), Refusal> {
        let [own, operands] = [value, operand].map(|value| &self.versions[self.version_of[value]]);
        let clashes = match self.plan[value].variant {
            Variant::Over(_) => [(&[value][..], &operands.values[..]), (&[], &[])],
            _ => [(&own.writers[..], &operands.values[..]), (&operands.writers, &own.values)],
        };
        if clashes.iter().map(|(writers, values)| writers.len() * values.len()).sum::<usize>()
            > MAX_PAIRS
        {
            return Err(Refusal::TooCostly);
        }
        // Otherwise each reader would be ordered after all the others before it met that one.
        let overwrites = |writer: &Value| match self.plan[*writer].variant {
            Variant::Over(position) => self.plan.graph[*writer].operands[position] == operand,
            _ => false,
        };
        if self.users[operand].len() >= MANY_READERS
            && overwrites(&value)
            && let Some(&reader) = operands.writers.iter().find(|writer| overwrites(writer))
        {
            return Err(Refusal::Cycle { writer: value, reader, value: operand });
        }
        let mut added = Vec::new();
        let mut pairs = clashes.iter().flat_map(|(writers, values)| {
            writers.iter().flat_map(|&writer| values.iter().map(move |&read| (writer, read)))
        });
        let outcome = pairs.try_for_each(|(writer, read)| {
            let (a, b) = (&self.spans[writer], &self.spans[read]);
            if a.end <= b.start
                || b.end <= a.start
                || !may_overlap(&self.plan[writer].view, &self.plan[read].view)
            {
                return Ok(());
            }
            if self.protected[read] {
                return Err(Refusal::Protected { writer, value: read });
            }
            // The last reader is the likeliest to refuse.
            for &reader in self.readers[read]
                .iter()
                .rev()
                .filter(|&&user| self.plan[user].variant != Variant::View)
            {
                if reader != writer {
                    self.order
                        .require(reader, writer)
                        .map_err(|obstacle| obstacle.refusal(writer, reader, read))?;
                    added.push((reader, writer));
                } else if !writes_safely(&self.plan, &self.meanings[writer], writer, read) {
                    return Err(Refusal::OwnOperand { writer, value: read });
                }
            }
            Ok(())
        });
        match outcome {
            Ok(()) => added.into_iter().for_each(|(reader, writer)| self.record(reader, writer)),
            Err(_) => added
                .into_iter()
                .rev()
                .for_each(|(reader, writer)| self.order.retract(reader, writer)),
        }
        outcome
    }

    fn record(&mut self, reader: Value, writer: Value) {
        if !self.plan.graph[writer].operands.contains(&reader) {
            self.plan.storage[writer].after.push(reader);
        }
    }

    fn commit(&mut self, value: Value, operand: Value, moved: &Move) {
        let emptied = self.plan[moved.views[0].0].buffer;
        let members = std::mem::take(&mut self.families[emptied]);
        members.iter().for_each(|member| self.plan.storage[*member].buffer = moved.into);
        self.families[moved.into].extend(members);
        if self.plan[value].variant == Variant::View
            && let Ok(at) = self.readers[operand].binary_search(&value)
        {
            self.readers[operand].remove(at);
        }
        let mut ids = [value, operand].map(|value| self.version_of[value]);
        if let Variant::Over(_) = self.plan[value].variant {
            return self.versions[ids[1]].writers.push(value);
        }
        ids.sort_by_key(|&id| self.versions[id].values.len());
        let absorbed = std::mem::take(&mut self.versions[ids[0]]);
        absorbed.values.iter().for_each(|member| self.version_of[*member] = ids[1]);
        self.versions[ids[1]].values.extend(absorbed.values);
        self.versions[ids[1]].writers.extend(absorbed.writers);
    }
}

/// Whether a writer may overlap one of its own operands, wherever it reads it.
fn writes_safely(plan: &Plan, meaning: &Meaning, writer: Value, operand: Value) -> bool {
    let is_same_view = plan[operand].view.elements() == meaning.result.elements()
        && plan[operand].view.reshaped(&meaning.result.shape).as_ref() == Some(&plan[writer].view);
    let mut positions =
        plan.graph[writer].operands.iter().enumerate().filter(|(_, other)| **other == operand);
    is_same_view
        && positions.all(|(position, _)| {
            meaning.overwrites(position)
                && (meaning.reads_before_writing()
                    || plan[writer].variant == Variant::Over(position))
        })
}
