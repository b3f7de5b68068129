//! The two sides of a comparison: what the reference evaluator expects, and what the program gave.

use tuck_eval::evaluate_replicas;
use tuck_ir::{Diagnostic, Graph, Name, Node, Output, Tensor, Type};
use tuck_ops::{Checked, Oracle};
use tuck_run::Replicas;

use crate::cli::ports::widened;

/// What a run is compared with.
pub(super) struct Reference<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) graph: &'a Graph,
    /// The value of each parameter on each replica, before the run.
    pub(super) parameter: &'a dyn Fn(usize, &Node) -> Checked<Tensor>,
}

/// What the reference evaluator gives for one output.
pub(super) struct Expected<'a> {
    pub(super) output: &'a Output,
    pub(super) by_replica: Vec<Tensor>,
}

impl<'a> Reference<'a> {
    pub(super) fn evaluate(&self) -> Checked<Vec<Expected<'a>>> {
        let values = evaluate_replicas(self.oracle, self.graph, &mut &*self.parameter)?;
        let pairs = self.graph.outputs.iter().zip(values);
        Ok(pairs.map(|(output, by_replica)| Expected { output, by_replica }).collect())
    }

    /// The graph with just these outputs, so that evaluating it again does no more than it must.
    pub(super) fn returning<'o>(&self, outputs: impl Iterator<Item = &'o Output>) -> Graph {
        Graph { outputs: outputs.cloned().collect(), ..self.graph.clone() }
    }
}

/// A copy of one replica's output, in the model's own type `ty`.
pub(super) fn actual_output(
    replicas: &Replicas,
    replica: usize,
    name: &Name,
    ty: &Type,
) -> Checked<Tensor> {
    let bytes = widened(replicas, name, replicas.output(replica, name)?, ty)?;
    Tensor::from_bytes(ty.clone(), bytes.into_owned())
        .ok_or_else(|| Diagnostic::bug("an output has another size than its type"))
}

/// Refuses an expected value that is all NaN, which poisoned memory would match.
pub(super) fn check_not_all_nan(name: &Name, expected: &Tensor) -> Checked<()> {
    if expected.ty().elements() > 0 && expected.iter().all(|element| element.as_f64().is_nan()) {
        let message = format!("`{name}` is all NaN, so comparing it shows nothing");
        return Err(Diagnostic::error("unverified", message)
            .help("try another `--seed`, or give `--inputs` on which it is finite"));
    }
    Ok(())
}
