//! Judging updates by the change that they make, and gradients as changes from zero.

use std::collections::BTreeMap;

use tuck_eval::{Change, evaluate_jittered, evaluate_roughly};
use tuck_ir::{Diagnostic, Graph, Name, Node, Output, Scalar, Tensor, Type, counted};
use tuck_ops::{Checked, Oracle};
use tuck_run::Replicas;

use super::{check_numbers, result};

/// How often the jitter is drawn. One draw may happen to leave a small gradient where it was.
const JITTER_DRAWS: u64 = 4;

/// Each updated weight as it was before a run, on each replica.
pub(super) struct Before(BTreeMap<Name, Vec<Tensor>>);

/// What a run is compared with.
pub(super) struct Reference<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) graph: &'a Graph,
    /// The value of each parameter on each replica, before the run.
    pub(super) parameter: &'a dyn Fn(usize, &Node) -> Checked<Tensor>,
}

/// One update or gradient on one replica.
struct Verdict<'a> {
    output: &'a Output,
    replica: usize,
    change: Change,
    /// The value that was expected, if the change needs a second look.
    doubted: Option<Tensor>,
}

/// What the user knows an output by.
fn name(output: &Output) -> &Name {
    output.into.as_ref().unwrap_or(&output.name)
}

impl Before {
    /// The weights as they are now.
    pub(super) fn take(graph: &Graph, replicas: &Replicas) -> Checked<Self> {
        let copy = |output: &Output| {
            let copies = (0..replicas.len()).map(|replica| {
                result(replicas, replica, &output.name, &graph[output.value].ty.whole())
            });
            Ok((name(output).clone(), copies.collect::<Checked<_>>()?))
        };
        graph
            .outputs
            .iter()
            .filter(|output| output.into.is_some())
            .map(copy)
            .collect::<Checked<_>>()
            .map(Self)
    }

    pub(super) fn get(&self, weight: &Name, replica: usize) -> Option<Tensor> {
        self.0.get(weight).map(|copies| copies[replica].clone())
    }

    /// What an output is a change from: the weight that it updates, or for a gradient, zeros.
    fn start_of(&self, output: &Output, replica: usize, ty: &Type) -> Tensor {
        let old = output.into.as_ref().and_then(|weight| self.get(weight, replica));
        old.unwrap_or_else(|| Tensor::from_fn(ty.clone(), |_| Scalar::Int(0)))
    }

