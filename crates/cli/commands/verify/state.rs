//! Verifying a program that has state, over several frames.
//!
//! The state is read before each frame's inputs are filled, and the reference evaluator starts from
//! that. So a frame also shows whether the state has survived since the last one, and rounding errors
//! don't add up from frame to frame.

use std::collections::BTreeMap;

use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Graph, Name, Node, Tensor, Type};
use tuck_ops::{Checked, Oracle};
use tuck_run::Replicas;

use super::parameters::ParameterSource;
use super::reference::{Reference, actual_output};
use super::results;
use super::updates::WeightsBefore;
use crate::cli::ports::fill_inputs;
use crate::support::replicas::ReplicaAxis;

/// How many runs a program with state is given. The first starts from zeros.
pub(super) const FRAMES: usize = 3;

/// Runs and judges all frames but the last, of a program that updates no weight.
pub(super) fn judge_early_frames(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameters: &ParameterSource<'_>,
    replicas: &mut Replicas,
    axis: ReplicaAxis,
) -> Outcome<()> {
    for frame in 1..FRAMES {
        let occasion = format!("in frame {frame}");
        judge_frame(oracle, graph, parameters, replicas, axis, frame, &occasion)?;
    }
    Ok(())
}

/// Runs and judges one frame, whose number decides its inputs. A refusal starts with `occasion`.
pub(super) fn judge_frame(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameters: &ParameterSource<'_>,
    replicas: &mut Replicas,
    axis: ReplicaAxis,
    frame: usize,
    occasion: &str,
) -> Outcome<()> {
    let before = WeightsBefore::copy(graph, replicas)?;
    let input = |replica: usize, input: &Node| {
        parameters.input(input, replica, frame * axis.count() + replica)
    };
    fill_inputs(replicas, graph, input)?;
    let on_occasion = |error: Diagnostic| Diagnostic {
        message: format!("{occasion}, {}", error.message),
        ..error
    };
    replicas.run().map_err(on_occasion)?;

    let parameter =
        |replica: usize, node: &Node| parameters.before_run(node, replica, &before, &input);
    let reference = Reference { oracle, graph, parameter: &parameter };
    let actual = |replica, name: &Name, ty: &Type| actual_output(replicas, replica, name, ty);
    results::judge(&reference, &reference.evaluate()?, &actual, axis).map_err(on_occasion)?;
    Ok(())
}

/// The arguments and the state that the judged run started from, on the first replica.
pub(super) fn starting_values(reference: &Reference<'_>) -> Checked<BTreeMap<Name, Tensor>> {
    let value = |(_, input): (_, &Node)| Ok((input.name.clone(), (reference.parameter)(0, input)?));
    reference.graph.inputs().map(value).collect()
}
