//! Adding nodes to a plan that is already in order.

use crate::{EditedPlan, Frame, Name, Names, Node, Plan, Storage, Value, ValueMap};

/// A plan that is gaining nodes. Every value, old or new, keeps its number until
/// [`Inserter::finish`].
pub struct Inserter {
    /// The old nodes and then the new ones. Operands and storage may be changed freely.
    pub plan: Plan,
    names: Names,
    positions: ValueMap<FinalPosition>,
}

/// Where a node goes when the plan is put in order. Equal positions keep the order of insertion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FinalPosition {
    /// A node of the old plan.
    anchor: Value,
    side: AnchorSide,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AnchorSide {
    Before,
    /// The node is the anchor itself.
    At,
    After,
}

impl Inserter {
    /// Starts from a plan, and the names that new nodes must not take.
    pub fn new(plan: Plan, names: Names) -> Self {
        let unmoved = |anchor| FinalPosition { anchor, side: AnchorSide::At };
        let positions = plan.graph.values().map(unmoved).collect();
        Self { plan, names, positions }
    }

    /// Adds a node that runs before the old node `anchor`, as a part of the calls `within`.
    ///
    /// It has a buffer of its own, and its name is numbered if it is taken.
    pub fn before(&mut self, anchor: Value, node: Node, within: &[Frame]) -> Value {
        self.add(FinalPosition { anchor, side: AnchorSide::Before }, node, within)
    }

    /// As [`Inserter::before`], for a node that runs after `anchor`, and before anything that is
    /// added ahead of the next old node.
    pub fn after(&mut self, anchor: Value, node: Node, within: &[Frame]) -> Value {
        self.add(FinalPosition { anchor, side: AnchorSide::After }, node, within)
    }

    /// A name that no node has, for renaming one.
    pub fn fresh_name(&mut self, stem: &Name) -> Name {
        self.names.fresh(stem)
    }

    fn add(&mut self, position: FinalPosition, node: Node, within: &[Frame]) -> Value {
        let value = self.positions.push_and_get_key(position);
        let storage = Storage { within: within.into(), ..Storage::own(value, &node.ty.shape) };
        let name = self.names.fresh(&node.name);

        self.plan.storage.push(storage);
        self.plan.graph.nodes.push(Node { name, ..node });
        value
    }

    /// The plan with each node in its place.
    ///
    /// Its renumbering follows the added nodes too, from the numbers that they were given here.
    pub fn finish(self) -> EditedPlan {
        let mut order: Vec<Value> = self.plan.graph.values().collect();
        order.sort_by_key(|&value| self.positions[value]);
        self.plan.reordered(&order)
    }
}
