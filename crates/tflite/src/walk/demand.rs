//! Which operators and inputs the returned values need.

use tuck_ops::Interface;

use super::Construct;
use crate::file::{Operator, Subgraph};

/// The part of the main subgraph that is imported.
pub(crate) struct Demand {
    operators: Vec<bool>,
    tensors: Vec<bool>,
}

impl Demand {
    pub(crate) fn of(main: &Subgraph, interface: &Interface) -> Self {
        let is_all = interface.returned.is_empty();
        let mut demand = Self {
            operators: vec![is_all; main.operators.len()],
            tensors: vec![is_all; main.tensors.len()],
        };
        for index in interface.returned.iter().filter_map(|it| main.tensor_named(&it.name)) {
            demand.tensors[index] = true;
        }
        demand.spread(main, |_| false);

        // What one operator reads of the state, any other may have written in an earlier run.
        let touches_state = |operator: &Operator| {
            let mut inputs = operator.inputs.iter().flatten();
            operator.builtin().and_then(Construct::named).is_some()
                || inputs.any(|&index| main.tensors[index].is_variable)
        };
        let mut operators = main.operators.iter().zip(&demand.operators);
        if operators.any(|(operator, &is_needed)| is_needed && touches_state(operator)) {
            demand.spread(main, touches_state);
        }
        demand
    }

    /// Adds the operators that compute what is needed or that `is_root` picks, with their inputs.
    fn spread(&mut self, main: &Subgraph, is_root: impl Fn(&Operator) -> bool) {
        for (position, operator) in main.operators.iter().enumerate().rev() {
            if is_root(operator) || operator.outputs.iter().any(|&index| self.tensors[index]) {
                self.operators[position] = true;
                for &index in operator.inputs.iter().flatten() {
                    self.tensors[index] = true;
                }
            }
        }
    }

    pub(super) fn needs_operator(&self, position: usize) -> bool {
        self.operators[position]
    }

    pub(super) fn needs_tensor(&self, index: usize) -> bool {
        self.tensors[index]
    }
}
