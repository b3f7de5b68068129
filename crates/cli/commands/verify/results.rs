//! Judging the results of the forward computation, element by element.
//!
//! In a quantized model, a value that lies half way between two steps may rightly be rounded either
//! way. So a result that differs gets a second chance: it is compared with an evaluation in which
//! each quantization is nudged.

use std::cell::LazyCell;

use tuck_eval::{compare, evaluate_nudged, is_within_steps, tolerance};
use tuck_ir::{Diagnostic, Name, Tensor, Type};
use tuck_ops::Checked;

use super::reference::{Expected, Reference, check_not_all_nan};
use crate::support::replicas::ReplicaAxis;
use crate::support::terminal::escaped_name;

/// A line for each result on how well it agrees, if they all do. `actual_output` gives one
/// replica's output in the model's own type.
pub(super) fn judge(
    reference: &Reference<'_>,
    results: &[Expected<'_>],
    actual_output: &dyn Fn(usize, &Name, &Type) -> Checked<Tensor>,
    axis: ReplicaAxis,
) -> Checked<String> {
    let judged = reference.returning(results.iter().map(|result| result.output));
    // It costs a whole evaluation, and is seldom needed. It is `None` if nothing is quantized.
    let nudged =
        LazyCell::new(|| evaluate_nudged(reference.oracle, &judged, &mut &*reference.parameter));

    let mut text = String::new();
    for (position, Expected { output, by_replica }) in results.iter().enumerate() {
        let name = &output.name;
        let node = &reference.graph[output.value];
        let mut worst_error = 0f64;
        let mut needed_nudging = false;
        for (replica, expected) in by_replica.iter().enumerate() {
            let blame = |error: Diagnostic| match axis.count() {
                1 => error.at_value(&node.name, "this output"),
                _ => error.at_value(&node.name, format!("this output, on replica {replica}")),
            };
            let actual = actual_output(replica, name, expected.ty()).map_err(blame)?;
            check_not_all_nan(name, expected).map_err(blame)?;
            let comparison = compare(expected, &actual, tolerance(expected.ty().dtype));
            worst_error = worst_error.max(comparison.worst);
            let Some(wrong) = comparison.first_wrong else { continue };

            let nudged = nudged.as_ref().map_err(|error| blame(error.clone()))?;
            if let Some(nudged) = nudged
                && is_within_steps(expected, &nudged[position][replica], &actual)
            {
                needed_nudging = true;
                continue;
            }
            let message = format!(
                "`{name}` differs from the reference evaluator: element {} is {}, not {}",
                wrong.position, wrong.actual, wrong.expected
            );
            return Err(blame(Diagnostic::error("unverified", message).help(
                "test your own rules with `tuck check`; if `--pipeline reference` differs too, the \
                 model magnifies rounding, or this is a bug in tuck",
            )));
        }
        let how = if needed_nudging { " to the rounding of its quantization" } else { "" };
        text += &format!(
            "  {}: {} agrees{how}, within {worst_error:.1e} of its largest value\n",
            escaped_name(name),
            axis.stacked(&node.ty)
        );
    }
    Ok(text)
}
