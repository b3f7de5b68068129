//! Judging updates by the change that they make, and gradients as changes from zero.
//!
//! An update is tiny beside its weight, so comparing the weights themselves would pass almost
//! anything. But a small change is also easily swamped by rounding. One that seems wrong therefore
//! gets two more chances, each of which measures how far rounding alone can move it:
//!
//! 1. The graph is evaluated again with rough sums, which shows the noise of accumulation.
//! 2. It is evaluated with jittered values, which shows whether its terms cancel.

use std::collections::BTreeMap;

use tuck_eval::{Change, evaluate_jittered, evaluate_roughly};
use tuck_ir::{Diagnostic, Graph, Name, Output, Scalar, Tensor, Type, counted};
use tuck_ops::Checked;
use tuck_run::Replicas;

use super::reference::{Expected, Reference, actual_output, check_not_all_nan};
use crate::support::terminal::escaped_name;

/// How often the jitter is drawn. One draw may happen to leave a small gradient where it was.
const JITTER_DRAWS: u64 = 4;

/// Each updated weight and each state as it was before a run, on each replica.
pub(super) struct WeightsBefore {
    by_name: BTreeMap<Name, Vec<Tensor>>,
}

impl WeightsBefore {
    /// The weights as they are now.
    pub(super) fn copy(graph: &Graph, replicas: &Replicas) -> Checked<Self> {
        let mut by_name = BTreeMap::new();
        for output in &graph.outputs {
            let Some(weight) = &output.into else { continue };
            let ty = replicas[0].output_type(&output.name, &graph[output.value].ty);
            let copies = (0..replicas.len())
                .map(|replica| actual_output(replicas, replica, &output.name, &ty))
                .collect::<Checked<_>>()?;
            by_name.insert(weight.clone(), copies);
        }
        Ok(Self { by_name })
    }

    pub(super) fn get(&self, weight: &Name, replica: usize) -> Option<Tensor> {
        Some(self.by_name.get(weight)?[replica].clone())
    }

    /// What an output is a change from: the weight that it updates, or for a gradient, zeros.
    fn start_of(&self, output: &Output, replica: usize, ty: &Type) -> Tensor {
        let weight = output.into.as_ref().and_then(|weight| self.get(weight, replica));
        weight.unwrap_or_else(|| Tensor::from_fn(ty.clone(), |_| Scalar::Int(0)))
    }
}

/// One update or gradient on one replica.
struct JudgedChange<'a> {
    output: &'a Output,
    replica: usize,
    change: Change,
    /// The value that was expected. It is kept only if the change seemed wrong at first.
    doubted: Option<Tensor>,
}

/// Every update and gradient, on every replica.
pub(super) struct JudgedChanges<'a> {
    /// The replicas of one output lie together.
    changes: Vec<JudgedChange<'a>>,
    replicas: usize,
}

/// Refuses any update or gradient that differs by more than rounding explains.
pub(super) fn judge<'a>(
    reference: &Reference<'_>,
    expected: Vec<Expected<'a>>,
    before: &WeightsBefore,
    replicas: &Replicas,
) -> Checked<JudgedChanges<'a>> {
    let mut changes = Vec::new();
    for Expected { output, by_replica } in expected {
        let name = users_name(output);
        for (replica, expected) in by_replica.into_iter().enumerate() {
            check_not_all_nan(name, &expected).map_err(|error| error.at_value(name, "here"))?;
            let start = before.start_of(output, replica, expected.ty());
            let actual = actual_output(replicas, replica, &output.name, expected.ty())?;
            let change = Change::of(&start, &expected, &actual);
            let doubted = change.wrong.is_some().then_some(expected);
            changes.push(JudgedChange { output, replica, change, doubted });
        }
    }
    allow_for_noise(reference, &mut changes)?;
    allow_for_cancelling(reference, before, &mut changes)?;
    for change in &changes {
        change.check(before)?;
    }
    Ok(JudgedChanges { changes, replicas: replicas.len() })
}

/// Evaluates the doubted outputs again, roughly, to learn how far rounding alone moves them.
fn allow_for_noise(reference: &Reference<'_>, changes: &mut [JudgedChange<'_>]) -> Checked<()> {
    let doubted: Vec<_> = changes.iter_mut().filter(|judged| judged.doubted.is_some()).collect();
    if doubted.is_empty() {
        return Ok(());
    }
    let graph = reference.returning(doubted.iter().map(|judged| judged.output));
    let rough = evaluate_roughly(reference.oracle, &graph, &mut &*reference.parameter)?;
    for (judged, rough) in doubted.into_iter().zip(rough) {
        if let Some(expected) = &judged.doubted {
            judged.change = judged.change.within_noise(expected, &rough[judged.replica]);
        }
    }
    Ok(())
}

