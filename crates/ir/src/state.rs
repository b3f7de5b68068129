//! State: values that last from one run to the next.
//!
//! A **state** is an input that some output goes [`into`](crate::Output::into). No caller fills it.
//! It starts as zeros, and from then on holds what the run before gave for that output, its **next
//! value**.
//!
//! The graph stays pure, so to every pass a state is an input and its next value is an output. Only
//! lowering knows more: it puts the two in the same bytes of the arena.

use rustc_hash::FxHashMap;

use crate::{Graph, Node, Type, Value, ValueMap};

/// An input, and the output that is its value in the next run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// The input, which holds the old value.
    pub input: Value,
    /// The new value.
    pub next: Value,
    /// The position of the new value among the graph's outputs.
    pub position: usize,
}

impl State {
    /// Whether a value of the type `next` can be the next value of a state of the type `input`.
    pub fn can_tie(input: &Type, next: &Type) -> bool {
        input == next
    }
}

impl Graph {
    /// The states, in the order of their inputs.
    pub fn states(&self) -> Vec<State> {
        let mut positions = FxHashMap::default();
        for (position, output) in self.outputs.iter().enumerate() {
            if let Some(name) = &output.into {
                positions.insert(name, position);
            }
        }
        if positions.is_empty() {
            return Vec::new();
        }
        let state_of = |(input, node): (Value, &Node)| {
            let &position = positions.get(&node.name)?;
            Some(State { input, next: self.outputs[position].value, position })
        };
        self.inputs().filter_map(state_of).collect()
    }

    /// For each value, whether it is the input of a state.
    pub fn is_state(&self) -> ValueMap<bool> {
        let mut is_state = self.table(false);
        for state in self.states() {
            is_state[state.input] = true;
        }
        is_state
    }

    /// The inputs that the caller fills before each run: all but those of states.
    pub fn arguments(&self) -> impl Iterator<Item = (Value, &Node)> {
        let is_state = self.is_state();
        self.inputs().filter(move |&(input, _)| !is_state[input])
    }
}
