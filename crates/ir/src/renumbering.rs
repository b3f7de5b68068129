//! Following values from a graph into an edited copy of it.
//!
//! Adding, dropping or moving one node changes the numbers of the nodes after it. So every edit
//! returns a [`Renumbering`] beside its result, and nothing has to find a value again by its name.

use std::ops::Index;

use crate::{Graph, Operands, Plan, Value, ValueMap};

/// Where each value of an old graph is in a new one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Renumbering {
    /// `None` for a value that the edit dropped, or has not reached yet.
    new_values: ValueMap<Option<Value>>,
}

/// The result of editing a graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edited {
    /// The new graph.
    pub graph: Graph,
    /// Where the old graph's values went.
    pub moved: Renumbering,
}

/// The result of editing a plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EditedPlan {
    /// The new plan.
    pub plan: Plan,
    /// Where the old plan's values went.
    pub moved: Renumbering,
}

impl EditedPlan {
    /// The result of an edit that found nothing to add, drop or move.
    pub fn unchanged(plan: Plan) -> Self {
        let moved = Renumbering::identity(&plan.graph);
        Self { plan, moved }
    }
}

impl Renumbering {
    /// No value of `old` has a new place yet.
    pub fn empty(old: &Graph) -> Self {
        Self { new_values: old.table(None) }
    }

    /// Every value of `old` stays where it is.
    pub fn identity(old: &Graph) -> Self {
        Self { new_values: old.values().map(Some).collect() }
    }

    /// The new graph has just these values of `old`, in this order.
    pub fn of_order(old: &Graph, order: &[Value]) -> Self {
        let mut moved = Self::empty(old);
        for (position, &value) in order.iter().enumerate() {
            moved.set(value, Value::at(position));
        }
        moved
    }

    /// Records that `new` stands for `old` from now on.
    pub fn set(&mut self, old: Value, new: Value) {
        self.new_values[old] = Some(new);
    }

    /// The value that stands for `old`, unless it was dropped.
    pub fn get(&self, old: Value) -> Option<Value> {
        self.new_values[old]
    }

    /// The values that stand for these, none of which was dropped.
    pub fn all(&self, old: &[Value]) -> Operands {
        old.iter().map(|&value| self[value]).collect()
    }

    /// Each old value that was not dropped, with the value that stands for it.
    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> + '_ {
        self.new_values.iter_enumerated().filter_map(|(old, &new)| Some((old, new?)))
    }

    /// This edit, followed by one more edit of its result.
    pub fn then(&self, next: &Self) -> Self {
        let new_values = self.new_values.iter().map(|&between| next.get(between?)).collect();
        Self { new_values }
    }

    /// For each value of the `new` graph, the old value that it stands for. A value that the edit
    /// added has none. Where several old values were merged, it gives the first.
    pub fn sources(&self, new: &Graph) -> ValueMap<Option<Value>> {
        let mut sources = new.table(None);
        for (old, new) in self.iter() {
            sources[new].get_or_insert(old);
        }
        sources
    }
}

/// The value that stands for one that is known not to have been dropped.
impl Index<Value> for Renumbering {
    type Output = Value;

    fn index(&self, old: Value) -> &Value {
        self.new_values[old].as_ref().expect("an edit keeps every value that is still read")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, Node, OpKind, Origin, Type};

    fn inputs(count: usize) -> Graph {
        let input = |position: usize| Node {
            name: format!("x{position}").into(),
            op: OpKind::Input.into(),
            operands: Operands::new(),
            ty: Type::new(DType::F32, [1]),
            origin: Origin::default(),
        };
        Graph { nodes: (0..count).map(input).collect(), outputs: Vec::new() }
    }

    #[test]
    fn a_value_is_followed_through_two_edits() {
        let old = inputs(4);
        let first = old.select(&[3, 0, 2].map(Value::at));
        let second = first.graph.select(&[2, 0].map(Value::at));
        let moved = first.moved.then(&second.moved);

        let kept: Vec<_> = moved.iter().collect();
        assert_eq!(kept, [(Value::at(2), Value::at(0)), (Value::at(3), Value::at(1))]);
        for (before, after) in kept {
            assert_eq!(old[before].name, second.graph[after].name);
            assert_eq!(moved.sources(&second.graph)[after], Some(before));
        }
    }
}