/// Evaluates the outputs that are still wrong with jitter, to learn if their terms cancel.
fn allow_for_cancelling(
    reference: &Reference<'_>,
    before: &WeightsBefore,
    changes: &mut [JudgedChange<'_>],
) -> Checked<()> {
    for seed in 0..JITTER_DRAWS {
        let wrong: Vec<_> = changes.iter_mut().filter(|it| it.change.wrong.is_some()).collect();
        if wrong.is_empty() {
            break;
        }
        // The other updates stay among the outputs, so that jitter spares them too.
        let updates = reference.graph.outputs.iter().filter(|output| output.into.is_some());
        let graph = reference.returning(wrong.iter().map(|judged| judged.output).chain(updates));
        let jittered =
            evaluate_jittered(reference.oracle, &graph, &mut &*reference.parameter, seed)?;
        for (judged, jittered) in wrong.into_iter().zip(jittered) {
            let Some(expected) = &judged.doubted else { continue };
            let start = before.start_of(judged.output, judged.replica, expected.ty());
            let jittered = &jittered[judged.replica];
            judged.change = judged.change.within_jitter(&start, expected, jittered);
        }
    }
    Ok(())
}

impl JudgedChange<'_> {
    fn check(&self, before: &WeightsBefore) -> Checked<()> {
        let Some(wrong) = self.change.wrong else { return Ok(()) };
        let name = users_name(self.output);
        let position = wrong.position;
        let difference = match before.get(name, self.replica) {
            Some(old) => format!(
                "the update of `{name}` differs from the reference evaluator: element {position} \
                 goes from {} to",
                old.get(position)
            ),
            None => format!("`{name}` differs from the reference evaluator: element {position} is"),
        };
        let message = format!("{difference} {}, not {}", wrong.actual, wrong.expected);
        Err(Diagnostic::error("unverified", message)
            .at_value(name, "here")
            .help("test your own rules with `tuck check`; if they hold, this is a bug in tuck"))
    }
}

impl JudgedChanges<'_> {
    /// Refuses a step of training whose changes are all too small to be told from rounding.
    pub(super) fn check_some_change_shows(&self, graph: &Graph) -> Checked<()> {
        // The count of steps always changes, and shows nothing about the gradients.
        let is_float = |judged: &JudgedChange<'_>| graph[judged.output.value].ty.dtype.is_float();
        if self.changes.iter().any(|judged| is_float(judged) && judged.change.shows()) {
            return Ok(());
        }
        let message = "every update is lost in rounding, so comparing shows nothing";
        Err(Diagnostic::error("unverified", message)
            .help("raise the learning rate, or try another `--seed`"))
    }

    /// A few lines on how well the gradients and the updates agree.
    pub(super) fn summary(&self) -> String {
        let mut gradients = AgreementTally::default();
        let mut updates = AgreementTally::default();
        for of_one_output in self.changes.chunks(self.replicas) {
            match of_one_output[0].output.into {
                Some(_) => updates.add(of_one_output),
                None => gradients.add(of_one_output),
            }
        }
        gradients.lines("gradient", "each") + &updates.lines("update", "each change")
    }
}

/// Outputs, sorted by how well they agree on their worst replica.
#[derive(Default)]
struct AgreementTally {
    /// The error of each that agreed at once.
    close: Vec<f64>,
    /// The relative error of each that agreed only once rounding was allowed for.
    noisy: Vec<f64>,
    /// The name of each whose change is too small to judge.
    too_small: Vec<Name>,
}

impl AgreementTally {
    fn add(&mut self, replicas: &[JudgedChange<'_>]) {
        let changes = replicas.iter().map(|judged| &judged.change);
        if !changes.clone().all(|change| change.shows()) {
            self.too_small.push(users_name(replicas[0].output).clone());
        } else if replicas.iter().any(|judged| judged.doubted.is_some()) {
            self.noisy.push(changes.map(Change::relative_error).fold(0.0, f64::max));
        } else {
            self.close.push(changes.map(|change| change.worst).fold(0.0, f64::max));
        }
    }

    fn lines(&self, noun: &str, each: &str) -> String {
        let mut text = String::new();
        let mut add_line = |count: usize, verdict: String| {
            text += &format!("  {}: {each} {verdict}\n", counted(count, noun));
        };
        if let Some(worst) = self.close.iter().copied().reduce(f64::max) {
            let verdict = format!("agrees, within {worst:.1e} of its largest element");
            add_line(self.close.len(), verdict);
        }
        if let Some(worst) = self.noisy.iter().copied().reduce(f64::max) {
            let verdict = format!("magnifies rounding, and agrees within {worst:.1e} of its norm");
            add_line(self.noisy.len(), verdict);
        }
        if let Some(first) = self.too_small.first() {
            let first = escaped_name(first);
            let verdict =
                format!("agrees, but is too near rounding to show much; `{first}` is one");
            add_line(self.too_small.len(), verdict);
        }
        text
    }
}

/// What the user knows an output by: an update goes by its weight's name.
fn users_name(output: &Output) -> &Name {
    output.into.as_ref().unwrap_or(&output.name)
}