    /// Evaluates the outputs that are still wrong with jitter, to learn if their terms cancel.
    fn allow_for_cancelling(
        &self,
        reference: &Reference<'_>,
        verdicts: &mut [Verdict<'_>],
    ) -> Checked<()> {
        for seed in 0..JITTER_DRAWS {
            let wrong: Vec<_> =
                verdicts.iter_mut().filter(|verdict| verdict.change.wrong.is_some()).collect();
            if wrong.is_empty() {
                break;
            }
            // The other updates stay among the outputs, so that jitter spares them too.
            let judged = wrong.iter().map(|verdict| verdict.output);
            let updates = reference.graph.outputs.iter().filter(|output| output.into.is_some());
            let outputs = judged.chain(updates).cloned().collect();
            let graph = Graph { outputs, ..reference.graph.clone() };
            let mut parameter = |replica, node: &Node| (reference.parameter)(replica, node);
            let jittered = evaluate_jittered(reference.oracle, &graph, &mut parameter, seed)?;
            for (verdict, jittered) in wrong.into_iter().zip(jittered) {
                let Some(expected) = &verdict.doubted else { continue };
                let before = self.start_of(verdict.output, verdict.replica, expected.ty());
                let jittered = &jittered[verdict.replica];
                verdict.change = verdict.change.within_jitter(&before, expected, jittered);
            }
        }
        Ok(())
    }

    /// A few lines on how well some outputs agree, if they all do. `expected` has each one's value
    /// on each replica.
    ///
    /// Where some change `must_show`, it is an error if all are too small to be told from rounding.
    pub(super) fn judge(
        &self,
        reference: &Reference<'_>,
        expected: Vec<(&Output, Vec<Tensor>)>,
        replicas: &Replicas,
        must_show: bool,
    ) -> Checked<String> {
        let mut verdicts = Vec::new();
        for (output, values) in expected {
            for (replica, value) in values.into_iter().enumerate() {
                check_numbers(name(output), &value)
                    .map_err(|error| error.at_value(name(output), "here"))?;
                let old = self.start_of(output, replica, value.ty());
                let change =
                    Change::of(&old, &value, &result(replicas, replica, &output.name, value.ty())?);
                verdicts.push(Verdict {
                    output,
                    replica,
                    change,
                    doubted: change.wrong.map(|_| value),
                });
            }
        }
        allow_for_noise(reference, &mut verdicts)?;
        self.allow_for_cancelling(reference, &mut verdicts)?;
        if let Some((verdict, wrong)) =
            verdicts.iter().find_map(|verdict| Some((verdict, verdict.change.wrong?)))
        {
            let (name, position) = (name(verdict.output), wrong.position);
            let (what, how) = match self.get(name, verdict.replica) {
                Some(old) => (
                    format!("the update of `{name}`"),
                    format!("goes from {} to", old.get(position)),
                ),
                None => (format!("`{name}`"), "is".into()),
            };
            let message = format!(
                "{what} differs from the reference evaluator: element {position} {how} {}, not {}",
                wrong.actual, wrong.expected
            );
            return Err(Diagnostic::error("unverified", message).at_value(name, "here").help(
                "test your own rules with `tuck check`; if they hold, this is a bug in tuck",
            ));
        }
        let is_float =
            |verdict: &&Verdict<'_>| reference.graph[verdict.output.value].ty.dtype.is_float();
        if must_show && !verdicts.iter().filter(is_float).any(|verdict| verdict.change.shows()) {
            return Err(Diagnostic::error(
                "unverified",
                "every update is lost in rounding, so comparing shows nothing",
            )
            .help("raise the learning rate, or try another `--seed`"));
        }
        let (updates, gradients): (Vec<_>, Vec<_>) =
            verdicts.chunks(replicas.len()).partition(|own| own[0].output.into.is_some());
        Ok(summary(&gradients, "gradient", "each") + &summary(&updates, "update", "each change"))
    }
}

/// Evaluates the doubted outputs again, roughly, to learn how far rounding alone moves them.
fn allow_for_noise(reference: &Reference<'_>, verdicts: &mut [Verdict<'_>]) -> Checked<()> {
    let doubted: Vec<_> = verdicts.iter_mut().filter(|verdict| verdict.doubted.is_some()).collect();
    if doubted.is_empty() {
        return Ok(());
    }
    let graph = Graph {
        outputs: doubted.iter().map(|verdict| verdict.output.clone()).collect(),
        ..reference.graph.clone()
    };
    let rough = evaluate_roughly(reference.oracle, &graph, &mut |replica, node| {
        (reference.parameter)(replica, node)
    })?;
    for (verdict, rough) in doubted.into_iter().zip(rough) {
        if let Some(expected) = &verdict.doubted {
            verdict.change = verdict.change.within_noise(expected, &rough[verdict.replica]);
        }
    }
    Ok(())
}

/// Each output is counted by its worst replica.
fn summary(outputs: &[&[Verdict<'_>]], noun: &str, each: &str) -> String {
    let (mut close, mut noisy, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    for verdicts in outputs {
        let worst = |measure: fn(&Change) -> f64| {
            verdicts.iter().map(|own| measure(&own.change)).fold(0.0, f64::max)
        };
        if !verdicts.iter().all(|own| own.change.shows()) {
            lost.push(name(verdicts[0].output));
        } else if verdicts.iter().any(|own| own.doubted.is_some()) {
            noisy.push(worst(Change::relative_error));
        } else {
            close.push(worst(|change| change.worst));
        }
    }
    let most = |errors: &[f64]| errors.iter().copied().reduce(f64::max);
    let line = |count: usize, what: String| format!("  {}: {each} {what}\n", counted(count, noun));
    let lines = [
        most(&close).map(|most| {
            line(close.len(), format!("agrees, within {most:.1e} of its largest element"))
        }),
        most(&noisy).map(|most| {
            line(
                noisy.len(),
                format!("magnifies rounding, and agrees within {most:.1e} of its norm"),
            )
        }),
        lost.first().map(|first| {
            line(
                lost.len(),
                format!("agrees, but is too near rounding to show much; `{first}` is one"),
            )
        }),
    ];
    lines.into_iter().flatten().collect()
}
