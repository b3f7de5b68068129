//! State: values that last from one run to the next.
//!
//! A **state** is an input that some output goes [`into`](crate::Output::into). No caller fills it.
//! It starts as zeros, and from then on holds what the run before gave for that output, its **next
//! value**.
//!
//! A state **grows** along a bounded axis on which its next value has another extent, as a cache of
//! keys does. That axis's dimension is at its least at first. In each later run it is the extent that
//! the next value had.
//!
//! The graph stays pure, so to every pass a state is an input and its next value is an output. Only
//! lowering knows more: it puts the two in the same bytes of the arena.

use rustc_hash::FxHashMap;

use crate::{Diagnostic, Dimension, Extent, Graph, Node, Type, Value, ValueMap};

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

/// A dimension that state sets, and no caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Growth {
    /// The dimension.
    pub dimension: Dimension,
    /// Its size in the next run, from the sizes of this one.
    pub next: Extent,
}

impl State {
    /// Refuses the value `name`, of the type `next`, as the next value of the input `old`.
    pub fn check_types(old: &Node, name: &str, next: &Type) -> Result<(), Diagnostic> {
        let refuse = |help: String| {
            let message = format!(
                "the state `{}` is {}, but its next value `{name}` is {next}",
                old.name, old.ty
            );
            Err(Diagnostic::error("state", message).at_value(&old.name, "this state").help(help))
        };
        if old.ty.dtype != next.dtype || old.ty.rank() != next.rank() || next.is_shard() {
            return refuse("tie it to a value of its own type".into());
        }

        for axis in 0..next.rank() {
            let Some(extent) = old.ty.bounded(axis) else {
                if next.extent(axis) == old.ty.extent(axis) {
                    continue;
                }
                return refuse(format!(
                    "tie it to a value of its own type; if it grows along axis {axis}, give that \
                     axis a dimension from 0 to a bound"
                ));
            };
            if next.extent(axis) == *extent {
                continue;
            }
            let Some(Dimension { name, low, high }) = extent.as_dimension() else {
                return refuse(format!("it grows along axis {axis}, so make that one dimension"));
            };
            if next.shape[axis] < *high {
                let most = next.shape[axis];
                return refuse(format!(
                    "it can never be longer, so let `{name}` be `{low}..{most}`"
                ));
            }
        }
        Ok(())
    }

    /// Whether the state has no elements after a reset.
    pub fn starts_empty(self, graph: &Graph) -> bool {
        let next = &graph[self.next].ty;
        let mut axes = graph[self.input].ty.bounded_axes();
        axes.any(|(axis, extent)| next.extent(axis) != *extent && extent.least() == 0)
    }

    /// The dimensions that the state grows along.
    fn growths(self, graph: &Graph) -> impl Iterator<Item = Growth> {
        graph[self.input].ty.bounded_axes().filter_map(move |(axis, extent)| {
            let dimension = extent.as_dimension()?.clone();
            let next = graph[self.next].ty.extent(axis);
            (next != *extent).then_some(Growth { dimension, next })
        })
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
    pub fn state_input_table(&self) -> ValueMap<bool> {
        let mut is_state = self.table(false);
        for state in self.states() {
            is_state[state.input] = true;
        }
        is_state
    }

    /// The inputs that the caller fills before each run: all but those of states.
    pub fn arguments(&self) -> impl Iterator<Item = (Value, &Node)> {
        let is_state = self.state_input_table();
        self.inputs().filter(move |&(input, _)| !is_state[input])
    }

    /// The dimensions that state sets, in the order of their first states.
    pub fn growths(&self) -> Vec<Growth> {
        let mut growths: Vec<Growth> = Vec::new();
        for growth in self.states().into_iter().flat_map(|state| state.growths(self)) {
            if !growths.iter().any(|known| known.dimension == growth.dimension) {
                growths.push(growth);
            }
        }
        growths
    }

    /// Refuses states that would give one dimension different sizes.
    pub fn check_growths(&self) -> Result<(), Diagnostic> {
        let growths = self.growths();
        for state in self.states() {
            let Some(odd) = state.growths(self).find(|it| !growths.contains(it)) else { continue };
            let name = &self[state.input].name;
            let message = format!(
                "the state `{name}` makes `{}` {} in the next run, but another state doesn't",
                odd.dimension.name, odd.next
            );
            return Err(Diagnostic::error("state", message)
                .at_value(name, "this state")
                .help("give states that grow differently dimensions of their own"));
        }
        Ok(())
    }
}
