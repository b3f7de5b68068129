//! Reading, setting and resetting the state of one plan.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, State, Tensor, did_you_mean};
use tuck_ops::Checked;

use crate::loaded::LoadedProgram;

/// The value of each of some states, by name.
pub(crate) type StateValues = BTreeMap<String, Tensor>;

impl LoadedProgram {
    pub(crate) fn reset_state(&mut self) {
        self.replicas.iter_mut().for_each(tuck_run::Executor::reset_state);
        self.is_state_fresh = true;
        self.forget_bounded_inputs();
    }

    /// A copy of every state.
    pub(crate) fn copy_state(&self) -> Checked<StateValues> {
        self.replicas.iter().try_for_each(tuck_run::Executor::check_state)?;
        let graph = self.compiled.graph();
        let copy = |state: State| {
            let value = self.copy(&graph.outputs[state.position])?;
            Ok((graph[state.input].name.to_string(), value))
        };
        graph.states().into_iter().map(copy).collect()
    }

    /// Sets these states, or on an error none of them.
    pub(crate) fn set_state(&mut self, values: &StateValues) -> Checked<()> {
        let compiled = self.compiled.clone();
        let graph = compiled.graph();
        let states = graph.states();
        let mut by_replica = vec![Vec::new(); self.replicas.len()];
        for (name, given) in values {
            let node = &graph[find_state(graph, &states, name)?.input];
            for (replica, checked) in by_replica.iter_mut().enumerate() {
                let value = self.axis.slice_for(given, node, replica)?;
                if !node.ty.admits(value.ty()) {
                    let message =
                        format!("the state `{name}` is {}, but was given {}", node.ty, value.ty());
                    return Err(Diagnostic::error("type", message)
                        .at_value(&node.name, "declared here")
                        .help("give it a tensor of the declared type"));
                }
                checked.push((node.name.clone(), value));
            }
        }
        for (executor, checked) in self.replicas.iter_mut().zip(by_replica) {
            executor.set_state(&checked)?;
        }
        self.is_state_fresh &= values.is_empty();
        self.forget_bounded_inputs();
        Ok(())
    }
}

fn find_state(graph: &Graph, states: &[State], name: &str) -> Checked<State> {
    let name_of = |state: &State| &*graph[state.input].name;
    let found = states.iter().find(|state| name_of(state) == name);
    found.copied().ok_or_else(|| unknown_state(name, states.iter().map(name_of)))
}

pub(crate) fn unknown_state<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    Diagnostic::error("unknown-name", format!("the model has no state called `{name}`"))
        .help(did_you_mean(name, known))
}

/// Refuses to take a state as an input of a run.
pub(crate) fn check_not_state(graph: &Graph, name: &str) -> Checked<()> {
    if !graph.states().iter().any(|state| *graph[state.input].name == *name) {
        return Ok(());
    }
    Err(Diagnostic::error("unknown-name", format!("`{name}` is state, so a run is not given it"))
        .help("leave it out, and use `set_state` to change it"))
}
